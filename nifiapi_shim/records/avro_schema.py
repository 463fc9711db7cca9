"""Between Avro's schemas and NiFi's."""

import json
from typing import Any

import fastavro

from nifiapi_shim.java.errors import JavaError, NotEmulated
from nifiapi_shim.records.schema import NUMBERS, Array, Digits, Enum, Map, Struct, Type

_LOGICAL = {
    "date": {"type": "int", "logicalType": "date"},
    "time": {"type": "int", "logicalType": "time-millis"},
    "timestamp": {"type": "long", "logicalType": "timestamp-millis"},
    "uuid": {"type": "string", "logicalType": "uuid"},
}


def parse(text: str) -> Struct:
    """Raises ValueError for what is no schema."""
    try:
        fastavro.parse_schema(avro := json.loads(text))
    except Exception as error:
        raise ValueError(str(error)) from None
    if not isinstance(record := _from_avro(avro, {}, text), Struct):
        raise NotEmulated("an Avro schema of values that are not records")
    return record


def of(record: Struct) -> Any:
    return json.loads(record.text) if record.text else _record(record, "nifiRecord", "", set())


def valid_name(name: str) -> str:
    is_valid = [
        each == "_" or (each.isalnum() if at else each.isalpha()) for at, each in enumerate(name)
    ]
    return (
        "".join(c if ok else "_" for c, ok in zip(name, is_valid, strict=True)) or "UNNAMED_FIELD"
    )


def _from_avro(avro: Any, named: dict[str, Type], text: str = "") -> Type:
    found: Type
    match avro:
        case str() if avro in ("string", "boolean", "bytes", *NUMBERS):
            return avro
        case "null":
            return "string"
        case str() if (short := avro.rpartition(".")[2]) in named:
            return named[short]
        case str():
            raise NotEmulated(f"the recursive Avro type {avro}")
        case list():
            options = tuple(_from_avro(each, named) for each in avro if each != "null")
            return options[0] if len(options) == 1 else options
        case {"logicalType": "decimal"}:
            found = Digits(avro["precision"], avro.get("scale", 0))
        case {"logicalType": "date" | "uuid" as name}:
            found = name
        case {
            "logicalType": "time-millis" | "time-micros" | "timestamp-millis" | "timestamp-micros"
        }:
            found = avro["logicalType"].partition("-")[0]
        case {"type": "record", "fields": fields}:
            found = Struct(
                {each["name"]: _from_avro(each["type"], named) for each in fields},
                required=frozenset(each["name"] for each in fields if not _has_null(each["type"])),
                defaults={e["name"]: e["default"] for e in fields if e.get("default") is not None},
                aliases={each["name"]: each.get("aliases", []) for each in fields},
                name=avro["name"].rpartition(".")[2],
                text=text,
            )
        case {"type": "array", "items": items}:
            return Array(_from_avro(items, named), _has_null(items))
        case {"type": "map", "values": values}:
            return Map(_from_avro(values, named), _has_null(values))
        case {"type": "enum", "symbols": symbols}:
            found = Enum(tuple(symbols))
        case _:
            found = "bytes" if avro["type"] == "fixed" else _from_avro(avro["type"], named)
    if "name" in avro:
        named[avro["name"].rpartition(".")[2]] = found
    return found


def _has_null(avro: Any) -> bool:
    return "null" in avro if isinstance(avro, list) else bool(avro == "null")


def _record(record: Struct, name: str, prefix: str, defined: set[str]) -> Any:
    if valid_name(name) != name or name in defined:
        raise JavaError("org.apache.avro.SchemaParseException", f"Illegal or repeated name: {name}")
    defined.add(name)
    fields = []
    for key, own in record.fields.items():
        avro = _to_avro(own, key, prefix, defined)
        if key not in record.required:
            avro = [*avro, "null"] if isinstance(avro, list) else [avro, "null"]
        aliases = [key] * (valid_name(key) != key) + list(record.aliases.get(key, ()))
        fields.append(
            {"name": valid_name(key), "type": avro} | ({"aliases": aliases} if aliases else {})
        )
    if len({each["name"] for each in fields}) < len(fields):
        raise JavaError("org.apache.avro.AvroRuntimeException", f"Duplicate field in {name}")
    namespace = {"namespace": "org.apache.nifi"} if name == "nifiRecord" else {}
    return {"type": "record", "name": name, **namespace, "fields": fields}


def _to_avro(own: Type, name: str, prefix: str, defined: set[str]) -> Any:
    """An array's items and a map's values can't be null."""
    match own:
        case Struct():
            return _record(own, f"{prefix}{name}Type", f"{prefix}{name}_", defined)
        case Array(element):
            return {"type": "array", "items": _to_avro(element, name, prefix, defined)}
        case Map(value):
            return {"type": "map", "values": _to_avro(value, name, prefix, defined)}
        case Enum(symbols):
            return {"type": "enum", "name": name, "doc": "", "symbols": list(symbols)}
        case Digits(precision, scale):
            return {
                "type": "bytes",
                "logicalType": "decimal",
                "precision": precision,
                "scale": scale,
            }
        case tuple() if own:
            return [_to_avro(each, name, prefix, defined) for each in own]
    return "string" if own in ((), "bigint") else _LOGICAL.get(str(own), own)
