"""Reads an Excel sheet. Cells are read as text, and then get their column's type as CSV's do."""

import datetime
import zipfile
from collections.abc import Iterable
from typing import IO, Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter.utility import xl_range

from nifi_udf.core.errors import ContentError, LimitError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.members import check_zip_directory
from nifi_udf.formats import grid, totals
from nifi_udf.formats.arrays.columns import listed
from nifi_udf.formats.arrays.spellings import Fractions, cleaned, number
from nifi_udf.formats.batches import BATCH_ROWS
from nifi_udf.formats.common import Options, reading
from nifi_udf.formats.excel.cells import Place, Survey
from nifi_udf.formats.stored import Stored

MAX_EXPANDED = 1 << 30

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"

Row = tuple[int, list[Any]]  # its number and its cells
Range = tuple[Place, Place]  # of merged cells: the first and the last


def read(files: list[FlowFile], options: Options) -> Stored:
    grids = (_grid(file, options) for file in files)
    return grid.united([totals.settled(each, options) for each in grids if each])


def _grid(file: FlowFile, options: Options) -> grid.Grid | None:
    with reading("an Excel workbook (.xlsx)", file), file.open() as stream:
        rows, merged = _sheet(stream, options.sheet)
    head = [
        (line, list(map(_text, cells)))
        for line, cells in rows[: grid.SAMPLE_ROWS + (options.header_line or 0)]
    ]
    if not head:
        return None
    header, count = grid.header_of(head, options.header_line, options.expected)
    if count and grid.has_units([cells for _, cells in head[count:]]):
        options.bad_row(file, head[count][0], ",".join(head[count][1]), grid.UNITS)
        count += 1
    del rows[:count]
    width = max(len(header), *(len(cells) for _, cells in head[count:]), 0)
    header += [""] * (width - len(header))
    for line, cells in rows:
        if len(cells) > width:
            raise ContentError(
                f"Row {line} has a value to the right of the header; name its column"
            )
        cells += [""] * (width - len(cells))
    columns = list(zip(*(cells for _, cells in rows), strict=True))
    lines = [line for line, _ in rows]
    fractions = {
        place: Fractions.beside((cell for cell in each if type(cell) is str), options.decimal)
        for place, each in enumerate(columns)
        if any(type(cell) is float and not cell.is_integer() for cell in each)
    }
    texts = [_texts(each, fractions.get(at, Fractions()).mark) for at, each in enumerate(columns)]
    batches = pa.table(texts, names=list(map(str, range(len(texts))))).to_batches(BATCH_ROWS)
    kinds = [(at, {type(cell) for cell in each if cell != ""}) for at, each in enumerate(columns)]
    return grid.Grid(
        header,
        lambda: iter(batches),
        types={at: pa.duration("us") for at, each in kinds if each == {datetime.timedelta}},
        quoted={at for at, each in kinds if each == {str}},
        line_of=lines.__getitem__,
        filename=file.filename,
        fractions=fractions,
        doubts=_merged_numbers(rows, merged, header),
    )


def _merged_numbers(rows: list[Row], merged: list[Range], header: list[str]) -> dict[int, str]:
    """Why columns are in doubt: a number for several rows may be each one's, or their sum.

    A whole number in the first column names its rows, as an order's or a year does.
    """
    cells_at, doubts = dict(rows) if merged else {}, dict[int, str]()
    first = next((at for at, name in enumerate(header) if name), 0)
    for (top, left), (bottom, _) in merged:
        if top + 1 not in cells_at or bottom == top or left >= len(header) or left in doubts:
            continue
        value = cells_at[top + 1][left]
        mark = "," if type(value) is str and "," in value else "."
        if number(mark, text := cleaned(_text(value))) and not (left <= first and text.isdigit()):
            doubts[left] = (
                f"The column {header[left]!r} has one number for the merged cells "
                f"{xl_range(top, left, bottom, left)}, so a sum would count it in each row. "
                "Unmerge them or, if each row does have it, give its type in Input Schema"
            )
    return doubts


def _texts(cells: Iterable[Any], mark: str) -> pa.Array:
    texts = (
        _text(cell).replace(".", mark) if type(cell) is float else _text(cell) for cell in cells
    )
    return pa.array([each or None for each in texts], pa.string())


def _sheet(stream: IO[bytes], name: str) -> tuple[list[Row], list[Range]]:
    """The rows of the named sheet, or of the only one with more than notes."""
    if stream.read(len(_COMPOUND_FILE)) == _COMPOUND_FILE:
        raise ContentError(
            "The workbook has a password, or is an old .xls; save it as .xlsx with no password"
        )
    check_zip_directory(archive := zipfile.ZipFile(stream), stream)
    if sum(each.file_size for each in archive.infolist()) > MAX_EXPANDED:
        raise LimitError(f"The workbook expands to more than {MAX_EXPANDED:,} bytes; use CSV")
    stream.seek(0)
    with CalamineWorkbook.from_filelike(stream) as book:
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if name and name not in (names := [each.name for each in sheets]):
            raise ContentError(f"The workbook has no sheet {name!r}; it has {listed(names)}")
        visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
        surveys = {each: Survey(archive, each) for each in ([name] if name else visible)}
        filled = [each for each, survey in surveys.items() if survey.is_filled]
        filled = [each for each in filled if not surveys[each].is_note] or filled
        if len(filled) > 1:
            raise ContentError(
                f"The workbook has several sheets; set Excel Sheet to one of {listed(filled)}"
            )
        return _cells(book, filled[0], surveys[filled[0]]) if filled else ([], [])


def _cells(book: CalamineWorkbook, name: str, survey: Survey) -> tuple[list[Row], list[Range]]:
    if survey.uncalculated:
        raise ContentError(
            f"The formula in {survey.uncalculated} was never calculated; open the workbook in "
            "a spreadsheet program and save it"
        )
    sheet = book.get_sheet_by_name(name)
    cells: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (row, column), text in survey.shown.items():
        cells[row][column] = text
    # Cells merged downwards belong to each row. Across, the value stays in the first column.
    merged = sheet.merged_cell_ranges or []
    for (top, left), (bottom, _) in merged:
        for row_cells in cells[top + 1 : bottom + 1]:
            if left < len(row_cells) and any(each != "" for each in row_cells):
                row_cells[left] = cells[top][left]
    for row_cells in cells:
        while row_cells and row_cells[-1] == "":
            row_cells.pop()
    return [(line, row_cells) for line, row_cells in enumerate(cells, 1) if row_cells], merged


def _text(value: Any) -> str:
    if type(value) is str:
        return value
    if type(value) is float:
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.timedelta):
        hours, rest = divmod(abs(value), datetime.timedelta(hours=1))
        return f"{'-' * (value.days < 0)}{hours}{str(rest)[1:]}"
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")  # Excel has no type for a day
    return str(value).lower()
