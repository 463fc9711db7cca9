"""Excel workbooks, for input. Cells are spelled as text, and then read as CSV's are."""

import contextlib
import datetime
import itertools
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl
import pyarrow as pa

from nifi_udf.core.errors import ContentError, LimitError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.tables.columns import listed
from nifi_udf.tables.formats import grid
from nifi_udf.tables.formats.common import Options, reading
from nifi_udf.tables.formats.records import in_batches
from nifi_udf.tables.table import Stored

MAX_EXPANDED = 1 << 30


def read(files: list[FlowFile], options: Options) -> Stored:
    return grid.united([each for file in files if (each := _grid(file, options))])


def _grid(file: FlowFile, options: Options) -> grid.Grid | None:
    with reading("an Excel workbook (.xlsx)", file), file.open() as stream:
        if sum(each.file_size for each in zipfile.ZipFile(stream).infolist()) > MAX_EXPANDED:
            raise LimitError(f"The workbook expands to more than {MAX_EXPANDED:,} bytes; use CSV")
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        with contextlib.closing(book):
            rows = _rows(_sheet(book, options.sheet), options.header_line or 1)
            if not (first := list(itertools.islice(rows, 6))):
                return None
            cells = [row for _, row in first]
            header = grid.header_of(cells, first[0][0], chosen=bool(options.header_line))
            header += [""] * (max(map(len, cells)) - len(header))
            sized = ((row, 16 * len(header)) for row in itertools.chain(first[1:], rows))
            # Parsing is slow and a sheet has at most a million rows, so they stay in memory.
            batches = [_batch(each, len(header)) for each in in_batches(sized)]
    return grid.Grid(header, lambda: iter(batches))


def _sheet(book: Any, name: str) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if name:
        if name not in sheets:
            raise ContentError(f"The workbook has no sheet {name!r}; it has {listed(list(sheets))}")
        return sheets[name]
    filled = [s for s in sheets.values() if s.sheet_state == "visible" and any(_rows(s, 1))]
    if len(filled) > 1:
        titles = listed([sheet.title for sheet in filled])
        raise ContentError(f"The workbook has several sheets; set Excel Sheet to one of {titles}")
    return (filled or book.worksheets)[0]


def _rows(sheet: Any, start: int) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs write wrong ones
    for line, values in enumerate(sheet.iter_rows(min_row=start, values_only=True), start):
        cells = list(map(_text, values))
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


def _text(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")  # Excel has no type for a day
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
