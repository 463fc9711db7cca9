"""JsonTreeReader and JsonRecordSetWriter."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from nifiapi_shim.expressions.json_text import dumps, refuse_constant
from nifiapi_shim.expressions.values import printed
from nifiapi_shim.java.errors import NotEmulated
from nifiapi_shim.records.schema import Row, Struct, coerce, infer, malformed, refuse_others

_NEXT_VALUE = re.compile(r"\S")


class Reader:
    def __init__(self, properties: Mapping[str, str]) -> None:
        refuse_others(properties, {"schema-access-strategy": ("infer-schema",)})

    def read(self, content: bytes) -> tuple[Struct, list[Row]]:
        try:
            values = list(_values(content.decode("utf-8-sig")))
        except ValueError as error:
            raise malformed(error) from None
        rows = [row for each in values for row in (each if isinstance(each, list) else [each])]
        if not all(isinstance(row, dict) for row in rows):
            raise NotEmulated("reading JSON values other than objects as records")
        schema = infer(rows)
        return schema, [row if _passes_as_it_is(row) else _retyped(row, schema) for row in rows]


class Writer:
    mime_type = "application/json"

    def __init__(self, properties: Mapping[str, str]) -> None:
        refuse_others(properties, {"output-grouping": ("output-array", "output-oneline")})
        self._lines = properties.get("output-grouping") == "output-oneline"

    def write(self, schema: Struct, rows: Sequence[Row]) -> bytes:
        lines = [
            plain_json(
                row if infer([row]) == schema and _passes_as_it_is(row) else coerce(row, schema)
            )
            for row in rows
        ]
        return ("\n".join(lines) if self._lines else f"[{','.join(lines)}]").encode()


def plain_json(value: Any) -> str:
    """Records are written without scientific notation."""
    return dumps(value, lambda number: f"{Decimal(printed(number)):f}")


def _retyped(row: Row, schema: Struct) -> Row:
    return {name: coerce(row[name], own) for name, own in schema.fields.items() if name in row}


def _passes_as_it_is(row: Row) -> bool:
    """NiFi reuses a record's own JSON, unless something in it looks like an exponent."""
    return not re.search("[0-9][eE][-+]?[0-9]", dumps(row))


def _values(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(parse_constant=refuse_constant), 0
    while start := _NEXT_VALUE.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        yield value
