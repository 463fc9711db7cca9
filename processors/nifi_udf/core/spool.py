"""Content that lies in a file, many FlowFiles' side by side."""

import contextlib
import io
import itertools
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

from nifi_udf.core.errors import Unavailable

CHUNK = 1 << 20


class Span(NamedTuple):
    """A stretch of an open file. Spans of one file can be read from several threads."""

    file: IO[bytes]
    offset: int
    size: int

    def read(self) -> bytes:
        if self.size <= CHUNK:
            return os.pread(self.file.fileno(), self.size, self.offset)
        with self.open() as stream:  # one pread stops at 2 GiB
            return stream.read(self.size)

    def open(self) -> BinaryIO:
        return io.BufferedReader(_SpanReader(self), buffer_size=1 << 16)


class Deferred(NamedTuple):
    """Content that isn't copied to a file until something reads it."""

    size: int
    fetch: Callable[[], Span]


class _SpanReader(io.RawIOBase):
    def __init__(self, span: Span) -> None:
        self._span = span
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        file, offset, size = self._span
        window = memoryview(buffer).cast("B")[: max(0, size - self._position)]
        count = os.preadv(file.fileno(), [window], offset + self._position)
        self._position += count
        return count

    def readall(self) -> bytes:
        file, offset, size = self._span
        start, self._position = self._position, max(size, self._position)
        return Span(file, offset + start, self._position - start).read()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._span.size)[whence]
        if position < 0:
            raise OSError("Can't seek to before the start of the content")
        self._position = position
        return position


class Spool:
    """Collects a batch's outputs in one file, so that none has to stay in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = 0
        self.lock = threading.Lock()  # for those who share it between threads

    def __enter__(self) -> "Spool":
        return self

    def __exit__(self, *error: object) -> None:
        with contextlib.suppress(OSError):  # `flush` has reported that, if it mattered
            self.file.close()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        try:
            self.size += self.file.write(data)
        except OSError as error:
            raise _unwritable(error) from error

    def flush(self) -> None:
        try:
            self.file.flush()
        except OSError as error:
            raise _unwritable(error) from error


class Scratch:
    """Keeps contents in memory or, if large, in one temporary file that lasts while they do."""

    def __init__(self) -> None:
        self._spool: Spool | None = None

    def keep(self, pieces: Iterable[bytes]) -> bytes | Span:
        pieces = iter(pieces)
        head = list(itertools.islice(pieces, 2))
        if len(head) < 2:
            return b"".join(head)
        if not self._spool:
            self._spool = Spool(_SelfClosingFile(tempfile.TemporaryFile(buffering=0)))  # noqa: SIM115
        start = self._spool.size
        for piece in itertools.chain(head, pieces):
            self._spool.write(piece)
        self._spool.flush()
        return Span(self._spool.file, start, self._spool.size - start)


@contextlib.contextmanager
def named_spool() -> Iterator[tuple[Spool, str]]:
    """A spool and, for now, its path. Unless closed, it lasts while a content lies in it."""
    try:
        descriptor, path = tempfile.mkstemp(prefix="nifi-udf-")
    except OSError as error:
        raise _unwritable(error) from error
    try:
        yield Spool(_SelfClosingFile(io.FileIO(descriptor, "r+"), buffer_size=1 << 17)), path
    finally:
        Path(path).unlink(missing_ok=True)  # Java has done so, if it got that far


class _SelfClosingFile(io.BufferedRandom):
    """Closes once the last content that lies in it is gone."""

    def __del__(self) -> None:
        self.close()


def chunks(stream: IO[Any]) -> Iterator[Any]:
    """Read a stream to its end, and close it."""
    with stream:
        while chunk := stream.read(CHUNK):
            yield chunk


def _unwritable(error: OSError) -> Unavailable:
    return Unavailable(f"Can't write to the temporary folder ({error}); free space, or move TMPDIR")
