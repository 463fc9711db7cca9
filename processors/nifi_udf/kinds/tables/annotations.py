"""What a function's annotations ask for: Arrow types, or a kind of frame."""

import collections.abc
import dataclasses
import datetime
import re
import typing
from collections.abc import Callable
from decimal import Decimal
from types import UnionType
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow.types import is_floating, is_integer

from nifi_udf.formats import frames
from nifi_udf.formats.arrays.casting import is_text
from nifi_udf.formats.arrays.columns import MAX_NESTING
from nifi_udf.kinds.tables.source import Source

_FLAT = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
    datetime.date: pa.date32(),
    datetime.datetime: pa.timestamp("us"),
    datetime.time: pa.time64("us"),
    datetime.timedelta: pa.duration("us"),
    Decimal: pa.decimal128(38, 18),
}
_SERIES = (
    list,
    collections.abc.Iterator,
    collections.abc.Iterable,
    collections.abc.Generator,
    collections.abc.Sequence,
)


Present = Callable[[Source], Any]  # makes a udtf's first argument

RELATION: Present = lambda source: frames.library("duckdb").from_arrow(source.to_arrow())  # noqa: E731
# By name, as the library may not be imported, or only for a type checker.
_FRAMES: dict[str, Present] = {
    r"(pandas|pd)\.[\w.]*DataFrame": lambda s: frames.library("pandas").from_arrow(s.to_arrow()),
    r"(polars|pl)\.[\w.]*DataFrame": Source.to_polars,
    r"LazyFrame": lambda source: source.to_polars().lazy(),
    r"(pyarrow|pa)\.(lib\.)?Table": Source.to_arrow,
    r"DuckDBPyRelation": RELATION,
}


def presenter(annotation: Any) -> Present:
    """What gives a source as the frame that an annotation names, or else as it is."""
    found = (each for name, each in _FRAMES.items() if re.search(rf"\b{name}\b", repr(annotation)))
    return next(found, lambda source: source)


class ColumnParameter(NamedTuple):
    """A parameter of a scalar function that takes a column."""

    column: str
    type: pa.DataType | None = None  # from its annotation
    optional: bool = False
    by_row: bool = False  # whether the function gets Python's values
    takes_null: bool = False

    def wanted_type(self, given: pa.DataType) -> pa.DataType | None:
        """The type to convert to. Text is parsed, but only integers and UUIDs are spelled."""
        if self.type == _FLAT[Decimal] and (is_integer(given) or is_floating(given)):
            return self.type
        if self.type == _FLAT[int] and is_floating(given):
            return self.type
        if self.type is None or is_text(given) == is_text(self.type):
            return None
        return self.type if is_text(given) or is_integer(given) or given == pa.uuid() else None


def flat_type(annotation: Any) -> pa.DataType | None:
    annotation = without_none(annotation)
    return _FLAT.get(annotation) if isinstance(annotation, type) else None


def schema_of_rows(annotation: Any) -> pa.Schema:
    """The schema that a return annotation such as `Iterator[Clip]` describes."""
    row = typing.get_args(annotation)[:1] if typing.get_origin(annotation) in _SERIES else ()
    if not row or not pa.types.is_struct(record := arrow_type(row[0])):
        raise TypeError(
            "Give output_schema, or annotate the result as Iterator[Row], where Row is a "
            "NamedTuple, dataclass, TypedDict or pydantic model"
        )
    return pa.schema(list(record))


def without_none(annotation: Any) -> Any:
    if typing.get_origin(annotation) in (typing.Union, UnionType):
        members = [each for each in typing.get_args(annotation) if each is not type(None)]
        return members[0] if len(members) == 1 else annotation
    return annotation


def arrow_type(annotation: Any, depth: int = 0) -> pa.DataType:
    if depth > MAX_NESTING:
        raise TypeError(f"{annotation} contains itself, which a table's type can't")
    annotation = without_none(annotation)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if (flat := flat_type(annotation)) is not None:
        return flat
    if origin in _SERIES and arguments:
        return pa.list_(arrow_type(arguments[0], depth + 1))
    if origin is dict and arguments:
        return pa.map_(*(arrow_type(each, depth + 1) for each in arguments))
    if origin is typing.Literal:
        return pa.array(arguments).type
    if fields := _fields(annotation):
        return pa.struct({name: arrow_type(each, depth + 1) for name, each in fields.items()})
    raise TypeError(f"No Arrow type follows from {annotation!r}; give output_schema")


def _fields(record: Any) -> dict[str, Any]:
    if hasattr(record, "model_fields"):
        return {name: field.annotation for name, field in record.model_fields.items()}
    if dataclasses.is_dataclass(record):
        hints = typing.get_type_hints(record)
        return {field.name: hints[field.name] for field in dataclasses.fields(record)}
    is_record = hasattr(record, "_fields") or hasattr(record, "__required_keys__")
    return typing.get_type_hints(record) if is_record else {}
