"""The values at one place inside a nested column."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.formats.arrays.casting import lists

Path = tuple[int, ...]  # the child to take at each level; a map is a list of keys with values


def values_at(column: pa.Array, path: Path) -> pa.Array:
    for step in path:
        is_struct = pa.types.is_struct(column.type)
        column = column.flatten()[step] if is_struct else _as_list(column).flatten()
    return column


def replaced_at(column: pa.Array, path: Path, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    if not path:
        return change(column)
    inner, nulls = replaced_at(values_at(column, path[:1]), path[1:], change), column.is_null()
    if pa.types.is_struct(column.type):
        children = column.flatten()
        children[path[0]] = inner
        fields = [f.with_type(each.type) for f, each in zip(column.type, children, strict=True)]
        return pa.StructArray.from_arrays(children, fields=fields, mask=nulls)
    lengths = pc.list_value_length(_as_list(column)).fill_null(0).to_pylist()
    items = lists(lengths, inner, nulls, pa.list_(inner.type))
    if pa.types.is_map(column.type):
        return pa.MapArray.from_arrays(items.offsets, *inner.flatten(), mask=nulls)
    return items


def _as_list(column: pa.Array) -> pa.Array:
    if not pa.types.is_map(kind := column.type):
        return column
    return column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
