"""Between plainly spelled text and typed values."""

import contextlib
import re
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from nifi_udf.core.errors import ContentError
from nifi_udf.formats.arrays.casting import UNFIT, cast, is_text, quick_cast
from nifi_udf.formats.arrays.objects import objects

_MICROSECOND = timedelta(microseconds=1)
_DATE_FIXES = (  # by what Arrow's error shows of the value
    (
        r"'\d{4}-\d\d-\d\d[T ]([^']+)' as a scalar of type date",
        "annotate it as datetime, or give it a timestamp in Input Schema",
    ),
    (r"'\d{5}(\.\d+)?'", "if that is a spreadsheet's count of days, format it as a date there"),
    (
        r"'\d+\.? [^\W\d]{3,}\.? \d+'",
        "the month's name is unknown, so correct the value, or take it as text and parse it",
    ),
    ("", "correct the value, or set Date Format"),
)


def parse(name: str, values: pa.Array, target: pa.DataType) -> pa.Array:
    """A column of the input as `target`. Text must have its plain spelling."""
    try:
        return _parse(values, target)
    except UNFIT as error:
        reason = str(error).replace("''", "'")[:200]
        fix = "correct the value, or set another type in Input Schema"
        if types.is_temporal(target):
            fix = next(fix for sign, fix in _DATE_FIXES if re.search(sign, reason))
        if types.is_time(target):
            value = re.search(r"'1970-01-01T'?([^']*)'", reason)
            reason = f"{value[1]!r} is no time of day" if value else reason
            fix = "write it as 09:30, or take it as text and parse it"
        if types.is_date(target) and (moment := re.search(_DATE_FIXES[0][0], reason)):
            reason = f"a value has the time of day {moment[1]}"
        raise ContentError(
            f"The column {name!r} can't be read as {target}: {reason}; {fix}"
        ) from None


def python_values(name: str, values: pa.Array, target: pa.DataType) -> list[Any]:
    """As `parse`, but a Decimal keeps its own digits, and a datetime its own offset."""
    with contextlib.suppress(ArithmeticError, ValueError):
        if types.is_decimal(target):
            return [Decimal(text) if text else None for text in spell(values).to_pylist()]
        if types.is_timestamp(target) and is_text(values.type):
            return [_datetime(text) if text else None for text in values.to_pylist()]
    return objects(parse(name, values, target))


def in_microseconds(values: pa.Array) -> pa.Array:
    """For Python, whose times have no nanoseconds."""
    kind = values.type
    if getattr(kind, "unit", "") != "ns":
        return values
    if types.is_timestamp(kind):
        return values.cast(pa.timestamp("us", kind.tz), safe=False)
    return values.cast(pa.time64("us") if types.is_time(kind) else pa.duration("us"), safe=False)


def spell(values: pa.Array) -> pa.Array:
    """Flat values as text, with times in ISO 8601, and no zero as `0E-18`."""
    kind = values.type
    if kind == pa.uuid():
        return cast(values, pa.string())
    if types.is_duration(kind):
        lengths = values.cast(pa.duration("us"), safe=False).to_pylist()
        return pa.array([None if each is None else _hours(each) for each in lengths], pa.string())
    texts = quick_cast(values, pa.string())
    if types.is_decimal(kind) and pc.any(pc.match_substring(texts, "E")).as_py():
        return pa.array([None if each is None else f"{each:f}" for each in values.to_pylist()])
    if types.is_timestamp(kind):
        texts = pc.replace_substring(texts, " ", "T", max_replacements=1)
    if types.is_timestamp(kind) and kind.tz not in (None, "UTC"):
        texts = pc.replace_substring_regex(texts, r"([-+]\d\d)(\d\d)$", r"\1:\2")
    if types.is_timestamp(kind) or types.is_time(kind):
        texts = pc.replace_substring_regex(texts, r"(?:\.0+|(\.\d{3})(?:000)+)($|[Z+-])", r"\1\2")
    return texts


def _parse(values: pa.Array, target: pa.DataType) -> pa.Array:
    if is_text(target) and not types.is_nested(values.type):
        return spell(values).cast(target)
    if not is_text(values.type):
        return cast(values, target)
    if types.is_duration(target):
        return values.cast(pa.int64()).cast(pa.duration("us")).cast(target)
    if types.is_time(target):  # which Arrow parses only as part of a timestamp
        moments = pc.binary_join_element_wise("1970-01-01T", values.cast(pa.string()), "")
        return moments.cast(pa.timestamp("ns")).cast(target, safe=False)
    with contextlib.suppress(pa.ArrowInvalid):
        return cast(values, target)
    # As pandas saves integers with a gap among them, databases days, and .NET times.
    if types.is_integer(target):
        values = pc.replace_substring_regex(values, r"(\d)\.0+$", r"\1")
    elif types.is_date(target):
        values = pc.replace_substring_regex(values, r"[T ]00:00:00(\.0+)?$", "")
    elif types.is_timestamp(target):
        values = pc.replace_substring_regex(values, r"(\.\d{6})\d+", r"\1")
    return cast(values, target)


def _datetime(text: str) -> datetime:
    """Python 3.10 takes neither a Z nor any number of decimals."""
    if "." in text:
        text = re.sub(r"\.\d+", lambda fraction: f"{fraction[0]:0<7}"[:7], text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def _hours(length: timedelta) -> str:
    seconds, fraction = divmod(abs(length) // _MICROSECOND, 10**6)
    text = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "-" * (length.days < 0) + text + f".{fraction:06}".rstrip("0").rstrip(".")
