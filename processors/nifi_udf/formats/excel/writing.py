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

from nifi_udf.core.errors import ResultError
from nifi_udf.core.spool import chunks
from nifi_udf.formats.arrays.casting import UNFIT, is_binary, plain_type
from nifi_udf.formats.common import Options
from nifi_udf.formats.records import json_texts, json_values

_NUMBER_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory(prefix="nifi-udf-") as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        with xlsxwriter.Workbook(path := f"{folder}/book.xlsx", settings) as book:
            sheet = book.add_worksheet()
            styles = {k: book.add_format({"num_format": v}) for k, v in _NUMBER_FORMATS.items()}
            rows = itertools.chain(
                [schema.names], itertools.chain.from_iterable(map(_rows, batches))
            )
            for line, row in enumerate(rows):
                for column, value in enumerate(row):
                    # `write` would make a formula or a link of some text.
                    put = sheet.write_string if type(value) is str else sheet.write
                    if value is not None and put(line, column, value, styles.get(type(value))):
                        raise ResultError(
                            f"Excel can't hold {schema.names[column]!r} in row {line:,}: a sheet "
                            "has 1,048,576 rows, and a cell 32,767 characters. Choose another "
                            "Output Format"
                        )
        with Path(path).open("rb") as file:
            yield from chunks(file)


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
        return math.isfinite(value)
    if isinstance(value, datetime.date):  # Excel counts from 1900, and miscounts that year
        return value.year > 1900
    return True
