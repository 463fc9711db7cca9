"""Adds the columns of a script's functions to a table, and leaves the rest of it as it came."""

import bisect
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.calling.parameters import Argument
from nifi_udf.core.errors import ContentError, LimitError
from nifi_udf.core.policy import ErrorPolicy
from nifi_udf.formats.arrays.casting import UNFIT, cast
from nifi_udf.formats.arrays.columns import DIGITS, MOMENTS, ORIGINAL, find, original_field
from nifi_udf.formats.overflow import Overflow, restored
from nifi_udf.formats.table import Table
from nifi_udf.kinds.tables.annotations import ColumnParameter
from nifi_udf.kinds.tables.columns.binding import ALL_COLUMNS, Column
from nifi_udf.kinds.tables.columns.calls import Calls, Computed, argument_key, field_of
from nifi_udf.kinds.tables.columns.values import (
    IN_UTC,
    TYPES,
    Values,
    as_spelled_array,
    spelling_of,
)
from nifi_udf.kinds.tables.functions import TableFunction
from nifi_udf.kinds.tables.rows import Children, Compute, Inputs, RowRun
from nifi_udf.kinds.tables.skips import Skips
from nifi_udf.scripts.catalog import Function

if TYPE_CHECKING:
    from nifi_udf.kinds.tables.parallel.scheduling import TableTasks

# The argument with what the calls on a small table gave or raised, if they are made already.
ALREADY_CALLED = "already called"
HELD_ROWS = 250_000  # that may wait for a column's first value, which tells its type
MAX_CALL_BYTES = 1 << 30  # an array of text ends at twice that


@dataclass(frozen=True, eq=False, kw_only=True)
class Columns(TableFunction):
    """A script's column functions, as one table function."""

    keeps_separators: ClassVar[bool] = True

    columns: Sequence[Column]  # each after those that it takes
    leaving: Sequence[Column]  # those among them that the output has
    threads: Executor

    def __post_init__(self) -> None:
        for name in ("num_cpus", "num_gpus", "memory"):
            self._set(name, max(getattr(each.spec, name) or 0 for each in self.columns))
        self._set("has_own_version", bool(self.version))
        # For the rows that can't be parsed, which reach no function.
        rules = tuple(itertools.chain(*(each.policy.final for each in self.columns)))
        self._set("policy", ErrorPolicy((), rules, all(e.policy.log_skips for e in self.columns)))

    @functools.cached_property
    def parameters(self) -> dict[str, ColumnParameter]:
        """What the functions take from the table, by `Taken.key`."""
        taken = [each for column in self.columns for each in column.taken if not each.is_computed]
        taken.sort(key=lambda each: (not each.source.optional, not each.takes_null))
        return {each.key: each.source for each in taken}

    @property
    def function(self) -> Function:
        """Stands for all of them, in attributes and messages."""
        return Function(",".join(each.name for each in self.leaving), self.func)

    @property
    def arguments(self) -> dict[str, Argument]:
        """For the parameters that take no column."""
        return {
            argument_key(column, name): source
            for column in self.columns
            for name, source in column.arguments.items()
        }

    @functools.cached_property
    def mentioned_columns(self) -> list[str]:
        return [each.column for each in self.parameters.values()]

    def places(self, names: Sequence[str]) -> dict[str, str]:
        """The name under which each function's column leaves a table that has these columns."""

        def place(column: Column) -> str:
            found = find(column.name, names)
            is_free = all(each.name != found for each in self.leaving)
            return (is_free and found) or column.name

        return {each.name: place(each) for each in self.leaving}

    def run(
        self,
        arguments: Mapping[str, Any],
        table: Table,
        skips: Skips,
        tasks: "TableTasks | None" = None,
    ) -> RowRun:
        return Widened(self, arguments, table, skips, tasks)

    def by_rows(self, arguments: Mapping[str, Any]) -> Compute:
        def compute(parents: pa.RecordBatch, first_id: int) -> Children:
            computed = arguments.get(ALREADY_CALLED)
            if isinstance(computed, Exception):
                raise computed
            if not computed:
                given = dict(zip(parents.schema.names, parents.columns, strict=True))
                computed = self.compute(arguments, given, range(first_id, first_id + len(parents)))
            arrays, fields = [], []
            for each in self.leaving:
                try:
                    arrays.append(as_spelled_array(values := computed.values[each.name]))
                except UNFIT as error:  # as for half an emoji
                    raise each.result.misfit(error, each.result.type) from None
                fields.append(pa.field(each.name, arrays[-1].type, metadata=spelling_of(values)))
            return Children(pa.record_batch(arrays, schema=pa.schema(fields)), computed.skipped)

        return compute

    def compute(
        self, arguments: Mapping[str, Any], given: Mapping[str, Values], ids: Sequence[int]
    ) -> Computed:
        return Calls(self.columns, arguments, self.threads).compute(given, ids)


