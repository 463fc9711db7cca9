"""Makes values fit a type without loss, or says which one doesn't."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from nifi_udf.core.errors import ResultError
from nifi_udf.core.output import unless_failure
from nifi_udf.formats.arrays.codes import Joined, Sum
from nifi_udf.formats.arrays.columns import listed
from nifi_udf.formats.arrays.unsettled import Unsettled, refuse_unsettled, texts_of
from nifi_udf.formats.frames import batches_of, each_of

Leaf = Callable[[Sequence[Any], pa.DataType], pa.Array]

UNFIT = (pa.ArrowException, TypeError, ValueError, ArithmeticError)
_NONE = type(None)
_TEXT = {pa.string().id, pa.large_string().id, pa.string_view().id}
_VIEWS = {pa.string_view().id: pa.string(), pa.binary_view().id: pa.binary()}
_NATIVE: dict[pa.DataType, set[type]] = {
    pa.int64(): {int},
    pa.float64(): {float, int},
    pa.string(): {str},
    pa.bool_(): {bool},
}


def is_text(kind: pa.DataType) -> bool:
    return kind.id in _TEXT


def is_list(kind: pa.DataType) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def is_binary(kind: pa.DataType) -> bool:
    variable = kind in (pa.binary(), pa.large_binary(), pa.binary_view())
    return variable or types.is_fixed_size_binary(kind)


@functools.lru_cache(256)
def _cast_options(target: pa.DataType) -> pc.CastOptions:
    return pc.CastOptions(target)


def quick_cast(values: pa.Array, target: pa.DataType) -> pa.Array:
    """`values.cast`, without the set-up that takes longer than a small array does."""
    return pc.call_function("cast", [values], _cast_options(target))


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type without its encoding, which few compute functions and formats take."""
    if types.is_dictionary(kind):
        return plain_type(kind.value_type)
    return _VIEWS.get(kind.id, kind)


def cast(values: pa.Array, target: pa.DataType) -> pa.Array:
    """Arrow's safe cast, less the cases in which that loses something. Raises one of UNFIT."""
    if values.type == target:
        return values
    if isinstance(values.type, Unsettled) and is_text(target):
        return cast(texts_of(values), target)
    if values.null_count == len(values):
        return pa.nulls(len(values), target)
    if plain_type(values.type) != values.type:
        return cast(values.cast(plain_type(values.type)), target)
    given = values.type
    if types.is_dictionary(target):
        return cast(values, target.value_type).dictionary_encode().cast(target)
    if types.is_struct(given) and types.is_struct(target):
        children = dict(zip(given.names, values.flatten(), strict=True))
        _refuse_extra(children, target)
        absent = pa.nulls(len(values))
        arrays = [cast(children.get(field.name, absent), field.type) for field in target]
        return pa.StructArray.from_arrays(arrays, fields=list(target), mask=values.is_null())
    if is_list(given) and is_list(target):
        lengths = pc.list_value_length(values).fill_null(0).to_pylist()
        return lists(lengths, cast(values.flatten(), target.value_type), values.is_null(), target)
    if given == pa.uuid() and is_text(target):
        return pa.array([each and str(each) for each in values.to_pylist()], target)
    if types.is_floating(given) and is_text(target):
        raise TypeError("a float doesn't keep its spelling; format it in the function")
    if types.is_temporal(given) != types.is_temporal(target) and not (
        is_text(given) or is_text(target)
    ):
        raise TypeError("numbers and times don't convert into each other")
    if types.is_timestamp(given) and types.is_timestamp(target) and given.tz and not target.tz:
        raise TypeError("the time zone would be lost")
    if types.is_integer(given) and types.is_decimal(target):
        return values.cast(pa.decimal128(38, 0)).cast(target)
    result = quick_cast(values, target)
    if is_text(given) and types.is_integer(target) and _may_have_x(values):  # 0x1F would be 31
        for prefix in ("0x", "0X"):
            if (index := pc.index(pc.starts_with(values, prefix), True).as_py()) >= 0:
                raise ValueError(f"{values[index]} is not a decimal number")
    # Text is parsed, and a narrower float is asked for in order to round.
    if not (is_text(given) or is_text(target) or types.is_nested(target)):
        if types.is_floating(given) and types.is_floating(target):
            same = pc.equal(pc.is_inf(result.cast(given)), pc.is_inf(values))
        elif types.is_decimal(given) or types.is_decimal(target):
            same = pc.equal(result.cast(pa.string()).cast(given), values)
        else:
            same = pc.equal(result.cast(given), values)
        if (index := pc.index(same, False).as_py()) >= 0:
            raise ValueError(f"{values[index]} would become {result[index]}")
    if types.is_floating(given) and types.is_decimal(target):  # 0.1, not 0.100000000000000006
        return values.cast(pa.string()).cast(target)
    return result


