"""Splits a table into partitions and orders their rows: in memory or, if large, in DuckDB."""

import functools
import itertools
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from nifi_udf.core.errors import ContentError, LimitError, Unavailable
from nifi_udf.core.spool import Span
from nifi_udf.formats.arrays.unsettled import moments_of
from nifi_udf.formats.batches import gathered
from nifi_udf.formats.overflow import Kept, Overflow, restored
from nifi_udf.formats.table import Partition

Order = Sequence[tuple[str, str]]

SORT_MEMORY = 128 << 20  # DuckDB spills the rest
_RUN_BYTES = 32 << 20
_BLOCK_BYTES = 256 << 10  # of each run, in memory while they are merged
_STEP_BYTES = 8 << 20  # merged at once
_ID = "__id_in_the_input"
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
    """As `split`, for a table of any size.

    Each stretch of the input is sorted in memory, and kept in a file as a run. DuckDB sorts only
    the keys of all rows, to tell from which run each next row comes. Given whole rows, it would
    change some types, and run out of memory on wide ones.
    """

    def __init__(
        self,
        batches: Iterable[pa.RecordBatch],
        keys: Sequence[str],
        order: Order,
        columns: Sequence[str],
    ) -> None:
        self.keys: pa.Table = None
        self._runs: list[_Run] = []
        self._sort_keys: list[Kept] = []
        self._row_bytes = 1  # in the run with the widest rows
        overflow, count = Overflow(), 0
        for batch in gathered(batches, _RUN_BYTES):
            groups = self._numbered(rows := pa.table(batch), keys)
            places = _sort_indices(rows, groups, order).cast(pa.int64())
            run = batch.select(columns).take(places).append_column(_ID, pc.add(places, count))
            by = [(groups, "ascending")]
            by += [key for name, direction in order for key in _plain(batch[name], direction)]
            by += [(pa.repeat(pa.scalar(len(self._runs), pa.int32()), len(run)), "ascending")]
            self._directions = [direction for _, direction in by]
            named = {f"k{place}": values for place, (values, _) in enumerate(by)}
            self._sort_keys.append(overflow.keep(pa.record_batch(named)))
            row_bytes = 1 + run.nbytes // len(run)
            self._runs.append(_Run(run, 1 + _BLOCK_BYTES // row_bytes, overflow))
            self._row_bytes, count = max(self._row_bytes, row_bytes), count + len(run)

    def __iter__(self) -> Iterator[Partition]:
        for _, pieces in itertools.groupby(self._merged(), lambda piece: piece[0]):
            overflow = Overflow()
            kept = [overflow.keep(rows) for _, rows in pieces]
            yield _on_disk(kept) if isinstance(kept[-1], Span) else _in_memory(kept)

    def _numbered(self, rows: pa.Table, keys: Sequence[str]) -> pa.Array:
        """Each row's partition, counted over all rows so far."""
        known = rows.select(keys).slice(0, 0) if self.keys is None else self.keys
        if not keys:
            self.keys = known
            return _group_numbers(rows, keys)
        numbers = _group_numbers(every := pa.concat_tables([known, rows.select(keys)]), keys)
        count = pc.max(numbers).as_py() + 1
        self.keys = every.take(pc.index_in(pa.arange(0, count).cast(numbers.type), numbers))
        return numbers[len(known) :]

    def _merged(self) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Stretches of one partition's rows, with its number. The last column has their ids."""
        for step in self._sorted_keys():
            groups, runs = step.columns
            counts = sorted(tuple(each.values()) for each in runs.value_counts().to_pylist())
            pieces = [each for run, count in counts for each in self._runs[run].take(count)]
            places = pc.inverse_permutation(pc.sort_indices(runs).cast(pa.int64()))
            rows, start = pa.concat_batches(pieces).take(places), 0
            coded = pc.run_end_encode(groups)
            for group, end in zip(
                coded.values.to_pylist(), coded.run_ends.to_pylist(), strict=True
            ):
                yield group, rows[start:end]
                start = end

    def _sorted_keys(self) -> Iterator[pa.RecordBatch]:
        """Each row's partition and run, in the order wanted."""
        import duckdb  # slow to import

        schema = next(restored(self._sort_keys)).schema
        stream = pa.RecordBatchReader.from_batches(schema, restored(self._sort_keys))
        by = (f"k{n} {_DIRECTIONS[each]} NULLS LAST" for n, each in enumerate(self._directions))
        with tempfile.TemporaryDirectory(prefix="nifi-udf-") as folder:
            config: dict[str, Any] = {"temp_directory": folder, "threads": 1}
            config |= {"memory_limit": f"{SORT_MEMORY}B", "autoinstall_known_extensions": False}
            try:
                with duckdb.connect(config=config) as database:
                    rows = database.from_arrow(stream.__arrow_c_stream__()).order(", ".join(by))
                    rows = rows.project(f"k0, {schema.names[-1]}")
                    yield from rows.to_arrow_reader(1 + _STEP_BYTES // self._row_bytes)
            except (duckdb.Error, OSError) as error:
                reason = str(error).partition("\n")[0]
                if "Out of Memory" in reason and "max_temp_directory_size" not in str(error):
                    raise LimitError(
                        f"The values of order_by are too long to sort ({reason}); order by "
                        "shorter ones"
                    ) from None
                if "IO Error" in reason or "Out of Memory" in reason:
                    raise Unavailable(
                        f"Can't sort in the temporary folder ({reason}); free space, or move TMPDIR"
                    ) from None
                raise


class _Run:
    """Sorted rows, which are read back a block at a time."""

    def __init__(self, rows: pa.RecordBatch, block: int, overflow: Overflow) -> None:
        kept = [overflow.keep(rows[at : at + block]) for at in range(0, len(rows), block)]
        self._blocks = restored(kept)
        self._rest: Any = ()

    def take(self, count: int) -> Iterator[pa.RecordBatch]:
        while count:
            block = self._rest or next(self._blocks)
            piece, self._rest = block[:count], block[count:]
            count -= len(piece)
            yield piece


def _plain(values: pa.Array, direction: str) -> list[tuple[pa.Array, str]]:
    """Keys that DuckDB sorts as Arrow does these values."""
    kind = values.type
    if types.is_struct(kind):
        return [key for field in values.flatten() for key in _plain(field, direction)]
    if types.is_floating(kind):  # NaN is last in either direction
        values = values.cast(pa.float64())
        return [(pc.is_nan(values), "ascending"), (values, direction)]
    if types.is_temporal(kind):
        values = values.view(pa.int32() if kind.bit_width == 32 else pa.int64())
    elif types.is_decimal256(kind):
        values = values.cast(pa.decimal128(38, kind.scale))
    return [(_comparable(values), direction)]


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
    return values.cast(pa.binary(16)) if values.type == pa.uuid() else moments_of(values)


def _numbered(values: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_null(values.type):
        return pa.repeat(0, len(values))
    coded = pc.dictionary_encode(values, null_encoding="encode")
    return pa.concat_arrays([chunk.indices for chunk in coded.chunks])
