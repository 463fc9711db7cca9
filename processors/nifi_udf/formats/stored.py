"""A table as its format stores it: what every reader gives."""

import bisect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.formats.arrays.nested import Path
from nifi_udf.formats.arrays.spellings import Fractions
from nifi_udf.formats.batches import BATCH_ROWS


class Stored(NamedTuple):
    """What a format's reader gives. `read` starts a pass over the named columns."""

    schema: pa.Schema
    read: Callable[[list[str]], Iterator[pa.RecordBatch]]
    untyped: Collection[str] = ()  # the string columns whose type follows from their spelling
    types: Mapping[str, pa.DataType] = {}  # of those among them whose type the format knows
    decimal: str = "."  # the decimal separator to take where both fit, if the format implies one
    fractions: Mapping[str, Fractions] = {}  # the columns with numbers that the format spells
    quoted: Collection[str] = ()  # the untyped columns whose values the file marks as text
    numbers: Mapping[str, Sequence[Path]] = {}  # where text stands for the format's own numbers
    doubts: Mapping[str, str] = {}  # why a column can't be used until Input Schema names it
    advice: str = ""  # for when a column is missing
    original: pa.DataType | None = None  # of ORIGINAL, if `read` has that: each row as it came
    beside_original: Collection[str] = ()  # the columns that are not part of it
    # Asks `read` to give a column of fractions as their text from now on. True if it will.
    as_text: Callable[[str], bool] = lambda name: False
    json_of: Callable[[pa.Array, str], pa.Array] | None = None  # a column's, given ORIGINAL
    details: Any = None  # what else the format's writer needs to know of the input
    line_of: Callable[[int], int | None] = lambda row: None
    headings: Mapping[str, str] | None = None  # with a header: those that are written with padding
    cells: Callable[[str], pa.Array | None] | None = None  # each row's, in a column's IVF index
    # A shortcut past `read`: whether these columns' texts are sure to match their patterns.
    all_match: Callable[[Mapping[str, str]], bool] = lambda patterns: False
    members: Sequence[tuple[str, Callable[[], "Stored"]]] = ()  # if several files make it up
    row_name: str = "row"
    left_out: Sequence[int] = ()  # the input's rows that `read` passes over, in order

    @classmethod
    def of(cls, rows: pa.Table) -> "Stored":
        return cls(rows.schema, lambda names: iter(rows.select(names).to_batches(BATCH_ROWS)))

    def without(self, rows: Sequence[int]) -> "Stored":
        def read(names: list[str]) -> Iterator[pa.RecordBatch]:
            end = 0
            for batch in self.read(names):
                start, end = end, end + len(batch)
                gone = rows[bisect.bisect_left(rows, start) : bisect.bisect_left(rows, end)]
                is_gone = pc.is_in(pa.arange(start, end), pa.array(gone, pa.int64()))
                yield batch.filter(pc.invert(is_gone))

        return self._replace(read=read, left_out=rows)

    def number(self, row: int) -> int:
        """A row's number in the input, given its number among those that are read."""
        gone = self.left_out
        return row + bisect.bisect_right(range(len(gone)), row, key=lambda at: gone[at] - at)

    def place(self, row: int) -> str:
        """Where a person would look for a row. It costs a pass."""
        row = self.number(row)
        for filename, read in self.members:
            names = (member := read()).schema.names[:1]
            count = sum(map(len, member.read(names))) if names else 0
            if row < count:
                return f"{member.place(row)} of {filename!r}"
            row -= count
        line = self.line_of(row)
        return f"line {line:,}" if line else f"{self.row_name} {row + 1:,}"

    def place_of(self, name: str, value: str) -> str:
        row = 0
        for batch in self.read([name]):
            if (index := pc.index(batch[0], value).as_py()) >= 0:
                return self.place(row + index)
            row += batch.num_rows
        raise AssertionError(value)
