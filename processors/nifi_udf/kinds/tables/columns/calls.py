"""Calls column functions on some rows, one function after another."""

import contextlib
import contextvars
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from datetime import date, datetime
from types import NoneType
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.calling.attempts import Skipped, halved, row_attempts
from nifi_udf.calling.concurrency import awaited, waiting
from nifi_udf.core.copies import copied
from nifi_udf.core.errors import ContentError, PropertyError, ResultError
from nifi_udf.core.output import unless_failure
from nifi_udf.core.policy import SkipRule
from nifi_udf.formats.arrays.casting import UNFIT
from nifi_udf.formats.arrays.text import parse
from nifi_udf.formats.frames import summer_time
from nifi_udf.kinds.tables.columns.binding import INSTANCE, Column, Taken
from nifi_udf.kinds.tables.columns.values import (
    Objects,
    Values,
    as_array,
    as_spelled_array,
    joined,
)
from nifi_udf.kinds.tables.rows import FAILED_ROW, row_values

Rows = Iterable[tuple[int, tuple[Any, ...]]]  # each one's index, and its arguments
Returned = dict[str, dict[int, Any]]  # what functions with no declared type gave, by row id


class Computed(NamedTuple):
    values: dict[str, Values]  # by `Taken.key`, for the rows that are left
    skipped: list[tuple[SkipRule, BaseException, int]]


def argument_key(column: Column, parameter: str) -> str:
    return f"{column.name}.{parameter}"


class Calls:
    """The calls for one input. `threads` wait for those of `async` functions."""

    def __init__(
        self, columns: Sequence[Column], arguments: Mapping[str, Any], threads: futures.Executor
    ) -> None:
        self._columns, self._arguments, self._threads = columns, arguments, threads

    def compute(self, given: Mapping[str, Values], ids: Sequence[int]) -> Computed:
        """Adds the columns that `given` lacks. A skipped row reaches no later function."""
        values, skipped, earlier_rules = dict(given), [], 0
        returned: Returned = {}
        for column in self._columns:
            if column.name not in values:
                set_aside: dict[int, Skipped] = {}
                if column.is_vectorised:
                    result = self._by_batch(column, values, ids, set_aside)
                else:
                    result = self._by_row(column, values, ids, set_aside, returned)
                for index, skip in sorted(set_aside.items()):
                    rule = skip.rule._replace(position=earlier_rules + skip.rule.position)
                    skipped.append((rule, skip.error, ids[index]))
                if set_aside:
                    left = [index for index in range(len(ids)) if index not in set_aside]
                    values = {k: v.take(left) if left else v[:0] for k, v in values.items()}
                    ids = [ids[index] for index in left]
                values[column.name] = result
            earlier_rules += len(column.policy.final)
        return Computed(values, sorted(skipped, key=lambda each: each[2]))

    def _vectorised(self, column: Column, values: Mapping[str, Values], rows: range) -> Values:
        """One call of a vectorised function."""
        given, is_typed = {}, True
        for each in column.taken:
            if each.key in values and each.convert:
                array = _part(each, as_array(values[each.key][rows.start : rows.stop]))
                if each.source.type:
                    array = parse(each.source.column, array, each.source.type)
                summer_time.prepare_for(array.type)
                given[each.name] = each.convert(array)
                is_typed = is_typed and not pa.types.is_null(array.type)
        try:
            result = awaited(self._function(column)(**given))
        except (TypeError, AttributeError, NotImplementedError):
            if is_typed:
                raise
            result = [None] * len(rows)  # a column with no value has no type to compute with
        return column.result.fit(_one_for_each(column, result, len(rows)))

    def _function(self, column: Column) -> Callable[..., Any]:
        if not column.arguments:
            return column.function.call
        given = {name: self._arguments[argument_key(column, name)] for name in column.arguments}
        return functools.partial(given.pop(INSTANCE, column.function.call), **given)

    def _by_batch(
        self,
        column: Column,
        values: Mapping[str, Values],
        ids: Sequence[int],
        set_aside: dict[int, Skipped],
    ) -> Values:
        call, parts = functools.partial(self._vectorised, column, values), []
        size = column.spec.batch_size or max(len(ids), 1)
        for start in range(0, len(ids), size):
            for rows, result in halved(call, column.policy, range(len(ids))[start : start + size]):
                if isinstance(result, Skipped):
                    set_aside[rows.start] = result
                else:
                    parts.append(result)
        try:
            return joined(parts) if parts else column.result.fit([])
        except UNFIT as error:
            raise column.result.misfit(error, column.result.type) from None

    def _by_row(
        self,
        column: Column,
        values: Mapping[str, Values],
        ids: Sequence[int],
        set_aside: dict[int, Skipped],
        returned: Returned,
    ) -> Values:
        unreadable: dict[int, Exception] = {}
        empty: set[int] = set()
        columns = [_items(e, values.get(e.key), len(ids), unreadable, empty) for e in column.taken]
        for place, taken in enumerate(column.taken):
            if earlier := taken.is_computed and returned.get(taken.source.column):
                columns[place] = list(map(_with_own_keys, columns[place], map(earlier.get, ids)))
        for index, error in sorted(unreadable.items()):
            if not (rule := column.policy.skip_rule(error)):
                vars(error)[FAILED_ROW] = ids[index]
                raise error
            set_aside[index] = Skipped(rule, error)
        rows: Rows = enumerate(zip(*columns, strict=True) if columns else [()] * len(ids))
        if left_out := empty | unreadable.keys():
            rows = [each for each in rows if each[0] not in left_out]
        results: list[Any] = [None] * len(ids)

        def collect(call: Callable[..., Any], rows: Rows) -> None:
            for index, row in rows:
                try:
                    results[index] = call(*row)
                except Skipped as skip:
                    set_aside[index] = skip
                except Exception as error:
                    vars(error)[FAILED_ROW] = ids[index]
                    raise

        call = row_attempts(self._row_caller(column), column.policy)
        if column.overlaps_rows:
            with self._started(call, rows) as started:
                collect(futures.Future.result, started)
        else:
            collect(call, rows)
        if column.result.may_be_nested and column.result.type is None:
            returned[column.name] = dict(zip(ids, results, strict=True))
        if set_aside:
            results = [each for index, each in enumerate(results) if index not in set_aside]
        return column.result.fit(results)

    def _row_caller(self, column: Column) -> Callable[..., Any]:
        function = self._function(column)
        if not column.by_position:
            by_name, names = function, [each.name for each in column.taken]

            def function(*row: Any) -> Any:
                return by_name(**dict(zip(names, row, strict=True)))

        call: Any = (lambda *row: awaited(function(*row))) if column.is_async else function
        # It may change a list or a dict, and give it again for the next row.
        return (lambda *row: copied(call(*row))) if column.result.may_be_nested else call

    @contextlib.contextmanager
    def _started(self, call: Callable[..., Any], rows: Rows) -> Iterator[Rows]:
        """Each row with its future. After an error, the calls that haven't begun never do."""
        submit = self._threads.submit
        started = [(i, (submit(contextvars.copy_context().run, call, *row),)) for i, row in rows]
        with waiting():
            try:
                yield started
            finally:
                futures.wait([each for _, (each,) in reversed(started) if not each.cancel()])


