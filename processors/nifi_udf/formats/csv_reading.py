"""Reads CSV as text, block by block, so that no value is changed and no type is assumed."""

import codecs
import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from nifi_udf.core.errors import ContentError, LimitError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import CHUNK
from nifi_udf.formats import csv_blocks, grid
from nifi_udf.formats.arrays.columns import MAX_ROW_BYTES, listed
from nifi_udf.formats.arrays.text import blank_as_null
from nifi_udf.formats.common import Options, not_text
from nifi_udf.formats.csv_blocks import QUOTED, matches
from nifi_udf.formats.csv_repeats import Repeats
from nifi_udf.formats.table import Stored
from nifi_udf.formats.threads import mapped

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 20
_SAMPLE_LINES = 5_000  # which must hold them, and all that comes before
_BLANK = re.compile(r'[\s,;|"]*')
# Arrow takes a quote that never closes. A last row of ours shows whether a block ended in one.
_END = "\x02end\x03"  # with nothing that people use as a separator


def read(files: list[FlowFile], options: Options) -> Stored:
    readers = [_Reader(file, options) for file in files]
    return grid.united([grid.Grid(r.header, r.rows, r.all_match) for r in readers if r.header])


class _Reader:
    def __init__(self, file: FlowFile, options: Options) -> None:
        self.header: list[str] = []
        self._file = file
        self._separator = options.separator
        with file.open() as stream:
            head = stream.read(CHUNK)
        self._start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        text = io.StringIO(_decoded(head[self._start :]), newline="")
        if b"\0" in head[:8]:
            raise ContentError("The content is binary or UTF-16; save it as UTF-8 CSV")
        lines = list(itertools.islice(text, options.header_line + _SAMPLE_LINES))
        first = self._skip_preamble(lines, options.header_line)
        has_title = not all(map(_BLANK.fullmatch, lines[:first]))
        if not (lines := lines[first:]):
            if len(head) < file.size or text.read(1) or options.header_line > 1:
                raise ContentError("The CSV has no header where it should be; check Header Line")
            return
        self._separator = self._separator or _separator_of(lines)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        try:
            header = next(reader)
        except csv.Error as error:
            raise ContentError(f"The CSV's header is malformed: {error}") from None
        written = "".join(lines[: reader.line_num])
        self._start += len(written.encode())
        self._spaced = (
            0 < len(header) - 1 <= re.sub(QUOTED, "", written).count(f"{self._separator} ")
        )
        self._refuse_stray_quotes(written.encode())
        rows = [header, *_sample(lines[reader.line_num :], self._separator)]
        self.header = grid.header_of(rows, first + 1, chosen=bool(options.header_line))
        cells = written.rstrip("\r\n").split(self._separator)
        self._repeats = Repeats(self.header, cells, has_title, self._spaced)

    def rows(self) -> Iterator[pa.RecordBatch]:
        start, count = self._start, 0
        # In one column, a value might only look like the header.
        may_repeat = len(self.header) > 1 or "merge.count" in self._file.attributes
        while start < self._file.size:
            # Many passes need only the first block, so no other is read until they ask.
            first = self._next_block(start, count)
            others = mapped(self._if_sound, csv_blocks.likely_blocks(self._file, start + first[0]))
            sound = filter(None, itertools.takewhile(bool, others))
            for size, batch in itertools.chain([first], sound):
                start, count = start + size, count + batch.num_rows
                yield self._repeats.dropped_from(batch) if may_repeat else batch

    def all_match(self, patterns: Sequence[str | None]) -> bool:
        return csv_blocks.all_match(self._file, self._start, self._separator, patterns)

    def _if_sound(self, block: bytes) -> tuple[int, pa.RecordBatch] | None:
        """As `_next_block`, which is left to mend a wrong cut or to number a bad row."""
        with contextlib.suppress(ContentError):
            if (batch := self._parse(block, 0)) is not None:
                return len(block), batch
        return None

    def _next_block(self, start: int, count: int) -> tuple[int, pa.RecordBatch]:
        """Its size and its rows, below the first `count`."""
        size = csv_blocks.BLOCK_BYTES // 8
        while size <= MAX_ROW_BYTES:
            data, ends = csv_blocks.cut(self._file, start, size)
            for end in ends:
                if (batch := self._parse(data[:end], count)) is not None:
                    return end, batch
            if start + len(data) == self._file.size:
                raise ContentError(
                    f"A quote in {self._file.filename!r} never closes, in or after row "
                    f'{count + 1:,}: the file is cut short, or a " inside a quoted value is not '
                    "doubled"
                )
            size *= 2
        raise LimitError(
            f"A CSV row is longer than {MAX_ROW_BYTES:,} bytes; look for an open quote"
        )

    def _skip_preamble(self, lines: list[str], header_line: int) -> int:
        """Pass over blank lines, Excel's `sep=` and all before Header Line. Gives their count."""
        for index, line in enumerate(lines):
            if stated := re.fullmatch(r'"?sep=([,;\t|])"?\s*', line, re.IGNORECASE):
                self._separator = self._separator or stated[1]
            elif index + 1 >= header_line and not _BLANK.fullmatch(line):
                return index
            self._start += len(line.encode())
        return len(lines)

    def _parse(self, block: bytes, count: int) -> pa.RecordBatch | None:
        """The block's rows, or None if it ends inside quotes."""
        if block.endswith(b"\0"):
            raise ContentError(f"{self._file.filename!r} is cut short by zero bytes; copy it again")
        if not block.isascii():
            _decoded(block, whole=True)
        if b'"' not in block:  # Arrow is quicker if it needn't mind quotes
            batch = self._cells(block, count, quoted=False)
            return _unspaced(batch) if self._spaced else batch
        if self._spaced:  # Arrow sees a quote only right after the separator
            spaces = f" *({QUOTED}?)|(?<={re.escape(self._separator)}) +".encode()
            block = re.sub(self._cell_start + b"(?:%s)" % spaces, rb"\1", block)
        self._refuse_stray_quotes(block)
        last = "\n" + self._separator * (len(self.header) - 1) + _END
        batch = self._cells(block + last.encode(), count, quoted=True)
        return batch[:-1] if len(batch) and batch[-1][-1].as_py() == _END else None

    def _cells(self, data: bytes, count: int, *, quoted: bool) -> pa.RecordBatch:
        names = list(map(str, range(len(self.header))))
        misfits: list[Any] = []

        def on_misfit(row: Any) -> str:
            if not row.text.strip(f" \t{self._separator}"):
                return "skip"
            misfits.append(row)
            return "error"

        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=self._separator,
                    quote_char=quoted and '"',
                    newlines_in_values=quoted,
                    invalid_row_handler=on_misfit,
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            )
        except pa.ArrowInvalid:
            if not misfits:
                raise
            if (row := misfits[0]).text.endswith(_END):
                return pa.record_batch([])
            raise ContentError(
                f"Row {count + row.number:,} below the header of {self._file.filename!r} has "
                f"{row.actual_columns} values, not {len(names)} for {listed(self.header)}: "
                f"{row.text[:100]!r}. The file may be cut short, or lack quotes around a value "
                "with the separator; if a title stands above the header, set Header Line"
            ) from None
        return pa.record_batch([_joined(column) for column in table.columns], names=names)

    def _refuse_stray_quotes(self, block: bytes) -> None:
        """Arrow would drop the quotes of `"Best" shop`, and let `"5 inch` swallow rows."""
        ends = rf"{re.escape(self._separator)}\r\n"
        cell = f'(?:{QUOTED} *|[^"{ends}][^{ends}]*)?'
        sound = f"^(?:{cell}[{ends}])*(?:{cell}|{QUOTED}?)$"  # the last may go on in the next block
        if matches(sound, block):
            return
        quoted = re.finditer(self._cell_start + f"({QUOTED})([^{ends}]*)".encode(), block)
        stray = next((m[1][:60] + m[2][:20] for m in quoted if m[2].strip()), block[:80])
        raise ContentError(
            f"In {self._file.filename!r}, text follows a closing quote, near "
            f'{stray.decode(errors="ignore")!r}. Put such a value in quotes and double each " '
            "inside it; if the file isn't CSV, set Input Format"
        )

    @property
    def _cell_start(self) -> bytes:
        return rf"(?<![^{re.escape(self._separator)}\r\n])".encode()


