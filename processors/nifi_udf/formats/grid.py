"""What CSV and Excel share: cells of text under a header."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from nifi_udf.core.errors import ContentError
from nifi_udf.formats.arrays import spellings
from nifi_udf.formats.arrays.columns import check_limits, folded, listed
from nifi_udf.formats.arrays.spellings import Fractions
from nifi_udf.formats.stored import Stored

SAMPLE_ROWS = 30
_WORD, _YEAR, _ADDRESS = "word", "year", "address"
_DIGIT = re.compile(r"[\d@]|://")  # or what else no word has
_UNIT = re.compile(
    rf"(?i)(in )?([kmt]?({spellings.UNIT.pattern})|[kmc]?[gmlswv]|kwh|[ht]|min|lbs?|pcs|units?|stk"
    r"|°[cf])\.?|\[.{1,9}\]|\(.{1,9}\)"
)
UNITS = "has units, and no values; delete it, or set it aside with on_error=[Skip(ContentError)]"

Cells = Sequence[str]


class Grid(NamedTuple):
    header: list[str]
    rows: Callable[[], Iterator[pa.RecordBatch]]  # all columns, of the rows below the header
    all_match: Callable[[list[str | None]], bool] = lambda patterns: False
    types: Mapping[int, pa.DataType] = {}  # those that the format knows, by place
    decimal: str = ""
    line_of: Callable[[int], int | None] = lambda row: None
    filename: str = ""
    fractions: Mapping[int, Fractions] = {}
    quoted: Collection[int] = ()
    doubts: Mapping[int, str] = {}


def _united_fractions(found: Iterable[tuple[str, Fractions]]) -> dict[str, Fractions]:
    """Files that spell a column's fractions in two ways put it in doubt."""
    united: dict[str, Fractions] = {}
    for name, each in found:
        first = united.setdefault(name, each)
        if each.is_in_doubt or each.mark != first.mark:
            united[name] = Fractions(first.mark, each.text or first.text, is_in_doubt=True)
    return united


def width(cells: Cells) -> int:
    return sum(map(bool, map(str.strip, cells)))


def is_plain_start(first: Cells, second: Cells) -> bool:
    """Whether these two rows are enough to see that the first is the header."""
    if not width(first) == len(first) == len(second) or _DIGIT.search("".join(first)):
        return False
    return any(map(str.isdigit, second)) or not set(map(_kind, second)) <= {_WORD, None}


def header_of(
    rows: Sequence[tuple[int, Cells]], chosen: int | None, expected: Collection[str] = ()
) -> tuple[list[str], int]:
    """The columns' names, and how many of `rows` they and any title take.

    Args:
        rows: A file's first rows that aren't blank, each with its line.
        chosen: The header's line, 0 for none, or None to find it.
        expected: Names that the function knows, one of which shows a row to be the header.
    """
    lines, cells = [line for line, _ in rows], [each for _, each in rows]
    check_limits(columns=len(cells[0]))
    if chosen == 0:
        return [f"column_{place + 1}" for place in range(len(cells[0]))], 0
    if chosen:
        at = sum(line < chosen for line in lines)
        if at == len(rows):
            raise ContentError(f"The table ends before line {chosen}; check Header Line")
    elif len(rows) > 1 and is_plain_start(*cells[:2]):
        at = 0
    else:
        left = min(len(list(itertools.takewhile(_is_blank, each))) for each in cells)
        table = [each[left:] for each in cells]  # which may start in column B
        at = 0 if not left and _has_index(table) else _title_length(lines, table)
        if not has_any(cells[at], expected):
            _refuse_doubtful_header(lines[at:], table[at:])
    return [cell.strip() for cell in cells[at]], at + 1


def has_any(cells: Cells, names: Collection[str]) -> bool:
    return not set(map(folded, names)).isdisjoint(folded(cell.strip()) for cell in cells)


def names_values(rows: Sequence[Cells]) -> bool:
    """Whether the first row has a word above each column of values, and there is one."""
    places = _value_columns(rows[1:])
    return bool(places) and all(at < len(rows[0]) and _kind(rows[0][at]) == _WORD for at in places)


def has_units(rows: Sequence[Cells]) -> bool:
    """Whether the first row has nothing but units, and one stands above a column of values."""
    if len(rows) < 2:
        return False
    units = {at: cell.strip() for at, cell in enumerate(rows[0]) if not _is_missing(cell)}
    if not all(_UNIT.fullmatch(each) and _kind(each) == _WORD for each in units.values()):
        return False
    return not units.keys().isdisjoint(_value_columns(rows[1:]))


def _is_blank(cell: str) -> bool:
    return not cell.strip()


def _has_index(rows: list[Cells]) -> bool:
    """Whether only the first column lacks a name, as pandas writes it."""
    return _is_blank(rows[0][0]) and width(rows[0]) + 1 == len(rows[0]) >= max(map(len, rows[:2]))


def _title_length(lines: list[int], rows: list[Cells]) -> int:
    """How many rows stand above a table that is plain to see.

    That is a row of names, wider than all above it, as are most rows below. Values lie under it,
    or a blank line above.
    """
    for at in range(1, len(rows)):
        above, below = max(map(width, rows[:at])), rows[at + 1 :]
        if width(rows[at]) <= above:
            continue
        is_apart = lines[at] > lines[at - 1] + 1
        # A header may lack a name, and the row below it is then no header.
        lacks_one = not is_apart and 1 < above == width(rows[at]) - 1 < len(rows[at - 1])
        is_wider = 2 * sum(width(row) > above for row in below) >= len(below)
        is_names = _WORD in (kinds := set(map(_kind, rows[at]))) and kinds <= {_WORD, _YEAR, None}
        if is_names and is_wider and not lacks_one and (is_apart or _value_columns(below)):
            return at
        if above == 1 and is_wider:
            raise ContentError(
                f"Line {lines[0]} has one name, {''.join(rows[0])[:60]!r}, but the rows below have "
                "more values. If it is a title, set Header Line to the header's line; if a value "
                "holds the separator, quote it or set CSV Separator"
            )
        break
    return 0


