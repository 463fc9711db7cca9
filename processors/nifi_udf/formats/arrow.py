"""Arrow IPC: files and streams are read, files are written."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa

from nifi_udf.core.flowfile import FlowFile
from nifi_udf.formats.arrays.casting import conform, plain_type
from nifi_udf.formats.common import (
    Options,
    concatenated,
    contains,
    reading,
    united,
    written,
)
from nifi_udf.formats.stored import Stored

_MAGIC = b"ARROW1"
_SEAM = rb"(?s)\x00ARROW1.{0,16}ARROW1\x00\x00"
_END_OF_STREAM = b"\xff\xff\xff\xff\x00\x00\x00\x00"


def read(files: list[FlowFile], options: Options) -> Stored:
    return united(files, _schema, _batches)


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes]:
    # A file can't change a column's dictionary from batch to batch.
    plain = pa.schema([field.with_type(plain_type(field.type)) for field in schema])
    return written(lambda sink: pa.ipc.new_file(sink, plain), (conform(b, plain) for b in batches))


def _schema(file: FlowFile) -> pa.Schema:
    with reading("Arrow", file), file.open() as stream:
        reader = _open(stream)
        if isinstance(reader, pa.ipc.RecordBatchFileReader):
            if contains(file, _SEAM, file.size):
                raise concatenated("Arrow")
        else:
            stream.seek(file.size - len(_END_OF_STREAM))
            if stream.read() != _END_OF_STREAM:
                raise EOFError("the stream has no end marker")
        return reader.schema


def _batches(file: FlowFile, names: list[str]) -> Iterator[pa.RecordBatch]:
    with reading("Arrow", file), file.open() as stream:
        present = _open(stream).schema.names
        reader = _open(stream, included_fields=sorted(map(present.index, names)))
        is_file = isinstance(reader, pa.ipc.RecordBatchFileReader)
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            batch.validate(full=True)  # bad offsets would crash the process
            yield batch
        if not is_file and stream.read(1):
            raise concatenated("Arrow")


def _open(stream: IO[bytes], **options: Any) -> Any:
    stream.seek(0)
    open_reader = pa.ipc.open_file if stream.read(len(_MAGIC)) == _MAGIC else pa.ipc.open_stream
    stream.seek(0)
    return open_reader(stream, options=pa.ipc.IpcReadOptions(use_threads=False, **options))