def _decoded(data: bytes, *, whole: bool = False) -> str:
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(data, final=whole)
    except UnicodeDecodeError as error:
        raise not_text(error) from None


def _joined(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # which copies


def _unspaced(batch: pa.RecordBatch) -> pa.RecordBatch:
    """For a file typed as `a, b`, where the space belongs to the separator."""
    trimmed = [blank_as_null(pc.utf8_ltrim(column, " ")) for column in batch.columns[1:]]
    return pa.record_batch([batch[0], *trimmed], schema=batch.schema)


def _sample(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        filled = filter(grid.width, csv.reader(lines, delimiter=separator, skipinitialspace=True))
        rows.extend(itertools.islice(filled, _SAMPLE_ROWS))
    except csv.Error:  # a cell too long for Python's reader, though not for Arrow's
        pass
    return rows


def _separator_of(lines: list[str]) -> str:
    """The one that splits the header, and the rows below it in the same way."""
    widths = {each: list(map(len, _sample(lines, each))) or [0] for each in _SEPARATORS}
    splitting = [each for each in _SEPARATORS if widths[each][0] > 1]
    even = [each for each in splitting if len(set(widths[each])) == 1]
    if len(even) > 1:
        raise ContentError(f"The separator could be any of {listed(even)}; set CSV Separator")
    # Under a title, only the rows below show the separator.
    below = [each for each in _SEPARATORS if len(widths[each]) > 2 and min(widths[each][2:]) > 1]
    return max(even or splitting or below or ",", key=lambda each: widths[each][0])
