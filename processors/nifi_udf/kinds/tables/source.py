"""The first argument of a table function."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from nifi_udf.formats import frames
from nifi_udf.formats.arrays.codes import as_codes
from nifi_udf.formats.arrays.columns import resolve
from nifi_udf.formats.arrays.objects import objects
from nifi_udf.formats.arrays.text import in_microseconds
from nifi_udf.formats.arrays.unsettled import refuse_unsettled
from nifi_udf.formats.batches import rebatched
from nifi_udf.formats.frames.doubts import Doubts
from nifi_udf.formats.table import Partition, Table

ROW_ID = "_rowid"


@dataclass(repr=False, slots=True)
class Source:
    """A lazy view of a table or partition, which can be read any number of times.

    As in SQL, the conditions apply first, then the offset, then the limit.
    """

    _table: Table | Partition
    _offered: Sequence[str]
    _selected: Sequence[str] | None = None
    _conditions: tuple[str, ...] = ()
    _offset: int = 0
    _limit: int | None = None
    _row_id: bool = False
    _doubts: Doubts = field(default_factory=Doubts)

    def select(self, columns: Sequence[str]) -> "Source":
        if isinstance(columns, str) or not columns:
            raise TypeError(f"select takes a list of column names, not {columns!r}")
        wanted = [
            name for name in dict.fromkeys(columns) if name != ROW_ID or name in self._offered
        ]
        resolve(wanted, self._offered)
        numbered = ROW_ID in columns and ROW_ID not in wanted
        return replace(self, _selected=wanted, _row_id=self._row_id or numbered)

    def where(self, condition: str) -> "Source":
        """Keep the rows for which a SQL condition holds, such as `price > 10`."""
        return replace(self, _conditions=(*self._conditions, condition))

    def limit(self, count: int | None) -> "Source":
        return replace(self, _limit=None if count is None else _count("limit", count))

    def offset(self, count: int) -> "Source":
        return replace(self, _offset=_count("offset", count))

    def with_row_id(self, with_row_id: bool = True) -> "Source":
        """Add the column `_rowid`: the row's number in the input, from 0."""
        return replace(self, _row_id=with_row_id)

    @property
    def schema(self) -> pa.Schema:
        own = self._schema
        empty = pa.record_batch([pa.nulls(0, kind) for kind in own.types], schema=own)
        return self._doubts.noted(empty).schema

    @property
    def _schema(self) -> pa.Schema:
        names = self._offered if self._selected is None else self._selected
        types = self._table.schema(self._columns()).types
        fields = dict(zip(names, types, strict=True))
        return pa.schema(fields | {ROW_ID: pa.int64()} if self._row_id else fields)

    def to_batches(self, batch_size: int | None = None) -> Iterator[pa.RecordBatch]:
        is_all = self._is_whole and self._selected is None
        batches = self._table.batches(self._offered) if is_all else self._window()
        batches = map(self._doubts.noted, batches)
        if batch_size is None:
            return batches
        return rebatched(batches, _count("batch_size", batch_size, least=1))

    def to_arrow(self) -> pa.Table:
        return self._doubts.watched(self._loaded())

    def to_list(self) -> list[dict[str, Any]]:
        table = self.to_arrow()
        names = table.schema.names
        columns = [
            as_codes(name, values) or objects(in_microseconds(values))
            for name, values in zip(names, table.columns, strict=True)
        ]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def to_pandas(self) -> Any:
        return frames.library("pandas").with_numpy_types(self.to_arrow())

    def to_polars(self) -> Any:
        return frames.library("polars").from_arrow(self.to_arrow(), self._doubts)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"Source({', '.join(self._selected or self._offered)})"

    @property
    def _is_whole(self) -> bool:
        return not (self._conditions or self._offset or self._limit is not None or self._row_id)

    def _loaded(self) -> pa.Table:
        if not self._is_whole:
            return pa.Table.from_batches(self._window(), self._schema)
        if self._selected is not None:
            return self._table.load(self._columns()).rename_columns(list(self._selected))
        if isinstance(self._table, Partition):
            return self._table.rows
        return self._table.load(self._offered)

    def _columns(self) -> Sequence[str]:
        return self._offered if self._selected is None else resolve(self._selected, self._offered)

    def _window(self) -> Iterator[pa.RecordBatch]:
        skip, left = self._offset, self._limit
        for whole in self._filtered():
            batch = whole.slice(min(skip, whole.num_rows), left)
            skip = max(0, skip - whole.num_rows)
            if batch.num_rows:
                yield batch
            if left is not None and not (left := left - batch.num_rows):
                return

    def _filtered(self) -> Iterator[pa.RecordBatch]:
        columns, sql = self._columns(), " ".join(self._conditions).casefold()
        named = [name for name in self._offered if _is_named(name, sql)] if sql else []
        read = list(dict.fromkeys(itertools.chain(columns, named))) or self._offered[:1]
        self._table.schema(read)  # one pass for all of them
        refuse_unsettled(*self._table.schema(named).types, but_moments=True)
        names, start = self._schema.names, 0
        for batch in self._table.batches(read):
            rows, batch = batch.select(columns), batch.select(named)
            if self._row_id:
                ids = self._row_ids(start, batch.num_rows)
                start += batch.num_rows
                rows = with_column(rows, ROW_ID, ids)
                batch = with_column(batch, ROW_ID, ids)
            if self._conditions:
                from nifi_udf.kinds.tables.sql import matching  # DuckDB is slow to import

                rows = rows.take(matching(batch, self._conditions, self._offered))
            yield rows.rename_columns(names)

    def _row_ids(self, start: int, count: int) -> pa.Array:
        if isinstance(self._table, Partition):
            return self._table.row_ids.slice(start, count)
        return pa.arange(start, start + count)


def with_column(batch: pa.RecordBatch, name: str, values: pa.Array) -> pa.RecordBatch:
    index = batch.schema.get_field_index(name)
    return batch.append_column(name, values) if index < 0 else batch.set_column(index, name, values)


def _is_named(column: str, sql: str) -> bool:
    name = re.escape(column.casefold().replace('"', '""'))
    return bool(re.search(rf"(?<!\w){name}(?!\w)", sql))


def _count(name: str, value: int, least: int = 0) -> int:
    if not isinstance(value, int) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return value
