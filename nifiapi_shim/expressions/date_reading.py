"""Dates and instants from text."""

import re
from contextlib import suppress
from datetime import date as Day
from datetime import datetime, time, timedelta
from email.utils import parsedate_to_datetime

from nifiapi_shim.expressions import dates
from nifiapi_shim.expressions.values import EXPRESSION_ERROR, Instant, Value, whole
from nifiapi_shim.java.errors import JavaError, NotEmulated
from nifiapi_shim.java.record import BLANK

_OFFSET = r"Z|[-+]\d\d(?::?\d\d)?"
_ISO = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d)?)(?:\.(\d{1,9}))?(Z|[-+]\d\d:\d\d)")
_RFC_1123 = re.compile(r"(\w{3}, )?\d\d? \w{3} \d{4} \d\d:\d\d(:\d\d)? (GMT|[-+]\d{4})")


def date(value: Value) -> datetime | None:
    """The conversion that NiFi makes without being asked."""
    if isinstance(value, datetime | Instant | None):
        return None if isinstance(value, Instant) else value
    if not isinstance(value, str) or (value := value.strip(BLANK)).isdecimal():
        return to_date(value)
    if match := re.fullmatch(r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d(\.\d{3})?", value):
        return to_date(value, "yyyy/MM/dd HH:mm:ss" + ".SSS" * bool(match[1]))
    if match := re.fullmatch(r"(\w{3} \w{3} \d\d \d\d:\d\d:\d\d) (.*) (\d{4})", value):
        if match[2] not in ("UTC", "GMT"):
            raise NotEmulated(f"the zone name {match[2]} in a date")
        return to_date(f"{match[1]} {match[3]}", "EEE MMM dd HH:mm:ss yyyy", "UTC")
    raise JavaError(EXPRESSION_ERROR, f"Could not implicitly convert input to DATE: {value}")


def instant(value: Value) -> Instant | None:
    if isinstance(value, datetime | Instant | None):
        return None if isinstance(value, datetime) else value
    if not isinstance(value, str) or (value := value.strip(BLANK)).isdecimal():
        return to_instant(value)
    if found := standard_instant(value):
        return found
    raise JavaError(EXPRESSION_ERROR, f"Could not implicitly convert input to INSTANT: {value}")


def standard_instant(text: str) -> Instant | None:
    with suppress(ValueError):
        if match := _ISO.fullmatch(text):
            moment = datetime.fromisoformat(match[1] + match[3].replace("Z", "+00:00"))
            return Instant(Instant.of(moment).nanos + int((match[2] or "").ljust(9, "0")))
        if _RFC_1123.fullmatch(text):
            return Instant.of(parsedate_to_datetime(text))
    return None


def to_date(subject: Value, pattern: str | None = None, zone: str | None = None) -> datetime | None:
    found = to_instant(subject, pattern, zone, lenient=True)
    return found.date() if found else None


def to_instant(
    subject: Value, pattern: str | None = None, zone: str | None = None, *, lenient: bool = False
) -> Instant | None:
    if pattern is None or not isinstance(subject, str):
        return None if (millis := whole(subject)) is None else Instant(millis * 10**6)
    try:
        fields = _fields(subject, pattern, lenient=lenient)
        day, since_midnight = _day(fields), _time(fields)
        if day and since_midnight is not None:
            own_zone = dates.zone_of(fields.get("X", zone))
        elif lenient and (day or since_midnight is not None):
            own_zone = None  # NiFi applies the given zone only to a date with a time
        else:
            raise ValueError("that gives no point in time")
        midnight = datetime.combine(day or Day(1970, 1, 1), time(), own_zone)
        moment = midnight + (since_midnight or timedelta())
    except ValueError as error:
        raise JavaError(EXPRESSION_ERROR, f"Cannot parse {subject} by {pattern}: {error}") from None
    return Instant(Instant.of(moment).nanos + int(fields.get("S", "").ljust(9, "0")))


def _fields(subject: str, pattern: str, *, lenient: bool) -> dict[str, str]:
    """The text of each field, by its pattern letter."""
    tokens = dates.tokens(pattern)
    parts = []
    for before, token in zip(["", *tokens], tokens, strict=False):
        if token in "[]":
            parts.append("(?:" if token == "[" else ")?")
        elif dates.is_field(token):
            # Among adjacent numbers, only the first may vary in width.
            parts.append(f"({_regex(token, lenient=lenient and not dates.is_field(before))})")
        else:
            parts.append(re.escape(dates.literal(token)))
    closing = ")?" * (tokens.count("[") - tokens.count("]"))
    if not (match := re.fullmatch("".join(parts) + closing, subject, re.I if lenient else 0)):
        raise ValueError("the text doesn't fit")
    fields = {}
    for token, text in zip(filter(dates.is_field, tokens), match.groups(), strict=True):
        if text is not None:
            letter = {"u": "y", "x": "X", "Z": "X"}.get(token[0], token[0])
            fields[letter] = f"20{text}" if token in ("yy", "uu") and len(text) == 2 else text
    return fields


def _regex(token: str, *, lenient: bool) -> str:
    letter, width = token[0], len(token)
    if (letter == "E" or (letter == "M" and width > 2)) and width < 5:
        names = dates.NAMES[letter]
        full, short = "|".join(names), "|".join(name[:3] for name in names)
        return f"{full}|{short}" if lenient else full if width == 4 else short
    if letter == "S":
        return "[0-9]{1,9}" if lenient else f"[0-9]{{{width}}}"
    if letter in "yuMdDHhms":
        return "[0-9]{1,9}" if lenient or width == 1 else f"[0-9]{{{width}}}"
    if letter in "XxZ" and width <= 3:
        return _OFFSET
    if token == "a":
        return "AM|PM"
    raise NotEmulated(f"reading {token} in a date pattern")


def _day(fields: dict[str, str]) -> Day | None:
    if {"y", "M", "d"} <= fields.keys():
        month = int(fields["M"]) if fields["M"].isdecimal() else _position("M", fields) + 1
        day = Day(**dates.clamped(int(fields["y"]), month, _within(fields["d"], 1, 31)))
    elif {"y", "D"} <= fields.keys():
        first = Day(int(fields["y"]), 1, 1)
        days_in_year = Day(first.year, 12, 31).timetuple().tm_yday
        day = first + timedelta(_within(fields["D"], 1, days_in_year) - 1)
    else:
        return None
    if "E" in fields and _position("E", fields) != day.weekday():
        raise ValueError("the day of the week conflicts with the date")
    return day


def _time(fields: dict[str, str]) -> timedelta | None:
    minutes, seconds = (_within(fields.get(letter, "0"), 0, 59) for letter in "ms")
    if "H" in fields:
        hours = _within(fields["H"], 0, 23 if minutes or seconds else 24)
    elif {"h", "a"} <= fields.keys():
        hours = _within(fields["h"], 0, 12) % 12 + 12 * (fields["a"].upper() == "PM")
    else:
        return None
    return timedelta(hours=hours, minutes=minutes, seconds=seconds)


def _position(letter: str, fields: dict[str, str]) -> int:
    return [name[:3] for name in dates.NAMES[letter]].index(fields[letter][:3].title())


def _within(digits: str, least: int, most: int) -> int:
    if not least <= int(digits) <= most:
        raise ValueError(f"{digits} is not between {least} and {most}")
    return int(digits)
