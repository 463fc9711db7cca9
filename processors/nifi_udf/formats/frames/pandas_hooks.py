"""Three changes to pandas, which hold only while a table function runs.

Keys get a name. An unnamed index of integers may be a group's keys, which must leave with the
result, or the row numbers of a filtered frame, which must not. Afterwards nothing tells them apart,
so keys are named where they become an index.

A comparison with a null is false, as it is for pandas' own floats, text and dates. Otherwise a row
whose integer is null would be in neither `frame[mask]` nor `frame[~mask]`.

A cast that asks for nulls gets the text of a column in doubt, which refuses any other use.
"""

import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype, is_integer_dtype
from pandas.core.arrays.masked import BaseMaskedArray
from pandas.core.groupby.ops import BaseGrouper
from pandas.core.indexes import api as indexes
from pandas.core.indexing import _iLocIndexer

from nifi_udf.formats.arrays.lenient import CAST_FIRST
from nifi_udf.formats.arrays.unsettled import Value
from nifi_udf.formats.arrays.unsettled_pandas import UnsettledDtype

_calls: set[object] = set()  # that are running; a function's own threads must see them too
_IS_BUILT = "_nifi_udf_is_built"  # marks an Index that the function made or computed


class KeyName(str):
    """The name that `reset_index` would give to an unnamed level."""

    __slots__ = ()

    @classmethod
    def of(cls, level: int, count: int) -> "KeyName":
        return cls("index" if count == 1 else f"level_{level}")


@contextlib.contextmanager
def applied() -> Iterator[None]:
    _calls.add(call := object())
    try:
        yield
    finally:
        _calls.remove(call)


def _after(owner: Any, name: str, amend: Callable[..., Any]) -> None:
    """Have `amend` follow a method or property. It gets the result and the call's arguments."""
    is_property = isinstance(member := getattr(owner, name), property)
    original = member.fget if is_property else member

    @functools.wraps(original)
    def amended(*args: Any, **options: Any) -> Any:
        result = original(*args, **options)
        return amend(result, *args, **options) if _calls else result

    setattr(owner, name, property(amended) if is_property else amended)


def _as_keys(labels: Any) -> Any:
    """Any other unnamed level is known for keys by its type or its place."""
    if labels.names[-1] is not None or not is_integer_dtype(labels.get_level_values(-1)):
        return labels
    return labels.set_names([*labels.names[:-1], KeyName.of(labels.nlevels - 1, labels.nlevels)])


def _name_keys(frame: Any, axis: str = "index") -> None:
    if (named := _as_keys(labels := getattr(frame, axis))) is not labels:
        setattr(frame, axis, named)


def _are_keys(labels: Any) -> bool:
    """Another frame's Index has its own name, and `[0]` is how to make a frame of one row."""
    if isinstance(labels, pd.Index):
        return _IS_BUILT in vars(labels)
    return not (
        labels is None
        or (isinstance(labels, range) and labels.start == 0)
        or (isinstance(labels, list) and len(labels) == 1 and str(labels[0]) == "0")
    )


def _made(result: Any, kind: Any, data: Any = None, *args: Any, **options: Any) -> Any:
    """It is only marked, as it may yet serve to choose rows."""
    caller = sys._getframe(2).f_globals.get("__name__", "").partition(".")[0]
    is_count = isinstance(result, pd.RangeIndex) and (result.start, result.step) == (0, 1)
    if caller not in ("pandas", "pyarrow") and not (is_count or isinstance(data, pd.Index)):
        vars(result)[_IS_BUILT] = True
    return result


def _computed(result: Any, *args: Any, **options: Any) -> Any:
    if isinstance(result, pd.Index):
        vars(result)[_IS_BUILT] = True
    return result


