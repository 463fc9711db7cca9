"""Dates, written and read by Java's patterns."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from nifiapi_shim.expressions.values import EXPRESSION_ERROR, Value, date, number, text, whole
from nifiapi_shim.java.errors import JavaError, NotEmulated

_TOKEN = re.compile(r"'(?:[^']|'')*'|([A-Za-z])\1*|.", re.DOTALL)

# Pattern letters that have a twin in strftime and strptime.
_DIRECTIVES = {
    "yyyy": "%Y", "uuuu": "%Y", "MM": "%m", "MMM": "%b", "MMMM": "%B", "dd": "%d", "DDD": "%j",
    "E": "%a", "EE": "%a", "EEE": "%a", "EEEE": "%A",
    "HH": "%H", "hh": "%I", "a": "%p", "mm": "%M", "ss": "%S", "Z": "%z",
}  # fmt: skip
_READ_AS = _DIRECTIVES | {
    "M": "%m", "d": "%d", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "SSS": "%f", "XXX": "%z",
}  # fmt: skip
_WRITERS: dict[str, Callable[[datetime], object]] = {
    "yy": lambda moment: f"{moment:%y}",
    "M": lambda moment: moment.month,
    "d": lambda moment: moment.day,
    "D": lambda moment: moment.timetuple().tm_yday,
    "H": lambda moment: moment.hour,
    "h": lambda moment: moment.hour % 12 or 12,
    "m": lambda moment: moment.minute,
    "s": lambda moment: moment.second,
    "SSS": lambda moment: f"{moment.microsecond // 1000:03}",
    "XXX": lambda moment: moment.isoformat()[-6:].replace("+00:00", "Z"),
}


def now() -> datetime:
    moment = datetime.now(timezone.utc)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def comparable(value: Value) -> str | None:
    return text(number(value) if isinstance(value, datetime) else value)


def format_date(moment: datetime, pattern: str, zone: str | None = None) -> str:
    moment = moment.astimezone(_zone(zone))

    def write(token: re.Match[str]) -> str:
        if not token[1]:
            return _literal(token[0])
        if token[0] in _WRITERS:
            return str(_WRITERS[token[0]](moment))
        return moment.strftime(_directive(_DIRECTIVES, token[0]))

    return _TOKEN.sub(write, pattern)


def to_date(subject: Value, pattern: str | None = None, zone: str | None = None) -> datetime | None:
    if pattern is None or not isinstance(subject, str):
        return date(whole(subject))

    def read_as(token: re.Match[str]) -> str:
        return _directive(_READ_AS, token[0]) if token[1] else _literal(token[0]).replace("%", "%%")

    directives = _TOKEN.sub(read_as, pattern)
    if not (re.search("%[mbB]", directives) and "%d" in directives and "%Y" in directives):
        raise NotEmulated(f"reading a date by {pattern}, which lacks a year, month or day")
    try:
        moment = datetime.strptime(subject, directives)
    except ValueError as error:
        raise JavaError(EXPRESSION_ERROR, f"Cannot parse {subject} by {pattern}: {error}") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=_zone(zone))).astimezone()


def _directive(table: dict[str, str], letters: str) -> str:
    if letters not in table:
        raise NotEmulated(f"{letters} in a date pattern")
    return table[letters]


def _literal(token: str) -> str:
    if token in ("[", "]", "{", "}", "#", "'"):  # Java gives these a meaning, or rejects them
        raise NotEmulated(f"{token} in a date pattern")
    return token[1:-1].replace("''", "'") or "'" if token[0] == "'" else token


def _zone(name: str | None) -> tzinfo | None:
    """None is the machine's own zone."""
    if name is None:
        return None
    if name in ("UTC", "GMT", "Z"):
        return timezone.utc
    if offset := re.fullmatch(r"(?:UTC|GMT)?([-+])(\d\d?)(?::?(\d\d))?", name):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError):
        raise JavaError(
            "java.time.zone.ZoneRulesException", f"Unknown time-zone ID: {name}"
        ) from None