def field_of(values: pa.Array, column: str) -> pa.Array:
    """The values at a path such as `address.city`, given those of `address`."""
    for name in column.split(".")[1:]:
        if pa.types.is_null(values.type):
            break
        if not (pa.types.is_struct(values.type) and name in values.type.names):
            raise ContentError(f"The table has no {column!r}: {values.type} has no field {name!r}")
        values = pc.struct_field(values, [name])
    return values


def _part(taken: Taken, values: pa.Array) -> pa.Array:
    return field_of(values, taken.source.column) if taken.is_computed else values


def _items(
    taken: Taken,
    values: Values | None,
    count: int,
    unreadable: dict[int, Exception],
    empty: set[int],
) -> Iterable[Any]:
    """One parameter's argument for each row. Adds to the rows that get no call."""
    if values is None:
        return itertools.repeat(taken.default if taken.source.optional else None, count)
    is_whole = not taken.is_computed or taken.key == taken.source.column
    is_day = taken.kind is date and getattr(values, "kind", None) is datetime  # which is a date
    if type(values) is Objects and (taken.kind in (None, values.kind) or is_day) and is_whole:
        items = values.items
    else:
        array = _part(taken, as_spelled_array(values))
        items = row_values(taken.source, array, unreadable)
        is_exact = pa.types.is_integer(array.type) or pa.types.is_decimal(array.type)
        if taken.kind is float and is_exact:
            items = [None if each is None else float(each) for each in items]
    if taken.convert:
        items = [_converted(taken, each, index, unreadable) for index, each in enumerate(items)]
    if taken.takes_null or NoneType not in set(map(type, items)):
        return items
    if taken.source.optional:
        return [taken.default if each is None else each for each in items]
    empty.update(index for index, each in enumerate(items) if each is None)
    return items


def _with_own_keys(value: Any, returned: Any) -> Any:
    """An earlier function's result, less the keys that Arrow has added for other rows' sake."""
    if type(value) is dict and isinstance(returned, dict):
        own = (k for k, v in value.items() if v is not None or k in returned)
        return {k: _with_own_keys(value[k], returned.get(k)) for k in own}
    if type(value) is list and isinstance(returned, list) and len(value) == len(returned):
        return list(map(_with_own_keys, value, returned))
    return value


def _converted(taken: Taken, value: Any, index: int, unreadable: dict[int, Exception]) -> Any:
    try:
        return None if value is None else taken.convert(value)  # type: ignore[misc]
    except PropertyError as error:
        unreadable.setdefault(index, ContentError(*error.args))
        return None


def _one_for_each(column: Column, result: Any, count: int) -> list[Any] | pa.Array:
    """A vectorised function's result as a list or an array, which must have `count` values."""
    package = type(result).__module__.partition(".")[0]
    is_many = hasattr(unless_failure(result), "__len__") and getattr(result, "ndim", 1) > 0
    if not is_many or isinstance(result, str | bytes | Mapping) or hasattr(result, "columns"):
        raise ResultError(
            f"{column.name} gave a {type(result).__name__}; a vectorised function gives an array, "
            "a Series or a list, with a value for each row"
        )
    if len(result) != count:
        raise ResultError(f"{column.name} gave {len(result):,} values for {count:,} rows")
    if package == "pandas" and hasattr(result, "index"):
        index = result.index.get_level_values(-1)  # a group's `rolling` puts its key before that
        if not index.is_monotonic_increasing and set(index) == set(range(count)):
            drop = f".droplevel({[*range(result.index.nlevels - 1)]})" * (result.index.nlevels > 1)
            raise ResultError(
                f"{column.name} gave a Series whose index is in another order than the rows; end "
                f"with {drop}.sort_index() to go by the index, or with .to_numpy() to go by "
                "position"
            )
        if result.dtype == object:
            return list(result.where(result.notna(), None))
    if isinstance(result, list | tuple) or getattr(result, "ndim", 1) > 1:
        return result.tolist() if package == "numpy" else list(result)
    array = result.to_arrow() if package == "polars" else result
    array = array if isinstance(array, pa.Array | pa.ChunkedArray) else pa.array(array)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    return pa.concat_arrays([array])  # a copy, as a model may fill the same buffer again
