"""Excel workbooks, for input. Cells are spelled as text, and then read as CSV's are."""

import contextlib
import datetime
import itertools
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl
import pyarrow as pa
from openpyxl.cell.read_only import EMPTY_CELL

from nifi_udf.core.errors import ContentError, LimitError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.members import check_zip_directory
from nifi_udf.formats import grid
from nifi_udf.formats.arrays.columns import listed
from nifi_udf.formats.common import Options, reading
from nifi_udf.formats.records import in_batches
from nifi_udf.formats.table import Stored

MAX_EXPANDED = 1 << 30

_PADDED = re.compile(r"0(\\?[- ]?0)+")  # a number format such as 00000 or 000\-00\-0000


def read(files: list[FlowFile], options: Options) -> Stored:
    return grid.united([each for file in files if (each := _grid(file, options))])


def _grid(file: FlowFile, options: Options) -> grid.Grid | None:
    with reading("an Excel workbook (.xlsx)", file), file.open() as stream:
        check_zip_directory(archive := zipfile.ZipFile(stream), stream)
        if sum(each.file_size for each in archive.infolist()) > MAX_EXPANDED:
            raise LimitError(f"The workbook expands to more than {MAX_EXPANDED:,} bytes; use CSV")
        with _book(stream, data_only=True) as book:
            sheet = _sheet(book, options.sheet)
            rows = _computed_rows(stream, sheet, options.header_line or 1)
            if not (first := list(itertools.islice(rows, 6))):
                return None
            cells = [row for _, row in first]
            header = grid.header_of(cells, first[0][0], chosen=bool(options.header_line))
            header += [""] * (max(map(len, cells)) - len(header))
            sized = ((row, 16 * len(header)) for row in itertools.chain(first[1:], rows))
            # Parsing is slow and a sheet has at most a million rows, so they stay in memory.
            batches = [_batch(each, len(header)) for each in in_batches(sized)]
    return grid.Grid(header, lambda: iter(batches))


def _book(stream: Any, *, data_only: bool) -> contextlib.closing[Any]:
    book = openpyxl.load_workbook(stream, read_only=True, data_only=data_only, keep_links=False)
    return contextlib.closing(book)


def _sheet(book: Any, name: str) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if name:
        if name not in sheets:
            raise ContentError(f"The workbook has no sheet {name!r}; it has {listed(list(sheets))}")
        return sheets[name]
    filled = [s for s in sheets.values() if s.sheet_state == "visible" and any(_rows(s, 1, {}))]
    if len(filled) > 1:
        titles = listed([sheet.title for sheet in filled])
        raise ContentError(f"The workbook has several sheets; set Excel Sheet to one of {titles}")
    return (filled or book.worksheets)[0]


def _computed_rows(stream: Any, sheet: Any, start: int) -> Iterator[tuple[int, list[str]]]:
    """A formula that a library wrote has no result yet, and looks like a formatted blank."""
    blanks: dict[int, int] = {}  # for each row, a bit for each column
    yield from _rows(sheet, start, blanks)
    if not blanks:
        return
    with _book(stream, data_only=False) as book:
        (formulas := book[sheet.title]).reset_dimensions()
        for cell in itertools.chain.from_iterable(formulas.iter_rows(max_row=max(blanks))):
            if cell.data_type == "f" and blanks.get(cell.row, 0) >> cell.column & 1:
                raise ContentError(
                    f"The formula in {cell.coordinate} was never calculated; open the workbook in "
                    "a spreadsheet program and save it"
                )


def _rows(sheet: Any, start: int, blanks: dict[int, int]) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs write wrong ones
    for line, row in enumerate(sheet.iter_rows(min_row=start), start):
        for cell in row:
            if cell.value is None and cell.data_type == "n" and cell is not EMPTY_CELL:
                blanks[line] = blanks.get(line, 0) | 1 << cell.column
        cells = list(map(_text, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def _batch(rows: list[tuple[int, list[str]]], width: int) -> pa.RecordBatch:
    for line, cells in rows:
        if len(cells) > width:
            raise ContentError(
                f"Row {line} has a value to the right of the header; name its column"
            )
    columns = itertools.zip_longest([""] * width, *(cells for _, cells in rows))
    arrays = [pa.array([cell or None for cell in column[1:]], pa.string()) for column in columns]
    return pa.record_batch(arrays, names=list(map(str, range(width))))


def _text(cell: Any) -> str:
    value = cell.value
    if (
        type(value) is int
        and value >= 0
        and cell.has_style
        and _PADDED.fullmatch(cell.number_format)
    ):
        return str(value).zfill(cell.number_format.count("0"))
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")  # Excel has no type for a day
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
