"""Avro container files."""

import io
import itertools
import struct
import tempfile
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import fastavro
import pyarrow as pa
from fastavro.write import Writer

from nifi_udf.core.errors import ResultError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import CHUNK
from nifi_udf.formats import avro_columns, avro_schema
from nifi_udf.formats.arrays.casting import UNFIT
from nifi_udf.formats.arrays.columns import ORIGINAL, dropped_from
from nifi_udf.formats.common import Options, concatenated, drained, reading, united
from nifi_udf.formats.files import AVRO_MAGIC
from nifi_udf.formats.origins import Origins, shared_columns
from nifi_udf.formats.records import in_batches, to_array, to_python
from nifi_udf.formats.stored import Stored
from nifi_udf.formats.table import Table

_MARKER_BYTES = 16

fastavro.read.LOGICAL_READERS[f"fixed-{avro_schema.DURATION}"] = lambda data, *_: struct.unpack(
    "<3I", data
)


class Header(NamedTuple):
    schema: dict[str, Any]
    codec: str


def read(files: list[FlowFile], options: Options) -> Stored:
    headers = {file: _header(file) for file in files if file.size or len(files) == 1}
    first = next(iter(headers.values()), None)

    def schema_of(file: FlowFile) -> pa.Schema:
        with reading("Avro with an embedded schema", file):
            return avro_schema.to_arrow(headers[file].schema).append(pa.field(ORIGINAL, "binary"))

    def batches_of(file: FlowFile, names: list[str]) -> Iterator[pa.RecordBatch]:
        schema = schema_of(file)
        with reading("Avro", file):
            for records in in_batches(_records(file, headers[file].schema)):
                yield pa.record_batch([to_array(records, schema.field(n)) for n in names], names)

    stored = united(files, schema_of, batches_of)
    alike = first and all(each.schema == first.schema for each in headers.values())
    return stored._replace(
        schema=pa.schema([field for field in stored.schema if field.name != ORIGINAL]),
        original=pa.binary() if alike else None,
        details=first,
    )


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes]:
    """A record is its fields' bytes in a row, so the input's bytes can stand among new ones."""
    given: Any = options.input and options.input.stored.details
    kept: set[str] = set()
    with tempfile.SpooledTemporaryFile(CHUNK) as file:
        if options.input and (alike := _alike(shared_columns(schema, options), options.input)):
            # The header comes first, and only the last row tells which columns are untouched.
            kept = _spool(schema, batches, pa.schema(alike), options.input, file)
            file.seek(0)
            batches = pa.ipc.open_stream(file)
        avro = avro_schema.from_arrow(schema, given and given.schema, kept)
        encoders: list[_Encoder] = []
        for is_new, run in itertools.groupby(schema, lambda f: f.name not in {ORIGINAL, *kept}):
            if is_new:
                encoders.append(_encoder(list(run)))
            else:
                encoders += [_original(given.schema, field) for field in run]
        writer = Writer(sink := io.BytesIO(), avro, given.codec if given else "null")
        for batch in batches:
            rows = zip(*(encode(batch) for encode in encoders), strict=True)
            data = io.BytesIO(b"".join(itertools.chain.from_iterable(rows)))
            writer.write_block(types.SimpleNamespace(num_records=len(batch), bytes_=data))
            yield drained(sink)
    yield drained(sink)


def check_end(file: FlowFile) -> None:
    """Refuse a file that is cut short. Its header and each block end in the same marker."""
    with reading("Avro", file), file.open() as stream:
        fastavro.block_reader(stream)
        stream.seek(stream.tell() - _MARKER_BYTES)
        marker = stream.read(_MARKER_BYTES)
        stream.seek(file.size - _MARKER_BYTES)
        if stream.read() != marker:
            raise EOFError("the last block is incomplete")


def _spool(
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    alike: pa.Schema,
    table: Table,
    file: IO[bytes],
) -> set[str]:
    """Keep a udtf's result, with the input's bytes for its values. Gives the untouched columns."""
    kept, split = set(alike.names), _splitter(table.stored.details.schema)
    wider = pa.schema([*schema, *(pa.field(ORIGINAL + name, "binary") for name in alike.names)])
    with pa.ipc.new_stream(file, wider) as writer:
        for batch in batches:
            found = Origins.of(table, alike).find(batch)
            kept &= {name for name, each in found.untouched.items() if all(each)}
            rows = [split(row) if kept and row else {} for row in found.rows]
            own = [pa.array([row.get(name) for row in rows], "binary") for name in alike.names]
            writer.write_batch(pa.record_batch([*batch.columns, *own], schema=wider))
    return kept


