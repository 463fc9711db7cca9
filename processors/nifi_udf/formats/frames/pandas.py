"""pandas frames, in types that give each column back as it came."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import types

from nifi_udf.core.errors import ContentError, ResultError
from nifi_udf.formats.arrays.casting import is_text
from nifi_udf.formats.arrays.codes import Joined, Sum, as_codes
from nifi_udf.formats.arrays.objects import may_lack_keys, objects, own_keys
from nifi_udf.formats.arrays.unsettled import Unsettled, from_values
from nifi_udf.formats.frames.doubts import Doubts
from nifi_udf.formats.frames.pandas_hooks import KeyName

_NULLABLE = {
    pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
    for bits in (8, 16, 32, 64)
    for name in (f"Int{bits}", f"UInt{bits}")
} | {pa.bool_(): pd.BooleanDtype()}
_NATIVE = types.is_floating, is_text, types.is_timestamp, types.is_duration, types.is_null
# pandas has no type for a day. Whole seconds stand for it, so that it is known on its way back.
_DAY = pa.timestamp("s")
_MOMENTS = {pa.date32(): _DAY, pa.date64(): _DAY, _DAY: pa.timestamp("ms")}
_AS_TEXT = pd.PeriodDtype, pd.IntervalDtype  # which `to_period` and `cut` give


class _Objects(pd.arrays.ArrowExtensionArray):  # type: ignore[misc]
    """A nested column from JSON, which gives Python each object with only its own keys."""

    def __getitem__(self, key: Any) -> Any:
        return own_keys(super().__getitem__(key), self.dtype.pyarrow_dtype)

    def __iter__(self) -> Iterator[Any]:
        return (pd.NA if each is None else each for each in objects(self.__arrow_array__()))

    def to_numpy(self, *args: Any, **options: Any) -> Any:
        if not may_lack_keys(self.dtype.pyarrow_dtype):  # as for a result of `isin`
            return super().to_numpy(*args, **options)
        return np.fromiter(self, object, len(self))


def from_arrow(table: pa.Table) -> Any:
    """A column's type doesn't depend on whether it has a null."""
    for place, kind in enumerate(table.schema.types):
        if kind in _MOMENTS:
            values = table[place].cast(_MOMENTS[kind])
            table = table.set_column(place, table.field(place).name, values)
    frame = table.to_pandas(types_mapper=_dtype, ignore_metadata=True)
    for name, values in zip(table.schema.names, table.columns, strict=True):
        if may_lack_keys(values.type):
            frame[name] = _Objects(values)
    return _with_codes(frame, table)


def series(name: str, values: pa.Array) -> Any:
    """As a column of `from_arrow`. A frame takes longer to make than a small FlowFile to read."""
    kind = values.type
    if (
        kind in _NULLABLE
        or types.is_floating(kind)
        or (is_text(kind) and not as_codes(name, values))
    ):
        column = values.to_pandas(types_mapper=_dtype)
        column.name = name
        return column.copy() if types.is_floating(kind) else column  # Arrow's memory is read-only
    return from_arrow(pa.table({name: values}))[name]


def with_numpy_types(table: pa.Table) -> Any:
    """As Arrow converts it, but that integers with a null don't become floats."""
    frame = table.to_pandas()
    for name, values in zip(table.schema.names, table.columns, strict=True):
        if values.null_count and types.is_integer(values.type):
            frame[name] = _NULLABLE[values.type].__from_arrow__(values)
        elif may_lack_keys(values.type):
            frame[name] = pd.Series(objects(values), frame.index, object)
    return _with_codes(frame, table)


def labelled(frame: Any) -> Any:
    """Names each level of the index but the rows' numbers, which are integers and come last."""
    index = frame.index
    names = [str(each) if isinstance(each, KeyName) else each for each in index.names]
    has_numbers = pd.api.types.is_integer_dtype(index.get_level_values(-1))
    if isinstance(frame, pd.Series) and frame.name is None and index.nlevels == 1:
        has_numbers &= isinstance(index, pd.RangeIndex)  # else it may be a frame's `sum`
    for level in range(index.nlevels - (has_numbers or index.empty)):
        if names[level] is None:
            names[level] = str(KeyName.of(level, index.nlevels))
    return frame.set_axis(index.set_names(names))


def to_arrow(frame: Any, doubts: Doubts) -> pa.Table:
    if isinstance(frame, pd.Series):
        has_name = frame.name is not None and frame.name not in frame.index.names
        frame = frame.to_frame(frame.name if has_name else "value")
    names = list(map(_name, frame.columns))
    columns = [values for _, values in frame.items()]
    for level in reversed(range(frame.index.nlevels)):
        labels = frame.index.get_level_values(level)
        name = _name(labels.name)
        is_column = name in names and pd.Index(columns[names.index(name)]).equals(labels)
        if not (labels.name is None or isinstance(labels.name, KeyName) or is_column):
            names, columns = [name, *names], [labels, *columns]
    return pa.table([_array(*each, doubts) for each in zip(names, columns, strict=True)], names)


def _with_codes(frame: Any, table: pa.Table) -> Any:
    for name, values in zip(table.schema.names, table.columns, strict=True):
        if codes := as_codes(name, values):
            frame[name] = pd.Series(codes, frame.index, object)
    return frame


def _dtype(kind: pa.DataType) -> Any:
    if isinstance(kind, Unsettled):
        return kind.to_pandas_dtype()
    if any(test(kind) for test in _NATIVE):
        return None
    return _NULLABLE.get(kind) or pd.ArrowDtype(kind)


def _name(label: Any) -> str:
    """`agg` and `pivot` label a column with a tuple."""
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _array(name: str, values: Any, doubts: Doubts) -> pa.Array:
    if doubts.reasons and values.dtype == object and (carried := from_values(values)) is not None:
        return carried
    if isinstance(getattr(values.dtype, "categories", values).dtype, _AS_TEXT):
        return pa.array([None if pd.isna(each) else str(each) for each in values], pa.string())
    if values.dtype == object and (made := [v for v in values if isinstance(v, Joined | Sum)]):
        if any(isinstance(each, Sum) for each in made):
            raise ContentError(made[0].reason)
        return Unsettled(made[0].reason).wrap(pa.array(values, pa.string(), from_pandas=True))
    if values.dtype == object and _is_of_a_report(values):
        texts = [None if pd.isna(e) else str(e).removesuffix(" 00:00:00") for e in values]
        return pa.array(texts, pa.string())
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise ResultError(
            f"The column {name!r} has values of unlike types ({str(error)[:200]}); give it one "
            "type, as with astype"
        ) from None
    if array.type == _DAY and (days := array.cast(pa.date32(), safe=False)).cast(_DAY) == array:
        return days
    if values.dtype == object and types.is_decimal128(array.type):  # sized for just these values
        return array.cast(pa.decimal128(38, array.type.scale))
    return array


def _is_of_a_report(values: Any) -> bool:
    """Keys with a "Total" below them, or dates with the count that `describe` puts above them."""
    if not pd.api.types.infer_dtype(values).startswith("mixed"):
        return False
    if isinstance(values, pd.Index):
        return any(isinstance(each, str) for each in values)
    return bool(values.index[0] == "count")
