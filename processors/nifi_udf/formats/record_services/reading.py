"""From the blocks of a Record Reader's rows to Arrow."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from nifi_udf.core.errors import ContentError
from nifi_udf.core.spool import Span
from nifi_udf.formats.arrays.casting import UNFIT
from nifi_udf.formats.arrays.columns import MAX_COLUMNS, check_limits
from nifi_udf.formats.arrays.text import spell
from nifi_udf.formats.record_services import INTEGER_BITS, Node, offsets_of

MAX_FIELDS = MAX_COLUMNS + 1  # enough to tell that a schema has too many

# An inferred int is as wide as this file needs, and a float would show 19.99 as 19.9899997.
_SCALARS = {
    **dict.fromkeys(INTEGER_BITS, pa.int64()),
    **dict.fromkeys(("float", "double"), pa.float64()),
    "boolean": pa.bool_(),
    "bytes": pa.binary(),
    "date": pa.date32(),
    "time": pa.time32("ms"),
    "timestamp": pa.timestamp("us", "UTC"),
    "nanos": pa.timestamp("ns", "UTC"),
}
_PARSED = ("boolean", "float", "double", *INTEGER_BITS)
_NAMED_IN_A_CHOICE = ("record", "map")  # all others are its "value"


class Column(NamedTuple):
    """A field at any depth, as the function sees it."""

    type: pa.DataType
    declared: list[Node]  # in the reader's schema; several for a choice
    children: dict[str, "Column"] = {}  # noqa: RUF012
    is_choice: bool = False  # a struct of which each row has one part


class Rows:
    """One content's rows. `answer` is that of Records.read."""

    def __init__(self, answer: dict[str, Any], blocks: Span) -> None:
        self._layouts: dict[int, Node] = dict(answer["layouts"])
        self._blocks = blocks
        if not self._layouts:  # Java has stopped at the schema
            check_limits(columns=MAX_FIELDS)
        self.root = _record([answer["schema"]], [answer["found"]], depth=0)
        self.schema = pa.schema(list(self.root.type))

    def batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        with self._blocks.open() as stream:
            for number, message in enumerate(pa.ipc.MessageReader.open_stream(stream)):
                if number in self._layouts:
                    layout = pa.schema({"row": _stored_type(self._layouts[number])})
                rows = pa.ipc.read_record_batch(message, layout)[0]
                yield pa.record_batch([self._column(rows, name) for name in names], names=names)

    def _column(self, rows: pa.Array, name: str) -> pa.Array:
        column = self.root.children[name]
        try:
            return _field(rows, name, column)
        except UNFIT as error:
            raise ContentError(
                f"The column {name!r} can't be {column.type} ({error}); give it one type in the "
                "Record Reader's schema"
            ) from None


def _stored_type(node: Node) -> pa.DataType:
    children = {each["name"]: _stored_type(each) for each in node["children"]}
    if node["type"] in ("record", "choice"):
        return pa.struct(children)
    if node["type"] in ("array", "map"):
        return pa.list_(*children.values())
    return pa.int64() if node["type"] in ("date", "time") else _scalar_type([node])


# The type of a column. The values that were found count, and the schema only where there are none.


def _column(declared: list[Node], found: list[Node], depth: int) -> Column:
    check_limits(depth=depth)
    if _of(declared + found, "bytes"):  # Java can't tell no bytes from no items
        found = [e | {"type": "bytes"} if _is_empty_array(e) else e for e in found]
    if found == _of(found, "string") and declared and declared == _of(declared, *_PARSED):
        found = []  # the reader has left them as they are spelled
    kinds = {each["type"] for each in found or declared}
    if "array" in kinds:  # XML has an array only where an element is repeated
        item = _column(_items(declared), _items(found), depth + 1)
        return Column(pa.list_(item.type), declared, {"item": item})
    if len(parts := sorted(set(map(_part, kinds)))) > 1:
        children = {p: _column(_of_part(declared, p), _of_part(found, p), depth) for p in parts}
        return Column(_struct(children), declared, children, is_choice=True)
    if kinds == {"record"}:
        return _record(declared, found, depth)
    if kinds == {"map"}:
        entries = [entry for each in found for entry in each["children"]]
        value = _column(
            _inner(declared, "map", "value"), _inner(entries, "record", "value"), depth + 1
        )
        return Column(pa.map_(pa.string(), value.type), declared, {"value": value})
    if kinds & {"decimal", "bigint"} and kinds <= {"decimal", "bigint", *INTEGER_BITS}:
        return Column(_decimal_type(declared + found), declared)
    return Column(_scalar_type(found or declared), declared)


