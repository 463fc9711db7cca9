"""CSVReader and CSVRecordSetWriter."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nifiapi_shim.expressions.values import text
from nifiapi_shim.java.errors import NotEmulated
from nifiapi_shim.java.record import BLANK
from nifiapi_shim.records import schema
from nifiapi_shim.records.schema import Row, Struct, Type

SEPARATOR, STRATEGY, HEADER = "Value Separator", "schema-access-strategy", "Include Header Line"


class Reader:
    def __init__(self, properties: Mapping[str, str]) -> None:
        known = {SEPARATOR: (), STRATEGY: ("infer-schema", "csv-header-derived")}
        schema.refuse_others(properties, known)
        self._separator = _separator(properties)
        self._infers = properties.get(STRATEGY) != "csv-header-derived"

    def read(self, content: bytes) -> tuple[Struct, list[Row]]:
        stream = io.StringIO(content.decode("utf-8-sig", "replace"), newline="")
        lines = csv.reader(stream, delimiter=self._separator, escapechar="\\", strict=True)
        try:
            header, *body = [[each.strip(BLANK) for each in line] for line in lines if line] or [[]]
        except csv.Error as error:
            raise schema.malformed(error) from None
        if self._infers and any(len(line) < len(header) for line in body):
            raise schema.malformed("a row has fewer values than the header has columns")
        if any(len(line) != len(header) for line in body) or len(set(header)) < len(header):
            raise NotEmulated("CSV with repeated column names, or rows of another length")
        rows = [dict(zip(header, line, strict=True)) for line in body]
        types: dict[str, Type] = dict.fromkeys(header, () if self._infers else "string")
        for name, value in (pair for row in rows for pair in row.items() if self._infers):
            types[name] = schema.merge(types[name], _type_of(value))
        typed = [{name: _typed(row[name], types[name]) for name in header} for row in rows]
        return Struct(types), typed


class Writer:
    mime_type = "text/csv"

    def __init__(self, properties: Mapping[str, str]) -> None:
        schema.refuse_others(properties, {SEPARATOR: (), HEADER: ("true", "false")})
        self._separator = _separator(properties)
        self._header = properties.get(HEADER) != "false"

    def write(self, record: Struct, rows: Sequence[Row]) -> bytes:
        names = list(record.fields)
        lines = [self._line(map(row.get, names)) for row in rows]
        return "".join([self._line(names) * self._header, *lines]).encode()

    def _line(self, values: Iterable[Any]) -> str:
        cells = (self._cell(value, first=not column) for column, value in enumerate(values))
        return self._separator.join(cells) + "\n"

    def _cell(self, value: Any, *, first: bool) -> str:
        """Apache Commons CSV quotes more than Python's csv does."""
        if isinstance(value, dict | list):
            raise NotEmulated("writing nested records and arrays as CSV")
        if (cell := text(value)) is None:
            return ""
        if not (cell := cell.strip(BLANK)):
            return '""' if first else ""
        if cell[0] <= "#" or set(cell) & {*'\r\n"\\', self._separator}:
            return '"' + re.sub(r'["\\]', r"\\\g<0>", cell) + '"'
        return cell


def _separator(properties: Mapping[str, str]) -> str:
    separator = properties.get(SEPARATOR, ",").replace("\\t", "\t")
    if len(separator) != 1:
        raise NotEmulated(f"the CSV separator {separator}")
    return separator


def _type_of(cell: str) -> Type:
    if re.fullmatch(r"-?[0-9]*\.[0-9]+", cell):
        return "float" if 1.4e-45 <= float(cell) <= 3.4028234e38 else "double"
    if re.fullmatch(r"-?[0-9]{1,19}", cell) and -(2**63) <= int(cell) < 2**63:
        return schema.type_of(int(cell))
    if cell.lower() in ("true", "false"):
        return "boolean"
    return "string" if cell else ()


def _typed(cell: str, column: Type) -> Any:
    if not cell:
        return None
    return schema.coerce(cell, _type_of(cell) if isinstance(column, tuple) else column)