def _grouped(names: list[Any], grouper: Any) -> list[Any]:
    def has_integer_keys(grouping: Any) -> bool:
        keys = grouping.grouping_vector
        is_by_row = keys is grouper.axis
        return not is_by_row and hasattr(keys, "dtype") and infer_dtype(keys) == "integer"

    return [
        KeyName.of(level, len(names)) if name is None and has_integer_keys(grouping) else name
        for level, (name, grouping) in enumerate(zip(names, grouper.groupings, strict=True))
    ]


def _indexed(result: Any, frame: Any, *args: Any, **options: Any) -> Any:
    _name_keys(frame if result is None else result)
    return result


def _assigned(result: None, frame: Any, axis: int, labels: Any) -> None:
    if axis == frame.ndim - 1 and _are_keys(labels):  # pandas counts a frame's axes backwards here
        _name_keys(frame)


def _built(
    result: None, frame: Any, data: Any = None, index: Any = None, *args: Any, **options: Any
) -> None:
    if _are_keys(index):
        _name_keys(frame)
    elif index is None and isinstance(data, Mapping) and data:
        if frame.ndim == 1 or any(isinstance(each, Mapping) for each in data.values()):
            _name_keys(frame)
        if frame.ndim == 2:  # for its `T`
            _name_keys(frame, "columns")


def _combined(result: Any, first: Any, *args: Any, **options: Any) -> Any:
    """pandas drops the name where two differ, as for sums by sender and by receiver."""
    if first.names[-1] is None:
        return result
    return (_as_keys(result[0]), *result[1:]) if isinstance(result, tuple) else _as_keys(result)


def _agreed(names: tuple[Any, ...], first: Any, *others: Any) -> tuple[Any, ...]:
    is_lost = names == (None,) and first.name is not None and is_integer_dtype(first)
    return (KeyName.of(0, 1),) if is_lost else names


def _enlarged(result: Any, locator: Any, *args: Any, **options: Any) -> Any:
    """For `frame.loc[key] = row`, at the first key that isn't the next row's number."""
    labels = locator.obj.index
    numbers = pd.RangeIndex(len(labels))
    if labels[:-1].equals(numbers[:-1]) and not labels.equals(numbers):
        _name_keys(locator.obj)
    return result


def _compared(result: Any, values: Any, other: Any, op: Any) -> Any:
    return result.fillna(op is operator.ne)


def _lenient(cast: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(cast)
    def amended(arg: Any, *args: Any, **options: Any) -> Any:
        return cast(_text(arg) if options.get("errors") == "coerce" else arg, *args, **options)

    return amended


def _text(given: Any) -> Any:
    if isinstance(given, Value):
        return given._text if given._reason.endswith(CAST_FIRST) else given
    is_unsettled = isinstance(given, pd.Series) and isinstance(given.dtype, UnsettledDtype)
    if is_unsettled and given.dtype.reason.endswith(CAST_FIRST):
        return pd.Series(given.array._texts, given.index, object, given.name)
    return given


pd.to_numeric, pd.to_datetime = _lenient(pd.to_numeric), _lenient(pd.to_datetime)
_after(BaseGrouper, "names", _grouped)
_after(pd.Series, "value_counts", _indexed)
_after(pd.DataFrame, "set_index", _indexed)
_after(indexes, "get_unanimous_names", _agreed)
_after(_iLocIndexer, "_setitem_with_indexer_missing", _enlarged)
for _each in "append", "intersection", "join", "reindex", "union":
    _after(pd.Index, _each, _combined)
for _each in "map", "_transform_index":  # the latter for `rename`
    _after(pd.Index, _each, _computed)
for _each in pd.Index, pd.RangeIndex:
    _after(_each, "__new__", _made)
    _after(_each, "_arith_method", _computed)
for _each in pd.Series, pd.DataFrame:
    _after(_each, "__init__", _built)
    _after(_each, "_set_axis", _assigned)
for _each in BaseMaskedArray, pd.arrays.ArrowExtensionArray:
    _after(_each, "_cmp_method", _compared)
