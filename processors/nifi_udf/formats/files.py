"""Makes a table's files ready for their reader: decompressed, and CSV in UTF-8."""

import importlib
import re
import sys
from collections.abc import Iterator

from nifi_udf.core.errors import LimitError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import Scratch, chunks
from nifi_udf.core.text import decode_chunks, is_utf_8
from nifi_udf.formats.common import reading

COMPRESSED = re.compile(r"(?i)\.(gz|gzip|zst|zstd|bz2|xz)$")

_CODECS = {  # the module whose `open` reads it, by the content's start
    b"\x1f\x8b\x08": "gzip",
    b"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    b"\xfd7zXZ\0": "lzma",
    **{b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)},
}
_STARTS = tuple(_CODECS)


def decompressed(files: list[FlowFile], limit: int) -> list[FlowFile]:
    """Together they may expand to `limit` bytes."""
    scratch, total = Scratch(), 0

    def expanded(file: FlowFile) -> Iterator[bytes]:
        nonlocal total
        codec = next(module for start, module in _CODECS.items() if _start(file).startswith(start))
        with file.open() as stream, reading("a compressed file", file):
            for chunk in chunks(importlib.import_module(codec).open(stream)):
                if (total := total + len(chunk)) > limit:
                    raise LimitError(
                        f"The table expands past {limit:,} bytes, which is Max Expanded Bytes"
                    )
                yield chunk

    return [
        FlowFile(scratch.keep(expanded(file)), file.attributes, file.character_set)
        if _start(file).startswith(_STARTS)
        else file
        for file in files
    ]


def in_utf_8(files: list[FlowFile]) -> list[FlowFile]:
    scratch = Scratch()

    def converted(file: FlowFile) -> FlowFile:
        texts = decode_chunks(chunks(file.open()), file.character_set)
        return FlowFile(scratch.keep(map(str.encode, texts)), file.attributes)

    return [f if is_utf_8(_start(f), f.character_set) else converted(f) for f in files]


def _start(file: FlowFile) -> bytes:
    stored = file.stored
    if isinstance(stored, bytes):
        return stored[:16]
    return stored._replace(size=min(stored.size, 16)).read()
