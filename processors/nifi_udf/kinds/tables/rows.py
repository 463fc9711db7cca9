"""Runs a scalar function over a table: each row gives any number of children."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from types import GeneratorType
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.calling.attempts import Skipped, attempts, halved, row_attempts
from nifi_udf.calling.concurrency import awaited
from nifi_udf.core.copies import copied
from nifi_udf.core.errors import ContentError, ResultError, add_note
from nifi_udf.core.policy import SkipRule
from nifi_udf.formats.arrays import casting
from nifi_udf.formats.arrays.codes import as_codes
from nifi_udf.formats.arrays.columns import CHILD_INDEX, ORIGINAL, SOURCE_ROW_ID, find, listed
from nifi_udf.formats.arrays.objects import has_objects, objects, paired
from nifi_udf.formats.arrays.text import in_microseconds, python_values
from nifi_udf.formats.arrays.unsettled import refuse_unsettled
from nifi_udf.formats.batches import rebatched
from nifi_udf.formats.table import Table
from nifi_udf.kinds.tables.annotations import ColumnParameter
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

    rows: pa.RecordBatch  # for a scalar function: the parent's id, the child's index, its columns
    skipped: list[tuple[SkipRule, BaseException, int]]


Compute = Callable[[pa.RecordBatch, int], Children]  # from parents, and the first one's id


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
            name: row_values(self._udtf.parameters[name], parents[name], unreadable)
            for name in parents.schema.names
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
        is_flat = not any(each.num_fields for each in self._declared.types)

        def call(*row: Any) -> list[Any]:
            result = (
                function(*row) if by_position else function(**dict(zip(names, row, strict=True)))
            )
            if type(result) is not GeneratorType and (result := awaited(result)) is None:
                return []
            if isinstance(result, dict | str) or hasattr(result, "_fields"):
                raise ResultError("A scalar function yields its rows, or returns a list of them")
            # It may change a row, and give it again.
            if is_flat:
                return [each if isinstance(each, tuple) else _shallow(each) for each in result]
            return list(map(copied, result))

        return row_attempts(call, self._udtf.policy)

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


class Inputs:
    """The columns that parameters take from a table, each read as its annotation asks."""

    def __init__(self, table: Table, bound: Mapping[str, ColumnParameter]) -> None:
        self._table, self._bound = table, bound
        self.columns = table.taken = list(dict.fromkeys(each.column for each in bound.values()))
        # Before another parameter has the same column read as digits.
        table.schema(list(dict.fromkeys(e.column for e in bound.values() if e.type is None)))
        for each in bound.values():
            if each.type is not None and (
                each.type == pa.string() or pa.types.is_decimal(each.type)
            ):
                table.want_digits(each.column)
        # An annotation says which readings of text there are to choose from.
        annotated = {
            name: (parameter.column, parameter.type)
            for name, parameter in bound.items()
            if parameter.type is not None and table.holds_text(parameter.column)
        }
        spellers = table.plain_spellers(list(annotated.values()))
        self._annotated = dict(zip(annotated, spellers, strict=True))
        typed = [each.column for name, each in bound.items() if name not in self._annotated]
        self._typed = table.schema(list(dict.fromkeys(typed)))
        refuse_unsettled(*self._typed.types)
        self._objects = {
            name
            for name, each in bound.items()
            if table.stored.json_of
            and each.by_row
            and each.type is None
            and has_objects(self._typed.field(each.column).type)
        }
        if self._objects:
            self.columns = [*self.columns, ORIGINAL]

    def of(self, raw: pa.RecordBatch) -> pa.RecordBatch:
        """A column for each parameter, under its key in `bound`."""
        typed, parents = self._table.typed(raw, self._typed), raw.select([])
        for name, parameter in self._bound.items():
            plain = self._annotated.get(name)
            values = plain(raw[parameter.column]) if plain else typed[parameter.column]
            if name in self._objects:
                values = paired(values, self._table.json_of(raw, parameter.column))
            parents = parents.append_column(name, values)
        return parents


class RowRun:
    """One run over one table, of a function that takes its rows in steps."""

    schema: pa.Schema

    def __init__(self, table: Table, skips: Skips, tasks: "TableTasks | None") -> None:
        self._table, self._skips, self._tasks = table, skips, tasks

    def batches(self) -> Iterator[pa.RecordBatch]:
        raise NotImplementedError

    def _raw(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        if self._table.names:
            yield from self._table.raw(list(dict.fromkeys(names)) or self._table.names[:1])

    def _computed(
        self,
        batches: Iterator[pa.RecordBatch],
        parents_of: Callable[[pa.RecordBatch], pa.RecordBatch],
        start: Callable[[], Compute],
        *,
        in_row_mode: bool,
    ) -> Iterator[tuple[pa.RecordBatch, int, Children]]:
        """Each step's rows as read, the first one's id, and what they gave."""
        if not self._table.names:
            return
        if in_row_mode:
            batches = rebatched(batches, ROWS_PER_STEP)
            batches = self._tasks.steps(batches) if self._tasks else batches

        def steps() -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch, int]]:
            first_id = 0
            for raw in batches:
                yield raw, parents_of(raw), first_id
                first_id += raw.num_rows

        try:
            if self._tasks:
                results = self._tasks.children(steps())
            else:
                compute = start()
                results = ((raw, compute(rows, first)) for raw, rows, first in steps())
            for raw, children in results:
                first_id = self._skips.calls
                self._skips.calls += raw.num_rows
                for rule, error, row_id in children.skipped:
                    self._skips.add(rule, error, [row_id])
                yield raw, first_id, children
        except Exception as error:
            if (row := vars(error).pop(FAILED_ROW, None)) is not None:
                add_note(error, f"in {self._table.place(row)}")
            raise


class Expanded(RowRun):
    """One run of a `scalar_udtf`."""

    def __init__(
        self,
        udtf: "ScalarUDTF",
        arguments: Mapping[str, Any],
        table: Table,
        skips: Skips,
        tasks: "TableTasks | None" = None,
    ) -> None:
        super().__init__(table, skips, tasks)
        self._udtf, self._arguments = udtf, arguments
        bound = {
            name: parameter
            for name, parameter in udtf.parameters.items()
            if table.names
            and name not in arguments
            and (not parameter.optional or find(parameter.column, table.names))
        }
        inputs = [parameter.column for parameter in bound.values()]
        table.require(inputs)
        self._ids = [_ID, _INDEX] if udtf.row_ids else []
        dropped = {each.name for each in (*self._ids, *udtf.declared)}
        dropped.update(() if udtf.inherit_input_columns else inputs)
        self._inherited = table.passed_on(dropped)
        self._inputs = Inputs(table, bound)
        self.schema = pa.schema([*self._ids, *table.as_headed(self._inherited), *udtf.declared])

    def batches(self) -> Iterator[pa.RecordBatch]:
        for raw, first_id, children in self._computed(
            self._raw(self._inputs.columns + self._inherited.names),
            self._inputs.of,
            lambda: self._udtf.by_rows(self._arguments),
            in_row_mode=not self._udtf.batch,
        ):
            ids, indices, *declared = children.rows.columns
            inherited = self._table.typed(raw, self._inherited).columns
            if not ids.equals(pa.arange(first_id, first_id + raw.num_rows)):
                positions = pc.subtract(ids, first_id)
                inherited = [column.take(positions) for column in inherited]
            numbers = [ids, indices] if self._ids else []
            yield pa.record_batch([*numbers, *inherited, *declared], schema=self.schema)


def row_values(
    parameter: ColumnParameter, column: pa.Array, unreadable: dict[int, Exception]
) -> list[Any]:
    """A column as the parameter's annotation asks. A bad value fails only its own row."""
    target = parameter.wanted_type(column.type)
    if target is None:
        codes = as_codes(parameter.column, column) if parameter.type is None else None
        return codes or objects(in_microseconds(column), maps_as_pydicts="lossy")
    try:
        return python_values(parameter.column, column, target)
    except ContentError as error:
        if len(column) == 1:
            unreadable.setdefault(0, error)
            return [None]
    middle = len(column) // 2
    later: dict[int, Exception] = {}
    values = row_values(parameter, column[:middle], unreadable)
    values += row_values(parameter, column[middle:], later)
    for index, problem in later.items():
        unreadable.setdefault(middle + index, problem)
    return values


def _places(offsets: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Given where each parent's children start: each child's parent, and its index there."""
    count = offsets[-1].as_py()
    parents = pa.LargeListArray.from_arrays(offsets, pa.nulls(count)).value_parent_indices()
    return parents, pc.subtract(pa.arange(0, count), offsets.take(parents)).cast(pa.int32())


def _shallow(row: Any) -> Any:
    return row.copy() if type(row) is dict else copied(row)


def _raise(error: Exception) -> list[Any]:
    raise error


def _empty(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist([], schema)
