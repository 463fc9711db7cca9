"""Python's values as the JSON that crosses to Java, and back. Values.java is the other side.

What JSON lacks is an object with one tag, such as `{"decimal": "1.10"}`. A dict is tagged `map`.
A column of rows is a pair: the tag that its values share, and those values without it. That tag
is empty if they are plain JSON, and `mixed` if each has its own.
"""

import binascii
import datetime
import math
import uuid
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from nifi_udf.core.errors import ServiceError
from nifi_udf.core.json import LongFloat

_PLAIN = {type(None), bool, int, str}
_READERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "decimal": Decimal,
    "bytes": binascii.a2b_base64,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "uuid": uuid.UUID,
}


def encode(value: Any) -> Any:
    if type(value) in _PLAIN or isinstance(value, str | int):
        return value
    if type(value) is LongFloat:
        return {"decimal": repr(value)}
    if isinstance(value, float) or (isinstance(value, Decimal) and not value.is_finite()):
        if math.isfinite(value):
            return value
        return {"float": "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"}
    if isinstance(value, Decimal):
        return {"decimal": str(value)}
    if isinstance(value, bytes | bytearray | memoryview):
        return {"bytes": binascii.b2a_base64(value, newline=False).decode()}
    if isinstance(value, datetime.datetime):
        return {"datetime": value.isoformat(" ")} if value == value else None  # pandas's NaT
    if isinstance(value, datetime.date | datetime.time):
        return {"date" if isinstance(value, datetime.date) else "time": value.isoformat()}
    if isinstance(value, uuid.UUID):
        return {"uuid": str(value)}
    if isinstance(value, list | tuple):
        return list(map(encode, value))
    if isinstance(value, Mapping):
        return {"map": {str(key): encode(each) for key, each in value.items()}}
    if tagged := getattr(value, "_tagged", None):  # a Java object
        return tagged
    if hasattr(value, "as_py"):  # an Arrow scalar
        return encode(value.as_py())
    if type(value).__module__ == "numpy" and value.dtype.kind != "m":
        return encode((value.astype("M8[us]") if value.dtype.kind == "M" else value).tolist())
    raise TypeError(f"A service can't take a {type(value).__name__}; convert it, as to text")


def decode(value: Any, java_object: Callable[[str], Any] = str) -> Any:
    if type(value) is list:
        return [decode(each, java_object) for each in value]
    if type(value) is not dict:
        return value
    ((tag, inner),) = value.items()
    if tag == "map":
        return {key: decode(each, java_object) for key, each in inner.items()}
    return java_object(inner) if tag == "object" else decode_column(tag, [inner])[0]


def decode_column(tag: str, values: list[Any]) -> list[Any]:
    if not tag:
        return values
    if tag not in _READERS:
        return decode(values if tag == "mixed" else [each and {tag: each} for each in values])  # type: ignore[no-any-return]
    read = _READERS[tag]
    try:
        return [None if each is None else read(each) for each in values]
    except ValueError as error:  # as for PostgreSQL's 'infinity'
        raise ServiceError(
            f"Python's {tag} can't hold a value ({error}); cast it to text"
        ) from None
