"""Reads CSV as text, block by block, so that no value is changed and no type is assumed."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ContentError, LimitError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import Span
from nifi_udf.formats import grid, totals
from nifi_udf.formats.arrays.columns import MAX_ROW_BYTES, listed
from nifi_udf.formats.batches import mapped
from nifi_udf.formats.common import Options
from nifi_udf.formats.csv import arrow
from nifi_udf.formats.csv import blocks as csv_blocks
from nifi_udf.formats.csv.decimals import IN_DOUBT
from nifi_udf.formats.csv.head import Head, decoded, head_of
from nifi_udf.formats.csv.rows import Row, split
from nifi_udf.formats.stored import Stored

_ENDING = re.compile(rb"(\x1a|(?<=\n)```\s*)\Z")


def read(files: list[FlowFile], options: Options) -> Stored:
    heads = [(file, head) for file in map(_trimmed, files) if (head := head_of(file, options))]
    stored = grid.united(
        [totals.settled(_Reader(*each, options).grid(), options) for each in heads]
    )
    cells = header.cells if heads and (header := heads[0][1].header) else []
    padded = {c.strip(): c for c in cells if c and c != c.strip() and c.strip() not in cells}
    separator = heads[0][1].dialect.separator if heads else ","
    return stored._replace(headings=padded or stored.headings, details=separator)


def _trimmed(file: FlowFile) -> FlowFile:
    """Without the Ctrl-Z with which DOS programs end a file, or the end of a code fence."""
    whole = file.stored
    if isinstance(whole, bytes):
        last = whole[-8:]
    else:
        last = Span(whole.file, whole.offset + whole.size - (n := min(8, whole.size)), n).read()
    if not (end := _ENDING.search(last)):
        return file
    size = file.size - len(end[0])
    rest = whole[:size] if isinstance(whole, bytes) else whole._replace(size=size)
    return FlowFile(rest, file.attributes)


class _Block(NamedTuple):
    start: int
    size: int
    rows: pa.RecordBatch


class _Reader:
    def __init__(self, file: FlowFile, head: Head, options: Options) -> None:
        self._file, self._head, self._options = file, head, options
        self._separator, self._width = head.dialect.separator, len(head.names)
        self._counted = 0, 1  # a place in the file, and its line
        self._first: _Block | None = None  # many passes need no other, and a small file has none
        # In one column, a value might only look like the header.
        may_repeat = self._width > 1 or "merge.count" in file.attributes
        self._header = head.header if may_repeat else None
        self._names = sorted(filter(None, head.names)) if self._header else []

    def grid(self) -> grid.Grid:
        decimal = "." if self._separator == "," and IN_DOUBT not in self._file.attributes else ""
        return grid.Grid(
            self._head.names,
            self._rows,
            self._all_match,
            {},
            decimal,
            self._line_of,
            self._file.filename,
            quoted=self._head.quoted,
        )

    def _rows(self) -> Iterator[pa.RecordBatch]:
        return (batch for _, _, batch in self._blocks())

    def _all_match(self, patterns: Sequence[str | None]) -> bool:
        return csv_blocks.all_match(self._file, self._head.start, self._separator, patterns)

    def _blocks(self) -> Iterator[_Block]:
        start, size = self._head.start, csv_blocks.BLOCK_BYTES
        if self._first:
            yield self._first
            start += self._first.size
        while start < self._file.size:
            if size > MAX_ROW_BYTES:
                raise LimitError(
                    f"The CSV row at line {self._line_at(start):,} is longer than "
                    f"{MAX_ROW_BYTES:,} bytes; look for an open quote"
                )
            before, blocks = start, csv_blocks.blocks(self._file, start, size)
            for block, parsed in mapped(lambda each: (each, self._by_arrow(each)), blocks):
                batch, used = (parsed, len(block)) if parsed else self._by_python(block, start)
                if used:
                    self._first = self._first or _Block(start, used, batch)
                    yield _Block(start, used, batch)
                start += used
                if used < len(block):  # it was cut inside quotes
                    break
            size = csv_blocks.BLOCK_BYTES if start > before else 2 * size

    def _by_arrow(self, block: bytes) -> pa.RecordBatch | None:
        if block.endswith(b"\0") or (not block.isascii() and "\ufeff" in decoded(block)):
            return None
        batch = arrow.parsed(block, self._head.dialect, self._width)
        return None if batch is None or self._may_have_header(block, batch) else batch

    def _may_have_header(self, block: bytes, batch: pa.RecordBatch) -> bool:
        names = sorted(self._names, key=len, reverse=True)
        if not names or not all(name.replace('"', '""').encode() in block for name in names[:8]):
            return False
        cells = pc.utf8_trim_whitespace(batch[self._head.names.index(names[0])])
        return bool(pc.any(pc.is_in(cells, pa.array(names))).as_py())

    def _by_python(self, block: bytes, start: int) -> tuple[pa.RecordBatch, int]:
        """The block's rows, and how many of its bytes they take."""
        is_last = start + len(block) == self._file.size
        if is_last and block.endswith(b"\0"):
            raise ContentError(f"{self._file.filename!r} is cut short by zero bytes; copy it again")
        text, rows, end = decoded(block), [], 0
        for row in split(text, self._head.dialect, 0, is_whole=is_last):
            end = row.end
            if not self._is_data(row):
                continue
            if problem := self._problem(row):
                line = self._line_at(start) + row.line
                self._options.bad_row(self._file, line, row.text, problem)
            else:
                rows.append(row.cells)
        columns = zip(*rows, strict=True) if rows else [()] * self._width
        arrays = [pa.array(column, pa.string()) for column in columns]
        batch = pa.RecordBatch.from_arrays(arrays, schema=arrow.schema(self._width))
        return batch, len(block) if end == len(text) else len(text[:end].encode())

    def _is_data(self, row: Row) -> bool:
        """It is neither blank nor, as in files end to end, the header again."""
        if not any(row.cells) or (row.text.isspace() and len(row.cells) == 1):
            return self._width == 1 and row.cells == [""]  # how one column keeps an empty row
        if len(row.cells) < self._width and self._options.totals == totals.DROP:
            return not totals.is_labelled(row.cells)
        if not self._header:
            return True
        if row.text.removeprefix("\ufeff") == self._header.text:
            if not self._head.has_title:
                return False
            what = "titles"
        elif (row.cells[0] or "").strip() not in self._names:
            return True
        else:
            cells = [cell.strip() for cell in row.cells if cell]
            if sorted(cells) != self._names or self._width == 1:
                return True
            what = f"headers that differ: {self._header.text[:100]!r} and {row.text[:100]!r}"
        raise ContentError(
            f"The content is several CSV files end to end, with {what}; "
            "give MergeContent the Merge Format 'FlowFile Stream, v3'"
        )

    def _problem(self, row: Row) -> str:
        if row.problem or len(row.cells) == self._width:
            return row.problem
        if len(row.cells) < self._width and totals.is_labelled(row.cells):
            return f"is a total with too few values; set Totals Row to {totals.DROP}"
        return (
            f"has {len(row.cells)} values, not {self._width} for {listed(self._head.names)}. The "
            "file may be cut short, or lack quotes around a value with the separator; if a title "
            "stands above the header, set Header Line"
        )

    def _line_of(self, index: int) -> int | None:
        for start, size, batch in self._blocks():
            if index < len(batch):
                with self._file.open() as stream:
                    stream.seek(start)
                    text = decoded(stream.read(size))
                rows = split(text, self._head.dialect, self._line_at(start))
                lines = (row.line for row in rows if self._is_data(row) and not self._problem(row))
                return next(itertools.islice(lines, index, None), None)
            index -= len(batch)
        return None

    def _line_at(self, place: int) -> int:
        """Lines are counted only when an error needs one."""
        start, line = self._counted if self._counted[0] <= place else (0, 1)
        with self._file.open() as stream:
            stream.seek(start)
            while start < place:
                data = stream.read(min(place - start, csv_blocks.BLOCK_BYTES))
                start += len(data)
                if data.endswith(b"\r") and start < place:  # \r\n must stay in one piece
                    data, start = data + stream.read(1), start + 1
                line += data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
        self._counted = place, line
        return line