def from_python(values: Sequence[Any], target: pa.DataType, leaf: Leaf | None = None) -> pa.Array:
    """Like `pa.array`, which would turn 1.7 into 1 and text into a list of letters."""
    if types.is_struct(target):
        present = [value for value in values if value is not None]
        arrays = [
            from_python(column, field.type, leaf)
            for column, field in zip(transpose(present, target), target, strict=True)
        ]
        if not arrays:
            return pa.array([None if value is None else {} for value in values], target)
        records = pa.StructArray.from_arrays(arrays, fields=list(target))
        numbers = itertools.count()
        return records.take(pa.array([v if v is None else next(numbers) for v in values], "int64"))
    if is_list(target):
        if any(isinstance(value, str | bytes | Mapping) for value in values):
            raise TypeError("a list is needed")
        items = [item for value in values if value is not None for item in value]
        lengths = [0 if value is None else len(value) for value in values]
        nulls = pa.array([value is None for value in values], pa.bool_())
        return lists(lengths, from_python(items, target.value_type, leaf), nulls, target)
    if types.is_map(target):
        entry = pa.struct([target.key_field, target.item_field])
        pairs = [list(value.items()) if isinstance(value, Mapping) else value for value in values]
        return pa.array(from_python(pairs, pa.list_(entry), leaf).to_pylist(), target)
    return (leaf or _leaf)(values, target)


def transpose(records: Sequence[Any], fields: Any) -> list[Sequence[Any]]:
    """Records as the columns of a schema or struct. Plain tuples match by position."""
    names = tuple(fields.names)
    kinds = set(map(type, records))
    if all(kind is tuple or getattr(kind, "_fields", None) == names for kind in kinds):
        if tuple in kinds and (wrong := set(map(len, records)) - {len(names)}):
            raise ValueError(f"a tuple has {wrong.pop()} values, for the columns {listed(names)}")
        return list(zip(*records, strict=True)) or [()] * len(names)
    if kinds != {dict}:
        records = [_as_dict(record, names) for record in records]
    _refuse_extra(set().union(*records), fields)
    return [[record.get(name) for record in records] for name in names]


class Rows:
    """Collects a function's rows, column by column."""

    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema
        self._columns: dict[str, list[Any]] = {name: [] for name in schema.names}

    def add(self, rows: Sequence[Any]) -> None:
        try:
            columns = transpose(rows, self._schema)
        except UNFIT as error:
            raise ResultError(f"A row doesn't fit output_schema: {error}") from None
        for column, values in zip(self._columns.values(), columns, strict=True):
            column += values

    def to_batch(self) -> pa.RecordBatch:
        return _fit(self._columns, self._schema, from_python)


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    if batch.schema.equals(schema) and all(field.nullable for field in schema):
        return batch
    names = batch.schema.names
    if len(set(names)) < len(names):
        raise ResultError(f"The result repeats a column's name: {listed(names)}")
    refuse_unsettled(
        *(
            f.type
            for f in batch.schema
            if f.name in schema.names and not is_text(schema.field(f.name).type)
        )
    )
    return _fit(dict(zip(names, batch.columns, strict=True)), schema, cast)


