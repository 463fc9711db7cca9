"""Fits values to records' types, as NiFi converts them."""

import re
import struct
import uuid
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from nifiapi_shim.expressions.date_reading import to_instant
from nifiapi_shim.expressions.dates import format_date
from nifiapi_shim.expressions.values import EPOCH, MILLISECOND, printed
from nifiapi_shim.java.errors import JavaError, NotEmulated
from nifiapi_shim.records.schema import (
    Array,
    Digits,
    Enum,
    Map,
    MapValue,
    Row,
    Struct,
    Type,
    join,
    malformed,
    type_of,
)

Formats = Mapping[str, str]  # Java's patterns, by the name of a type

_BITS = {"int": 32, "long": 64, "bigint": 10_000}
_TIMES = ("timestamp", "date", "time")
_DEFAULT_FORMATS = {"timestamp": "yyyy-MM-dd HH:mm:ss", "date": "yyyy-MM-dd", "time": "HH:mm:ss"}
_ORDER = ("boolean", *_BITS, "float", "double", *_TIMES, "uuid", "string")  # in which text is tried
_FRACTION = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|NaN|Infinity)"


def coerce(
    value: Any, wanted: Type, formats: Formats = _DEFAULT_FORMATS, *, fill: bool = True
) -> Any:
    """The value with this type. A record loses other fields, and with `fill` has all its own."""
    if value is None:
        return None
    match wanted, value:
        case (_, *_), _:
            return coerce(value, option_for(value, wanted), formats, fill=fill)
        case Struct(fields) as record, dict():
            return {
                name: coerce(found, own, formats, fill=fill)
                for name, own in fields.items()
                if (found := value_of(value, name, record)) is not None or fill or name in value
            }
        case Map(own), dict():
            return MapValue({k: coerce(v, own, formats, fill=fill) for k, v in value.items()})
        case Array(element), list():
            return [coerce(each, element, formats, fill=fill) for each in value]
        case "bytes", list():
            return bytes(each % 256 for each in value)
    if isinstance(value, dict | list) or isinstance(wanted, Struct | Array | Map):
        raise NotEmulated(f"writing a {type(value).__name__} to a field of another type")
    with suppress(ValueError, ArithmeticError, TypeError):
        return _scalar(value, wanted, formats)
    raise malformed(f"Cannot convert {value!r} to {wanted}")


def value_of(row: Row, name: str, record: Struct) -> Any:
    values = (*map(row.get, (name, *record.aliases.get(name, ()))), record.defaults.get(name))
    return next((each for each in values if each is not None), None)


def option_for(value: Any, choice: Any) -> Type:
    """Text takes the simplest option that can read it."""
    options: list[Type] = [e for o in choice for e in (o if isinstance(o, tuple) else [o])]
    if isinstance(value, str):
        for name in (each for each in _ORDER if each in options):
            with suppress(JavaError):
                coerce(value, name)
                return name
    own = type_of(value)
    alike = [each for each in options if join(each, own) is not None]
    return own if own in options else (alike or options or ["string"])[0]


def time_type_of(text: str, formats: Formats) -> Type:
    """The type that inference gives to text that is no number."""
    for name, pattern in formats.items():
        with suppress(JavaError):
            to_instant(text, pattern, lenient=True)
            return name
    return "string"


def as_text(value: Any, pattern: str | None = None) -> str:
    """With no pattern, a time is its milliseconds since 1970."""
    if not isinstance(value, date | time):
        return printed(value)
    moment = _moment(value, None)
    return format_date(moment, pattern) if pattern else str((moment - EPOCH) // MILLISECOND)


def in_milliseconds(value: Any) -> Any:
    """NiFi's Avro services drop what is finer."""
    match value:
        case dict():
            return {key: in_milliseconds(each) for key, each in value.items()}
        case list():
            return list(map(in_milliseconds, value))
        case datetime() if not value.tzinfo:
            raise NotEmulated("Avro's local timestamps")
        case datetime() | time():
            return value.replace(microsecond=value.microsecond // 1000 * 1000)
    return value


def single(value: float) -> float:
    """The shortest decimal that is the same 32-bit float."""
    packed = struct.pack("f", value)
    shortened = (float(f"{struct.unpack('f', packed)[0]:.{digits}g}") for digits in range(1, 10))
    return next((each for each in shortened if struct.pack("f", each) == packed), value)


def _scalar(value: Any, wanted: Type, formats: Formats) -> Any:
    match wanted:
        case "string" | ():
            return as_text(value)
        case "boolean" if str(value).lower() in ("true", "false"):
            return str(value).lower() == "true"
        case "bytes":
            return value if isinstance(value, bytes) else str.encode(value)
        case "uuid":
            return str(uuid.UUID(str(value)))
        case Enum(symbols) if value in symbols:
            return value
        case "timestamp" | "date" | "time":
            moment = _moment(value, formats.get(wanted)).astimezone()
            return {"timestamp": moment, "date": moment.date(), "time": moment.time()}[wanted]
        case "long" if isinstance(value, date | time):
            return int(as_text(value))
    if isinstance(value, bool | bytes) or (
        isinstance(value, str) and not re.fullmatch(_FRACTION, value)
    ):
        raise ValueError
    if isinstance(wanted, Digits):
        return Decimal(printed(value))
    if wanted in ("float", "double"):
        return single(float(value)) if wanted == "float" else float(value)
    limit = 1 << _BITS.get(str(wanted), 0) - 1
    if not -limit <= int(value) < limit:
        raise OverflowError
    return int(value)


def _moment(value: Any, pattern: str | None) -> datetime:
    """A date or a time of day is in the server's zone."""
    if isinstance(value, datetime):
        return value.astimezone()
    if isinstance(value, date):
        return datetime.combine(value, time()).astimezone()
    if isinstance(value, time):
        return datetime.combine(EPOCH, value).astimezone()
    if isinstance(value, str) and pattern:
        with suppress(JavaError):
            if instant := to_instant(value, pattern, lenient=True):
                return instant.moment()
    return EPOCH + int(value) * MILLISECOND
