"""Batches that wait for their turn: in memory at first, and then in a temporary file."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import pyarrow as pa

from nifi_udf.core.spool import Scratch, Span

MEMORY_BYTES = 32 << 20

Kept: TypeAlias = pa.RecordBatch | Span


class Overflow:
    def __init__(self) -> None:
        self._scratch, self._size = Scratch(), 0

    def keep(self, batch: pa.RecordBatch) -> Kept:
        self._size += batch.nbytes + 512 * batch.num_columns
        if self._size <= MEMORY_BYTES:
            return batch
        return self._scratch.keep([packed(batch.schema, [batch]), b""])  # one piece would stay


def restored(kept: Iterable[Kept]) -> Iterator[pa.RecordBatch]:
    for each in kept:
        yield from unpacked(each.read()) if isinstance(each, Span) else [each]


def packed(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> bytes:
    """The batches as an Arrow stream. A pickle of a slice would hold the whole table."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return bytes(sink.getvalue())


def unpacked(data: bytes) -> list[pa.RecordBatch]:
    return list(pa.ipc.open_stream(data))