def _alike(fields: list[pa.Field], table: Table) -> list[pa.Field]:
    """Those that have the input's type. Any other type in output_schema converts the column."""

    def in_any_unit(kind: pa.DataType) -> Any:
        return ("timestamp", bool(kind.tz)) if pa.types.is_timestamp(kind) else kind

    stored = table.stored.schema
    return [f for f in fields if in_any_unit(f.type) == in_any_unit(stored.field(f.name).type)]


_Encoder = Callable[[pa.RecordBatch], list[bytes]]  # gives some of each row's fields


def _encoder(fields: Sequence[pa.Field]) -> _Encoder:
    avro = avro_schema.from_arrow(pa.schema(fields))
    names, parsed = [field["name"] for field in avro["fields"]], fastavro.parse_schema(avro)
    if all(avro_columns.is_flat(field.type) for field in fields):
        return lambda batch: avro_columns.rows_of([batch[field.name] for field in fields])

    def encode(batch: pa.RecordBatch) -> list[bytes]:
        sink, rows = io.BytesIO(), []
        for row in zip(*(_values(field.name, batch[field.name]) for field in fields), strict=True):
            fastavro.schemaless_writer(sink, parsed, dict(zip(names, row, strict=True)))
            rows.append(drained(sink))
        return rows

    return encode


def _original(avro: dict[str, Any], field: pa.Field) -> _Encoder:
    name = ORIGINAL if field.name == ORIGINAL else ORIGINAL + field.name
    dropped = dropped_from(field) if name == ORIGINAL else set()
    if not any(each["name"] in dropped for each in avro["fields"]):
        return lambda batch: batch[name].to_pylist()
    split = _splitter(avro)
    return lambda batch: [
        b"".join(data for key, data in split(row).items() if key not in dropped)
        for row in batch[batch.schema.names.index(name)].to_pylist()  # it may be there again
    ]


def _splitter(avro: dict[str, Any]) -> Callable[[bytes], dict[str, bytes]]:
    """What gives the bytes of each of a record's fields."""
    parts = {each["name"]: avro_schema.part(avro, [each]) for each in avro["fields"]}
    parsed = {n: fastavro.parse_schema(avro_schema.for_reading(each)) for n, each in parts.items()}

    def split(row: bytes) -> dict[str, bytes]:
        stream, fields, end = io.BytesIO(row), {}, 0
        for name, each in parsed.items():
            fastavro.schemaless_reader(stream, each)
            fields[name] = row[end : (end := stream.tell())]
        return fields

    return split


def _values(name: str, column: pa.Array) -> list[Any]:
    try:
        return to_python(column, _writable)
    except UNFIT as error:
        raise ResultError(f"The column {name!r} can't be written as Avro: {error}") from None


def _writable(values: pa.Array) -> Any:
    """A timestamp is given as a number, or fastavro would put it in this machine's zone."""
    if pa.types.is_timestamp(kind := values.type):
        values = values.cast(pa.timestamp("ms" if kind.unit in ("s", "ms") else "us", kind.tz))
    is_number = pa.types.is_timestamp(kind) or kind == pa.uint64()
    return (values.cast(pa.int64()) if is_number else values).to_pylist()


def _header(file: FlowFile) -> Header:
    with reading("Avro with an embedded schema", file), file.open() as stream:
        blocks = fastavro.block_reader(stream)
        return Header(avro_schema.with_full_names(blocks.metadata["avro.schema"]), blocks.codec)


def _records(file: FlowFile, avro: dict[str, Any]) -> Iterator[tuple[Any, int]]:
    """Each with its bytes under the key ORIGINAL, and with its size."""
    parsed = fastavro.parse_schema(avro_schema.for_reading(avro))
    stream: Any
    with file.open() as stream:
        blocks: Any = fastavro.block_reader(stream)
        while (start := stream.tell()) < file.size:
            if stream.read(len(AVRO_MAGIC)) == AVRO_MAGIC:
                raise concatenated("Avro")
            stream.seek(start)
            if (block := next(blocks, None)) is None:  # fastavro takes half a count for the end
                raise EOFError("the last block is incomplete")
            data, end = block.bytes_.getvalue(), 0
            for _ in range(block.num_records):
                record: Any = fastavro.schemaless_reader(block.bytes_, parsed)
                start, end = end, block.bytes_.tell()
                record[ORIGINAL] = data[start:end]
                yield record, end - start
