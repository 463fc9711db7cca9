"""Finds the input's row for each row of a udtf's result, so that its values can leave as they came.

The function may have filtered, sorted or rebuilt the rows, so they are known only by their values.
"""

import array
import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.formats.arrays.casting import UNFIT, cast, is_binary, plain_type, quick_cast
from nifi_udf.formats.arrays.columns import ORIGINAL, find
from nifi_udf.formats.common import Options
from nifi_udf.formats.records import json_values
from nifi_udf.formats.table import Table

# Of an input whose rows leave in another order, as it is then held in memory.
MAX_ROWS, MAX_BYTES = 2_000_000, 256 << 20


class Found(NamedTuple):
    rows: list[bytes | None]  # as they came
    untouched: dict[str, list[bool]]  # for each column, whether a row has its origin's value


class _Changed(Exception):
    """Names a column whose values in the input don't fit its type in the result."""


class Origins:
    """For the columns of `schema`, which the input has too."""

    def __init__(self, table: Table, schema: pa.Schema) -> None:
        self._table = table
        self._start(schema)
        self._index: _Index | None = None
        self._searched = self._next_review = 0  # counts of rows

    @classmethod
    def of(cls, table: Table, schema: pa.Schema) -> "Origins":
        """The same one for all of an input's outputs that have these columns."""
        if schema not in table.origins:
            read = pa.schema([field for field in schema if table.was_read(field.name)])
            table.origins[schema] = cls(table, read)
        origins: Origins = table.origins[schema]
        return origins

    def find(self, result: pa.RecordBatch) -> Found:
        try:
            return self._find(result)
        except _Changed as changed:
            self._start(self._schema.remove(self._schema.get_field_index(changed.args[0])))
            return self.find(result)

    def _start(self, schema: pa.Schema) -> None:
        self._schema = schema
        self._coming = self._read()
        self._ahead: list[pa.RecordBatch] = []
        self._is_in_step = True
        self._naming: list[str] = schema.names  # the columns that tell which row it is

    def _find(self, result: pa.RecordBatch) -> Found:
        names, count = self._schema.names, len(result)
        if not names:
            return Found([None] * count, {})
        same: list[str] = []
        rows: Any = self._next(count) if self._is_in_step else None
        if rows is not None:
            same = [name for name in names if rows[name].equals(result[name])]
        if same != names and self._whole is not None:
            self._is_in_step = False
            return self._search(self._whole, _keys(result.select(names)))
        self._is_in_step = bool(same)
        originals = rows[ORIGINAL].to_pylist() if same else [None] * count
        return Found(originals, {name: [name in same] * count for name in names})

    def _read(self) -> Iterator[pa.RecordBatch]:
        """The input, in the result's types."""
        names = self._schema.names
        seen = self._table.schema(names)
        for raw in self._table.raw([*names, ORIGINAL]):
            columns = map(_cast, self._table.typed(raw, seen).columns, self._schema)
            yield pa.RecordBatch.from_arrays([*columns, raw[ORIGINAL]], [*names, ORIGINAL])

    def _next(self, count: int) -> pa.RecordBatch | None:
        while sum(map(len, self._ahead)) < count:
            if (batch := next(self._coming, None)) is None:
                return None
            self._ahead.append(batch)
        rows = pa.concat_batches(self._ahead) if len(self._ahead) > 1 else self._ahead[0]
        self._ahead = [rows[count:]] if len(rows) > count else []
        return rows[:count]

    @functools.cached_property
    def _whole(self) -> pa.RecordBatch | None:
        batches, count, size = [], 0, 0
        for batch in self._read():
            count, size = count + len(batch), size + batch.nbytes
            if count > MAX_ROWS or size > MAX_BYTES:
                return None
            batches.append(batch)
        return pa.concat_batches(list(map(_keys, batches))) if batches else None

    def _search(self, whole: pa.RecordBatch, keys: pa.RecordBatch) -> Found:
        self._index = self._index or _Index(whole.select(self._naming))
        places = self._index.take(keys.select(self._naming))
        self._searched += len(keys)
        if places.null_count and self._searched >= self._next_review:
            # A column with new values was computed. To look costs a pass, so it is done seldom.
            self._next_review = 2 * self._searched
            known = [n for n in self._naming if not pc.is_in(keys[n], whole[n]).false_count]
            if known and known != self._naming:
                self._naming, self._index = known, _Index(whole.select(known))
                places = self._index.take(keys.select(known))
        rows, is_found = whole.take(places), places.is_valid().to_pylist()
        untouched = {}
        for name in self._schema.names:
            triples = zip(is_found, rows[name].to_pylist(), keys[name].to_pylist(), strict=True)
            untouched[name] = [found and before == after for found, before, after in triples]
        return Found(rows[ORIGINAL].to_pylist(), untouched)


class _Index:
    """Rows' numbers by their values. Rows that are alike are given in turn."""

    def __init__(self, keys: pa.RecordBatch) -> None:
        self._first: dict[int, int] = {}
        self._following = array.array("q", _hashes(keys))
        for row in reversed(range(len(keys))):
            key = self._following[row]
            self._following[row] = self._first.get(key, row)
            self._first[key] = row

    def take(self, keys: pa.RecordBatch) -> pa.Array:
        places = []
        for key in _hashes(keys):
            places.append(row := self._first.get(key))
            if row is not None:
                self._first[key] = self._following[row]
        return pa.array(places, pa.int64())


def shared_columns(schema: pa.Schema, options: Options) -> list[pa.Field]:
    """The columns that a udtf may have passed through. Input Schema converts those it names."""
    table = options.input
    if not table or table.original is None or ORIGINAL in schema.names:
        return []
    stored = table.stored
    converted = {find(name, stored.schema.names) for name in options.types}
    names = set(stored.schema.names) - converted - set(stored.beside_original)
    return [field for field in schema if field.name in names]


def _hashes(keys: pa.RecordBatch) -> Iterator[int]:
    parts = (keys[start : start + 8192] for start in range(0, len(keys), 8192))
    rows = (zip(*(each.to_pylist() for each in part.columns), strict=True) for part in parts)
    return map(hash, itertools.chain.from_iterable(rows))


def _keys(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The values as texts, which are equal only where the values are."""

    def texts(values: pa.Array) -> pa.Array:
        kind = plain_type(values.type)
        if pa.types.is_nested(kind) or is_binary(kind) or kind == pa.uuid():
            return pa.array(map(repr, json_values(values)), pa.string())
        return quick_cast(values, pa.string())

    names = batch.schema.names
    return pa.record_batch([batch[n] if n == ORIGINAL else texts(batch[n]) for n in names], names)


def _cast(values: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return cast(values, field.type)
    except UNFIT:
        raise _Changed(field.name) from None
