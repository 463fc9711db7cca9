"""A pass over a text format, kept in a temporary file so that the next needn't parse."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator

import pyarrow as pa

from nifi_udf.core.spool import Span, Spool


class Kept:
    def __init__(self, names: list[str]) -> None:
        self._schema = pa.schema(dict.fromkeys(names, pa.string()))
        self._spool = Spool(tempfile.TemporaryFile())  # noqa: SIM115
        self._spans: list[Span] = []
        self._is_whole = False
        weakref.finalize(self, self._spool.__exit__)

    def recording(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            data = memoryview(batch.serialize())
            self._spans.append(Span(self._spool.file, self._spool.size, len(data)))
            self._spool.write(data)
            yield batch
        self._spool.flush()
        self._is_whole = True

    def has(self, names: list[str]) -> bool:
        return self._is_whole and set(names) <= set(self._schema.names)

    def read(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        for span in self._spans:
            yield pa.ipc.read_record_batch(span.read(), self._schema).select(names)
