"""Encodes flat columns as nullable Avro fields with Arrow's kernels, and not row by row."""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

_BYTES = pa.large_binary()
_NOTHING, _IS_NULL, _IS_SET = (pa.scalar(each, _BYTES) for each in (b"", b"\0", b"\2"))
_AS_THEY_ARE = (pa.string(), pa.large_string(), pa.binary(), _BYTES)


def is_flat(kind: pa.DataType) -> bool:
    return (
        kind in (*_AS_THEY_ARE, pa.bool_(), pa.float32(), pa.float64(), pa.date32())
        or types.is_signed_integer(kind)
        or (types.is_timestamp(kind) and kind.unit in ("ms", "us"))
    )


def rows_of(columns: list[pa.Array]) -> list[bytes]:
    """Each row's fields, one after the other."""
    parts: list[pa.Array] = []
    for column in columns:
        parts += pc.if_else(column.is_null(), _IS_NULL, _IS_SET), *_parts(column)
    joined = pc.binary_join_element_wise(*parts, _NOTHING, null_handling="replace")
    rows: list[bytes] = joined.to_pylist()
    return rows


def _parts(column: pa.Array) -> list[pa.Array]:
    if column.type in _AS_THEY_ARE:
        return [*_varint(pc.binary_length(column)), column.cast(_BYTES)]
    if types.is_floating(column.type):
        return [_raw(column)]
    if types.is_boolean(column.type):
        return [_raw(column.cast(pa.uint8()))]
    return _varint(column.view(pa.int32()) if column.type == pa.date32() else column)


def _varint(numbers: pa.Array) -> list[pa.Array]:
    """Their first bytes, their second bytes and so on, with null where one has ended."""
    numbers = numbers.cast(pa.int64())
    doubled = pc.add(numbers, numbers)  # wraps around
    rest = pc.if_else(pc.less(numbers, 0), pc.bit_wise_not(doubled), doubled).view(pa.uint64())
    seven, low, more, zero = (pa.scalar(each, pa.uint64()) for each in (7, 0x7F, 0x80, 0))
    parts = []
    while rest.null_count < len(rest):
        bits, rest = pc.bit_wise_and(rest, low), pc.shift_right(rest, seven)
        goes_on = pc.not_equal(rest, zero)
        parts.append(_raw(pc.if_else(goes_on, pc.bit_wise_or(bits, more), bits).cast(pa.uint8())))
        rest = pc.if_else(goes_on, rest, pa.scalar(None, pa.uint64()))
    return parts


def _raw(column: pa.Array) -> pa.Array:
    """The values' own bytes, which are little-endian, as Avro's floats are."""
    return column.view(pa.binary(column.type.byte_width)).cast(_BYTES)
