"""Avro container files."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import fastavro
import pyarrow as pa
from fastavro.write import Writer

from nifi_udf.core.errors import ResultError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.formats import avro_schema
from nifi_udf.formats.arrays.casting import UNFIT, plain_type
from nifi_udf.formats.common import Options, concatenated, drained, reading, united
from nifi_udf.formats.records import in_batches, to_batch, to_python
from nifi_udf.formats.table import Stored

_MAGIC = b"Obj\x01"


def read(files: list[FlowFile], options: Options) -> Stored:
    return united(files, _schema, _batches)


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes]:
    avro, sink = avro_schema.from_arrow(schema), io.BytesIO()
    names = [field["name"] for field in avro["fields"]]
    writer = Writer(sink, avro)
    for batch in batches:
        columns = [_values(field.name, batch[field.name]) for field in schema]
        for row in zip(*columns, strict=True):
            writer.write(dict(zip(names, row, strict=True)))
        yield drained(sink)
    writer.flush()
    yield drained(sink)


def _values(name: str, column: pa.Array) -> list[Any]:
    try:
        return to_python(column.cast(_writable(column.type)))
    except UNFIT as error:
        raise ResultError(f"The column {name!r} can't be written as Avro: {error}") from None


def _writable(kind: pa.DataType) -> pa.DataType:
    """fastavro would take a time with no zone for this machine's, so it gets UTC."""
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", "UTC")
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_writable(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _writable(kind.item_type))
    if kind.num_fields:
        return pa.large_list(_writable(kind.value_type))
    return pa.int64() if pa.types.is_uint64(kind) else plain_type(kind)


def _schema(file: FlowFile) -> pa.Schema:
    with reading("Avro with an embedded schema", file), file.open() as stream:
        return avro_schema.to_arrow(fastavro.block_reader(stream).writer_schema)


def _batches(file: FlowFile, names: list[str]) -> Iterator[pa.RecordBatch]:
    schema = _schema(file)
    wanted = pa.schema([schema.field(name) for name in names])
    with reading("Avro", file):
        for records in in_batches(_records(file)):
            yield to_batch(records, wanted)


def _records(file: FlowFile) -> Iterator[tuple[Any, int]]:
    stream: Any
    with file.open() as stream:
        blocks = fastavro.block_reader(stream)
        while (start := stream.tell()) < file.size:
            if stream.read(len(_MAGIC)) == _MAGIC:
                raise concatenated("Avro")
            stream.seek(start)
            if (block := next(blocks, None)) is None:  # fastavro takes half a count for the end
                raise EOFError("the last block is incomplete")
            size = block.size // max(1, block.num_records)
            for record in block:
                yield record, size
