"""JsonTreeReader and JsonRecordSetWriter."""

import functools
import json
import math
import re
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from typing import Any, ClassVar, TypeGuard

from nifiapi_shim.expressions.json_text import dumps, refuse_constant
from nifiapi_shim.expressions.values import printed
from nifiapi_shim.java.errors import JavaError, NotEmulated
from nifiapi_shim.records import settings
from nifiapi_shim.records.schema import MapValue, Row, Struct, infer, malformed, type_of
from nifiapi_shim.records.settings import ANY, BY_TEXT, FLAG, INFER, STRATEGY, Attributes
from nifiapi_shim.records.values import as_text, coerce, time_type_of

GROUPING, PRETTY, NULLS = "Output Grouping", "Pretty Print JSON", "Suppress Null Values"

_FORMATS = dict.fromkeys(settings.TIME_FORMATS.values(), ANY)
_NEXT_VALUE = re.compile(r"\S")


class Parsed(dict[str, Any]):
    """A record that still has its JSON."""

    source: Row


class Reader(settings.Reader):
    emulated: ClassVar = _FORMATS | {STRATEGY: (INFER, BY_TEXT)}

    def read(self, content: bytes, attributes: Attributes) -> tuple[Struct, list[Row]]:
        try:
            values = list(_values(content.decode("utf-8-sig")))
        except ValueError as error:
            raise malformed(error) from None
        rows = [row for each in values for row in (each if isinstance(each, list) else [each])]
        if not all(isinstance(row, dict) for row in rows):
            raise NotEmulated("reading JSON values other than objects as records")
        text_type = functools.partial(time_type_of, formats=self._formats)
        schema = self._explicit_schema(attributes) or infer(rows, text_type)
        return schema, [self._parsed(row, schema) for row in rows]

    def _parsed(self, source: Row, schema: Struct) -> Parsed:
        row = Parsed(coerce(source, schema, self._formats, fill=False))
        known = {*schema.fields}.union(*schema.aliases.values())
        row.source = {name: value for name, value in source.items() if name in known}
        return row


class Writer(settings.Writer):
    emulated: ClassVar = {
        **settings.Writer.common,
        **_FORMATS,
        GROUPING: ("output-array", "output-oneline"),
        PRETTY: FLAG,
        NULLS: ("never-suppress", "always-suppress", "suppress-missing"),
    }
    mime_type = "application/json"

    def write(self, schema: Struct, rows: list[Row], attributes: Attributes) -> bytes:
        is_pretty, in_lines = (
            self._values[PRETTY] == "true",
            self._values[GROUPING] != "output-array",
        )
        if is_pretty and in_lines:
            raise NotEmulated(f"{PRETTY} with one line per object, which NiFi calls invalid")
        fill = self._values[NULLS] != "suppress-missing"
        values = [
            row.source
            if _keeps_its_json(row) and not is_pretty and _has_schema(row, schema)
            else self._plain(coerce(row, schema, self._formats, fill=fill))
            for row in rows
        ]
        if in_lines:
            return "\n".join(map(plain_json, values)).encode()
        return (_pretty(values) if is_pretty else plain_json(values)).encode()

    def _plain(self, value: Any) -> Any:
        if isinstance(value, dict):
            keeps_nulls = self._values[NULLS] != "always-suppress" or isinstance(value, MapValue)
            return {k: self._plain(v) for k, v in value.items() if keeps_nulls or v is not None}
        if isinstance(value, list):
            return list(map(self._plain, value))
        if isinstance(value, date | time):
            text = as_text(value, self._formats.get(str(type_of(value))))
            return int(as_text(value)) if re.fullmatch(r"-?\d+", text) else text
        return _raw(value)


def raw_json(rows: list[Row]) -> str:
    """Records as they are written with no schema: a time is its milliseconds, as text."""
    return plain_json([row.source if _keeps_its_json(row) else _raw(row) for row in rows])


def with_its_json(source: Row) -> Parsed:
    row = Parsed(source)
    row.source = source
    return row


def plain_json(value: Any) -> str:
    """Records are written without scientific notation."""
    return dumps(value, _without_exponent)


class _Digits(float):
    """A decimal, on its way through `dumps`."""

    exact: Decimal


def _without_exponent(number: float) -> str:
    if isinstance(number, _Digits):
        return f"{number.exact:f}"
    if not math.isfinite(number):
        raise JavaError("java.lang.NumberFormatException", f"{printed(number)} is no decimal")
    return f"{Decimal(printed(number)):f}"


def _raw(value: Any) -> Any:
    match value:
        case dict():
            return {key: _raw(each) for key, each in value.items()}
        case list():
            return list(map(_raw, value))
        case bytes():
            return memoryview(value).cast("b").tolist()
        case Decimal():
            (number := _Digits(value)).exact = value
            return number
    return as_text(value) if isinstance(value, date | time) else value


def _pretty(value: Any, indent: str = "\n") -> str:
    """Jackson's way."""
    if isinstance(value, list):
        return "[ " + ", ".join(_pretty(each, indent) for each in value) + " ]" if value else "[ ]"
    if not isinstance(value, dict):
        return plain_json(value)
    inner = indent + "  "
    fields = ",".join(f"{inner}{dumps(k)} : {_pretty(v, inner)}" for k, v in value.items())
    return "{" + fields + indent + "}" if value else "{ }"


def _has_schema(row: Row, schema: Struct) -> bool:
    return not schema.text and list(row) == list(schema.fields) and infer([row]) == schema


def _keeps_its_json(row: Row) -> TypeGuard[Parsed]:
    """NiFi reuses a record's own JSON, unless it has a null, or what looks like an exponent."""
    return (
        isinstance(row, Parsed)
        and not _has_null(row)
        and not re.search("[0-9][eE][-+]?[0-9]", dumps(row.source))
    )


def _has_null(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_null, value.values() if isinstance(value, dict) else value))
    return value is None


def _values(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(parse_constant=refuse_constant), 0
    while start := _NEXT_VALUE.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        yield value
