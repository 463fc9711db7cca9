"""Cuts CSV into blocks of rows and matches them against patterns, all without parsing it."""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.flowfile import FlowFile
from nifi_udf.formats.threads import mapped

BLOCK_BYTES = 2 << 20
MAX_PATTERNS = 64  # beyond these, RE2's automaton outgrows its memory, and parsing is quicker
QUOTED = '"[^"]*(?:""[^"]*)*"'


def likely_blocks(file: FlowFile, start: int) -> Iterator[bytes]:
    """A stray quote can misplace a cut. They stop at a row that is longer than a block."""
    while start < file.size:
        data, ends = cut(file, start, BLOCK_BYTES)
        if not ends:
            return
        start += ends[0]
        yield data[: ends[0]]


def cut(file: FlowFile, start: int, size: int) -> tuple[bytes, list[int]]:
    """About `size` bytes, and the places in them where a row may end, the likeliest first."""
    with file.open() as stream:
        stream.seek(start + size)
        size += len(stream.readline(size // 16))  # so that trimming them mostly takes no copy
        stream.seek(start)
        data = stream.read(size)
    whole = [len(data)] if start + size >= file.size else []
    return data, list(filter(None, dict.fromkeys(whole + _row_ends(data))))


def all_match(file: FlowFile, start: int, separator: str, patterns: Sequence[str | None]) -> bool:
    """True only if every cell is empty or matches its column's pattern, where that has one."""
    if len(patterns) > MAX_PATTERNS or file.size < BLOCK_BYTES:
        return False
    separator = re.escape(separator)
    anything = rf'{QUOTED}|[^"{separator}\r\n]*'
    cells = [anything if each is None else f'{each}|"(?:{each})?"' for each in patterns]
    row = separator.join(f"(?:{cell})?" for cell in cells)
    rows = rf"^(?:(?:{row})?(?:[\r\n]|$))*$"
    for size in mapped(lambda data: matches(rows, data) * len(data), likely_blocks(file, start)):
        if not size:
            return False
        start += size
    return start == file.size


def matches(pattern: str, block: bytes) -> bool:
    offsets = pa.array([0, len(block)], pa.int32()).buffers()[1]
    uncopied = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(block)])
    return bool(pc.match_substring_regex(uncopied, pattern)[0].as_py())


def _row_ends(data: bytes) -> list[int]:
    newline = b"\n" if b"\n" in data else b"\r"
    end = last = data.rfind(newline) + 1
    quotes = data.count(b'"', 0, end) if b'"' in data else 0
    while quotes % 2 and end:
        earlier = data.rfind(newline, 0, end - 1) + 1
        quotes -= data.count(b'"', earlier, end)
        end = earlier
    return [end, last]
