"""Runs a table function over a whole table, or over each of its partitions."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from nifi_udf.calling.attempts import Skipped, attempts
from nifi_udf.calling.concurrency import awaited
from nifi_udf.core.errors import ContentError
from nifi_udf.formats import frames
from nifi_udf.formats.arrays import zones
from nifi_udf.formats.arrays.unsettled import refuse_unsettled
from nifi_udf.formats.frames.doubts import Doubts
from nifi_udf.formats.table import Partition, Table
from nifi_udf.kinds.tables.annotations import RELATION
from nifi_udf.kinds.tables.cells import PARTITION_ID, cells_of
from nifi_udf.kinds.tables.results import Result, held, results_of
from nifi_udf.kinds.tables.skips import Skips
from nifi_udf.kinds.tables.sorting import Spilling, split
from nifi_udf.kinds.tables.source import Source
from nifi_udf.kinds.tables.widening import STREAM_ROWS, widened

if TYPE_CHECKING:
    from nifi_udf.kinds.tables.functions import UDTF
    from nifi_udf.kinds.tables.parallel.scheduling import TableTasks

Computed = Iterable[Result] | Skipped

MEMORY_BYTES = 64 << 20  # of a table that is sorted in memory


def compute(
    udtf: "UDTF", arguments: Mapping[str, Any], rows: Table | Partition, columns: Sequence[str]
) -> Iterator[Result]:
    """One call's results, under the error policy. It needs nothing else, so it can run anywhere."""

    def call(rows: Table | Partition, doubts: Doubts) -> Iterator[Result]:
        source = Source(rows, columns, _doubts=doubts)
        try:
            with frames.hooks():
                returned = awaited(udtf.instantiate(arguments)(udtf.present(source)))
                if udtf.is_partitioned:  # it may fill the same frame for the next one
                    returned = frames.detached(returned)
                yield from results_of(returned, udtf.output_schema, udtf.relationships, doubts)
            if doubts.used:
                raise doubts.refusal(" ".join(doubts.used))
        except BaseException as error:
            doubts.explain(error)
            raise

    def attempt() -> Iterator[Result]:
        is_relation = udtf.present is RELATION
        given = Partition(rows.load(columns), pa.nulls(0)) if is_relation else rows  # in one pass
        fields = given.schema(columns) if udtf.uses_duckdb else ()
        zoned = [field.name for field in fields if zones.zones_in(field.type)]
        if not (zoned or is_relation):
            return held(call(rows, Doubts())) if udtf.policy.can_recover else call(rows, Doubts())
        zone, others = zones.named(given.batches(zoned) if zoned else ())
        with frames.library("duckdb").in_zone(zone):
            return held(call(given, Doubts(zone, others)))

    return attempts(attempt, udtf.policy)()


