"""JSON. One reader takes an array of objects, objects one after another, or several arrays."""

import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import pyarrow as pa

from nifi_udf.core.errors import ContentError, LimitError, ResultError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import CHUNK
from nifi_udf.formats.arrays.casting import UNFIT
from nifi_udf.formats.arrays.columns import MAX_NESTING, MAX_ROW_BYTES, check_limits
from nifi_udf.formats.arrays.text import spell
from nifi_udf.formats.common import Options, not_text
from nifi_udf.formats.records import Shape, in_batches, to_batch, to_json, to_python
from nifi_udf.formats.table import Stored

_TOKEN = re.compile("[^ \t\r\n\ufeff]")  # files end to end may each have a byte-order mark


def read(files: list[FlowFile], options: Options) -> Stored:
    def batches() -> Iterator[list[Any]]:
        return in_batches(each for file in files for each in _Scanner(file).records())

    shape, only = Shape(), None
    for index, records in enumerate(batches()):
        shape.add(records)
        only = None if index else records
    schema = pa.schema(shape.fields)
    if only and schema.names:  # small, and not worth parsing again
        return Stored.of(pa.table(to_batch(only, schema)))

    def columns(names: list[str]) -> Iterator[pa.RecordBatch]:
        wanted = pa.schema([schema.field(name) for name in names])
        return (to_batch(records, wanted) for records in batches())

    return Stored(schema, columns)


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes]:
    yield b"["
    for index, batch in enumerate(batches):
        yield (b"," if index else b"") + to_json(_records(batch))[1:-1]
    yield b"]"


def write_lines(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes]:
    for batch in batches:
        yield b"\n".join(map(to_json, _records(batch))) + b"\n"


def _records(batch: pa.RecordBatch) -> list[dict[str, Any]]:
    names, columns = batch.schema.names, []
    for name, column in zip(names, batch.columns, strict=True):
        kind = column.type
        try:
            if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
                column = spell(column)
            elif pa.types.is_float32(kind):  # 0.1, not 0.10000000149011612
                column = spell(column).cast(pa.float64())
            columns.append(to_python(column))
        except (*UNFIT, KeyError) as error:
            raise ResultError(f"The column {name!r} can't be written as JSON: {error}") from None
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _number(text: str) -> float | Decimal:
    """A float, unless that would drop digits or has no room for the exponent."""
    number = float(text)
    if len(text) <= 18 and 1e-300 < abs(number) < 1e300:
        return number
    digits = text.lower().partition("e")[0].replace(".", "").strip("-0")
    fits = len(digits) <= 17 and sys.float_info.min <= abs(number) <= sys.float_info.max
    return number if fits or not digits else Decimal(text)


class _Scanner:
    """Hands one record at a time to Python's parser, so that an array needn't fit in memory."""

    def __init__(self, file: FlowFile) -> None:
        self._file = file
        self._decode = json.JSONDecoder(parse_float=_number).raw_decode
        self._text = ""
        self._position = 0
        self._line = 1  # at the start of `_text`

    def records(self) -> Iterator[tuple[dict[str, Any], int]]:
        with io.TextIOWrapper(self._file.open(), encoding="utf-8") as self._stream:
            while token := self._peek():
                if token != "[":
                    yield self._record()
                    continue
                self._position += 1
                if self._peek() != "]":
                    yield self._record()
                    while self._peek() == ",":
                        self._position += 1
                        yield self._record()
                if self._peek() != "]":
                    raise self._error("Expecting ',' or ']'", self._position)
                self._position += 1

    def _record(self) -> tuple[dict[str, Any], int]:
        if self._peek() != "{":
            raise self._error("Expecting an object, as each row is one", self._position)
        while True:
            start = self._position
            try:
                record, self._position = self._decode(self._text, start)
            except RecursionError:
                check_limits(depth=MAX_NESTING + 1)
            except json.JSONDecodeError as error:
                cut = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if not (cut and self._read_more()):
                    raise self._error(error.msg, error.pos) from None
            else:
                return record, self._position - start

    def _peek(self) -> str:
        while not (token := _TOKEN.search(self._text, self._position)):
            self._position = len(self._text)
            if not self._read_more():
                return ""
        self._position = token.start()
        return token[0]

    def _read_more(self) -> bool:
        held = len(self._text) - self._position
        if held >= MAX_ROW_BYTES:
            raise LimitError(f"A JSON row is longer than {MAX_ROW_BYTES:,} characters; split it")
        try:
            more = self._stream.read(max(CHUNK, held))
        except UnicodeDecodeError as error:
            raise not_text(error) from None
        if more:
            self._line += self._text.count("\n", 0, self._position)
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)

    def _error(self, reason: str, position: int) -> ContentError:
        line = self._line + self._text.count("\n", 0, position)
        rest = self._text[position : position + 30]
        return ContentError(
            f"{self._file.filename!r} is not a JSON table at line {line:,}: {reason}, "
            f"{f'at {rest!r}' if rest else 'but the content ends; it may be cut short'}"
        )
