"""Between Avro's schemas and Arrow's."""

import itertools
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

import fastavro
import pyarrow as pa
from pyarrow import types

from nifi_udf.core.errors import ResultError
from nifi_udf.formats.arrays.casting import is_binary, is_list, is_text, plain_type
from nifi_udf.formats.arrays.columns import ORIGINAL, check_limits, dropped_from

DURATION = "months-days-milliseconds"  # fastavro would take a duration's month for 30 days

_NAMED = ("record", "enum", "fixed")
_INNER = ("type", "fields", "items", "values")  # the keys that lead to further schemas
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
    "timestamp-nanos": pa.timestamp("ns", "UTC"),
    "local-timestamp-millis": pa.timestamp("ms"),
    "local-timestamp-micros": pa.timestamp("us"),
    "local-timestamp-nanos": pa.timestamp("ns"),
    "uuid": pa.string(),
    "duration": pa.struct(dict.fromkeys(DURATION.split("-"), pa.int64())),
}


def to_arrow(schema: Any) -> pa.Schema:
    named: dict[str, Any] = {}
    count = itertools.count()

    def convert(avro: Any, depth: int) -> pa.DataType:
        check_limits(depth=depth)
        if isinstance(avro, str):
            if avro in _PRIMITIVE:
                return _PRIMITIVE[avro]
            return convert(named.get(avro) or named[_short(avro)], depth)
        if isinstance(avro, list):
            return _choice({convert(each, depth) for each in avro} - {pa.null()})
        if "name" in avro:
            named[avro["name"]] = named[_short(avro["name"])] = avro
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


def from_arrow(
    schema: pa.Schema, given: dict[str, Any] | None = None, kept: Collection[str] = ()
) -> dict[str, Any]:
    """The output's schema. ORIGINAL and the `kept` columns have the fields of the input's, `given`.

    Columns are renamed as NiFi does it, where Avro forbids their names.
    """
    given = given or {"type": "record", "name": "row", "fields": []}
    own = {field["name"]: field["type"] for field in given["fields"]}
    taken = _definitions(given)
    names = (name for n in itertools.count(1) if (name := f"record{n}") not in map(_short, taken))
    fields = []
    for column in schema:
        if column.name == ORIGINAL:
            fields += [each for each in given["fields"] if each["name"] not in dropped_from(column)]
            continue
        if column.name in kept:
            fields += [each for each in given["fields"] if each["name"] == column.name]
            continue
        name = re.sub(r"\W|^(?=\d)", "_", column.name, flags=re.ASCII) or "_"
        fields.append(field := _field(name, column.type, column.name, names))
        if types.is_timestamp(column.type) and not column.type.tz and _is_local(own.get(name)):
            field["type"][1]["logicalType"] = "local-" + field["type"][1]["logicalType"]
    if len({field["name"] for field in fields}) < len(fields):
        raise ResultError(f"The columns {schema.names} are alike once spelled as Avro demands")
    return part(given, fields)


def with_full_names(text: str) -> dict[str, Any]:
    """A schema whose names don't depend on where they stand."""
    parsed: Any = fastavro.parse_schema(json.loads(text))
    if not isinstance(parsed, dict) or parsed["type"] != "record":
        raise ValueError("its schema is not a record")
    return {key: value for key, value in parsed.items() if not key.startswith("__")}


def part(record: dict[str, Any], fields: list[Any]) -> dict[str, Any]:
    """The record with these fields. A type that another field defined is defined at first use."""
    known, defined = _definitions(record), set()

    def complete(avro: Any) -> Any:
        if isinstance(avro, list):
            return list(map(complete, avro))
        if isinstance(avro, str):
            return complete(known[avro]) if avro in known and avro not in defined else avro
        if avro["type"] in _NAMED:
            if avro["name"] in defined:
                return avro["name"]
            defined.add(avro["name"])
        return avro | {key: complete(avro[key]) for key in _INNER if key in avro}

    completed: dict[str, Any] = complete(record | {"fields": fields})
    return completed


def for_reading(avro: dict[str, Any]) -> Any:
    """The schema, less the logical types of which fastavro would lose something."""

    def exact(node: dict[str, Any]) -> dict[str, Any]:
        logical = str(node.get("logicalType"))
        if logical == "duration" or logical.endswith("-nanos"):
            node["logicalType"] = DURATION if logical == "duration" else None
        return node

    return json.loads(json.dumps(avro), object_hook=exact)


def _definitions(avro: Any) -> dict[str, Any]:
    """The named types in a schema."""
    if isinstance(avro, str):
        return {}
    inner = avro if isinstance(avro, list) else [avro[key] for key in _INNER if key in avro]
    found = {name: kind for each in inner for name, kind in _definitions(each).items()}
    if isinstance(avro, dict) and avro["type"] in _NAMED:
        found[avro["name"]] = avro
    return found


def _short(name: str) -> str:
    return name.rpartition(".")[2]


def _is_local(avro: Any) -> bool:
    members = avro if isinstance(avro, list) else [avro]
    return any(type(e) is dict and e.get("logicalType", "").startswith("local-") for e in members)


def _choice(members: set[pa.DataType]) -> pa.DataType:
    if len(members) <= 1:
        return members.pop() if members else pa.null()
    if all(map(types.is_integer, members)):
        return pa.int64()
    numbers = all(types.is_integer(each) or types.is_floating(each) for each in members)
    return pa.float64() if numbers else pa.string()


def _field(name: str, kind: pa.DataType, column: str, names: Iterator[str]) -> dict[str, Any]:
    if not (name.isascii() and name.isidentifier()):
        raise ResultError(f"Avro forbids the name {name!r}, in the column {column!r}")
    return {"name": name, "type": _nullable(kind, column, names), "default": None}


def _nullable(kind: pa.DataType, column: str, names: Iterator[str]) -> Any:
    return "null" if types.is_null(kind) else ["null", _avro(plain_type(kind), column, names)]


def _avro(kind: pa.DataType, column: str, names: Iterator[str]) -> Any:
    for name, primitive in _PRIMITIVE.items():
        if kind == primitive:
            return name
    if types.is_integer(kind):
        return "int" if kind.bit_width < 32 else "long"
    if is_text(kind) or is_binary(kind):
        return "string" if is_text(kind) else "bytes"
    if kind == pa.uuid():
        return {"type": "string", "logicalType": "uuid"}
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
        return {"type": "array", "items": _nullable(kind.value_type, column, names)}
    if types.is_map(kind) and is_text(kind.key_type):
        return {"type": "map", "values": _nullable(kind.item_type, column, names)}
    if types.is_struct(kind):
        fields = [_field(each.name, each.type, column, names) for each in kind]
        return {"type": "record", "name": next(names), "fields": fields}
    raise ResultError(f"Avro has no type for the {kind} in {column!r}; write Parquet or Arrow")
