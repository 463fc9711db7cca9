"""AvroReader and AvroRecordSetWriter."""

import functools
import io
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any, ClassVar

import fastavro

from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.records import avro_schema, settings
from nifiapi_shim.records.schema import Array, Digits, Map, Row, Struct, Type, malformed
from nifiapi_shim.records.settings import BY_TEXT, STRATEGY, WRITE_STRATEGY, Attributes
from nifiapi_shim.records.values import coerce, in_milliseconds, option_for

EMBEDDED = "avro-embedded"


class Reader(settings.Reader):
    emulated: ClassVar = {STRATEGY: ("embedded-avro-schema", BY_TEXT)}

    def read(self, content: bytes, attributes: Attributes) -> tuple[Struct, list[Row]]:
        record, stream = self._explicit_schema(attributes), io.BytesIO(content)
        rows: list[Any] = []
        try:
            if record and not fastavro.is_avro(io.BytesIO(content)):
                while stream.tell() < len(content):
                    rows.append(fastavro.schemaless_reader(stream, avro_schema.of(record)))
            else:
                file = fastavro.block_reader(stream)
                rows += _whole_blocks(file, stream)
                embedded = avro_schema.parse(file.metadata["avro.schema"])
                if record and (record.name, record) != (embedded.name, embedded):
                    raise ValueError("Explicit schema does not match embedded schema")
                record = record or embedded
        except (ValueError, EOFError, LookupError) as error:
            raise malformed(error) from None
        return record, [_in_hash_order(coerce(in_milliseconds(row), record)) for row in rows]


class Writer(settings.Writer):
    emulated: ClassVar = settings.Writer.common | {
        WRITE_STRATEGY: (EMBEDDED, *settings.Writer.common[WRITE_STRATEGY])
    }
    mime_type = "application/avro-binary"

    def write(self, schema: Struct, rows: list[Row], attributes: Attributes) -> bytes:
        file, avro = io.BytesIO(), avro_schema.of(schema)
        renamed = ({avro_schema.valid_name(k): v for k, v in r.items()} for r in _fit(rows, schema))
        try:
            if self._values[WRITE_STRATEGY] == EMBEDDED:
                fastavro.writer(file, avro, renamed, validator=True)
            else:
                for row in renamed:
                    fastavro.schemaless_writer(file, avro, row)
        except (ValueError, TypeError, fastavro.validation.ValidationError) as error:
            raise JavaError(
                "org.apache.avro.file.DataFileWriter$AppendWriteException", str(error)
            ) from None
        return file.getvalue()


def _whole_blocks(file: Any, stream: io.BytesIO) -> Iterator[Any]:
    """NiFi takes a file that is cut short for one that ends a block earlier."""
    try:
        for block in file:
            yield from block
    except (EOFError, ValueError):
        if stream.read(1):
            raise


def _fit(rows: list[Row], schema: Struct) -> list[Row]:
    fitted = [coerce(in_milliseconds(row), schema) for row in rows]
    return [
        {name: _written(row[name], own) for name, own in schema.fields.items()} for row in fitted
    ]


def _written(value: Any, own: Type) -> Any:
    match option_for(value, own) if value is not None and isinstance(own, tuple) else own, value:
        case Struct(fields), dict():  # only the top level's fields are found under a new name
            return {
                k: _written(v, fields[k])
                for k, v in value.items()
                if avro_schema.valid_name(k) == k
            }
        case Map(inner), dict():
            return {key: _written(each, inner) for key, each in value.items()}
        case Array(element), list():
            return [_written(each, element) for each in value]
        case Digits(_, scale), Decimal():
            return value.quantize(Decimal(10) ** -scale, ROUND_HALF_UP, Context(prec=1000))
        case "bigint", int():
            return str(value)
    return value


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

    return type(value)({k: _in_hash_order(value[k]) for k in sorted(value, key=bucket)})
