"""JSON's objects for Python. Arrow gives each one the keys of all, which it must lose again."""

import json
from datetime import timezone
from typing import Any

import pyarrow as pa

NEVER_NULL = {b"null": b"absent"}  # the metadata of a field whose nulls all stand for a missing key
_PAIR = ["nifi_udf.typed", "nifi_udf.written"]


def has_objects(kind: pa.DataType) -> bool:
    return bool(pa.types.is_struct(kind) or (kind.num_fields and has_objects(kind.field(0).type)))


def may_lack_keys(kind: pa.DataType) -> bool:
    fields = map(kind.field, range(kind.num_fields))
    return any(each.metadata == NEVER_NULL or may_lack_keys(each.type) for each in fields)


def paired(values: pa.Array, written: pa.Array) -> pa.Array:
    """A column with each value's own JSON beside it, for `objects`."""
    return pa.StructArray.from_arrays([values, written], _PAIR)


def objects(column: pa.Array | pa.ChunkedArray, **options: Any) -> list[Any]:
    """As `to_pylist`, but an object has only its own keys."""
    kind = column.type
    if pa.types.is_struct(kind) and kind.names == _PAIR:
        values, texts = (each.to_pylist(**options) for each in column.flatten())
        return list(map(_as_written, values, map(json.loads, texts)))
    values = column.to_pylist(**options)
    if "/" in (getattr(kind, "tz", None) or ""):  # within a zone, Python's `-` ignores summer time
        return [each and each.replace(tzinfo=timezone(each.utcoffset())) for each in values]
    return [own_keys(each, kind) for each in values] if may_lack_keys(kind) else list(values)


def own_keys(value: Any, kind: pa.DataType) -> Any:
    if type(value) is list and pa.types.is_list(kind):
        return [own_keys(each, kind.value_type) for each in value]
    if type(value) is dict and pa.types.is_struct(kind):
        return {
            field.name: own_keys(each, field.type)
            for field, each in zip(kind, value.values(), strict=True)
            if each is not None or field.metadata != NEVER_NULL
        }
    return value


def _as_written(value: Any, written: Any) -> Any:
    """Undoes what other rows did to a value: added keys, 1.0 for 1, and "false" for false."""
    if type(value) is type(written) is dict:
        return {key: _as_written(value.get(key, each), each) for key, each in written.items()}
    if type(value) is type(written) is list:
        return list(map(_as_written, value, written))
    if type(value) is str and type(written) in (bool, list, dict):
        return written
    return written if type(value) is float and type(written) is int else value
