"""A query's result, which comes from Java in blocks of columns."""

import datetime
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

from nifi_udf.services.values import decode_column

Block = list[list[Any]]  # each column's values


class Column(NamedTuple):
    name: str
    jdbc_type: int
    precision: int
    scale: int
    declared: str  # on SQLite, the type in its table's definition


def _iso(kind: Any) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        try:
            return kind.fromisoformat(re.sub("Z$", "+00:00", value) if "Z" in value else value)
        except (TypeError, ValueError):
            return value

    return read


def _decimal(value: Any) -> Any:
    return Decimal(repr(value)) if isinstance(value, int | float) else value


# SQLite stores only numbers, text and bytes. What doesn't fit its declared type comes as stored.
_BY_DECLARED_TYPE: dict[str, Callable[[Any], Any]] = {
    "BOOL": lambda value: bool(value) if value in (0, 1) else value,
    "DATE": _iso(datetime.date),
    "TIME": _iso(datetime.time),
    "TIMESTAMP": _iso(datetime.datetime),
    "DECIMAL": _decimal,
}
_SYNONYMS = {
    "BOOLEAN": "BOOL",
    "DATETIME": "TIMESTAMP",
    "TIMESTAMPTZ": "TIMESTAMP",
    "NUMERIC": "DECIMAL",
}


def declared_type(column: Column) -> str:
    word = column.declared.partition(" ")[0]
    return _SYNONYMS.get(word, word)


def decode_block(columns: list[Column], block: list[Any]) -> Block:
    decoded = [decode_column(*each) for each in block]
    for at, column in enumerate(columns):
        if column.declared and (read := _BY_DECLARED_TYPE.get(declared_type(column))):
            decoded[at] = list(map(read, decoded[at]))
    return decoded
