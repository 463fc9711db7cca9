"""Between Avro's schemas and Arrow's."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyarrow import types

from nifi_udf.core.errors import ResultError
from nifi_udf.formats.arrays.casting import is_binary, is_list, is_text, plain_type
from nifi_udf.formats.arrays.columns import check_limits

_PRIMITIVE = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "string": pa.string(),
}
_LOGICAL = {
    "date": pa.date32(),
    "time-millis": pa.time32("ms"),
    "time-micros": pa.time64("us"),
    "timestamp-millis": pa.timestamp("ms", "UTC"),
    "timestamp-micros": pa.timestamp("us", "UTC"),
    "local-timestamp-millis": pa.timestamp("ms"),
    "local-timestamp-micros": pa.timestamp("us"),
    "uuid": pa.string(),
}


def to_arrow(schema: Any) -> pa.Schema:
    named: dict[str, Any] = {}
    count = itertools.count()

    def convert(avro: Any, depth: int) -> pa.DataType:
        check_limits(depth=depth)
        if isinstance(avro, str):
            if avro in _PRIMITIVE:
                return _PRIMITIVE[avro]
            return convert(named.get(avro) or named[avro.rpartition(".")[2]], depth)
        if isinstance(avro, list):
            return _choice({convert(each, depth) for each in avro} - {pa.null()})
        if "name" in avro:
            named[avro["name"]] = named[avro["name"].rpartition(".")[2]] = avro
        kind, logical = avro["type"], avro.get("logicalType")
        if logical == "decimal":
            decimal = pa.decimal128 if avro["precision"] <= 38 else pa.decimal256
            return decimal(avro["precision"], avro.get("scale", 0))
        if logical in _LOGICAL:
            return _LOGICAL[logical]
        if kind == "record":
            check_limits(columns=max([next(count) + 1 for _ in avro["fields"]], default=0))
            return pa.struct({f["name"]: convert(f["type"], depth + 1) for f in avro["fields"]})
        if kind == "array":
            return pa.list_(convert(avro["items"], depth + 1))
        if kind == "map":
            return pa.map_(pa.string(), convert(avro["values"], depth + 1))
        if kind == "fixed":
            return pa.binary(avro["size"])
        return pa.string() if kind == "enum" else convert(kind, depth)

    record = convert(schema, 0)
    if not types.is_struct(record):
        raise ValueError("its schema is not a record")
    return pa.schema(list(record))


def from_arrow(schema: pa.Schema) -> dict[str, Any]:
    """Columns are renamed as NiFi does it, where Avro forbids their names."""
    names = [re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII) or "_" for name in schema.names]
    if len(set(names)) < len(names):
        raise ResultError(f"The columns {schema.names} are alike once spelled as Avro demands")
    numbers = itertools.count(1)
    fields = [_field(new, f.type, f.name, numbers) for new, f in zip(names, schema, strict=True)]
    return {"type": "record", "name": "row", "fields": fields}


def _choice(members: set[pa.DataType]) -> pa.DataType:
    if len(members) <= 1:
        return members.pop() if members else pa.null()
    if all(map(types.is_integer, members)):
        return pa.int64()
    numbers = all(types.is_integer(each) or types.is_floating(each) for each in members)
    return pa.float64() if numbers else pa.string()


def _field(name: str, kind: pa.DataType, column: str, numbers: Iterator[int]) -> dict[str, Any]:
    if not (name.isascii() and name.isidentifier()):
        raise ResultError(f"Avro forbids the name {name!r}, in the column {column!r}")
    return {"name": name, "type": _nullable(kind, column, numbers), "default": None}


def _nullable(kind: pa.DataType, column: str, numbers: Iterator[int]) -> Any:
    return "null" if types.is_null(kind) else ["null", _avro(plain_type(kind), column, numbers)]


def _avro(kind: pa.DataType, column: str, numbers: Iterator[int]) -> Any:
    for name, primitive in _PRIMITIVE.items():
        if kind == primitive:
            return name
    if types.is_integer(kind):
        return "int" if kind.bit_width < 32 else "long"
    if is_text(kind) or is_binary(kind):
        return "string" if is_text(kind) else "bytes"
    if types.is_decimal(kind):
        digits = {"precision": kind.precision, "scale": kind.scale}
        return {"type": "bytes", "logicalType": "decimal", **digits}
    if types.is_date(kind):
        return {"type": "int", "logicalType": "date"}
    if types.is_time(kind) or types.is_timestamp(kind):
        # Not local-timestamp, which NiFi reads as a bare number.
        what = "time" if types.is_time(kind) else "timestamp"
        unit = "millis" if kind.unit in ("s", "ms") else "micros"
        return {"type": "int" if types.is_time32(kind) else "long", "logicalType": f"{what}-{unit}"}
    if is_list(kind):
        return {"type": "array", "items": _nullable(kind.value_type, column, numbers)}
    if types.is_map(kind) and is_text(kind.key_type):
        return {"type": "map", "values": _nullable(kind.item_type, column, numbers)}
    if types.is_struct(kind):
        fields = [_field(each.name, each.type, column, numbers) for each in kind]
        return {"type": "record", "name": f"record{next(numbers)}", "fields": fields}
    raise ResultError(f"Avro has no type for the {kind} in {column!r}; write Parquet or Arrow")
