"""The content repository: small content in memory, large content in files."""

import io
import os
import tempfile
import weakref
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

MEMORY_LIMIT = 4 << 20


class Content:
    """Immutable, so FlowFiles share it. A temporary file lasts as long as this object."""

    __slots__ = ("__weakref__", "data", "size")

    def __init__(self, data: bytes | Path, size: int) -> None:
        self.data = data
        self.size = size

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else self.data.open("rb")


EMPTY = Content(b"", 0)


def store(chunks: Iterable[bytes]) -> Content:
    held, size = [], 0
    remaining = iter(chunks)
    for chunk in remaining:
        held.append(bytes(chunk))  # a buffer may be reused for the next chunk
        size += len(chunk)
        if size > MEMORY_LIMIT:
            return _spill(chain(held, remaining))
    return Content(b"".join(held), size)


def refer_to(path: Path) -> Content:
    """A file's content, left where it is."""
    with path.open("rb") as file:
        if path.is_file():
            return Content(path.absolute(), path.stat().st_size)
        return store(iter(partial(file.read, 1 << 20), b""))  # a pipe can be read only once


def _spill(chunks: Iterable[bytes]) -> Content:
    descriptor, name = tempfile.mkstemp(prefix="nifiapi-shim-")
    content = Content(Path(name), 0)
    remove = weakref.finalize(content, Path(name).unlink, missing_ok=True)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(chunks)
            content.size = file.tell()
    except BaseException:
        remove()
        raise
    return content
