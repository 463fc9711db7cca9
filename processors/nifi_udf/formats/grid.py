"""What CSV and Excel share: cells of text under a header."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ContentError
from nifi_udf.formats.arrays.columns import check_limits, folded, listed
from nifi_udf.formats.arrays.text import blank_as_null
from nifi_udf.formats.table import Stored


class Grid(NamedTuple):
    header: list[str]
    rows: Callable[[], Iterator[pa.RecordBatch]]  # all columns, of the rows below the header
    all_match: Callable[[list[str | None]], bool] = lambda patterns: False


def width(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def header_of(rows: Sequence[Sequence[str]], line: int, *, chosen: bool) -> list[str]:
    """The first of a file's first rows, which lies at `line`, unless it is a title."""
    first, *others = rows
    check_limits(columns=len(first))
    is_index = len(first) == 2 and not first[0].strip()  # as pandas writes one column
    if not chosen and width(first) == 1 and not is_index and any(width(r) > 1 for r in others[:5]):
        raise ContentError(
            f"Line {line} has one name, {''.join(first)[:60]!r}, but the rows below have more "
            "values. If it is a title, set Header Line to the header's line; if a value holds "
            "the separator, quote it or set CSV Separator"
        )
    return [cell.strip() for cell in first]


def united(grids: Sequence[Grid]) -> Stored:
    """Files with the same columns, in any order and letter case, as one table."""
    layouts = [_layout(grid) for grid in grids]
    names = [name for name, _ in layouts[0]] if layouts else []
    places = []
    for layout in layouts:
        own = [name for name, _ in layout]
        spell = str if sorted(own) == sorted(names) else folded
        if sorted(map(spell, own)) != sorted(map(spell, names)):
            raise ContentError(
                f"The merged tables have different columns: {listed(names)}, and {listed(own)}"
            )
        found = {spell(name): index for name, index in layout}
        places.append({name: found[spell(name)] for name in names})

    def read(wanted: list[str]) -> Iterator[pa.RecordBatch]:
        for grid, place in zip(grids, places, strict=True):
            for batch in map(_without_empty_rows, grid.rows()):
                yield pa.record_batch([batch[place[name]] for name in wanted], names=wanted)

    def all_match(patterns: Mapping[str, str]) -> bool:
        for grid, place in zip(grids, places, strict=True):
            placed = {place[name]: pattern for name, pattern in patterns.items()}
            if not grid.all_match([placed.get(index) for index in range(len(grid.header))]):
                return False
        return True

    schema = pa.schema([(name, pa.string()) for name in names])
    return Stored(schema, read, is_text=True, all_match=all_match)


def _layout(grid: Grid) -> list[tuple[str, int]]:
    """Names and places. A column with no name gets one, unless it has no values either."""
    unused = {index for index, name in enumerate(grid.header) if not name}
    for batch in grid.rows() if unused else ():
        if not (unused := {i for i in unused if batch[i].null_count == batch.num_rows}):
            break
    names = enumerate(grid.header)
    return [(name or f"column_{i + 1}", i) for i, name in names if i not in unused]


def _without_empty_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Quoted cells can be empty too. But a lone `""` is how one column keeps a row."""
    filled = None
    for column in batch.columns:
        cells = blank_as_null(column) if batch.num_columns > 1 else column
        if not cells.null_count:
            return batch
        filled = cells.is_valid() if filled is None else pc.or_(filled, cells.is_valid())
    return batch.filter(filled)
