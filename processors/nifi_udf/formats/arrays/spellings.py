"""The table of spellings: how people write numbers, dates and times.

Each function gives a value's plain spelling, which Arrow can cast, or None if it is no such value.
"""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import date, datetime
from typing import NamedTuple

NUMBER, BOOLEAN, DATE, TIME, DURATION = "number", "boolean", "date", "time", "duration"

# Null among numbers, dates and the like, but text among text.
MISSING = frozenset(
    {"na", "n/a", "n.a.", "<na>", "nat", "null", "(null)", "none", "nil", "\\n", "?", ".", "-"}
    | {"--", "\u2013", "\u2014", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
    | {"0000-00-00", "0000-00-00 00:00:00"}  # MySQL's
)
MAX_LENGTH = 400  # a float has no more digits
SIGN = "(?:R|US)?[$]|[€£¥₹₩₽]"
_LETTERS = (
    "kr|zł|Kč|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HUF|INR|JPY|MXN|NOK|NZD|PLN|RON|SEK|USD|ZAR"
)
UNIT = re.compile(f"{SIGN}|%|{_LETTERS}")


class Conventions(NamedTuple):
    """What the user has said of the input's spellings."""

    decimal: str = ""
    date_format: str = ""


class Reading(NamedTuple):
    """One way to read all values of a column."""

    family: str
    plain: Callable[[str], str | None]
    variant: str = ""  # the decimal separator, or the order of a date's parts


@functools.lru_cache(16)
def readings(conventions: Conventions) -> tuple[Reading, ...]:
    """All that the conventions allow. Of two families that fit a column, the earlier wins."""
    marks, pattern = conventions.decimal or ".,", conventions.date_format
    # Of a year's two digits, Excel puts 30 and up in the 1900s, and Python 69 and up.
    days = [(order, pivot) for order in ("dmy", "mdy") for pivot in (69, 30)]
    if pattern:
        parts = "".join(re.findall("%([dmyY])", re.sub("%[bB]", "%m", pattern))).lower()
        days = [(parts, 69)] if parts in ("dmy", "mdy", "ymd") else days
    rivals = [Reading(DATE, functools.partial(_year_first, pattern), "ymd")] * (len(days) > 1)
    return (
        *(Reading(NUMBER, functools.partial(_number, mark), mark) for mark in marks),
        Reading(BOOLEAN, _boolean),
        *(Reading(DATE, functools.partial(_moment, pattern, *each), each[0]) for each in days),
        *rivals,
        Reading(TIME, _time),
        Reading(DURATION, _duration),
    )


def cleaned(text: str) -> str:
    """Without padding, and with ordinary digits, spaces and minus signs."""
    if not text.isascii() and not re.search("[²³¹⁰-₉①-⓿]", text):  # 5² is not 52
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
        text = re.sub("^\u2013(?=[0-9])", "-", text)
    return text.strip()


def _digits(mark: str, groups: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?P<group>[{groups}])\d{{3}}(?:(?P=group)\d{{3}})*"
    lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}|" if "," in groups else ""
    whole, fraction = rf"(?P<whole>{thousands}|{lakhs}\d*)", rf"(?:[{mark}](?P<fraction>\d*))?"
    return re.compile(rf"(?=[{mark}]?\d){whole}{fraction}(?P<power>[eE][-+]?\d{{1,3}})?", re.ASCII)


_DIGITS = {".": _digits(".", ", '"), ",": _digits(",", ". '")}
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")  # as accountants and SAP write it
_CURRENCY = re.compile(  # letters stand apart, as CAD100 is a code
    rf"^([-+(]?)(?:{SIGN}|(?:{_LETTERS})\.? ) *| *(?:{SIGN}| (?:{_LETTERS})\.?)(?=\)?$)"
)
_NO_CENTS = re.compile(r"(?<=\d[.,])(--?|[\u2013\u2014])$")  # 15,- is not negative
_NOT_FINITE = re.compile(r"nan|[-+]?inf(inity)?", re.IGNORECASE)


def _number(mark: str, text: str) -> str | None:
    percent, sign = text.endswith("%"), ""
    if UNIT.search(text):
        text = text[:-1].rstrip() if percent else _CURRENCY.sub(r"\1", text, count=1)
        text = "0" if text == "-" and not percent else text  # as accountants write it
    if not text[-1:].isdigit():
        text = _NO_CENTS.sub("", text)
    if text.startswith(("-", "+")):
        sign, text = text[0].strip("+"), text[1:]
    elif text.endswith((")", "-")) and (negative := _NEGATIVE.fullmatch(text)):
        sign, text = "-", negative[1] or negative[2]
    if not (found := _DIGITS[mark].fullmatch(text)):
        return sign + text.lower()[:3] if _NOT_FINITE.fullmatch(text) else None
    whole, group, fraction, power = found.groups()
    whole = whole.replace(group or ",", "")
    if percent:
        whole, fraction = whole[:-2], whole[-2:].zfill(2) + (fraction or "")
    return f"{sign}{whole.lstrip('0') or 0}{'.' + fraction if fraction else ''}{power or ''}"


