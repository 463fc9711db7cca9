"""A query's blocks as a stream of Arrow batches."""

import datetime
import itertools
import uuid
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from nifi_udf.core.errors import ServiceError
from nifi_udf.services.rows import Block, Column, declared_type

OPEN_SCALE = 18  # at least, for a decimal column that declares none and has more rows to come

_BY_JDBC_TYPE = {
    **dict.fromkeys([-6, 5, 4, -5], pa.int64()),
    **dict.fromkeys([6, 7, 8], pa.float64()),
    **dict.fromkeys([2, 3], pa.decimal128(38, 0)),
    **dict.fromkeys([-7, 16], pa.bool_()),
    **dict.fromkeys([-2, -3, -4, 2004], pa.binary()),
    91: pa.date32(),
    92: pa.time64("us"),
    93: pa.timestamp("us"),
    2014: pa.timestamp("us", "UTC"),
}
_BY_DECLARED_TYPE = {
    **dict.fromkeys(["INT", "INTEGER", "BIGINT", "SMALLINT", "TINYINT"], pa.int64()),
    **dict.fromkeys(["REAL", "FLOAT", "DOUBLE"], pa.float64()),
    "DECIMAL": pa.decimal128(38, 0),
    "BOOL": pa.bool_(),
    "BLOB": pa.binary(),
    "DATE": pa.date32(),
    "TIME": pa.time64("us"),
    "TIMESTAMP": pa.timestamp("us"),
}


def reader(
    columns: list[Column], first: Block, has_more: bool, rest: Iterator[Block]
) -> pa.RecordBatchReader:
    """The first block settles the types that the database leaves open."""
    types = [_type(*each, has_more) for each in zip(columns, first, strict=True)]
    schema = pa.schema(zip((each.name for each in columns), types, strict=True))
    batches = (
        pa.record_batch(list(map(_array, schema, block)), schema=schema)
        for block in itertools.chain([first], rest)
        if block and block[0]
    )
    return pa.RecordBatchReader.from_batches(schema, batches)


def _type(column: Column, values: list[Any], has_more: bool) -> pa.DataType:
    if pa.types.is_null(kind := _inferred(column.name, values).type):
        by_name = _BY_DECLARED_TYPE.get(declared_type(column), pa.string())
        kind = _BY_JDBC_TYPE.get(column.jdbc_type, by_name)
    if pa.types.is_timestamp(kind) and kind.tz:
        return pa.timestamp("us", "UTC")
    if not pa.types.is_decimal(kind):
        return kind
    if 0 <= column.scale <= column.precision <= 76 and column.precision:
        precision, scale = column.precision, column.scale
    else:
        scale = max(kind.scale, OPEN_SCALE if has_more else 0)
        precision = 38 if kind.precision - kind.scale + scale <= 38 else 76
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)


def _array(field: pa.Field, values: list[Any]) -> pa.Array:
    found = _inferred(field.name, values)
    try:
        if not (pa.types.is_null(found.type) or _family(found.type) == _family(field.type)):
            raise pa.ArrowInvalid(f"they are {found.type}")
        return found.cast(field.type)
    except pa.ArrowException as error:
        raise _unfit(field.name, f"later values don't fit {field.type}: {error}") from None


def _inferred(name: str, values: list[Any]) -> pa.Array:
    """Asked for a type, Arrow would cut a float to an integer, and take a number for a time."""
    first = next((each for each in values if each is not None), None)
    # Arrow has no time of day with a zone, and few formats take its UUID.
    if isinstance(first, uuid.UUID) or (isinstance(first, datetime.time) and first.tzinfo):
        values = [None if each is None else str(each) for each in values]
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise _unfit(name, str(error)) from None


def _family(kind: pa.DataType) -> object:
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return "number"
    return "decimal" if pa.types.is_decimal(kind) else (kind.id, bool(getattr(kind, "tz", None)))


def _unfit(name: str, reason: str) -> ServiceError:
    return ServiceError(f"The column {name!r} has no one Arrow type ({reason}); cast it in the SQL")
