"""Between Python's values and Arrow's, for the formats that are read and written by the row."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from nifi_udf.core.errors import ContentError
from nifi_udf.core.json import LongFloat
from nifi_udf.formats.arrays.casting import UNFIT, from_python, is_list, plain_type
from nifi_udf.formats.arrays.text import spell

_BATCH_BYTES = 1 << 20
_BATCH_RECORDS = 8192
_INFINITY = {math.inf: "Infinity", -math.inf: "-Infinity"}


def _digits(number: Any) -> msgspec.Raw:
    if not isinstance(number, Decimal | LongFloat):
        raise TypeError(f"JSON has no {type(number).__name__}")
    return msgspec.Raw(f"{number:f}" if isinstance(number, Decimal) else repr(number))  # not 0E-18


ENCODER = msgspec.json.Encoder(enc_hook=_digits, decimal_format=_digits)


def in_batches(sized: Iterable[tuple[Any, int]]) -> Iterator[list[Any]]:
    """Groups records, each given with its size."""
    batch, total = [], 0
    for record, size in sized:
        batch.append(record)
        total += size
        if total >= _BATCH_BYTES or len(batch) >= _BATCH_RECORDS:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def to_array(records: Sequence[dict[str, Any]], field: pa.Field) -> pa.Array:
    """One key's values. Where the type is text, a value of another kind becomes its JSON."""
    values = list(map(dict.get, records, itertools.repeat(field.name)))
    try:
        return from_python(values, field.type, _leaf)
    except UNFIT as error:
        raise ContentError(f"The column {field.name!r} can't be {field.type}: {error}") from None


def to_python(values: pa.Array, convert: Callable[[pa.Array], list[Any]]) -> list[Any]:
    """Like `to_pylist`, with `convert` in its place for the flat arrays at any depth."""
    kind = plain_type(values.type)
    if kind != values.type:
        values = values.cast(kind)
    found: Iterable[Any]
    if types.is_struct(kind):
        fields = [to_python(each, convert) for each in values.flatten()]
        rows = zip(*fields, strict=True) if fields else [()] * len(values)
        found = (dict(zip(kind.names, row, strict=True)) for row in rows)
    elif types.is_map(kind):
        entries = values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        found = (_mapping(each or []) for each in to_python(entries, convert))
    elif is_list(kind):
        items = iter(to_python(values.flatten(), convert))
        lengths = pc.list_value_length(values).to_pylist()
        found = (list(itertools.islice(items, length or 0)) for length in lengths)
    else:
        return convert(values)
    valid = values.is_valid().to_pylist()
    return [each if is_valid else None for each, is_valid in zip(found, valid, strict=True)]


def json_values(values: pa.Array) -> list[Any]:
    """Values for ENCODER. Raises one of UNFIT."""
    return to_python(values, _jsonable)


def with_infinity_spelled(numbers: list[Any]) -> list[Any]:
    """JSON has no such number, and ENCODER would write null."""
    if math.inf not in numbers and -math.inf not in numbers:
        return numbers
    return [_INFINITY.get(each, each) for each in numbers]


def json_texts(values: pa.Array) -> pa.Array:
    """Nested values as JSON, bytes in base64 and UUIDs as they are spelled, for a cell of text."""
    return pa.array(map(_as_text, json_values(values)), pa.string())


def _mapping(entries: list[dict[str, Any]]) -> dict[Any, Any]:
    mapping = dict(map(operator.methodcaller("values"), entries))
    if len(mapping) < len(entries):
        raise ValueError("a map has the same key twice")
    return mapping


def _jsonable(values: pa.Array) -> list[Any]:
    kind = values.type
    if types.is_timestamp(kind) or types.is_time(kind):  # Python's have no nanoseconds
        values = spell(values)
    elif types.is_float32(kind):  # 0.1, not 0.10000000149011612
        values = values.cast(pa.string()).cast(pa.float64())
    elif types.is_duration(kind):
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        values = pc.divide(values.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    items: list[Any] = values.to_pylist()
    return with_infinity_spelled(items) if types.is_floating(kind) else items


def _leaf(values: Sequence[Any], target: pa.DataType) -> pa.Array:
    if types.is_string(target) and not set(map(type, values)) <= {str, type(None)}:
        values = list(map(_as_text, values))
    return pa.array(values, target)


def _as_text(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    text = ENCODER.encode(value)
    return msgspec.json.decode(text) if text.startswith(b'"') else text.decode()
