"""AvroReader and AvroRecordSetWriter, with the schema in the content."""

import functools
import io
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import fastavro

from nifiapi_shim.java.errors import NotEmulated
from nifiapi_shim.records import schema
from nifiapi_shim.records.schema import Array, Row, Struct, Type


class Reader:
    def __init__(self, properties: Mapping[str, str]) -> None:
        schema.refuse_others(properties, {})

    def read(self, content: bytes) -> tuple[Struct, list[Row]]:
        try:
            file = fastavro.reader(io.BytesIO(content))
            rows = list(file)
        except (ValueError, EOFError) as error:
            raise schema.malformed(error) from None
        if not isinstance(record := _from_avro(file.writer_schema), Struct):
            raise NotEmulated("an Avro file of values that are not records")
        return record, [_in_hash_order(schema.coerce(row, record)) for row in rows]


class Writer:
    mime_type = "application/avro-binary"

    def __init__(self, properties: Mapping[str, str]) -> None:
        schema.refuse_others(properties, {})

    def write(self, record: Struct, rows: Sequence[Row]) -> bytes:
        file = io.BytesIO()
        names = itertools.chain(["nifiRecord"], (f"record{n}" for n in itertools.count(1)))
        fastavro.writer(file, _to_avro(record, names), [schema.coerce(r, record) for r in rows])
        return file.getvalue()


def _in_hash_order(value: Any) -> Any:
    """NiFi keeps an Avro record's fields in a HashMap, and passes them on in its order."""
    if not isinstance(value, dict):
        return [_in_hash_order(each) for each in value] if isinstance(value, list) else value
    buckets = 1
    while buckets * 0.75 < len(value):
        buckets *= 2

    def bucket(name: str) -> int:
        code = functools.reduce(lambda code, each: (31 * code + ord(each)) % 2**32, name, 0)
        return (code ^ code >> 16) % buckets

    return {name: _in_hash_order(value[name]) for name in sorted(value, key=bucket)}


def _from_avro(avro: Any) -> Type:
    match avro:
        case {"logicalType": name}:
            raise NotEmulated(f"Avro's logical type {name}")
        case {"type": "record", "fields": fields}:
            return Struct({each["name"]: _from_avro(each["type"]) for each in fields})
        case {"type": "array", "items": items}:
            return Array(_from_avro(items))
        case {"type": "enum"}:
            return "string"
        case {"type": name}:
            return _from_avro(name)
        case list():
            return schema.merge((), tuple(_from_avro(each) for each in avro if each != "null"))
        case str() if avro in ("string", "boolean", *schema.NUMBERS):
            return avro
    raise NotEmulated(f"the Avro type {avro}")


def _to_avro(own: Type, names: Iterator[str]) -> Any:
    match own:
        case Struct(fields):
            return {
                "type": "record",
                "name": f"org.apache.nifi.{next(names)}",
                "fields": [{"name": k, "type": _nullable(v, names)} for k, v in fields.items()],
            }
        case Array(element):
            return {"type": "array", "items": _nullable(element, names)}
    return own


def _nullable(own: Type, names: Iterator[str]) -> list[Any]:
    choices = (own or ("string",)) if isinstance(own, tuple) else (own,)
    return [*(_to_avro(each, names) for each in choices), "null"]
