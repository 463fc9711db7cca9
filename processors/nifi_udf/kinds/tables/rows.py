"""Runs a scalar function over a table: each row gives any number of children."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from types import GeneratorType
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.calling.attempts import Skipped, attempts, halved
from nifi_udf.calling.concurrency import awaited
from nifi_udf.core.errors import ContentError, ResultError, add_note
from nifi_udf.core.policy import SkipRule
from nifi_udf.formats.arrays import casting
from nifi_udf.formats.arrays.columns import CHILD_INDEX, SOURCE_ROW_ID, find, listed
from nifi_udf.formats.arrays.text import in_microseconds, python_values
from nifi_udf.formats.arrays.unsettled import refuse_unsettled
from nifi_udf.formats.batches import rebatched
from nifi_udf.formats.table import Table
from nifi_udf.kinds.tables.skips import Skips

if TYPE_CHECKING:
    from nifi_udf.kinds.tables.functions import ScalarUDTF
    from nifi_udf.kinds.tables.parallel.scheduling import TableTasks

ROWS_PER_STEP = 2048  # in row mode, whose children are Python objects until the step ends
# More live records than about this many set off the garbage collector, which doubles the time.
_HELD_CHILDREN = 256
FAILED_ROW = "nifi_udf_row"  # the attribute in which an exception carries its row's id
_ID, _INDEX = pa.field(SOURCE_ROW_ID, pa.int64()), pa.field(CHILD_INDEX, pa.int32())


class Children(NamedTuple):
    """What one batch of parents gave."""

    rows: pa.RecordBatch  # the parent's id, the child's index, and the declared columns
    skipped: list[tuple[SkipRule, BaseException, int]]


class Expander:
    """Computes batches of parents. It needs nothing of the input, so it can run anywhere."""

    def __init__(self, udtf: "ScalarUDTF", arguments: Mapping[str, Any]) -> None:
        self._udtf = udtf
        self._function = udtf.instantiate(arguments)
        self._declared = udtf.declared
        self._schema = pa.schema([_ID, _INDEX, *self._declared])

    def compute(self, parents: pa.RecordBatch, first_id: int) -> Children:
        """`parents` has a column for each parameter that takes one, under the parameter's name."""
        if not self._udtf.batch:
            return self._by_row(parents, first_id)

        def call(rows: range) -> pa.RecordBatch:
            return self._vectorised(parents[rows.start : rows.stop], first_id + rows.start)

        batches, skipped = [], []
        for rows, result in halved(call, self._udtf.policy, range(parents.num_rows)):
            if isinstance(result, Skipped):
                skipped.append((result.rule, result.error, first_id + rows.start))
            else:
                batches.append(result)
        if len(batches) == 1:
            return Children(batches[0], skipped)
        return Children(pa.concat_batches([_empty(self._schema), *batches]), skipped)

    def _by_row(self, parents: pa.RecordBatch, first_id: int) -> Children:
        ids = range(first_id, first_id + parents.num_rows)
        unreadable: dict[int, Exception] = {}
        columns: dict[str, Any] = {
            name: self._values(name, parents[name], unreadable) for name in parents.schema.names
        }
        if self._udtf.id_parameter:
            columns[self._udtf.id_parameter] = ids
        call = self._row_caller(list(columns))
        refuse = attempts(_raise, self._udtf.policy.without_retries())
        children: list[Any] = []
        collected, count = casting.Rows(self._declared), 0
        offsets, skipped = [0], []
        rows = zip(*columns.values(), strict=True) if columns else itertools.repeat((), len(ids))
        for index, row in enumerate(rows):
            try:
                children += refuse(unreadable[index]) if index in unreadable else call(*row)
            except Skipped as skip:
                skipped.append((skip.rule, skip.error, ids[index]))
            except Exception as error:
                vars(error)[FAILED_ROW] = ids[index]
                empty = [name for name, value in zip(columns, row, strict=True) if value is None]
                if empty and isinstance(error, TypeError | AttributeError):
                    add_note(error, f"{listed(empty)} came as None, for an empty cell")
                raise
            offsets.append(count + len(children))
            if len(children) > _HELD_CHILDREN:
                collected.add(children)
                count, children = offsets[-1], []
        collected.add(children)
        declared = collected.to_batch()
        starts = pa.array(offsets, pa.int64())
        positions, indices = _places(starts)
        arrays = [pc.add(positions, first_id), indices, *declared.columns]
        return Children(pa.record_batch(arrays, schema=self._schema), skipped)

    def _row_caller(self, names: list[str]) -> Callable[..., list[Any]]:
        function, by_position = self._function, self._udtf.takes_by_position(names)

        def call(*row: Any) -> list[Any]:
            result = (
                function(*row) if by_position else function(**dict(zip(names, row, strict=True)))
            )
            if type(result) is not GeneratorType and (result := awaited(result)) is None:
                return []
            if isinstance(result, dict | str) or hasattr(result, "_fields"):
                raise ResultError("A scalar function yields its rows, or returns a list of them")
            return list(result)

        return attempts(call, self._udtf.policy)

    def _values(self, name: str, column: pa.Array, unreadable: dict[int, Exception]) -> list[Any]:
        """A column as the parameter's annotation asks. A bad value fails only its own row."""
        parameter = self._udtf.parameters[name]
        target = parameter.wanted_type(column.type)
        if target is None:
            return list(in_microseconds(column).to_pylist(maps_as_pydicts="lossy"))
        try:
            return python_values(parameter.column, column, target)
        except ContentError as error:
            if len(column) == 1:
                unreadable.setdefault(0, error)
                return [None]
        middle = len(column) // 2
        later: dict[int, Exception] = {}
        values = self._values(name, column[:middle], unreadable)
        values += self._values(name, column[middle:], later)
        for index, problem in later.items():
            unreadable.setdefault(middle + index, problem)
        return values

    def _vectorised(self, parents: pa.RecordBatch, first_id: int) -> pa.RecordBatch:
        ids = pa.arange(first_id, first_id + parents.num_rows)
        arrays = dict(zip(parents.schema.names, parents.columns, strict=True))
        if self._udtf.id_parameter:
            arrays[self._udtf.id_parameter] = ids
        pieces = list(casting.pieces_of(awaited(self._function(**arrays))))
        if not pieces:
            return _empty(self._schema)
        indexed = CHILD_INDEX in pieces[0].schema.names
        head = [_ID.with_nullable(False), *([_INDEX.with_nullable(False)] if indexed else [])]
        schema = pa.schema([*head, *self._declared])
        batch = pa.concat_batches([casting.conform(piece, schema) for piece in pieces])
        if batch[0].equals(ids):
            indices = pa.repeat(pa.scalar(0, pa.int32()), len(ids))
        else:
            if not pc.all(pc.is_in(batch[0], ids), min_count=0).as_py():
                raise ResultError(f"The result's {SOURCE_ROW_ID!r} has an id that was not given")
            batch = batch.sort_by(SOURCE_ROW_ID)
            ends = pc.run_end_encode(batch[0], run_end_type=pa.int64()).run_ends
            _, indices = _places(pa.concat_arrays([pa.array([0]), ends]))
        columns = batch.columns if indexed else [batch[0], indices, *batch.columns[1:]]
        return pa.record_batch(columns, schema=self._schema)


