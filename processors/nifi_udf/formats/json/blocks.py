"""Parses many rows of JSON at once, with the quickest parser that is sure to be right."""

import functools
import json
import operator
import re
import sys
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

import msgspec
import pyarrow as pa
from msgspec import Raw
from pyarrow import json as arrow_json

from nifi_udf.core.json import LongFloat
from nifi_udf.formats.json.shape import Shape
from nifi_udf.formats.records import ENCODER

SAMPLE = 1 << 17  # the first lines, whose types Arrow is then given
FEW_BYTES = 2048  # below which Python's own types are quickest

_MAX_FIELDS = 256  # for the parsers that fill each for every row, however sparse the rows are
_FIRST_FLAT = re.compile(rb"\[?(\{[^{}[\]]+\})")
_FLAT: dict[type, tuple[Any, pa.DataType]] = {
    # what a field takes, by its first value. A float holds any such integer too.
    int: (Annotated[int, msgspec.Meta(gt=-(2**53), lt=2**53)], pa.int64()),
    float: (float, pa.float64()),
    bool: (bool, pa.bool_()),
    str: (str, pa.string()),
    type(None): (str, pa.string()),
}
_ESCAPE = re.compile(r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)")
_AS_ZEROS = bytes.maketrans(b"123456789.E", b"0000000000e")


def _number(text: str) -> float | Decimal:
    """A float, if one is spelled so, either in the fewest digits or in the 17 that C prints."""
    number = float(text)
    if (shortest := repr(number)) == text:
        return number
    exact = Decimal(text)
    fits = exact in (Decimal(shortest), Decimal(f"{number:.17g}"))
    return number if fits and not 0 < abs(number) < sys.float_info.min else exact


_QUICK = msgspec.json.Decoder()
_EXACT = msgspec.json.Decoder(float_hook=_number)
_UNPARSED = msgspec.json.Decoder(Raw)
_UNPARSED_ITEMS = msgspec.json.Decoder(list[Raw])
_UNPARSED_VALUES = msgspec.json.Decoder(dict[str, Raw])
LENIENT = json.JSONDecoder(parse_float=_number)
_SPELLED = json.JSONDecoder(parse_float=LongFloat, parse_constant=LongFloat)


@dataclass
class Block:
    """Some rows as they came, and parsed in whatever ways were needed."""

    source: bytes | list[bytes]  # an array's text, objects one after another, or each row's text
    parsed: list[dict[str, Any]] | None = None
    table: dict[str, pa.Array] | None = None

    def copy(self) -> "Block":
        """The same, less what is parsed on demand, which would fill memory."""
        return Block(self.source, self.parsed, self.table)

    @property
    def memory(self) -> int:
        """About how many bytes it takes."""
        size = len(self.source) if isinstance(self.source, bytes) else sum(map(len, self.source))
        return size * (10 if self.parsed else 2)

    @functools.cached_property
    def records(self) -> list[dict[str, Any]]:
        return self.parsed or list(map(_QUICK.decode, self.texts))

    @functools.cached_property
    def texts(self) -> list[bytes]:
        if isinstance(self.source, list):
            return self.source
        split = _UNPARSED_ITEMS.decode if self.source[:1] == b"[" else _UNPARSED.decode_lines
        return list(map(bytes, split(self.source)))

    @functools.cached_property
    def spelled(self) -> list[dict[str, Any]]:
        """The records, with fractions that remember their digits."""
        return list(map(_spelled, self.texts))


def unparsed_values(row: bytes) -> dict[str, Any]:
    """A row whose values msgspec writes as they came."""
    try:
        return _UNPARSED_VALUES.decode(row)
    except msgspec.DecodeError:
        return _spelled(row)


def parsed(data: bytes, shape: Shape) -> Block | None:
    """An array of objects, or objects one after another, which are added to `shape`."""
    is_array = data.startswith(b"[")
    suits_arrow = len(data) > SAMPLE and not is_array and 0 < shape.width <= _MAX_FIELDS
    if not suits_arrow and len(data) > FEW_BYTES and (table := _alike(data, is_array)):
        shape.add_columns(table)
        return Block(data, table=table)
    zeros = data.translate(_AS_ZEROS)
    may_round = b"0" * 16 in zeros or (b"-" in data and b"0e-000" in zeros)
    if suits_arrow and shape.width > len(shape.fields) and b"null" in data:
        suits_arrow = False  # it can't tell a nested null from a missing key
    if suits_arrow and not may_round and (table := _of_known_types(data, shape)):
        return Block(data, table=table)
    decoder = _EXACT if may_round else _QUICK
    try:
        records = decoder.decode(data) if is_array else decoder.decode_lines(data)
    except msgspec.DecodeError:
        return None
    if set(map(type, records)) != {dict}:
        return None
    shape.add(records)
    return Block(data, records)


def _of_known_types(data: bytes, shape: Shape) -> dict[str, pa.Array] | None:
    try:
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(block_size=len(data) // 4),
            arrow_json.ParseOptions(pa.schema(shape.type), unexpected_field_behavior="error"),
        )
    except pa.ArrowException:
        return None
    is_by_line = len(table) == 1 + data.count(b"\n{")
    return {name: table[name].combine_chunks() for name in shape.fields} if is_by_line else None


def _alike(data: bytes, is_array: bool) -> dict[str, pa.Array] | None:
    """Flat rows with the first one's keys and types. Writing them again proves that they are."""
    found = _FIRST_FLAT.match(data)
    try:
        first = _QUICK.decode(found[1]) if found else {}
        if not 0 < len(first) <= _MAX_FIELDS:
            return None
        decoder = _decoder(tuple(zip(first, map(type, first.values()), strict=True)), is_array)
        rows = decoder.decode(data) if is_array else decoder.decode_lines(data)
    except (msgspec.DecodeError, ValueError):
        return None
    again = ENCODER.encode(rows) if is_array else ENCODER.encode_lines(rows)[:-1]
    if again != data and again.translate(None, b" \n") != data.translate(None, b" \t\r\n"):
        return None
    return {
        key: pa.array(list(map(operator.attrgetter(f"f{at}"), rows)), _FLAT[type(value)][1])
        for at, (key, value) in enumerate(first.items())
    }


@functools.lru_cache(64)
def _decoder(keys: tuple[tuple[str, type], ...], is_array: bool) -> msgspec.json.Decoder[Any]:
    fields = [(f"f{at}", _FLAT[kind][0] | None) for at, (_, kind) in enumerate(keys)]
    names = {f"f{at}": key for at, (key, _) in enumerate(keys)}
    row: Any = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(list[row] if is_array else row)


def _spelled(row: bytes) -> dict[str, Any]:
    record: dict[str, Any] = _SPELLED.decode(without_half_characters(row.decode()))
    return record


def without_half_characters(text: str) -> str:
    """Text that was cut inside an emoji has half of it, which UTF-8 can't hold."""
    return _ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], text)