def _refuse_doubtful_header(lines: list[int], rows: list[Cells]) -> None:
    header, below = list(map(_kind, rows[0])), _value_columns(rows[1:])
    over = [(header[place], kind) for place, kind in below.items() if place < len(header)]
    # Years or days may name columns of numbers, and pandas names columns 0, 1, 2.
    is_alike = any(own == kind or (own, kind) == (spellings.NUMBER, _YEAR) for own, kind in over)
    is_alike = is_alike or (len(rows) == 1 and spellings.NUMBER in header)
    names = [cell for cell in rows[0] if cell]
    is_counted = len(names) > 2 and names == list(map(str, range(len(names))))
    if is_alike and not is_counted and not any(own == _WORD for own, _ in over):
        raise ContentError(
            f"The table seems to have no header, as line {lines[0]} holds values: "
            f"{listed(rows[0][:8])}. Set Header Line to 0 if so, and otherwise to {lines[0]}"
        )
    for at in range(1, min(len(rows) - 2, 6)) if len(header) > 1 else ():
        is_names = rows[at] != rows[0] and not _DIGIT.search("".join(rows[at]))
        if not is_names or (at > 1 and lines[at] == lines[at - 1] + 1):
            continue
        if names_values(rows[at:]) and not has_units(rows[at:]):
            raise ContentError(
                f"Line {lines[0]} may be a title, or line {lines[at]} a second header: "
                f"{listed(rows[at][:8])}. Set Header Line to the one with the columns' names"
            )


def _value_columns(rows: Sequence[Cells]) -> dict[int, str]:
    """The places of the columns that hold no words, and what they mostly hold."""
    found = {}
    for place, cells in enumerate(itertools.zip_longest(*rows[:10], fillvalue="")):
        kinds = list(filter(None, map(_kind, cells)))
        if kinds and _WORD not in kinds:
            found[place] = max(kinds, key=kinds.count)
    return found


def _is_missing(cell: str) -> bool:
    return not (text := spellings.cleaned(cell)) or text.lower() in spellings.MISSING


def _kind(cell: str) -> str | None:
    if _is_missing(cell):
        return None
    text = spellings.cleaned(cell)
    if len(text) > spellings.MAX_LENGTH or not _DIGIT.search(text):
        return _WORD
    if re.fullmatch(r"(19|20)\d\d", text):
        return _YEAR
    if re.fullmatch(r"[^\s@]+@[^\s@.]+\.\S+|\w+://\S+", text):
        return _ADDRESS
    fitting = (each for each in spellings.readings(spellings.Conventions()) if each.plain(text))
    return next((each.family for each in fitting), _WORD)


def united(grids: Sequence[Grid]) -> Stored:
    """Files with the same columns, in any order and letter case, as one table."""
    places = [_places(grid) for grid in grids]
    names = list(places[0]) if places else []
    for index, own in enumerate(places[1:], 1):
        spell = str if sorted(own) == sorted(names) else folded
        if sorted(map(spell, own)) != sorted(map(spell, names)):
            raise ContentError(
                f"The merged tables have different columns: {grids[0].filename!r} has "
                f"{listed(names)}, and {grids[index].filename!r} has {listed([*own])}"
            )
        found = {spell(name): place for name, place in own.items()}
        places[index] = {name: found[spell(name)] for name in names}
    pairs = list(zip(grids, places, strict=True))

    def read(wanted: list[str]) -> Iterator[pa.RecordBatch]:
        for grid, place in pairs:
            for batch in grid.rows():
                yield batch.select([place[name] for name in wanted]).rename_columns(wanted)

    def all_match(patterns: Mapping[str, str]) -> bool:
        for grid, place in pairs:
            placed = {place[name]: pattern for name, pattern in patterns.items()}
            if not grid.all_match([placed.get(index) for index in range(len(grid.header))]):
                return False
        return True

    decimals = {grid.decimal for grid in grids}
    return Stored(
        pa.schema([(name, pa.string()) for name in names]),
        read,
        untyped=set(names),
        types={n: g.types[at] for g, place in pairs for n, at in place.items() if at in g.types},
        quoted={n for g, place in pairs if g.quoted for n, at in place.items() if at in g.quoted},
        doubts={n: g.doubts[at] for g, own in pairs for n, at in own.items() if at in g.doubts},
        decimal=decimals.pop() if len(decimals) == 1 else "",
        fractions=_united_fractions(
            (n, g.fractions[at])
            for g, place in pairs
            for n, at in place.items()
            if at in g.fractions
        ),
        line_of=grids[0].line_of if len(grids) == 1 else lambda row: None,
        headings={},
        all_match=all_match,
    )


def _places(grid: Grid) -> dict[str, int]:
    """Each column's place. One with no name gets one, unless it has no values either."""
    unused = {place for place, name in enumerate(grid.header) if not name}
    for batch in grid.rows() if unused else ():
        if not (unused := {at for at in unused if not any(batch[at].unique().to_pylist())}):
            break
    places: dict[str, int] = {}
    given, counts = set(grid.header), dict[str, int]()
    for place, own in enumerate(grid.header):
        name = base = own or f"column_{place + 1}"
        while name in places or (name != own and name in given):
            counts[base] = counts.get(base, 1) + 1
            name = f"{base}_{counts[base]}"
        if place not in unused:
            places[name] = place
    return places