class Expanded:
    """One run of a `scalar_udtf` over one table."""

    def __init__(
        self,
        udtf: "ScalarUDTF",
        arguments: Mapping[str, Any],
        table: Table,
        skips: Skips,
        tasks: "TableTasks | None" = None,
    ) -> None:
        self._tasks = tasks
        self._udtf, self._arguments, self._table, self._skips = udtf, arguments, table, skips
        self._bound = {
            name: parameter
            for name, parameter in udtf.parameters.items()
            if table.names
            and name not in arguments
            and (not parameter.optional or find(parameter.column, table.names))
        }
        inputs = [parameter.column for parameter in self._bound.values()]
        table.require(inputs)
        table.taken = inputs
        dropped = {SOURCE_ROW_ID, CHILD_INDEX, *udtf.declared.names}
        dropped.update(() if udtf.inherit_input_columns else inputs)
        self._inherited = table.passed_on(dropped)
        for each in self._bound.values():
            if each.type is not None and (
                each.type == pa.string() or pa.types.is_decimal(each.type)
            ):
                table.want_digits(each.column)
        # An annotation says which readings of text there are to choose from.
        annotated = {
            name: (parameter.column, parameter.type)
            for name, parameter in self._bound.items()
            if parameter.type is not None and table.holds_text(parameter.column)
        }
        spellers = table.plain_spellers(list(annotated.values()))
        self._annotated = dict(zip(annotated, spellers, strict=True))
        typed = [each.column for name, each in self._bound.items() if name not in self._annotated]
        self._typed = table.schema(list(dict.fromkeys(typed)))
        refuse_unsettled(*self._typed.types)
        self._read = list(dict.fromkeys(inputs + self._inherited.names)) or table.names[:1]
        self.schema = pa.schema([_ID, _INDEX, *table.as_headed(self._inherited), *udtf.declared])

    def batches(self) -> Iterator[pa.RecordBatch]:
        if not self._read:
            return
        for raw, children in self._computed():
            first_id = self._skips.calls
            self._skips.calls += raw.num_rows
            for rule, error, row_id in children.skipped:
                self._skips.add(rule, error, [row_id])
            ids, indices, *declared = children.rows.columns
            inherited = self._table.typed(raw, self._inherited).columns
            if not ids.equals(pa.arange(first_id, first_id + raw.num_rows)):
                positions = pc.subtract(ids, first_id)
                inherited = [column.take(positions) for column in inherited]
            yield pa.record_batch([ids, indices, *inherited, *declared], schema=self.schema)

    def _computed(self) -> Iterator[tuple[Any, Children]]:
        try:
            if self._tasks:
                yield from self._tasks.children(self._steps())
                return
            expander = Expander(self._udtf, self._arguments)
            for read, rows, first in self._steps():
                yield read, expander.compute(rows, first)
        except Exception as error:
            if (row := vars(error).pop(FAILED_ROW, None)) is not None:
                add_note(error, f"in {self._table.place(row)}")
            raise

    def _steps(self) -> Iterator[tuple[Any, pa.RecordBatch, int]]:
        """The rows as read, the function's columns, and the first row's id."""
        batches, first_id = self._table.raw(self._read), 0
        if not self._udtf.batch:
            batches = rebatched(batches, ROWS_PER_STEP)
            batches = self._tasks.steps(batches) if self._tasks else batches
        for raw in batches:
            typed, parents = self._table.typed(raw, self._typed), raw.select([])
            for name, parameter in self._bound.items():
                plain = self._annotated.get(name)
                values = plain(raw[parameter.column]) if plain else typed[parameter.column]
                parents = parents.append_column(name, values)
            yield raw, parents, first_id
            first_id += raw.num_rows


def _places(offsets: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Given where each parent's children start: each child's parent, and its index there."""
    count = offsets[-1].as_py()
    parents = pa.LargeListArray.from_arrays(offsets, pa.nulls(count)).value_parent_indices()
    return parents, pc.subtract(pa.arange(0, count), offsets.take(parents)).cast(pa.int32())


def _raise(error: Exception) -> list[Any]:
    raise error


def _empty(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist([], schema)
