"""Dates and instants: Java's patterns and zones, writing, and arithmetic."""

import calendar
import re
from collections.abc import Callable
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from nifiapi_shim.expressions.values import EXPRESSION_ERROR, Instant
from nifiapi_shim.java.errors import ILLEGAL_ARGUMENT, JavaError, NotEmulated

MONTHS = "January February March April May June July August September October November December"
NAMES = {
    "M": MONTHS.split(),
    "E": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
}
NUMBERS: dict[str, Callable[[datetime], int]] = {
    "y": lambda moment: moment.year,
    "u": lambda moment: moment.year,
    "Q": lambda moment: (moment.month + 2) // 3,
    "M": lambda moment: moment.month,
    "d": lambda moment: moment.day,
    "D": lambda moment: moment.timetuple().tm_yday,
    "H": lambda moment: moment.hour,
    "k": lambda moment: moment.hour or 24,
    "K": lambda moment: moment.hour % 12,
    "h": lambda moment: moment.hour % 12 or 12,
    "m": lambda moment: moment.minute,
    "s": lambda moment: moment.second,
}
_TOKEN = re.compile(r"'(?:[^']|'')*'|([A-Za-z])\1*|.", re.DOTALL)
_ILLEGAL = re.compile(r"[bCfiIjJloPrRtTU{}#]+|'|([dHkKhms])\1{2,}|aa+|V")
_AMOUNT = re.compile(r"(?i)\s*(\d+)\s+(nanosecond|second|minute|hour|day|week|month|year)s?\s*")
_NANOS_IN = {"nanosecond": 1, "second": 10**9, "minute": 60 * 10**9, "hour": 3600 * 10**9}


def now() -> datetime:
    moment = datetime.now(timezone.utc)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def tokens(pattern: str) -> list[str]:
    found = [match[0] for match in _TOKEN.finditer(pattern)]
    if illegal := next(filter(_ILLEGAL.fullmatch, found), None):
        raise JavaError(ILLEGAL_ARGUMENT, f"{illegal} is not allowed in a date pattern")
    return found


def is_field(token: str) -> bool:
    return token.isascii() and token.isalpha()


def literal(token: str) -> str:
    return token[1:-1].replace("''", "'") or "'" if token[0] == "'" else token


def zone_of(name: str | None) -> tzinfo | None:
    """None is the machine's own zone."""
    if name is None:
        return None
    if name in ("UTC", "GMT", "Z"):
        return timezone.utc
    if offset := re.fullmatch(r"(?:UTC|GMT)?([-+])(1[0-8]|0?\d)(?::?([0-5]\d))?", name):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    try:
        if name not in ("EST", "MST", "HST"):  # in the database, but not in Java's
            return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        pass
    raise JavaError("java.time.zone.ZoneRulesException", f"Unknown time-zone ID: {name}")


def format_date(subject: datetime | Instant, pattern: str, zone: str | None = None) -> str:
    instant = Instant.of(subject) if isinstance(subject, datetime) else subject
    moment = instant.moment().astimezone(zone_of(zone))
    return "".join(
        _write(token, moment, instant.nanos % 10**9) if is_field(token) else literal(token)
        for token in tokens(pattern)
        if token not in "[]"  # an optional part is written whenever its fields are known
    )


def _write(token: str, moment: datetime, nanos: int) -> str:
    letter, width = token[0], len(token)
    if (letter == "E" or (letter == "M" and width > 2)) and width < 5:
        name = NAMES[letter][moment.weekday() if letter == "E" else moment.month - 1]
        return name if width == 4 else name[:3]
    if letter in NUMBERS and (width <= 2 or letter in "yuD"):
        digits = f"{NUMBERS[letter](moment):0{width}}"
        return digits[-2:] if token in ("yy", "uu") else digits
    if letter == "S" and width <= 9:
        return f"{nanos:09}"[:width]
    if letter in "XxZ" and width <= 3:
        hours, minutes = f"{moment:%z}"[:3], f"{moment:%z}"[3:5]
        if letter == "X" and not moment.utcoffset():
            return "Z"
        if letter != "Z" and width == 1 and minutes == "00":
            return hours
        return f"{hours}{':' * (letter != 'Z' and width == 3)}{minutes}"
    if token == "VV" and isinstance(moment.tzinfo, ZoneInfo):
        return moment.tzinfo.key
    if token in ("a", "G"):
        return "AD" if token == "G" else "AM" if moment.hour < 12 else "PM"
    raise NotEmulated(f"{token} in a date pattern")


def amount(text: str) -> tuple[int, str]:
    if not (match := _AMOUNT.fullmatch(text)):
        raise JavaError(EXPRESSION_ERROR, f"Invalid amount expression: '{text}'")
    return int(match[1]), match[2].lower()


def shift_date(sign: int, subject: datetime, by: str, zone: str | None = None) -> datetime:
    return shift_instant(sign, Instant.of(subject), by, zone).date()


def shift_instant(sign: int, subject: Instant, by: str, zone: str | None = "UTC") -> Instant:
    """Days and longer units follow the zone's calendar; shorter ones are exact."""
    count, unit = amount(by)
    if unit in _NANOS_IN:
        return Instant(subject.nanos + sign * count * _NANOS_IN[unit])
    local = subject.moment().astimezone(zone_of(zone)).replace(tzinfo=zone_of(zone))
    if unit in ("day", "week"):
        local += timedelta(days=sign * count * (7 if unit == "week" else 1))
    else:
        year, month = divmod(local.month - 1 + sign * count * (12 if unit == "year" else 1), 12)
        local = local.replace(**clamped(local.year + year, month + 1, local.day))  # type: ignore[arg-type]
    return Instant(Instant.of(local).nanos + subject.nanos % 1000)


def clamped(year: int, month: int, day: int) -> dict[str, int]:
    """Java takes February 30 for the month's last day."""
    return {"year": year, "month": month, "day": min(day, calendar.monthrange(year, month)[1])}