def _record(declared: list[Node], found: list[Node], depth: int) -> Column:
    fields: dict[str, tuple[list[Node], list[Node]]] = {}
    for side, nodes in enumerate((declared, found)):
        for field in (field for each in _of(nodes, "record") for field in each["children"]):
            fields.setdefault(field["name"], ([], []))[side].extend(_options([field]))
    children = {name: _column(*nodes, depth + 1) for name, nodes in fields.items()}
    return Column(_struct(children), declared, children)


def _scalar_type(nodes: list[Node]) -> pa.DataType:
    kinds = {_SCALARS.get(each["type"], pa.string()) for each in nodes}
    for narrow, wide in ("long", "double"), ("timestamp", "nanos"):
        if kinds == {_SCALARS[narrow], _SCALARS[wide]}:
            return _SCALARS[wide]
    return kinds.pop() if len(kinds) == 1 else pa.string()


def _decimal_type(nodes: list[Node]) -> pa.DataType:
    """A reader of text doesn't hold a value to its schema's digits."""
    decimals = _of(nodes, "decimal")
    scale = max([0, *(each["scale"] for each in decimals)])
    digits = [each["precision"] - each["scale"] for each in decimals]
    digits += [38 if _of(nodes, "bigint") else 19 if _of(nodes, *INTEGER_BITS) else 0]
    precision = max(1, max(digits) + scale)
    if precision > 76:
        return pa.string()
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)


def _of(nodes: Iterable[Node], *kinds: str) -> list[Node]:
    return [each for each in nodes if each["type"] in kinds]


def _options(nodes: Iterable[Node]) -> list[Node]:
    """Each choice gives way to its options, which take on what it says of the field."""
    found = []
    for each in nodes:
        if each["type"] == "choice":
            field = {key: each[key] for key in ("nullable", "aliases") if key in each}
            found += _options(option | field for option in each["children"])
        else:
            found.append(each)
    return found


def _inner(nodes: list[Node], kind: str, name: str) -> list[Node]:
    children = (child for each in _of(nodes, kind) for child in each["children"])
    return _options(child for child in children if child["name"] == name)


def _items(nodes: list[Node]) -> list[Node]:
    return _inner(nodes, "array", "item") + [each for each in nodes if each["type"] != "array"]


def _is_empty_array(node: Node) -> bool:
    return node["type"] == "array" and not _items([node])


def _part(kind: str) -> str:
    return kind if kind in _NAMED_IN_A_CHOICE else "value"


def _of_part(nodes: list[Node], part: str) -> list[Node]:
    return [each for each in nodes if _part(each["type"]) == part]


def _struct(children: dict[str, Column]) -> pa.DataType:
    return pa.struct({name: each.type for name, each in children.items()})


# The values of a column.


def _field(records: pa.Array, name: str, column: Column) -> pa.Array:
    if records.type.get_field_index(name) < 0:
        return pa.nulls(len(records), column.type)
    return _chosen(records.field(name), column)


def _chosen(choice: pa.Array, column: Column) -> pa.Array:
    options = zip(choice.type.names, choice.flatten(), strict=True)
    parts = [_values(kind, values, column) for kind, values in options]
    if len(parts) > 1:
        return pc.coalesce(*parts)
    return parts[0] if parts else pa.nulls(len(choice), column.type)


def _values(kind: str, values: pa.Array, column: Column) -> pa.Array:
    target, children = column.type, column.children
    if not types.is_nested(target):
        return _scalars(kind, values, target)
    nulls = values.is_null()
    if types.is_map(target):
        keys = _field(values.values, "key", Column(pa.string(), []))
        items = _field(values.values, "value", children["value"])
        return pa.MapArray.from_arrays(values.offsets, keys, items, mask=nulls)
    if types.is_list(target):
        if kind == "array":
            offsets, items = values.offsets, _chosen(values.values, children["item"])
        else:
            offsets = offsets_of(values.is_valid())
            items = _values(kind, values, children["item"]).filter(values.is_valid())
        return pa.ListArray.from_arrays(offsets, items, mask=nulls)
    if column.is_choice:
        arrays = [
            _values(kind, values, each) if part == _part(kind) else pa.nulls(len(values), each.type)
            for part, each in children.items()
        ]
    else:
        arrays = [_field(values, name, each) for name, each in children.items()]
    return pa.StructArray.from_arrays(arrays, fields=list(target), mask=nulls) if arrays else values


def _scalars(kind: str, values: pa.Array, target: pa.DataType) -> pa.Array:
    if kind in ("date", "time"):
        values = values.cast(pa.int32()).cast(_SCALARS[kind])
    elif kind == "array":
        values = pc.if_else(values.is_valid(), b"", None)
    if values.type == target:
        return values
    if types.is_string(target):
        from nifi_udf.formats.records import json_texts  # a Ray node need not have msgspec

        return json_texts(values) if types.is_binary(values.type) else spell(values)
    return (spell(values) if types.is_decimal(target) else values).cast(target)
