"""Finds the rows of CSV or Excel that sum up others, which a function would count twice."""

import functools
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ContentError
from nifi_udf.formats.arrays.decision import Decision
from nifi_udf.formats.arrays.spellings import Conventions, cleaned, number
from nifi_udf.formats.common import Options
from nifi_udf.formats.grid import Grid

FAIL, KEEP, DROP = "Fail", "Keep", "Drop"

_WORDS = (
    "(?:grand |sub-? ?)?tota+l(?:s|e|t|es| g.n.ral| general| geral)?|sous-total|sum"
    "|(?:gesamt|rechnungs|end)betrag"
    "|(?:gesamt|zwischen|end)?summe|(?:ins)?gesamt|(?:gesamt)?ergebnis|i alt|razem|celkem|toplam"
    "|summa|suma|somme|yhteensä|итого|всего|[合総总小]計|[合总小]计|합계"
)
_LABEL = re.compile(rf"(?im)^\W*(?:{_WORDS})\W*$")
_IN_LABEL = re.compile(  # as in Total 2024, or North Total
    rf"(?im)^[ *=-]*(?:{_WORDS})(?:[\s:*]|$)| (?:{_WORDS})[ :]*$"
)
_LAST = 4  # rows with figures, as the likes of tax may follow a total
_NOTES = 50  # rows with none, below those
_FIGURE = re.compile(r"(?m)^[^\d\n]{0,5}\d[^a-zA-Z\n]*.{0,4}$")
_TELLING_DIGITS = 4  # a number with so many is seldom a sum by chance
_SECTIONS = 200  # of rows between totals, which one more may sum up

Cells = Sequence[str | None]
_Key = tuple[int, str]  # a column's place, and a decimal separator


class _Candidate(NamedTuple):
    row: int
    cells: Cells
    numbers: dict[_Key, float]
    above: dict[_Key, float]  # the sums


def is_labelled(cells: Cells) -> bool:
    return bool(_LABEL.search("\n".join(filter(None, cells))))


def settled(grid: Grid, options: Options) -> Grid:
    """The grid without its totals, or one that fails at the end of a pass if it has any."""
    if options.totals == KEEP:
        return grid
    if options.totals == DROP:
        ends = _Ends()
        for batch in grid.rows():
            ends.add(batch)
        return _without(grid, sorted(each.row for each in _totals(grid, ends)))
    is_checked = False

    def rows() -> Iterator[pa.RecordBatch]:
        nonlocal is_checked
        ends = _Ends()
        for batch in grid.rows():
            yield batch
            if not is_checked:
                ends.add(batch)
        if not is_checked and (found := next(_totals(grid, ends), None)):
            line = grid.line_of(found.row)
            raise ContentError(
                f"{f'Line {line:,}' if line else f'Row {found.row + 1:,}'} of {grid.filename!r}, "
                f"{', '.join(filter(None, found.cells))[:100]!r}, is a total of other rows, so a "
                f"sum would count them twice. Set Totals Row to {DROP}, or to {KEEP} if the "
                "function expects it"
            )
        is_checked = True

    return grid._replace(rows=rows)


def _without(grid: Grid, dropped: list[int]) -> Grid:
    def rows() -> Iterator[pa.RecordBatch]:
        start, unwanted = 0, pa.array(dropped, pa.int64())
        for batch in grid.rows():
            numbers = pa.arange(start, start := start + len(batch))
            yield batch.filter(pc.invert(pc.is_in(numbers, unwanted)))

    def line_of(row: int) -> int | None:
        for each in dropped:
            row += each <= row
        return grid.line_of(row)

    return grid._replace(rows=rows, line_of=line_of) if dropped else grid


class _Ends:
    """A table's first and last rows. Only if one looks like a total are all rows searched."""

    def __init__(self) -> None:
        self.count = 0
        self.first: Cells = ()
        self.last: list[Cells] = []  # down to the last row with a figure
        self.notes: list[Cells] = []  # below that

    def add(self, batch: pa.RecordBatch) -> None:
        rows = _rows(batch if len(batch) <= 16 else batch.slice(len(batch) - _LAST))
        if len(rows) < len(batch) and not _has_figure(rows[-1]):
            rows = _rows(batch.slice(max(0, len(batch) - _LAST - _NOTES)))
        if rows and not self.first:
            self.first = rows[0] if len(rows) == len(batch) else _rows(batch.slice(0, 1))[0]
        rows = [*self.last, *self.notes, *rows]
        below = itertools.takewhile(lambda row: not _has_figure(row), reversed(rows[-_NOTES:]))
        end = max(len(rows) - len(list(below)), 1)
        self.last, self.notes = rows[:end][-_LAST:], rows[end:]
        self.count += len(batch)

    @property
    def end(self) -> int:
        """How many rows stand above the notes."""
        return self.count - len(self.notes)

    @property
    def numeric_keys(self) -> list[_Key]:
        columns = zip(self.first, *self.last, strict=True)
        figures = [[cleaned(c) for c in cells if c and re.search(r"\d", c)] for cells in columns]
        return [
            (at, mark)
            for at, texts in enumerate(figures)
            for mark in ".,"
            if texts and all(number(mark, each) for each in texts)
        ]

    @property
    def ends_in_bare_numbers(self) -> bool:
        """Whether the last row has no words, and nothing where the first row starts."""
        left = next((at for at, cell in enumerate(self.first) if cell), 0)
        cells = self.last[-1]
        return not cells[left] and not re.search(r"[^\W\d]{4}", " ".join(filter(None, cells)))

    @property
    def ends_in_a_label(self) -> bool:
        """Whether the last row starts with words and a figure, and has a gap."""
        *above, cells = self.last
        if all(cells) or not any(cells):
            return False
        label, *rest = filter(None, cells)
        columns = zip(cells, self.first, *above, strict=True)
        has_gap = any(not own and all(others) for own, *others in columns)
        return has_gap and not _has_figure([label]) and _has_figure(rest[:1])