class TakenColumns:
    """What the functions take from one table."""

    def __init__(self, columns: Columns, table: Table) -> None:
        self._table, names = table, table.names
        self._paths: dict[str, str] = {}
        self._whole: list[str] = []  # the key of the parameters that take all columns
        bound, missing = {}, []
        if not names and table.stored.original is not None and any(table.raw([ORIGINAL])):
            raise ContentError("The table's rows are all empty, so it has no columns")
        for key, each in columns.parameters.items() if names else ():
            if each.column == ALL_COLUMNS:
                self._whole.append(key)
            elif found := find(each.column, names):
                bound[key] = each._replace(column=found)
            elif found := find(each.column.partition(".")[0], names):
                bound[key], self._paths[key] = ColumnParameter(found), each.column
            elif not (each.optional or (each.takes_null and table.stored.json_of)):  # no row has it
                missing.append(each.column)
        table.require(missing)  # which raises
        self._schema = table.schema(names if self._whole else [])
        self._inputs = Inputs(table, bound)
        self.columns = list(dict.fromkeys([*self._schema.names, *self._inputs.columns]))

    def of(self, raw: pa.RecordBatch) -> pa.RecordBatch:
        rows = self._inputs.of(raw)
        for key, path in self._paths.items():
            rows = rows.set_column(rows.schema.names.index(key), key, field_of(rows[key], path))
        for key in self._whole:
            rows = rows.append_column(key, self._table.typed(raw, self._schema).to_struct_array())
        return rows


