"""Cuts CSV into blocks of rows and matches them against patterns, all without parsing it."""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.flowfile import FlowFile
from nifi_udf.formats.batches import mapped
from nifi_udf.formats.csv.rows import QUOTED

BLOCK_BYTES = 1 << 20
MAX_PATTERNS = 64  # beyond these, RE2's automaton outgrows its memory, and parsing is quicker


def blocks(file: FlowFile, start: int, size: int) -> Iterator[bytes]:
    """About `size` bytes each. A stray quote can misplace a cut, and a longer row ends them."""
    with file.open() as stream:
        while start < file.size:
            if (length := file.size - start) > size:  # to a line's end, so that a cut takes no copy
                stream.seek(start + size)
                length = size + len(stream.readline(size // 16))
            stream.seek(start)
            data = stream.read(length)
            if not (end := len(data) if start + length >= file.size else _last_row_end(data)):
                return
            start += end
            yield data[:end]


def all_match(file: FlowFile, start: int, separator: str, patterns: Sequence[str | None]) -> bool:
    """True only if every cell is empty or matches its column's pattern, where that has one."""
    if len(patterns) > MAX_PATTERNS or file.size < BLOCK_BYTES or separator not in ",;\t|":
        return False
    anything = rf'{_quoted(separator)}|[^"{re.escape(separator)}\r\n]*'
    cells = [anything if e is None else f'{e}|"(?:{e})"' if e else "" for e in patterns]
    row = re.escape(separator).join(f"(?:{cell})?" for cell in cells)
    rows = rf"^(?:(?:{row})?(?:[\r\n]|$))*$"
    every = blocks(file, start, BLOCK_BYTES)
    for size in mapped(lambda data: _matches(rows, data) * len(data), every):
        if not size:
            return False
        start += size
    return start == file.size


def has_sound_quotes(block: bytes, separator: str) -> bool:
    """Arrow would drop the quotes of `"Best" shop`, and let `"5 inch` swallow rows."""
    ends = rf"{re.escape(separator)}\r\n"
    cell = f'(?:{_quoted(separator)}|[^"{ends}][^{ends}]*)?'
    return _matches(f"^(?:{cell}[{ends}])*{cell}$", block)


def _quoted(separator: str) -> str:
    """In TSV, quotes around a line break may be two lone ones."""
    return QUOTED.replace('^"', r'^"\r\n') if separator == "\t" else QUOTED


def _matches(pattern: str, block: bytes) -> bool:
    offsets = pa.array([0, len(block)], pa.int32()).buffers()[1]
    uncopied = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(block)])
    return bool(pc.match_substring_regex(uncopied, pattern)[0].as_py())


def _last_row_end(data: bytes) -> int:
    """The last line end outside quotes, or else the last."""
    newline = b"\n" if b"\n" in data else b"\r"
    end = last = data.rfind(newline, 0, len(data) - (newline == b"\r")) + 1
    quotes = data.count(b'"', 0, end) if b'"' in data else 0
    while quotes % 2 and end > last // 2:
        earlier = data.rfind(newline, 0, end - 1) + 1
        quotes -= data.count(b'"', earlier, end)
        end = earlier
    return last if quotes % 2 or not end else end
