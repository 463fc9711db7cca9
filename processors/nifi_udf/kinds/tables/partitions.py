"""Runs a table function over a whole table, or over each of its partitions."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.calling.attempts import Skipped, attempts
from nifi_udf.calling.concurrency import awaited
from nifi_udf.core.errors import ContentError
from nifi_udf.core.policy import SkipRule
from nifi_udf.formats.arrays.casting import conform, is_text, pieces_of
from nifi_udf.formats.arrays.unsettled import refuse_unsettled
from nifi_udf.formats.table import Partition, Table
from nifi_udf.kinds.tables.cells import PARTITION_ID, cells_of
from nifi_udf.kinds.tables.skips import Skips
from nifi_udf.kinds.tables.source import Source

if TYPE_CHECKING:
    from nifi_udf.kinds.tables.functions import UDTF
    from nifi_udf.kinds.tables.parallel.scheduling import TableTasks


def compute(udtf: "UDTF", arguments: Mapping[str, Any], part: Partition) -> list[pa.RecordBatch]:
    """One partition's result. It depends on nothing but the arguments, so it can run anywhere."""
    result = awaited(udtf.instantiate(arguments)(Source(part, part.rows.schema.names)))
    return [conform(batch, udtf.output_schema) for batch in pieces_of(result)]


def split(
    rows: pa.Table, keys: Sequence[str], order: Sequence[tuple[str, str]], columns: Sequence[str]
) -> tuple[pa.Table, Iterator[Partition]]:
    """The distinct keys in order of appearance, and the `columns` of each one's rows."""
    groups = _group_numbers(rows, keys)
    if order:
        sortable = pa.table(
            {"group": groups} | {f"by {name}": _comparable(rows[name]) for name, _ in order}
        )
        by = [("group", "ascending"), *((f"by {name}", direction) for name, direction in order)]
        row_ids = pc.sort_indices(sortable, by).cast(pa.int64())
    else:
        row_ids = pc.sort_indices(groups).cast(pa.int64())
    ends = pc.run_end_encode(groups.take(row_ids), run_end_type=pa.int64()).run_ends.to_pylist()
    starts = [0, *ends[:-1]]
    ordered = rows.select(columns).take(row_ids)
    parts = (
        Partition(ordered.slice(start, end - start), row_ids.slice(start, end - start))
        for start, end in zip(starts, ends, strict=True)
    )
    return rows.select(keys).take(row_ids.take(starts)), parts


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
        self.keys: pa.Table = None  # a row for each partition, once `results` has begun
        self._udtf, self._arguments, self._table, self._skips = udtf, arguments, table, skips
        self._tasks, self._indexed = tasks, udtf.partition_by_indexed_column
        if table.names:
            table.require(filter(None, [*self._needed(udtf.input_columns or []), self._indexed]))
        for field in self.schema:
            if is_text(field.type):
                table.keep_text(field.name)
        self._columns = udtf.input_columns or table.names

    def batches(self) -> Iterator[pa.RecordBatch]:
        if self._udtf.is_partitioned or self._udtf.order or self._tasks:
            for _, batches in self.results():
                yield from batches
        elif not self._table.is_empty():
            yield from self._whole()

    def results(self) -> Iterator[tuple[int, list[pa.RecordBatch]]]:
        """Each partition that wasn't skipped: its place in `keys`, and its result."""
        udtf = self._udtf
        if not self._table.names:
            return
        if not (
            rows := self._table.load(self._needed(self._columns) or self._table.names[:1])
        ).num_rows:
            return
        refuse_unsettled(*(rows[name].type for name in self._needed([])))
        for key in udtf.keys:
            if self._table.is_untyped(key) and pa.types.is_floating(rows[key].type):
                self._refuse_merging_codes(key)
        keys, columns = udtf.keys, self._columns
        if self._indexed:
            keys, columns = [PARTITION_ID], list(dict.fromkeys([*columns, PARTITION_ID]))
            rows = rows.append_column(PARTITION_ID, cells_of(self._table, self._indexed))
        self.keys, parts = split(rows, keys, udtf.order, columns)
        del rows
        self._skips.calls = self.keys.num_rows if keys else 1
        computed = self._tasks.partitions(parts) if self._tasks else self._computed(parts)
        for index, (part, result) in enumerate(computed):
            if isinstance(result, list):
                yield index, result
            else:
                self._skips.add(*result, part.row_ids.to_pylist())

    def _computed(
        self, parts: Iterator[Partition]
    ) -> Iterator[tuple[Partition, list[pa.RecordBatch] | tuple[SkipRule, BaseException]]]:
        attempt = attempts(compute, self._udtf.policy)
        for part in parts:
            try:
                batches = attempt(self._udtf, self._arguments, part)
            except Skipped as skipped:
                yield part, (skipped.rule, skipped.error)
            else:
                yield part, batches

    def _whole(self) -> Iterator[pa.RecordBatch]:
        if not self._udtf.policy.can_recover:
            yield from self._call()
            return
        # What a failed attempt has yielded must not leave, and need not fit in memory.
        self._skips.calls = 1
        with tempfile.TemporaryFile() as file:
            try:
                attempts(self._call_into, self._udtf.policy)(file)
            except Skipped as skipped:
                self._skips.add(skipped.rule, skipped.error, self._all_row_ids())
            else:
                file.seek(0)
                yield from pa.ipc.open_stream(file)

    def _call(self) -> Iterator[pa.RecordBatch]:
        result = awaited(
            self._udtf.instantiate(self._arguments)(Source(self._table, self._columns))
        )
        return (conform(batch, self.schema) for batch in pieces_of(result))

    def _call_into(self, file: IO[bytes]) -> None:
        file.seek(0)
        file.truncate()
        with pa.ipc.new_stream(file, self.schema) as writer:
            for batch in self._call():
                writer.write_batch(batch)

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


def _group_numbers(rows: pa.Table, keys: Sequence[str]) -> pa.Array:
    groups = pa.repeat(0, rows.num_rows) if not keys else None
    for key in keys:
        values = _comparable(rows[key])
        if pa.types.is_nested(values.type):
            raise ContentError(f"Can't partition by {key!r}, which is a {values.type}")
        if pa.types.is_floating(values.type):  # one zero and one NaN, whatever their bits
            values = values.cast(pa.float64())
            values = pc.if_else(pc.is_nan(values), float("nan"), pc.add(values, 0.0))
        numbers = _numbered(values)
        if groups is not None:
            wide = pc.multiply(groups.cast(pa.int64()), rows.num_rows)
            numbers = _numbered(pa.chunked_array([pc.add(wide, numbers)]))
        groups = numbers
    return groups


def _comparable(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return values.cast(pa.binary(16)) if values.type == pa.uuid() else values


def _numbered(values: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_null(values.type):
        return pa.repeat(0, len(values))
    coded = pc.dictionary_encode(values, null_encoding="encode")
    return pa.concat_arrays([chunk.indices for chunk in coded.chunks])
