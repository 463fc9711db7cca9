"""Splits a table into partitions and orders their rows: in memory or, if large, in DuckDB."""

import functools
import itertools
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from nifi_udf.core.errors import ContentError, Unavailable
from nifi_udf.core.spool import Span
from nifi_udf.formats.batches import gathered
from nifi_udf.formats.overflow import Kept, Overflow, restored
from nifi_udf.formats.table import Partition
from nifi_udf.kinds.tables.sort_types import decoded, encoded

Order = Sequence[tuple[str, str]]

SORT_MEMORY = 256 << 20  # DuckDB spills the rest
_STEP_BYTES = 8 << 20
_FETCHED_ROWS = 16_384
_DIRECTIONS = {"ascending": "ASC", "descending": "DESC"}


def split(
    rows: pa.Table, keys: Sequence[str], order: Order, columns: Sequence[str]
) -> tuple[pa.Table, Iterator[Partition]]:
    """The distinct keys in order of appearance, and the `columns` of each one's rows."""
    groups = _group_numbers(rows, keys)
    row_ids = _sort_indices(rows, groups, order).cast(pa.int64())
    ends = pc.run_end_encode(groups.take(row_ids), run_end_type=pa.int64()).run_ends.to_pylist()
    starts = [0, *ends[:-1]]
    ordered = rows.select(columns).take(row_ids)
    parts = (
        Partition(ordered.slice(start, end - start), row_ids.slice(start, end - start))
        for start, end in zip(starts, ends, strict=True)
    )
    return rows.select(keys).take(row_ids.take(starts)), parts


class Spilling:
    """As `split`, for a table of any size. It has `keys` once the first partition is given."""

    def __init__(
        self,
        batches: Iterable[pa.RecordBatch],
        keys: Sequence[str],
        order: Order,
        columns: Sequence[str],
    ) -> None:
        self._batches = gathered(batches, _STEP_BYTES)
        self._first = next(self._batches)
        self._order, self._schema = order, self._first.select(columns).schema
        self._error: BaseException | None = None
        self.keys = pa.table(self._first.select(keys)).slice(0, 0)
        two = pa.table(self._first[:2])  # to refuse the same keys as in memory
        _sort_indices(two, _group_numbers(two, keys), order)

    def __iter__(self) -> Iterator[Partition]:
        for _, runs in itertools.groupby(self._runs(), lambda run: run[0]):
            overflow = Overflow()
            kept = [overflow.keep(rows) for _, rows in runs]
            yield _on_disk(kept) if isinstance(kept[-1], Span) else _in_memory(kept)

    def _runs(self) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Each stretch of one partition's rows, with their ids as the last column."""
        schema = self._schema.append(pa.field("", pa.int64()))
        for batch in self._sorted():
            arrays = map(decoded, batch.columns[1:], schema.types)
            rows = pa.RecordBatch.from_arrays(list(arrays), schema=schema)
            runs, start = pc.run_end_encode(batch[0]), 0
            for group, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
                yield group, rows[start:end]
                start = end

    def _sorted(self) -> Iterator[pa.RecordBatch]:
        import duckdb  # slow to import

        given = self._numbered()
        first = next(given)
        stream = pa.RecordBatchReader.from_batches(first.schema, itertools.chain([first], given))
        values = ", ".join(f"c{place}" for place in range(len(self._schema)))
        keys = enumerate(self._sort_keys(self._first))
        by = [f"k{n} {_DIRECTIONS[direction]} NULLS LAST" for n, (_, direction) in keys]
        with tempfile.TemporaryDirectory(prefix="nifi-udf-") as folder:
            config: dict[str, Any] = {"temp_directory": folder, "threads": 1}
            config |= {"memory_limit": f"{SORT_MEMORY}B", "autoinstall_known_extensions": False}
            try:
                with duckdb.connect(config=config) as database:
                    rows = database.from_arrow(stream.__arrow_c_stream__())
                    rows = rows.order(", ".join(["part", *by, "id"])).project(f"part, {values}, id")
                    yield from rows.to_arrow_reader(_FETCHED_ROWS)
            except (duckdb.Error, OSError, pa.ArrowException) as error:
                if self._error:
                    raise self._error from None
                if "IO Error" in str(error) or "max_temp_directory_size" in str(error):
                    raise Unavailable(
                        f"Can't sort in the temporary folder ({str(error)[:200]}); free space, or "
                        "move TMPDIR"
                    ) from None
                raise

    def _numbered(self) -> Iterator[pa.RecordBatch]:
        """The rows for DuckDB, with their partition's number and their id."""
        count = 0
        try:
            for batch in itertools.chain([self._first], self._batches):
                arrays = {"part": self._numbers(batch), "id": pa.arange(count, count + len(batch))}
                arrays |= {f"k{n}": key for n, (key, _) in enumerate(self._sort_keys(batch))}
                arrays |= {f"c{n}": encoded(batch[f.name]) for n, f in enumerate(self._schema)}
                count += len(batch)
                yield pa.record_batch(arrays)
        except Exception as error:
            self._error = error  # DuckDB keeps only its text
            raise

    def _numbers(self, batch: pa.RecordBatch) -> pa.Array:
        names = self.keys.schema.names
        if not names:
            return pa.repeat(pa.scalar(0, pa.int32()), len(batch))
        rows = pa.concat_tables([self.keys, pa.table(batch.select(names))])
        numbers, known = _group_numbers(rows, names), len(self.keys)
        if (count := pc.max(numbers).as_py() + 1) > known:
            self.keys = rows.take(pc.index_in(pa.arange(0, count).cast(numbers.type), numbers))
        return numbers[known:]

    def _sort_keys(self, batch: pa.RecordBatch) -> Iterator[tuple[pa.Array, str]]:
        for name, direction in self._order:
            values = batch[name]
            if types.is_floating(values.type):  # Arrow puts NaN last in either direction
                yield pc.is_nan(values := values.cast(pa.float64())), "ascending"
            elif types.is_decimal256(values.type):
                values = values.cast(pa.decimal128(38, values.type.scale))
            yield encoded(values), direction


def _in_memory(kept: list[Kept]) -> Partition:
    rows = pa.Table.from_batches(kept)
    last = rows.num_columns - 1
    return Partition(rows.remove_column(last), rows[last].combine_chunks())


class _OnDisk(Partition):
    """A large partition, which stays in a file while the function reads it by the batch."""

    kept: list[Kept]

    @property
    def rows(self) -> pa.Table:
        return self.load(self[0].schema.names)

    @functools.cached_property
    def row_ids(self) -> pa.Array:
        return pa.concat_arrays([batch.columns[-1] for batch in restored(self.kept)])

    def schema(self, names: Sequence[str]) -> pa.Schema:
        return self[0].select(names).schema

    def batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return (batch.select(names) for batch in restored(self.kept))

    def load(self, names: Sequence[str]) -> pa.Table:
        return pa.Table.from_batches(self.batches(names))


def _on_disk(kept: list[Kept]) -> Partition:
    start = _in_memory(list(restored(kept[:1])))
    part = _OnDisk(*start)
    part.kept = kept
    return part


def _sort_indices(rows: pa.Table, groups: pa.Array, order: Order) -> pa.Array:
    if not order:
        return pc.sort_indices(groups)
    sortable = pa.table(
        {"group": groups} | {f"by {name}": _comparable(rows[name]) for name, _ in order}
    )
    by = [("group", "ascending"), *((f"by {name}", direction) for name, direction in order)]
    return pc.sort_indices(sortable, by)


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
