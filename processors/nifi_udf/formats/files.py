"""Compresses a table's files, and makes them ready for their reader: plain, and CSV in UTF-8."""

import importlib
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from nifi_udf.core.errors import LimitError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import Scratch, chunks
from nifi_udf.core.text import decode_chunks, is_utf_8
from nifi_udf.formats.common import reading

AVRO_MAGIC = b"Obj\x01"
COMPRESSED = re.compile(r"(?i)\.(gz|gzip|zst|zstd|bz2|xz)$")

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_GZIP = "application/gzip", lambda: zlib.compressobj(wbits=31)  # with no time in its header
_ZSTANDARD = "application/zstd", lambda: importlib.import_module(_ZSTD).ZstdCompressor()
_COMPRESSORS: dict[str, tuple[str, Callable[[], Any]]] = {  # with CompressContent's MIME types
    **dict.fromkeys(("gz", "gzip"), _GZIP),
    **dict.fromkeys(("zst", "zstd"), _ZSTANDARD),
    "bz2": ("application/x-bzip2", lambda: importlib.import_module("bz2").BZ2Compressor()),
    "xz": ("application/x-xz", lambda: importlib.import_module("lzma").LZMACompressor()),
}
_CODECS = {  # the module whose `open` reads it, by the content's start
    b"\x1f\x8b\x08": "gzip",
    b"\x28\xb5\x2f\xfd": _ZSTD,
    b"\xfd7zXZ\0": "lzma",
    **{b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)},
}
_STARTS = tuple(_CODECS)


def compressed(
    content: Iterator[bytes], filename: str, attributes: dict[str, Any]
) -> Iterator[bytes]:
    """The content as the filename's last suffix says. If that changes it, sets its MIME type."""
    if not (suffix := COMPRESSED.search(filename)):
        return content
    attributes["mime.type"], new = _COMPRESSORS[suffix[1].lower()]

    def pieces() -> Iterator[bytes]:
        compressor = new()
        yield from map(compressor.compress, content)
        yield compressor.flush()

    return pieces()


def decompressed(files: list[FlowFile], limit: int) -> list[FlowFile]:
    """Together they may expand to `limit` bytes."""
    scratch, total = Scratch(), 0

    def expanded(file: FlowFile) -> Iterator[bytes]:
        nonlocal total
        codec = next(
            module for start, module in _CODECS.items() if start_of(file).startswith(start)
        )
        with file.open() as stream, reading("a compressed file", file):
            for chunk in chunks(importlib.import_module(codec).open(stream)):
                if (total := total + len(chunk)) > limit:
                    raise LimitError(
                        f"The table expands past {limit:,} bytes, which is Max Expanded Bytes"
                    )
                yield chunk

    return [
        FlowFile(scratch.keep(expanded(file)), file.attributes, file.character_set)
        if start_of(file).startswith(_STARTS)
        else file
        for file in files
    ]


def in_utf_8(files: list[FlowFile]) -> list[FlowFile]:
    scratch = Scratch()

    def converted(file: FlowFile) -> FlowFile:
        texts = decode_chunks(chunks(file.open()), file.character_set)
        return FlowFile(scratch.keep(map(str.encode, texts)), file.attributes)

    return [f if is_utf_8(start_of(f), f.character_set) else converted(f) for f in files]


def start_of(file: FlowFile) -> bytes:
    stored = file.stored
    if isinstance(stored, bytes):
        return stored[:16]
    return stored._replace(size=min(stored.size, 16)).read()