def pieces_of(result: Any) -> Iterator[pa.RecordBatch]:
    """All that a function returned or yielded, as batches."""
    for piece in each_of(result):
        if isinstance(piece, pa.RecordBatch):
            yield piece
        elif piece is not None:
            yield from filter(len, batches_of(piece))


def _fit(columns: Mapping[str, Any], schema: pa.Schema, convert: Leaf) -> pa.RecordBatch:
    declared = set(schema.names)
    problems = [f"{name!r} is not declared" for name in columns if name not in declared]
    arrays = []
    for field in schema:
        if field.name not in columns:
            problems.append(f"{field.name!r} is missing")
            continue
        try:
            arrays.append(convert(columns[field.name], field.type))
        except UNFIT as error:
            problems.append(f"{field.name!r} can't be {field.type}: {str(error)[:200]}")
            if types.is_decimal(field.type) and re.search("data loss|would become", str(error)):
                problems[-1] += f"; round it, as with round(value, {min(field.type.scale, 2)})"
            continue
        if arrays[-1].null_count and not field.nullable:
            problems.append(f"{field.name!r} has a null, but is not nullable")
    if problems:
        raise ResultError(f"The result doesn't fit output_schema: {'; '.join(problems)}")
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _leaf(values: Sequence[Any], target: pa.DataType) -> pa.Array:
    kinds = set(map(type, values)) - {_NONE}
    if (
        kinds <= _NATIVE.get(target, set())
        or (kinds <= {int} and types.is_integer(target))
        or (kinds <= {int, Decimal} and types.is_decimal(target))
    ):
        return pa.array(values, target)
    refused = (Sum,) if is_text(target) else (Sum, Joined)
    if any(issubclass(kind, refused) for kind in kinds):
        raise ValueError(next(each.reason for each in values if isinstance(each, refused)))
    if any(issubclass(kind, Enum | pa.Scalar) for kind in kinds):
        return _leaf([_unwrapped(value) for value in values], target)
    if len(kinds) == 1:
        return cast(pa.array(values), target)
    # Arrow would bring mixed values to one type first, and may lose something there.
    parts = [
        _leaf([value if type(value) is kind else None for value in values], target)
        for kind in kinds
    ]
    return pc.coalesce(*parts)


def _may_have_x(texts: pa.Array) -> bool:
    data = bytes(texts.buffers()[2] or b"")
    return b"x" in data or b"X" in data


def _unwrapped(value: Any) -> Any:
    if isinstance(value, pa.Scalar):
        return value.as_py()
    return value.value if isinstance(value, Enum) else value


def lists(lengths: list[int], items: pa.Array, nulls: pa.Array, target: pa.DataType) -> pa.Array:
    offsets = pa.array(itertools.accumulate(lengths, initial=0), pa.int64())
    return pa.LargeListArray.from_arrays(offsets, items, mask=nulls).cast(target)


def _as_dict(record: Any, names: Sequence[str]) -> Mapping[str, Any]:
    if isinstance(record, Mapping):
        return record
    if isinstance(record, tuple):
        own = getattr(record, "_fields", names)
        if len(own) != len(record):
            raise ValueError(f"a tuple has {len(record)} values, for the columns {listed(names)}")
        return dict(zip(own, record, strict=True))
    if dataclasses.is_dataclass(unless_failure(record)):
        return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    if hasattr(type(record), "model_fields"):
        return dict(record)
    raise TypeError(f"a record is a tuple, dict, dataclass or model, not {type(record).__name__}")


def _refuse_extra(given: Any, fields: Any) -> None:
    if extra := sorted(map(str, set(given) - set(fields.names))):
        raise ValueError(f"{listed(extra)} is not among the declared {listed(fields.names)}")