def _rows(batch: pa.RecordBatch) -> list[Cells]:
    return list(zip(*map(pa.Array.to_pylist, batch.columns), strict=True))


def _has_figure(cells: Cells) -> bool:
    return bool(_FIGURE.search("\n".join(filter(None, cells))))


def _totals(grid: Grid, ends: _Ends) -> Iterator[_Candidate]:
    is_bare = ends.end > 2 and ends.ends_in_bare_numbers
    may_end_in_one = is_bare or (ends.end > 3 and ends.ends_in_a_label)
    if ends.end < 2 or not (may_end_in_one or _has_label(itertools.chain(ends.first, *ends.last))):
        return
    keys = ends.numeric_keys
    candidates, sums, filled = _candidates(grid.rows(), keys, ends.end, may_end_in_one)
    counted = dict.fromkeys(keys, 0.0)  # the totals so far, which later ones don't include
    starts = [(0, counted)]  # each section's first row, and the sums above it
    for each in sorted(candidates, key=lambda each: each.row == 0):
        end, above = each.row, {key: each.above[key] - counted[key] for key in keys}
        if each.row == 0:  # a total in the first row is of all the others
            end = ends.end - 1
            above = {key: sums[key] - counted[key] - each.numbers.get(key, 0) for key in keys}
        sections = [
            (end - start, {key: above[key] - before[key] for key in keys})
            for start, before in [starts[0], *starts[-_SECTIONS:]]
        ]
        has_gaps = not all(each.cells[at] for at in filled)
        if _is_total(each, sections, has_gaps, each.row >= ends.end - _LAST, is_bare):
            yield each
            counted = {key: counted[key] + each.numbers.get(key, 0) for key in keys}
            starts.append((each.row + 1, above))


def _is_total(
    row: _Candidate,
    sections: list[tuple[int, dict[_Key, float]]],
    has_gaps: bool,
    is_last: bool,
    is_bare: bool,
) -> bool:
    """The plainer its label, the less it takes. Each section has a count of rows, and sums."""

    def adding_up(least_rows: int, tolerance: float = 1e-9) -> set[int]:
        return {
            at
            for count, sums in sections
            for (at, mark), value in row.numbers.items()
            if count >= least_rows
            and value
            and math.isclose(value, sums[at, mark], rel_tol=tolerance)
        }

    if is_labelled(row.cells):  # its figures may be rounded, or include rows that are gone
        return bool(adding_up(1, 1e-3) or (has_gaps and is_last and row.numbers))
    numeric = {at for at, _ in row.numbers}
    if not _has_label(row.cells):
        if not has_gaps or is_bare:
            return has_gaps and bool(adding_up(2))
        sums, words = adding_up(3), sum(not _has_figure([each]) for each in filter(None, row.cells))
        digits = (re.sub(r"\D", "", row.cells[at] or "").strip("0") for at in sums)
        is_no_chance = any(len(each) >= _TELLING_DIGITS for each in digits)
        return is_no_chance or (words == 1 and bool(sums) and sums == numeric)
    if has_gaps:
        return bool(adding_up(1))
    return bool(numeric) and adding_up(2) == numeric  # or Total Recall


def _has_label(cells: Iterable[str | None]) -> bool:
    return bool(
        _IN_LABEL.search("\n".join([each for each in cells if each and not each.isdigit()]))
    )


def _candidates(
    batches: Iterable[pa.RecordBatch], keys: list[_Key], end: int, with_last: bool
) -> tuple[list[_Candidate], dict[_Key, float], set[int]]:
    """Of the rows above `end`: those with a label, the sums, and the columns that others fill."""
    also = end - 1 if with_last else -1
    found, sums, start = [], dict.fromkeys(keys, 0.0), 0
    filled: set[int] | None = None
    for whole in batches:
        if not len(batch := whole.slice(0, end - start)):
            continue
        numbers = pa.arange(start, start := start + len(batch))
        labels = (pc.match_substring_regex(each, _IN_LABEL.pattern) for each in batch.columns)
        marked = functools.reduce(pc.or_kleene, labels, pc.equal(numbers, also)).fill_null(False)
        others = batch.filter(pc.invert(marked)).columns
        full = {
            at for at, each in enumerate(others) if pc.not_equal(each, "").true_count == len(each)
        }
        filled = full if filled is None else filled & full
        own, through = {}, {}
        for key in keys:
            values = _numbers(batch[key[0]], key[1])
            running = pc.cumulative_sum(values.fill_null(0), start=sums[key])
            own[key], through[key] = (each.filter(marked).to_pylist() for each in (values, running))
            sums[key] = running[-1].as_py()
        rows = zip(*(each.to_pylist() for each in batch.filter(marked).columns), strict=True)
        for at, (row, cells) in enumerate(
            zip(numbers.filter(marked).to_pylist(), rows, strict=True)
        ):
            given = {key: own[key][at] for key in keys if own[key][at] is not None}
            above = {key: through[key][at] - given.get(key, 0) for key in keys}
            found.append(_Candidate(row, cells, given, above))
    return found, sums, filled or set()


def _numbers(texts: pa.Array, mark: str) -> pa.Array:
    """Null for any other text."""
    decision = Decision(Conventions(mark), mark, pa.float64())
    decision.add(texts)
    plain = decision.plain(texts)
    is_number = pc.match_substring_regex(plain, r"^-?\d")
    return pc.if_else(is_number, plain, None).cast(pa.float64())
