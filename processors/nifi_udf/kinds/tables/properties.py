"""TableUDF's own properties."""

import json
import re
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import pyarrow as pa

from nifi_udf.core.errors import LimitError
from nifi_udf.core.settings import Need, Property, positive_integer
from nifi_udf.core.units import byte_count
from nifi_udf.formats import CSV, EXCEL, FORMATS, LANCE, Format, avro_schema, totals

PER_INPUT, PER_PARTITION = "Per Input", "Per Partition"


def _format(name: str) -> Format | None:
    return FORMATS.get(name)


def _optional_count(text: str) -> int:
    return positive_integer(text) if text else 0


def _line(text: str) -> int | None:
    if not text.strip():
        return None
    return 0 if text.strip() == "0" else positive_integer(text)


def _folder(text: str) -> Path | None:
    return Path(text.strip()).expanduser().resolve() if text.strip() else None


def _is_true(text: str) -> bool:
    return text == "true"


def _types(text: str) -> dict[str, pa.DataType]:
    if "${" in text:  # not evaluated yet; each input's own value is checked
        return {}
    try:
        given = json.loads(text.strip() or "{}")
        if isinstance(given.get("fields"), list):
            return {field.name: field.type for field in avro_schema.to_arrow(given)}
        return {name: _type(alias) for name, alias in given.items()}
    except (ValueError, LookupError, TypeError, AttributeError, LimitError) as error:
        raise ValueError(
            'must be an Avro schema, or types by column such as {"zip": "string", "price": '
            f'"decimal(10, 2)"}} ({error})'
        ) from None


def _type(alias: str) -> pa.DataType:
    if digits := re.fullmatch(r"decimal(?:128)?\((\d+), *(\d+)\)", alias):
        return pa.decimal128(int(digits[1]), int(digits[2]))
    if zoned := re.fullmatch(r"timestamp\[(\w+), *tz=(.+)\]", alias):
        return pa.timestamp(*zoned.groups())
    short = {"int": "int64", "float": "float64", "date": "date32", "timestamp": "timestamp[us]"}
    return pa.type_for_alias(short.get(alias, alias))


def _separator(text: str) -> str:
    separator = "\t" if text.lower() in ("\\t", "tab") else text
    if len(separator) > 1 or not separator.isascii() or separator in ('"', "\r", "\n"):
        raise ValueError(f"must be one character, such as ; or \\t, not {text!r}")
    return separator


def _decimal_separator(text: str) -> str:
    if text.strip() not in ("", ".", ","):
        raise ValueError(f"must be . or , not {text!r}")
    return text.strip()


def _date_format(text: str) -> str:
    if text and "%" not in text:
        raise ValueError(f"must be a Python pattern such as %d/%m/%Y, not {text!r}")
    datetime.strptime(datetime.now(timezone.utc).strftime(text), text)
    return text


INPUT_FORMAT = Property(
    "Input Format",
    "Infer goes by the attribute mime.type, and then by the filename.",
    _format,
    default="Infer",
    choices=("Infer", *FORMATS),
)
OUTPUT_FORMAT = Property(
    "Output Format",
    "The format of the result and of skipped rows. Same as Input means CSV for Excel, and "
    "Parquet for Lance.",
    _format,
    default="Same as Input",
    choices=("Same as Input", *(name for name in FORMATS if name != LANCE.name)),
)
RECORD_READER = Property(
    "Record Reader",
    "One of NiFi's readers, such as XMLReader or GrokReader, in place of Input Format.",
    str,
    service="org.apache.nifi.serialization.RecordReaderFactory",
)
RECORD_WRITER = Property(
    "Record Writer",
    "One of NiFi's writers, in place of Output Format. It writes every table, and skipped rows.",
    str,
    service="org.apache.nifi.serialization.RecordSetWriterFactory",
)


def _may_be(declared: Property[Any], *formats: Format) -> Need:
    return Need(declared, (declared.default, *(each.name for each in formats)))


