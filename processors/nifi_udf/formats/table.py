"""An input table, whatever its format: its columns' names and types, and passes over its rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from nifi_udf.formats.arrays.casting import plain_type
from nifi_udf.formats.arrays.columns import check_shape, find, resolve
from nifi_udf.formats.arrays.spellings import Spellings
from nifi_udf.formats.arrays.text import Guess, parse
from nifi_udf.formats.threads import ahead

BATCH_ROWS = 65_536


class Stored(NamedTuple):
    """What a format's reader gives. `read` starts a pass over the named columns."""

    schema: pa.Schema
    read: Callable[[list[str]], Iterator[pa.RecordBatch]]
    is_text: bool = False  # the format has no types, so they are to be inferred
    cells: Callable[[str], pa.Array | None] | None = None  # each row's, in a column's IVF index
    # A shortcut past `read`: whether these columns' texts are sure to match their patterns.
    all_match: Callable[[Mapping[str, str]], bool] = lambda patterns: False

    @classmethod
    def of(cls, rows: pa.Table) -> "Stored":
        return cls(rows.schema, lambda names: iter(rows.select(names).to_batches(BATCH_ROWS)))


class Table:
    def __init__(
        self,
        stored: Stored,
        types: Mapping[str, pa.DataType] | None = None,
        date_format: str = "",
        index_cells: int = 0,
    ) -> None:
        check_shape(stored.schema)
        self.is_text = stored.is_text
        self.date_format = date_format
        self.index_cells = index_cells  # of the index to build, where there is none
        self.spellings = Spellings()
        self._stored = stored
        self._fields = {field.name: field for field in stored.schema}  # by the function's spelling
        self._guesses: dict[str, Guess] = {}
        self._types: dict[str, pa.DataType] = {}
        if types and self.names:
            found = resolve(types, self.names)
            self._types = dict(zip(found, types.values(), strict=True))

    @property
    def names(self) -> list[str]:
        return list(self._fields)

    def require(self, wanted: Iterable[str]) -> None:
        """Check that the columns exist, and spell them as wanted from now on."""
        unique = list(dict.fromkeys(wanted))
        others = [name for name in self.names if name not in unique]
        lacking = [name for name in unique if name not in self._fields]
        if not all(find(name, others) for name in lacking):
            resolve(lacking, self.names)
        spelling = dict(zip(resolve(lacking, others), lacking, strict=True))
        self._fields = {spelling.get(name, name): field for name, field in self._fields.items()}

    def is_untyped(self, name: str) -> bool:
        return self.is_text and self._fields[name].name not in self._types

    def keep_text(self, name: str) -> None:
        if (found := find(name, self.names)) and self.is_untyped(found):
            self._types[self._fields[found].name] = pa.string()

    def is_empty(self) -> bool:
        return not self.names or not any(batch.num_rows for batch in self.raw(self.names[:1]))

    def schema(self, names: Sequence[str]) -> pa.Schema:
        """The first time, this costs a text format a pass."""
        self._infer(names, self.raw)
        return pa.schema([(name, self._type(name)) for name in names])

    def raw(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """The columns as they are stored."""
        for batch in self._stored.read([self._fields[name].name for name in names]):
            if batch.num_rows:
                yield batch.rename_columns(list(names))

    def raw_schema(self, names: Sequence[str]) -> pa.Schema:
        return pa.schema([(name, plain_type(self._fields[name].type)) for name in names])

    def typed(self, batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
        """The columns of a raw batch that `schema` names, with its types."""
        arrays = [
            values
            if (values := batch[field.name]).type == field.type
            else parse(field.name, values, field.type, self.date_format)
            for field in schema
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=schema) if arrays else batch.select([])

    def batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        schema = self.schema(names)
        inferred = [f.name for f in schema if f.type == pa.int64() and self.is_untyped(f.name)]

        def typed(batch: pa.RecordBatch) -> pa.RecordBatch:
            rows = self.typed(batch, schema)
            for name in inferred:
                if rows[name].null_count == batch[name].null_count:  # or "" has become null
                    self.spellings.remember(rows[name], batch[name])
            return rows

        batches = map(typed, self.raw(names))
        return batches if self.is_text else ahead(batches)  # CSV has threads of its own

    def load(self, names: Sequence[str]) -> pa.Table:
        """The columns in memory, in one pass."""
        batches = list(self.raw(names))
        self._infer(names, lambda _: batches)
        schema = self.schema(names)
        return pa.Table.from_batches([self.typed(batch, schema) for batch in batches], schema)

    def cells(self, name: str) -> pa.Array | None:
        return self._stored.cells(self._fields[name].name) if self._stored.cells else None

    def spoilers(self) -> dict[str, str]:
        """The columns that are text against appearances, each with a value that made it so."""
        return {name: guess.spoiler for name, guess in self._guesses.items() if guess.spoiler}

    def _type(self, name: str) -> pa.DataType:
        field = self._fields[name]
        if field.name in self._types:
            return self._types[field.name]
        return self._guesses[field.name].type if self.is_text else plain_type(field.type)

    def _infer(
        self, names: Sequence[str], read: Callable[[list[str]], Iterable[pa.RecordBatch]]
    ) -> None:
        guesses = {
            name: Guess(self.date_format)
            for name in names
            if self.is_untyped(name) and self._fields[name].name not in self._guesses
        }
        for index, batch in enumerate(read(list(guesses)) if guesses else ()):
            for name, guess in guesses.items():
                guess.add(batch[name])
            unsure = {self._fields[n].name: g.harmless for n, g in guesses.items() if not g.settled}
            if not unsure or (index == 0 and self._stored.all_match(unsure)):
                break
        self._guesses |= {self._fields[name].name: guess for name, guess in guesses.items()}


class Partition(NamedTuple):
    """Rows in memory and their numbers in the input: all that one call needs."""

    rows: pa.Table
    row_ids: pa.Array

    def schema(self, names: Sequence[str]) -> pa.Schema:
        return self.load(names).schema

    def batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        yield from self.load(names).to_batches(BATCH_ROWS)

    def load(self, names: Sequence[str]) -> pa.Table:
        return self.rows.select(names)


def rebatched(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """Batches of exactly `rows` rows, but for the last."""
    held: list[pa.RecordBatch] = []
    count = 0
    for batch in batches:
        while count + batch.num_rows >= rows:
            head, batch = batch.slice(0, rows - count), batch.slice(rows - count)
            yield pa.concat_batches([*held, head]) if held else head
            held, count = [], 0
        if batch.num_rows:
            held.append(batch)
            count += batch.num_rows
    if held:
        yield pa.concat_batches(held)


def gathered(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """Joins small batches until they have about `size` bytes, since each costs a writer."""
    held: list[pa.RecordBatch] = []
    total = 0
    for batch in batches:
        if batch.num_rows:
            held.append(batch)
            total += batch.nbytes + 256 * batch.num_columns
        if total >= size:
            yield pa.concat_batches(held) if len(held) > 1 else held[0]
            held, total = [], 0
    if held:
        yield pa.concat_batches(held)