class Fractions(NamedTuple):
    """How a reader spells its format's own fractions in a column: as the texts beside them do."""

    mark: str = "."
    text: str = ""  # one of those, which would be another number with the other mark
    is_in_doubt: bool = False

    @classmethod
    def beside(cls, texts: Iterable[str], chosen: str) -> "Fractions":
        marks, two_ways = set(chosen or ".,"), ""
        for text in texts:
            plain = {mark: value for mark in ".," if (value := _number(mark, cleaned(text)))}
            if len(plain) == 1 or len(set(plain.values())) == 2:
                marks, two_ways = marks & plain.keys(), two_ways or text
        if not two_ways:
            return cls()
        return cls(chosen or ("," if marks == {","} else "."), two_ways, len(marks) > 1)


def yes_or_no(text: str) -> str | None:
    """For a column that is declared boolean. In any other, these would be numbers or words."""
    if text.lower() in ("true", "t", "yes", "y", "1"):
        return "true"
    return "false" if text.lower() in ("false", "f", "no", "n", "0") else None


def _boolean(text: str) -> str | None:
    return text.lower() if text.lower() in ("true", "false") else None


_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})\.?", r"(?P<y>\d{4}|\d\d)"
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
        rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",
        rf"{_WEEKDAY}{_MONTH}[-/ ] ?{_DAY},?[-/ ]{_YEAR}",
    )
]
_MOMENT = re.compile(
    r"(.{6,40}?)(?:(?:T|,? +)(\d\d?:\d\d[\d:.,]*(?: ?[AP]\.?M\.?)?)"
    r" ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)
_OTHER_MOMENTS = [  # and how _MOMENT would have them
    (re.compile(pattern, re.ASCII | re.IGNORECASE), usual)
    for pattern, usual in (
        (r"^(.+\d) (\d\d:\d\d:\d\d(?: UTC| GMT| [-+]\d{4})?) (\d{4})$", r"\1 \3 \2"),  # C, Unix
        (r"^(\d\d/[a-z]{3}/\d{4}):", r"\1 "),  # web servers' logs
        (r"^(\d{8})T(\d\d)(\d\d)(\d\d)", r"\1T\2:\3:\4"),
        (r"^(\S{9,11})[- ](\d\d)\.(\d\d)\.(\d\d)", r"\1 \2:\3:\4"),  # Oracle, Db2
        (r" at (?=\d)", " "),
        (r" (\d\d?)( ?[AP]M)$", r" \1:00\2"),
        (r"(?:GMT|UTC)([-+])(\d)$", r"\g<1>0\2"),
        (r"(?:GMT|UTC)(?=[-+])|(?:(?<=Z)|(?<=[-+]\d\d:\d\d))\[[\w/]+\]$", ""),  # Java's
    )
]
_TIME = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,9}))?)?(?: ?([AP])\.?M\.?)?",
    re.ASCII | re.IGNORECASE,
)
_DURATION = re.compile(r"(-?)(\d{1,9}):([0-5]\d):([0-5]\d)(?:\.(\d{1,6}))?", re.ASCII)


def _moment(pattern: str, order: str, pivot: int, text: str) -> str | None:
    if pattern:
        try:
            moment = datetime.strptime(text, pattern)
        except ValueError:
            pass
        else:
            return moment.isoformat() if re.search("%[HIXcz]", pattern) else str(moment.date())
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
    zone = (found[3] or "").replace(":", "")
    zone = "Z" if zone.isalpha() else zone and f"{zone[:3]}:{zone[3:] or '00'}"
    return (time := _time(found[2])) and f"{day}T{time}{zone}"


def _year_first(pattern: str, text: str) -> str | None:
    """It puts 24-03-04 in doubt, but makes no date of a code such as 40-11-18."""
    day_first = _moment(pattern, "dmy", 69, text)
    return day_first if text[:4].isdigit() else day_first and _moment(pattern, "ymd", 69, text)


@functools.lru_cache(4096)
def _day(order: str, pivot: int, text: str) -> str | None:
    if not (found := next(filter(None, (each.fullmatch(text) for each in _DAYS)), None)):
        return None
    parts = found.groupdict()
    if "a" in parts:
        parts = dict(zip(order, found.group("a", "b", "c"), strict=True))
    year, month = int(parts["y"]), parts["m"]
    if len(parts["y"]) == 1:
        return None
    if len(parts["y"]) == 2:
        year += 1900 if year >= pivot else 2000
    try:
        return str(date(year, _MONTHS.get(month.lower()) or int(month), int(parts["d"])))
    except ValueError:
        return None


def _time(text: str) -> str | None:
    if not (found := _TIME.fullmatch(text)):
        return None
    hour, half = int(found[1]), found[5]
    if hour > (12 if half else 23):
        return None
    if half:
        hour = hour % 12 + 12 * (half in "Pp")
    fraction = f".{found[4] or ''}".rstrip("0").rstrip(".")
    return f"{hour:02}:{found[2]}:{found[3] or '00'}{fraction}"


def _duration(text: str) -> str | None:
    """In microseconds."""
    if not (found := _DURATION.fullmatch(text)):
        return None
    sign, hours, minutes, seconds, fraction = found.groups("")
    return f"{sign}{int(hours) * 3600 + int(minutes) * 60 + int(seconds)}{fraction:0<6}"
