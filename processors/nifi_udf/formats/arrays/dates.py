"""How people write dates and times. Each function gives ISO 8601, or None for any other text."""

import functools
import re
import unicodedata
from collections.abc import Callable
from datetime import date, datetime
from zoneinfo import ZoneInfo

_MONTH_NAMES = [
    "january januari januar janvier enero janeiro gennaio janner январь января",
    "february februari fevrier febrero fevereiro febbraio февраль февраля",
    "march marz maerz mrz mars marts marzo marco maart mrt марта",
    "april avril abril aprile апрель апреля",
    "may mai maj mayo maio maggio mei маи мая",
    "june juni juin junio junho giugno июнь июня",
    "july juli juillet julio julho luglio июль июля",
    "august augustus augusti aout agosto августа",
    "september septembre septiembre setembro settembre сентябрь сентября",
    "october oktober octobre octubre outubro ottobre октябрь октября",
    "november novembre noviembre novembro ноябрь ноября",
    "december dezember desember decembre diciembre dezembro dicembre декабрь декабря",
]
_MONTHS = {  # by any three or more first letters, less accents
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, 11)
    if name[:length] != "jui"
}
_ENGLISH = "|".join(f"{name[:3]}|{name}" for name, *_ in map(str.split, _MONTH_NAMES)) + "|sept"
# Names of zones that mean one thing. Others, such as CST and IST, mean several.
ZONES = {
    name: zone
    for zone, names in {
        "America/New_York": "EST EDT",
        "America/Chicago": "CDT",
        "America/Denver": "MDT",
        "America/Phoenix": "MST",
        "America/Los_Angeles": "PST PDT",
        "Europe/London": "BST",
        "Europe/Lisbon": "WET WEST",
        "Europe/Berlin": "CET CEST",
        "Europe/Athens": "EET EEST",
        "Europe/Moscow": "MSK",
        "Africa/Johannesburg": "SAST",
        "Asia/Hong_Kong": "HKT",
        "Asia/Seoul": "KST",
        "Asia/Tokyo": "JST",
        "Australia/Brisbane": "AEST",
        "Australia/Sydney": "AEDT",
        "Pacific/Auckland": "NZST NZDT",
    }.items()
    for name in names.split()
}
_ZONE = r"(?-i:[A-Z]{1,3}[TZ]|UTC|MSK|[A-Z][a-z]+(?:/[A-Z][\w-]+)+)"
_WEEKDAY = (
    r"(?:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\S+(?:tag|dag|d[iì]|-feira)|mittwoch|dimanche"
    r"|lunes|martes|mi.rcoles|jueves|viernes|s.ba[dt]o|domingo|domenica),? )?"
)
_DAY, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th|er)?", r"(?P<y>\d{4}|\d\d)"
_MONTH = r"(?P<m>[a-zÀ-ӿ]{3,14})\.?"
MONTH_ALONE = re.compile(  # its first day; but GEN-2024 is a code
    rf"(?=\S+ |(?:{_ENGLISH})[-/]?\d){_MONTH}(?:,? | de |[-/])?(?P<y>(?:19|20)\d\d)", re.IGNORECASE
)
_DAYS = [  # where the groups are a, b and c, the reading's order says which is which
    re.compile(each, re.ASCII | re.IGNORECASE)
    for each in (
        r"(?P<y>\d{4})(?P<mark>[-/.])(?P<m>\d\d?)(?P=mark)(?P<d>\d\d?)",
        r"(?P<y>\d{4})\. ?(?P<m>\d\d?)\. ?(?P<d>\d\d?)\.?",
        r"(?P<y>\d{4})年(?P<m>\d\d?)月(?P<d>\d\d?)日",
        r"(?P<y>[12]\d{3})(?P<m>\d\d)(?P<d>\d\d)",
        r"(?P<a>\d\d?)(?P<mark>[-/]|\. ?)(?P<b>\d\d?)(?P=mark)(?P<c>\d{4})",
        r"(?P<a>\d\d?)/(?P<b>\d\d?)/(?P<c>\d\d)",
        r"(?P<a>\d\d)(?P<mark>[-.])(?P<b>\d\d)(?P=mark)(?P<c>\d\d)",  # but 1.2.10 is a version
        rf"{_WEEKDAY}{_DAY}\.?(?:[-/ ]| de | of ){_MONTH},?(?:[-/ ]| de )?{_YEAR}(?: \u0433\.)?",
        rf"{_WEEKDAY}{_DAY}\.?(?P<m>{_ENGLISH})\.?,?[-/ ]?{_YEAR}",
        rf"{_DAY}\.{_MONTH} ?{_YEAR}",
        rf"(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
        MONTH_ALONE.pattern,
        rf"{_WEEKDAY}{_MONTH}[-/ ] ?{_DAY},?[-/ ]{_YEAR}",
    )
]
_MOMENT = re.compile(
    r"(.{6,40}?)(?:(?:T|,? +)(\d\d?:\d\d[\d:.,]*(?: ?[AP]\.?M\.?)?)"
    rf" ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?|{_ZONE})?)?",
    re.ASCII | re.IGNORECASE,
)
_OTHER_MOMENTS = [  # and how _MOMENT would have them
    (re.compile(pattern, re.ASCII | re.IGNORECASE), usual)
    for pattern, usual in (
        (r"^(.+\d) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$", r"\1 \3 \2"),  # C, Unix
        (r"^(\d\d/[a-z]{3}/\d{4}):", r"\1 "),  # web servers' logs
        (r"^(\d{8})T(\d\d)(\d\d)(\d\d)", r"\1T\2:\3:\4"),
        (r"^(\S{9,11})[- ](\d\d)\.(\d\d)\.(\d\d)", r"\1 \2:\3:\4"),  # Oracle, Db2
        (r" (?:at|um|à) (?=\d)", " "),
        (r"(?<=\d) Uhr\b|(?<=[-+]\d{4}) (?:\([\w ]+\)|[A-Z]{3,5})$", ""),  # JavaScript, Go
        (r" \(([\w/]+)\)$", r" \1"),
        (r" (\d\d?)( ?[AP]M)$", r" \1:00\2"),
        (r"(?:GMT|UTC)([-+])(\d(:\d\d)?)$", r"\g<1>0\2"),
        (r"(?:GMT|UTC)(?=[-+])|(?:(?<=Z)|(?<=[-+]\d\d:\d\d))\[[\w/]+\]$", ""),  # Java's
    )
]
_TIME = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,9}))?)?(?: ?([AP])\.?M\.?)?",
    re.ASCII | re.IGNORECASE,
)
_DURATION = re.compile(r"(-?)(\d{1,9}):([0-5]\d):([0-5]\d)(?:\.(\d{1,6}))?", re.ASCII)

