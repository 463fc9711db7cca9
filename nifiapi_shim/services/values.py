"""The twin of Values.java."""

import base64
import datetime
import math
import uuid
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

# By tag: the type, its text and the way back. A datetime is a date too, so it comes first.
_TAGGED: dict[str, tuple[Any, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, str, float),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes | bytearray, lambda data: base64.b64encode(data).decode(), base64.b64decode),
    "datetime": (datetime.datetime, str, datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "uuid": (uuid.UUID, str, uuid.UUID),
}


def encode(value: Any, other: Callable[[Any], Any] = str) -> Any:
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    for tag, (kind, write, _) in _TAGGED.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    if isinstance(value, Mapping):
        return {"map": {str(key): encode(each, other) for key, each in value.items()}}
    if isinstance(value, list | tuple | set | frozenset):
        return [encode(each, other) for each in value]
    return other(value)


def decode(value: Any, objects: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [decode(each, objects) for each in value]
    if not isinstance(value, dict):
        return value
    ((tag, inner),) = value.items()
    if tag == "map":
        return {key: decode(each, objects) for key, each in inner.items()}
    return objects[inner] if tag == "object" else _TAGGED[tag][2](inner)