class Widened(RowRun):
    """One run of column functions. It computes the first rows at once, for their types."""

    def __init__(
        self,
        columns: Columns,
        arguments: Mapping[str, Any],
        table: Table,
        skips: Skips,
        tasks: "TableTasks | None",
    ) -> None:
        super().__init__(table, skips, tasks)
        self._leaving, self._places = columns.leaving, columns.places(table.names)
        own, placed = table.names, list(self._places.values())
        # In JSON that leaves as JSON, a value is replaced within its row's own text.
        is_json = table.takes_digits and table.original is not None
        self._in_rows = [
            name
            for name in placed
            if is_json and name in own and name not in table.stored.beside_original
        ]
        self._kept = table.passed_on([name for name in placed if name not in self._in_rows])
        taken = TakenColumns(columns, table)
        raw = self._raw(taken.columns + self._kept.names)
        start = functools.partial(columns.by_rows, arguments)
        if any(each.is_vectorised and not each.spec.batch_size for each in columns.columns):
            self._steps = self._at_once(raw, taken, start)
        else:
            by_row = ALREADY_CALLED in arguments or not all(
                e.is_vectorised for e in columns.columns
            )
            self._steps = self._computed(raw, taken.of, start, in_row_mode=by_row)
        self._found: dict[str, pa.Field] = {}  # each column's, as its first values have it
        self._held = self._first_steps()
        fields = {each.name: each for each in self._kept}
        for each in self._leaving:
            if self._places[each.name] not in self._in_rows:
                fields[self._places[each.name]] = self._field(each)
        ordered: list[pa.Field] = []
        for is_apart, run in itertools.groupby(dict.fromkeys(own + placed), fields.__contains__):
            names = list(run)
            if is_apart:
                ordered += map(fields.get, names)
            else:  # they lie in each row as it came, which a replaced column cuts in two
                ordered.append(original_field(table.original, {*own} - {*names}))
        self._names = [each.name for each in ordered]
        self.schema = pa.schema(table.as_headed(pa.schema(ordered)))

    def batches(self) -> Iterator[pa.RecordBatch]:
        held, self._held = self._held, []
        for raw, first_id, (rows, skipped) in itertools.chain(held, self._steps):
            if skipped:
                gone = pa.array([row - first_id for _, _, row in skipped])
                raw = raw.filter(pc.invert(pc.is_in(pa.arange(0, len(raw)), gone)))
            kept = self._table.typed(raw, self._kept)
            arrays = dict(zip(self._kept.names, kept.columns, strict=True))
            replaced = {}
            for each, field, values in zip(self._leaving, rows.schema, rows.columns, strict=True):
                if (place := self._places[each.name]) not in self._in_rows:
                    arrays[place] = self._conformed(each, field, values)
                else:
                    replaced[place] = field, values
            if replaced:
                from nifi_udf.kinds.tables.columns import replacing  # Ray's nodes lack msgspec

                arrays[ORIGINAL] = replacing.with_columns(arrays[ORIGINAL], replaced)
            yield pa.record_batch([arrays[name] for name in self._names], schema=self.schema)

    def _at_once(
        self, batches: Iterator[pa.RecordBatch], taken: TakenColumns, start: Callable[[], Compute]
    ) -> Iterator[tuple[pa.RecordBatch, int, Children]]:
        """One step for all rows, so that a mean or a rank doesn't depend on where a batch ends."""
        overflow, kept, parts, size = Overflow(), [], [], 0
        for raw in batches:
            kept.append(overflow.keep(raw))
            parts.append(taken.of(raw))
            if (size := size + parts[-1].nbytes) > MAX_CALL_BYTES:
                raise LimitError(
                    f"The columns that the functions take have over {MAX_CALL_BYTES:,} bytes. If a "
                    "row's value follows from that row alone, give each vectorised function a "
                    "batch_size; if not, write a udtf"
                )
        parts = [pa.concat_batches(parts)] if len(parts) > 1 else parts
        steps = self._computed(iter(parts), lambda parents: parents, start, in_row_mode=False)
        for _, first_id, (rows, skipped) in steps:
            gone = [row for _, _, row in skipped]
            for raw in restored(kept):
                low, high = (bisect.bisect_left(gone, first_id + n) for n in (0, len(raw)))
                own = rows[first_id - low : first_id + len(raw) - high]
                yield raw, first_id, Children(own, skipped[low:high])
                first_id += len(raw)

    def _first_steps(self) -> list[tuple[pa.RecordBatch, int, Children]]:
        held = []
        unsure = {e.name for e in self._leaving if not e.result.type or e.result.kind is datetime}
        while unsure and (step := next(self._steps, None)):
            held.append(step)
            _, first_id, (rows, _) = step
            for name in [name for name in unsure if rows[name].null_count < len(rows)]:
                self._found[name] = rows.schema.field(name)
                unsure.remove(name)
            if first_id >= HELD_ROWS:
                break
        return held

    def _field(self, column: Column) -> pa.Field:
        found, name = self._found.get(column.name), self._places[column.name]
        kind = column.result.type if found is None else found.type
        if column.result.kind is Decimal or (found is not None and found.metadata == DIGITS):
            if self._table.takes_digits:
                return pa.field(name, pa.string(), metadata=DIGITS)
            kind = TYPES[Decimal]
        if found is not None and found.metadata == MOMENTS and not self._table.takes_offsets:
            kind = IN_UTC  # the type is written before all offsets are known
        return pa.field(name, kind or pa.null(), metadata=column.spec.field_metadata)

    def _conformed(self, column: Column, given: pa.Field, values: pa.Array) -> pa.Array:
        wanted = self._field(column)
        try:
            found = self._found.get(column.name, given)
            if values.null_count < len(values) and not _may_follow(found, given):
                raise TypeError(f"it gave {given.type} for later rows")
            return cast(values, wanted.type)
        except UNFIT as error:
            raise column.result.misfit(error, wanted.type) from None


def _may_follow(first: pa.Field, later: pa.Field) -> bool:
    """Whether a cast can be trusted to tell if the later values fit the first ones' type."""
    if first.type == later.type:
        return bool(first.metadata == later.metadata)
    if first.metadata == DIGITS:
        return bool(pa.types.is_integer(later.type))
    kinds = first.type, later.type
    return not any(pa.types.is_string(each) or pa.types.is_timestamp(each) for each in kinds)