class Partitioned:
    """One run of a `udtf` over one table."""

    def __init__(
        self,
        udtf: "UDTF",
        arguments: Mapping[str, Any],
        table: Table,
        skips: Skips,
        tasks: "TableTasks | None" = None,
    ) -> None:
        self.schema = udtf.output_schema
        self.keys: pa.Table = None  # a row for each partition, once `by_partition` has begun
        self._udtf, self._arguments, self._table, self._skips = udtf, arguments, table, skips
        self._tasks, self._indexed = tasks, udtf.partition_by_indexed_column
        if table.names:
            table.require(filter(None, [*self._needed(udtf.input_columns or []), self._indexed]))
        for field in self.schema or ():
            table.keep_text(field.name, field.type)
            table.suggest_zone(field.name, field.type)
        self._columns = udtf.input_columns or table.names
        sorted_by = self._needed([])
        table.leave_to(udtf.casts, [name for name in table.names if name not in sorted_by])
        if self._indexed:
            self._columns = list(dict.fromkeys([*self._columns, PARTITION_ID]))

    def results(self) -> Iterator[Result]:
        if self.schema and not self._udtf.relationships:
            return self._results()
        return widened(self._results(), math.inf if self._udtf.is_partitioned else STREAM_ROWS)

    def _results(self) -> Iterator[Result]:
        if self._udtf.is_partitioned or self._udtf.order or self._tasks:
            for _, results in self.by_partition():
                yield from results
        elif not self._table.is_empty():
            self._skips.calls = 1
            if isinstance(whole := self._computed(self._table), Skipped):
                self._skips.add(whole.rule, whole.error, self._all_row_ids())
            else:
                yield from whole

    def by_partition(self) -> Iterator[tuple[int, Iterable[Result]]]:
        """Each partition that wasn't skipped: its place in `keys`, and its results."""
        parts = self._parts()
        computed: Iterator[tuple[Partition, Computed]] = (
            self._tasks.partitions(parts)
            if self._tasks
            else ((part, self._computed(part)) for part in parts)
        )
        for index, (part, results) in enumerate(computed):
            self._skips.calls = index + 1
            if isinstance(results, Skipped):
                self._skips.add(results.rule, results.error, part.row_ids.to_pylist())
            else:
                yield index, results

    def _computed(self, rows: Table | Partition) -> Computed:
        try:
            return compute(self._udtf, self._arguments, rows, self._columns)
        except Skipped as skipped:
            return skipped

    def _parts(self) -> Iterator[Partition]:
        udtf, table = self._udtf, self._table
        names = self._needed(self._columns) or table.names[:1]
        if not table.names or (start := self._start(names)) == []:
            return
        rows = None if start is None else table.load(names, start)
        del start
        self._check_keys(table.schema(names) if rows is None else rows.schema)
        keys = [PARTITION_ID] if self._indexed else udtf.keys
        if rows is None:
            batches = self._with_cells(table.batches(names))
            large = Spilling(batches, keys, udtf.order, self._columns)
            self.keys = large.keys
            yield from large
            return
        if self._indexed:
            rows = rows.append_column(PARTITION_ID, cells_of(table, self._indexed))
        self.keys, parts = split(rows, keys, udtf.order, self._columns)
        del rows
        yield from parts

    def _start(self, names: Sequence[str]) -> list[pa.RecordBatch] | None:
        """The raw columns, or None as soon as they prove too large to sort in memory."""
        batches: list[pa.RecordBatch] = []
        size = 0
        is_sorted = self._udtf.is_partitioned or self._udtf.order
        for batch in self._table.raw(names):
            if is_sorted and (size := size + batch.get_total_buffer_size()) > MEMORY_BYTES:
                return None
            batches.append(batch)
        return batches

    def _with_cells(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        cells = cells_of(self._table, self._indexed) if self._indexed else None
        for batch in batches:
            if cells is not None:
                batch = batch.append_column(PARTITION_ID, cells[: len(batch)])
                cells = cells[len(batch) :]
            yield batch

    def _check_keys(self, schema: pa.Schema) -> None:
        refuse_unsettled(*(schema.field(n).type for n in self._needed([])), but_moments=True)
        refuse_unsettled(*(schema.field(key).type for key in self._udtf.keys))
        for key in self._udtf.keys:
            if self._table.is_untyped(key) and pa.types.is_floating(schema.field(key).type):
                self._refuse_merging_codes(key)

    def _refuse_merging_codes(self, key: str) -> None:
        """As numbers 1.1 and 1.10 are one key, and as versions they are two."""
        spellings: dict[float, str] = {}
        for batch in self._table.raw([key]):
            texts = pa.record_batch({key: batch[key].unique()})
            numbers = self._table.typed(texts, self._table.schema([key]))
            for number, text in zip(numbers[0].to_pylist(), texts[0].to_pylist(), strict=True):
                if number is None:
                    continue
                if (other := spellings.setdefault(number, text.strip())) != text.strip():
                    raise ContentError(
                        f"The column {key!r} has {other} and {text}, which may or may not be one "
                        "partition; call it a string or a double in Input Schema"
                    )

    def _all_row_ids(self) -> list[int]:
        return list(range(sum(batch.num_rows for batch in self._table.raw(self._columns[:1]))))

    def _needed(self, columns: Sequence[str]) -> list[str]:
        ordering = (name for name, _ in self._udtf.order)
        names = dict.fromkeys([*columns, *self._udtf.keys, *ordering])
        return [name for name in names if not (self._indexed and name == PARTITION_ID)]