# Dates and times that have no sure reading, and why.
UNCLEAR: list[tuple[Callable[[str], object], str]] = [
    (re.compile(pattern, re.IGNORECASE).fullmatch, reason)
    for pattern, reason in (
        (
            rf"({_ENGLISH})\.?[-/ ]'?\d\d?|\d\d?\.?[-/ ]({_ENGLISH})\.?",
            "which lacks a day or a year; set Date Format, such as %b-%y",
        ),
        (r"(0?[1-9]|1[0-2])[-/](19|20)\d\d", "which may be a month; set Date Format to %m/%Y"),
        (r"Q[1-4][-/ ]((19|20)\d\d|'?\d\d)", "and quarters don't sort as text"),
        (
            r"[0-3]?\d\.? [^\W\d]{3,14}\.? (19|20)\d\d( ?[^\W\d]\.)?(,? \d\d?:[\d:]+)?",
            "whose month or day is unknown",
        ),
        (
            rf"(.{{0,20}}\d,?[ T])?\d\d?:\d\d[\d:.,]*( ?[AP]M)? \(?{_ZONE}\)?( \d{{4}})?",
            "whose zone gives no sure offset",
        ),
    )
]


def by_pattern(pattern: str, text: str) -> str | None:
    try:
        parsed = datetime.strptime(text, pattern)
    except ValueError:
        return None
    return parsed.isoformat() if re.search("%[HIXcz]", pattern) else str(parsed.date())


def moment(pattern: str, order: str, pivot: int, text: str) -> str | None:
    if pattern and (plain := by_pattern(pattern, text)):
        return plain
    if (plain := _usual_moment(order, pivot, text)) or len(text) < 13:
        return plain
    for other, usual in _OTHER_MOMENTS:
        text = other.sub(usual, text)
    return _usual_moment(order, pivot, text)


def _usual_moment(order: str, pivot: int, text: str) -> str | None:
    if not (found := _MOMENT.fullmatch(text)) or not (day := _day(order, pivot, found[1])):
        return None
    if not found[2]:
        return day
    if not (clock := time(found[2])):
        return None
    local, zone = f"{day}T{clock}", (found[3] or "").replace(":", "")
    if zone.upper() in ("", "Z", "UTC", "GMT"):
        return local + "Z" * bool(zone)
    offset = zone if zone[0] in "+-" else _offset(datetime.fromisoformat(local[:19]), zone)
    return offset and f"{local}{offset[:3]}:{offset[3:] or '00'}"


def _offset(local: datetime, name: str) -> str | None:
    """None for EST in July, which people write for EDT too, and for an hour that comes twice."""
    name = {"MEZ": "CET", "MESZ": "CEST"}.get(name, name)
    try:
        zone = ZoneInfo(name if "/" in name else ZONES[name])
    except (KeyError, OSError, ValueError):
        return None
    moments = (local.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    offsets = {f"{each:%z}" for each in moments if "/" in name or each.tzname() == name}
    return offsets.pop() if len(offsets) == 1 else None


def year_first(pattern: str, text: str) -> str | None:
    """It puts 24-03-04 in doubt, but makes no date of a code such as 40-11-18."""
    day_first = moment(pattern, "dmy", 69, text)
    return day_first if text[:4].isdigit() else day_first and moment(pattern, "ymd", 69, text)


@functools.lru_cache(4096)
def _day(order: str, pivot: int, text: str) -> str | None:
    if not (found := next(filter(None, (each.fullmatch(text) for each in _DAYS)), None)):
        return None
    parts = found.groupdict()
    if "a" in parts:
        parts = dict(zip(order, found.group("a", "b", "c"), strict=True))
    year = int(parts["y"])
    month = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", parts["m"].lower()))
    if len(parts["y"]) == 1:
        return None
    if len(parts["y"]) == 2:
        year += 1900 if year >= pivot else 2000
    try:
        return str(date(year, _MONTHS.get(month) or int(month), int(parts.get("d", 1))))
    except ValueError:
        return None


def time(text: str) -> str | None:
    if not (found := _TIME.fullmatch(text)):
        return None
    hour, half = int(found[1]), found[5]
    if hour > (12 if half else 23):
        return None
    if half:
        hour = hour % 12 + 12 * (half in "Pp")
    fraction = f".{found[4] or ''}".rstrip("0").rstrip(".")
    return f"{hour:02}:{found[2]}:{found[3] or '00'}{fraction}"


def duration(text: str) -> str | None:
    """In microseconds."""
    if not (found := _DURATION.fullmatch(text)):
        return None
    sign, hours, minutes, seconds, fraction = found.groups("")
    return f"{sign}{int(hours) * 3600 + int(minutes) * 60 + int(seconds)}{fraction:0<6}"
