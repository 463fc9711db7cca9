"""Columns in types that DuckDB gives back unchanged."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from nifi_udf.formats.arrays.casting import is_list, plain_type
from nifi_udf.formats.arrays.unsettled import Unsettled, texts_of


def encoded(values: pa.Array) -> pa.Array:
    """Flat values sort as they did."""
    kind = values.type
    if isinstance(kind, Unsettled):
        return texts_of(values)
    if isinstance(kind, pa.BaseExtensionType):
        return encoded(values.storage)
    if types.is_struct(kind):  # with one more field, as there may be none
        fields = [*map(encoded, values.flatten()), values.is_null()]
        names = [f"f{place}" for place in range(len(fields))]
        return pa.StructArray.from_arrays(fields, names, mask=fields[-1])
    if is_list(kind) or types.is_map(kind):
        entries = kind.field(0).type
        return _with_items(values.cast(pa.list_(entries)), encoded)
    if types.is_temporal(kind) and not types.is_interval(kind):
        return values.view(pa.int32() if kind.bit_width == 32 else pa.int64())
    if types.is_dictionary(kind):
        return encoded(values.cast(plain_type(kind)))
    if types.is_decimal256(kind) or types.is_null(kind):
        return values.cast(pa.string())
    return values.cast(pa.float32()) if types.is_float16(kind) else values


def decoded(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.type == kind:
        return values
    if isinstance(kind, Unsettled):
        return kind.wrap(values.cast(pa.string()))
    if isinstance(kind, pa.BaseExtensionType):
        return kind.wrap_array(decoded(values, kind.storage_type))
    if types.is_null(kind):
        return pa.nulls(len(values))
    if types.is_struct(kind):
        if not kind.num_fields:
            return pa.array([{}], kind).take(pc.if_else(values.is_null(), None, 0))
        fields = [decoded(values.field(n), field.type) for n, field in enumerate(kind)]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=values.is_null())
    if is_list(kind) or types.is_map(kind):
        lists = _with_items(values, lambda items: decoded(items, kind.field(0).type))
        if not types.is_map(kind):
            return lists.cast(kind)
        return pa.MapArray.from_arrays(
            lists.offsets, *lists.values.flatten(), kind, mask=lists.is_null()
        )
    if types.is_dictionary(kind):
        return decoded(values, kind.value_type).dictionary_encode().cast(kind)
    return values.view(kind) if types.is_temporal(kind) else values.cast(kind)


def _with_items(lists: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    lengths = pc.list_value_length(lists).fill_null(0).cast(pa.int32())
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths)])
    return pa.ListArray.from_arrays(offsets, convert(lists.flatten()), mask=lists.is_null())