INPUT_SCHEMA = Property(
    "Input Schema",
    'Types for some or all columns: an Avro schema, or JSON such as {"zip": "string", "price": '
    '"decimal(10, 2)"}. Other columns keep their own types, or inferred ones.',
    _types,
    expressions=True,
)
OUTPUT_FLOWFILES = Property(
    "Output FlowFiles",
    "One for each input, or one for each partition, with its key in partition.* attributes.",
    str,
    default=PER_INPUT,
    choices=(PER_INPUT, PER_PARTITION),
)
CSV_SEPARATOR = Property(
    "CSV Separator",
    "For input and output; \\t is a tab. By default the input may use a comma, a semicolon, a "
    "tab or a bar, and the output has commas.",
    _separator,
)
HEADER_LINE = Property(
    "Header Line",
    "The line of CSV or Excel input that has the column names, from 1, or 0 if none has. By "
    "default it is found below any title.",
    _line,
    needs=_may_be(INPUT_FORMAT, CSV, EXCEL),
)
TOTALS_ROW = Property(
    "Totals Row",
    "What to do with a row of CSV or Excel that is a total of other rows. Under Fail, a function "
    "of one row gets it like any other, if the output is CSV or Excel too.",
    str,
    default=totals.FAIL,
    choices=(totals.FAIL, totals.KEEP, totals.DROP),
    needs=_may_be(INPUT_FORMAT, CSV, EXCEL),
)
DATE_FORMAT = Property(
    "Date Format",
    "How text input spells dates where its values don't show that, such as %d/%m/%Y. Its order "
    "of day and month holds for the other usual spellings too.",
    _date_format,
)
DECIMAL_SEPARATOR = Property(
    "Decimal Separator",
    "A point or a comma, for text input whose values don't show which it has, such as 1.250.",
    _decimal_separator,
)
EXCEL_SHEET = Property(
    "Excel Sheet",
    "The sheet to read, if several have content.",
    str,
    needs=_may_be(INPUT_FORMAT, EXCEL),
)
ESCAPE_FORMULAS = Property(
    "Escape Formulas",
    "In CSV output, put an apostrophe before text that a spreadsheet would run as a formula. "
    "Cells that pass untouched from CSV stay as they were.",
    _is_true,
    default="true",
    choices=("true", "false"),
    needs=_may_be(OUTPUT_FORMAT, CSV),
)
LANCE_DATASET = Property(
    "Lance Dataset",
    "The path of a Lance dataset to read in place of the content, such as ${dataset}.",
    str.strip,
    expressions=True,
    needs=_may_be(INPUT_FORMAT, LANCE),
)
INDEX_CELLS = Property(
    "Index Cells",
    "For partition_by_indexed_column: if the table has no index, build one of this many cells.",
    _optional_count,
)
CACHE_FOLDER = Property(
    "Result Cache Folder",
    "If set, each partition's result is kept here, and used again while the function, its "
    "arguments and the partition's rows are the same.",
    _folder,
)
CACHE_SIZE = Property(
    "Result Cache Size",
    "The most that Result Cache Folder holds. The results used longest ago go first.",
    byte_count,
    default="1 GB",
    needs=Need(CACHE_FOLDER),
)

PROPERTIES: tuple[Property[Any], ...] = (
    INPUT_FORMAT,
    OUTPUT_FORMAT,
    RECORD_READER,
    RECORD_WRITER,
    INPUT_SCHEMA,
    OUTPUT_FLOWFILES,
    CSV_SEPARATOR,
    HEADER_LINE,
    TOTALS_ROW,
    DECIMAL_SEPARATOR,
    DATE_FORMAT,
    EXCEL_SHEET,
    ESCAPE_FORMULAS,
    LANCE_DATASET,
    INDEX_CELLS,
    CACHE_FOLDER,
    CACHE_SIZE,
)
