"""Writes an Excel workbook of one sheet."""

import datetime
import itertools
import math
import tempfile
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter

from nifi_udf.core.errors import LimitError, ResultError
from nifi_udf.core.spool import chunks
from nifi_udf.formats.arrays.casting import UNFIT, is_binary, plain_type
from nifi_udf.formats.common import Options
from nifi_udf.formats.overflow import Overflow, restored
from nifi_udf.formats.records import json_texts, json_values

MAX_ROWS, MAX_CHARACTERS = 1_048_575, 32_767

_SAMPLE_ROWS = 100  # for the columns' widths
_STEP_CELLS = 65_536  # that are Python objects at once
_NUMBER_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes]:
    body = itertools.chain.from_iterable(map(_rows, _counted(batches)))
    rows = itertools.chain([schema.names], body)
    sample = list(itertools.islice(rows, _SAMPLE_ROWS))
    with tempfile.TemporaryDirectory(prefix="nifi-udf-") as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        with xlsxwriter.Workbook(path := f"{folder}/book.xlsx", settings) as book:
            sheet = book.add_worksheet()
            styles = {k: book.add_format({"num_format": v}) for k, v in _NUMBER_FORMATS.items()}
            sheet.freeze_panes(1, 0)
            for column, values in enumerate(zip(*sample, strict=True)):
                # Excel shows a date as #### in a column that is too narrow.
                width = 2 + max(len(str(each)) for each in values)
                sheet.set_column(column, column, min(max(width, 12), 60))
            for line, row in enumerate(itertools.chain(sample, rows)):
                for column, value in enumerate(row):
                    if type(value) is str:
                        _write_text(sheet, line, column, value, schema)
                    elif value is not None:
                        sheet.write(line, column, value, styles.get(type(value)))
        with Path(path).open("rb") as file:
            yield from chunks(file)


def _counted(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Takes them all first, as it takes minutes to write a sheet that then proves too small."""
    overflow, kept, count = Overflow(), [], 0
    for batch in batches:
        if (count := count + len(batch)) > MAX_ROWS:
            raise LimitError(
                f"An Excel sheet holds {MAX_ROWS:,} rows below its header, and the table has more; "
                "write it as CSV or Parquet, or split it"
            )
        step = 1 + _STEP_CELLS // batch.num_columns
        kept += [overflow.keep(batch[at : at + step]) for at in range(0, len(batch), step)]
    return restored(kept)


def _write_text(sheet: Any, line: int, column: int, text: str, schema: pa.Schema) -> None:
    """`sheet.write` would make a formula or a link of some text."""
    if len(text) > MAX_CHARACTERS:
        raise ResultError(
            f"Excel can't hold {schema.names[column]!r} in row {line:,}: a cell has at most "
            f"{MAX_CHARACTERS:,} characters. Shorten it, or write CSV or Parquet"
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter takes that for its own XML
        sheet.write_rich_string(line, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(line, column, text)


def _rows(batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    return zip(*map(_values, batch.schema.names, batch.columns), strict=True)


def _values(name: str, column: pa.Array) -> list[Any]:
    """A value that a cell of its type would change is written as text."""
    kind = plain_type(column.type)
    try:
        if pa.types.is_nested(kind) or is_binary(kind) or kind == pa.uuid():
            return list(json_texts(column).to_pylist())
        if pa.types.is_timestamp(kind):  # a cell has milliseconds, and no zone
            coarse = column.cast(pa.timestamp("ms"), safe=False)
            column = coarse if not kind.tz and coarse.cast(kind) == column else json_texts(column)
        values = json_values(column) if pa.types.is_floating(kind) else column.to_pylist()
    except UNFIT as error:
        raise ResultError(f"The column {name!r} can't be written as Excel: {error}") from None
    return [each if _fits_a_cell(each) else str(each) for each in values]


def _fits_a_cell(value: Any) -> bool:
    if type(value) in (int, Decimal):
        return bool(Decimal(f"{float(value):.15g}") == value)
    if type(value) is float:
        return not math.isnan(value)
    if isinstance(value, datetime.date):  # Excel counts from 1900, and miscounts that year
        return value.year > 1900
    return True
