"""CSVReader and CSVRecordSetWriter, as they are with Apache Commons CSV."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any, ClassVar

from nifiapi_shim.java.errors import NotEmulated
from nifiapi_shim.java.record import BLANK
from nifiapi_shim.records import settings
from nifiapi_shim.records.schema import Row, Struct, Type, malformed, merge, type_of
from nifiapi_shim.records.settings import ANY, BY_TEXT, FLAG, INFER, STRATEGY, Attributes
from nifiapi_shim.records.values import Formats, as_text, coerce, time_type_of, value_of

SEPARATOR, HEADER = "Value Separator", "Include Header Line"
HAS_HEADER, IGNORE_HEADER = "Treat First Line as Header", "Ignore CSV Header Column Names"

_COMMON = dict.fromkeys((SEPARATOR, *settings.TIME_FORMATS.values()), ANY)
_CONTROLS = {"r": "\r", "n": "\n", "t": "\t", "b": "\b", "f": "\f"}


class Reader(settings.Reader):
    emulated: ClassVar = _COMMON | {
        STRATEGY: (INFER, "csv-header-derived", BY_TEXT),
        HAS_HEADER: FLAG,
        IGNORE_HEADER: FLAG,
    }

    def read(self, content: bytes, attributes: Attributes) -> tuple[Struct, list[Row]]:
        schema = self._explicit_schema(attributes)
        body = _lines(content, _separator(self._evaluated(SEPARATOR, ",", attributes)))
        header = list(schema.fields) if schema else []
        if body and (not schema or self._values[HAS_HEADER] == "true"):
            first = body.pop(0)
            header = header if schema and self._values[IGNORE_HEADER] == "true" else first
        if len(set(header)) < len(header):
            raise NotEmulated("CSV with repeated column names")
        rows = [dict(zip(header, map(_unquoted, line), strict=False)) for line in body]
        schema = schema or Struct(self._types(header, rows))
        typed = [coerce({k: v or None for k, v in r.items()}, schema, self._formats) for r in rows]
        if lacking := [name for row in typed for name in schema.required if row[name] is None]:
            raise malformed(f"Field {lacking[0]} cannot be null")
        return schema, [_present(row, raw, schema) for row, raw in zip(typed, rows, strict=True)]

    def _types(self, header: list[str], rows: list[Row]) -> dict[str, Type]:
        if self._values[STRATEGY] != INFER:
            return dict.fromkeys(header, "string")
        if any(len(row) < len(header) for row in rows):
            raise malformed("a row has fewer values than the header has columns")
        types: dict[str, Type] = dict.fromkeys(header, ())
        for name, cell in (pair for row in rows for pair in row.items()):
            types[name] = merge(types[name], _type_of(cell, self._formats))
        return types


class Writer(settings.Writer):
    emulated: ClassVar = settings.Writer.common | _COMMON | {HEADER: FLAG[::-1]}
    mime_type = "text/csv"

    def write(self, schema: Struct, rows: list[Row], attributes: Attributes) -> bytes:
        separator = _separator(self._evaluated(SEPARATOR, ",", attributes))
        lines: list[Iterable[Any]] = [schema.fields] if self._values[HEADER] == "true" else []
        lines += ([self._text(row, name, schema) for name in schema.fields] for row in rows)
        return "".join(
            separator.join(_cell(each, separator, first=not at) for at, each in enumerate(line))
            + "\n"
            for line in lines
        ).encode()

    def _text(self, row: Row, name: str, schema: Struct) -> str | None:
        """The field's type picks the pattern of a time, and converts nothing."""
        if isinstance(value := value_of(row, name, schema), dict | list | bytes):
            raise NotEmulated("writing nested records, arrays and bytes as CSV")
        return (
            None if value is None else as_text(value, self._formats.get(str(schema.fields[name])))
        )


def _present(row: Row, raw: Row, schema: Struct) -> Row:
    """The fields that the line has, in its order. One that the schema lacks is null."""
    names = {alias: name for name in row for alias in (name, *schema.aliases.get(name, ()))}
    return {names.get(key, key): row.get(names.get(key, key)) for key in raw}


def _lines(content: bytes, separator: str) -> list[list[str]]:
    def escape(found: re.Match[str]) -> str:
        """A backslash stays, unless it starts an escape that the parser knows."""
        if found[1] in (*_CONTROLS, *_CONTROLS.values(), separator, '"', "\\"):
            return "\\" + _CONTROLS.get(found[1], found[1])
        return "\\" + found[0]

    text = re.sub(r"(?s)\\(.)", escape, content.decode("utf-8-sig", "replace"))
    lines = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, escapechar="\\", strict=True
    )
    try:
        return [[each.strip(BLANK) for each in line] for line in lines if line]
    except csv.Error as error:
        raise malformed(error) from None


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _cell(cell: str | None, separator: str, *, first: bool) -> str:
    """Apache Commons CSV quotes more than Python's csv does."""
    if cell is None:
        return ""
    if not (cell := cell.strip(BLANK)):
        return '""' if first else ""
    if cell[0] <= "#" or set(cell) & {*'\r\n"\\', separator}:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", cell) + '"'
    return cell


def _separator(given: str) -> str:
    if len(separator := given.replace("\\t", "\t")) != 1:
        raise NotEmulated(f"the CSV separator {separator!r}")
    return separator


def _type_of(cell: str, formats: Formats) -> Type:
    if re.fullmatch(r"-?[0-9]*\.[0-9]+", cell):
        return "float" if 1.4e-45 <= float(cell) <= 3.4028234e38 else "double"
    if re.fullmatch(r"-?[0-9]{1,19}", cell) and -(2**63) <= int(cell) < 2**63:
        return type_of(int(cell))
    if cell.lower() in ("true", "false"):
        return "boolean"
    return time_type_of(cell, formats) if cell else ()
