"""The twin of Records.java. It holds a whole table in memory, where Java holds one block."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

from nifiapi_shim.expressions.values import EPOCH
from nifiapi_shim.records.schema import Array, Digits, Enum, Map, MapValue, Struct, Type
from nifiapi_shim.records.settings import Attributes, Reader, Writer
from nifiapi_shim.records.values import single, value_of

Node = dict[str, Any]

BLOCK_ROWS = 65_536
_STORED = {
    **dict.fromkeys(("byte", "short", "int", "long", "date", "time", "timestamp"), pa.int64()),
    **dict.fromkeys(("float", "double"), pa.float64()),
    "boolean": pa.bool_(),
    "bytes": pa.binary(),
}
_KINDS = {
    bool: "boolean",
    int: "long",
    float: "double",
    Decimal: "decimal",
    str: "string",
    bytes: "bytes",
    date: "date",
    time: "time",
    datetime: "timestamp",
    list: "array",
    dict: "record",
    MapValue: "map",
}


class Records:
    def read(
        self,
        reader: Reader,
        log: object,
        path: str,
        attributes: Attributes,
        max_fields: int,
        is_xml: bool,
    ) -> Node:
        with Path(path).open("r+b") as file:
            Path(path).unlink()
            schema, rows = reader.read(file.read(), attributes)
            root, layouts = _node("", "record"), list[Any]()
            for start in range(
                0, len(rows) + 1 if len(schema.fields) <= max_fields else 0, BLOCK_ROWS
            ):
                filled = (
                    {n: value_of(r, n, schema) for n in schema.fields}
                    for r in rows[start : start + BLOCK_ROWS]
                )
                block = [_laid_out(row, root) for row in filled]
                layouts.append([len(layouts), _layout(root)])
                file.write(
                    pa.record_batch([pa.array(block, _stored(_layout(root)))], ["row"]).serialize()
                )
        described = _described(schema) | ({"text": schema.text} if schema.text else {})
        return {"schema": described, "layouts": layouts, "found": _layout(root)}

    def write(
        self, writer: Writer, log: object, path: str, attributes: Attributes, node: Node
    ) -> Node:
        with Path(path).open("r+b") as file:
            Path(path).unlink()
            layout = pa.schema({"row": _stored(node)})
            blocks = (
                pa.ipc.read_record_batch(each, layout)
                for each in pa.ipc.MessageReader.open_stream(file.read())
            )
            rows = [_value(row, node) for block in blocks for row in block[0].to_pylist()]
            given = _type(node)
            assert isinstance(given, Struct)
            schema = writer.schema(given, attributes)
            file.write(writer.write(schema, rows, attributes))
        known = {*schema.fields}.union(*schema.aliases.values())
        return {
            "attributes": writer.attributes(schema),
            "mimeType": writer.mime_type,
            "fields": list(schema.fields),
            "lacking": [name for name in given.fields if name not in known],
        }


def _stored(node: Node) -> pa.DataType:
    children = [(each.get("name", ""), each) for each in node["children"]]
    match "string" if node.get("spelled") else node["type"]:
        case "record" | "choice":
            return pa.struct({name: _stored(each) for name, each in children})
        case "map" if children[0][0] == "value":  # Python's; Java's has its entries as a child
            return pa.list_(pa.struct({"key": pa.string(), "value": _stored(children[0][1])}))
        case "array" | "map":
            return pa.list_(_stored(children[0][1]))
        case name:
            return _STORED.get(name, pa.string())


# Reading


def _described(own: Type) -> Node:
    match own:
        case Struct(fields):
            children = [
                _described(each)
                | {"name": name, "aliases": list(own.aliases.get(name, ()))}
                | {"nullable": name not in {*own.required, *own.defaults}}
                for name, each in fields.items()
            ]
            return {"type": "record", "children": children} | (
                {"schemaName": own.name} if own.name else {}
            )
        case Array(inner, nullable) | Map(inner, nullable):
            kind, name = ("array", "item") if isinstance(own, Array) else ("map", "value")
            return {
                "type": kind,
                "children": [_described(inner) | {"name": name, "nullable": nullable}],
            }
        case Digits(precision, scale):
            return {"type": "decimal", "precision": precision, "scale": scale, "children": []}
        case Enum(symbols):
            return {"type": "enum", "symbols": list(symbols), "children": []}
        case tuple() if own:
            return {"type": "choice", "children": list(map(_described, own))}
    return {"type": own or "string", "children": []}


def _node(name: str, kind: str) -> Node:
    return {"name": name, "type": kind, "digits": 0, "scale": 0, "children": {}}


def _child(node: Node, name: str, kind: str) -> Node:
    child: Node = node["children"].get(name) or node["children"].setdefault(name, _node(name, kind))
    return child


def _layout(node: Node) -> Node:
    children = list(map(_layout, node["children"].values()))
    return node | {"precision": node["digits"] + node["scale"], "children": children}


def _chosen(value: Any, parent: Node, name: str) -> Node | None:
    choice = _child(parent, name, "choice")
    if value is None:
        return None
    kind = _KINDS[type(value)]
    if kind == "long" and not -(2**63) <= value < 2**63:
        kind = "decimal"
    return {kind: _laid_out(value, _child(choice, kind, kind))}


def _laid_out(value: Any, node: Node) -> Any:
    match node["type"]:
        case "record":
            return {name: _chosen(each, node, name) for name, each in value.items()}
        case "array":
            _child(node, "item", "choice")
            return [_chosen(each, node, "item") for each in value]
        case "map":
            entries = _child(node, "entries", "record")
            return [_laid_out({"key": k, "value": v}, entries) for k, v in value.items()]
        case "decimal":
            _, digits, exponent = Decimal(value).as_tuple()
            node["digits"] = max(node["digits"], len(digits) + int(exponent))
            node["scale"] = max(node["scale"], -int(exponent))
            return str(value)
        case "date":
            return (value - EPOCH.date()).days
        case "time":
            return (datetime.combine(date.min, value) - datetime.min) // timedelta(milliseconds=1)
        case "timestamp":
            return (value - EPOCH) // timedelta(microseconds=1)
    return value


# Writing


def _type(node: Node) -> Type:
    children = node["children"]
    match node["type"]:
        case "record":
            return Struct(
                {each["name"]: _type(each) for each in children},
                required=frozenset(each["name"] for each in children if not each["nullable"]),
                aliases={each["name"]: each["aliases"] for each in children},
                name=node.get("schemaName", ""),
                text=node.get("text", ""),
            )
        case "array" | "map" as kind:
            return (Array if kind == "array" else Map)(_type(children[0]))
        case "choice":
            return tuple(map(_type, children))
        case "decimal":
            return Digits(node["precision"], node["scale"])
        case "enum":
            return Enum(tuple(node["symbols"]))
    return str(node["type"])


def _value(stored: Any, node: Node) -> Any:
    children = node["children"]
    match "string" if stored is None or node.get("spelled") else node["type"]:
        case "record":
            return {each["name"]: _value(stored[each["name"]], each) for each in children}
        case "choice":
            parts = (_value(stored[each["name"]], each) for each in children)
            return next((each for each in parts if each is not None), None)
        case "array":
            return [_value(each, children[0]) for each in stored]
        case "map":
            return MapValue({each["key"]: _value(each["value"], children[0]) for each in stored})
        case "decimal" | "bigint" as kind:
            return Decimal(stored) if kind == "decimal" else int(stored)
        case "float":
            return single(stored)
        case "date":
            return EPOCH.date() + timedelta(days=stored)
        case "time":
            return (datetime.min + timedelta(milliseconds=stored)).time()
        case "timestamp":
            moment = EPOCH + timedelta(microseconds=stored * 10**6 // node["perSecond"])
            return moment.replace(tzinfo=None).astimezone() if node["local"] else moment
    return stored
