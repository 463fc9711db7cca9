"""Parquet."""

import io
from collections.abc import Iterable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from nifi_udf.core.errors import ResultError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import CHUNK
from nifi_udf.formats.arrays.casting import from_python
from nifi_udf.formats.batches import BATCH_ROWS, gathered
from nifi_udf.formats.common import (
    Options,
    concatenated,
    contains,
    reading,
    united,
    written,
)
from nifi_udf.formats.stored import Stored

_ROW_GROUP_BYTES = 16 << 20
_SEAM = rb"(?s)\x00PAR1.{0,16}PAR1\x15"  # a footer's end, a demarcator, and a first page


def read(files: list[FlowFile], options: Options) -> Stored:
    return united(files, _schema, _batches)


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes]:
    writable = pa.schema([each.with_type(_writable(each.type)) for each in schema], schema.metadata)

    def fitted(batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [
            values if values.type == kind else from_python(values.to_pylist(), kind)
            for values, kind in zip(batch.columns, writable.types, strict=True)
        ]
        return pa.record_batch(columns, schema=writable)

    def open_writer(sink: io.BytesIO) -> pq.ParquetWriter:
        try:
            return pq.ParquetWriter(sink, writable)
        except pa.ArrowException as error:
            raise ResultError(
                f"Parquet can't hold a column: {error} Drop it, or choose another Output Format"
            ) from None

    return written(open_writer, gathered(map(fitted, batches), _ROW_GROUP_BYTES))


def _schema(file: FlowFile) -> pa.Schema:
    with reading("Parquet", file), file.open() as stream:
        parquet = _open(stream)
        # Arrow would read the first file's pages by the last file's footer. The footer doesn't
        # account for the earlier files' bytes, so the first seam lies within that many.
        footer = parquet.metadata
        groups = map(footer.row_group, range(footer.num_row_groups))
        pages = sum(g.column(i).total_compressed_size for g in groups for i in range(g.num_columns))
        if contains(file, _SEAM, file.size - pages - footer.serialized_size):
            raise concatenated("Parquet")
        return parquet.schema_arrow


def _batches(file: FlowFile, names: list[str]) -> Iterator[pa.RecordBatch]:
    with reading("Parquet", file), file.open() as stream:
        yield from _open(stream).iter_batches(BATCH_ROWS, columns=names, use_threads=False)


def _open(stream: IO[bytes]) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream,
        buffer_size=CHUNK,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",  # in nanoseconds, a year after 2262 wraps around
    )


def _writable(kind: pa.DataType) -> pa.DataType:
    """Parquet has no struct without fields, so JSON's {} becomes an empty map."""
    if pa.types.is_struct(kind):
        fields = [field.with_type(_writable(field.type)) for field in kind]
        return pa.struct(fields) if fields else pa.map_(pa.string(), pa.string())
    if pa.types.is_list(kind):
        return pa.list_(kind.value_field.with_type(_writable(kind.value_type)))
    return kind
