"""CSV files end to end repeat their header. A repeat is dropped, or refused if it differs."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ContentError
from nifi_udf.formats.arrays.columns import folded, listed


@dataclass
class Repeats:
    header: Sequence[str]
    written: Sequence[str]  # its cells as the file has them
    has_title: bool
    spaced: bool  # spaces after the separator have been dropped

    def dropped_from(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if all(name and not name.isdigit() for name in self.header) and _has_digit_column(batch):
            return batch  # much quicker to see
        suspects = self._suspects(batch)
        rows = zip(suspects.to_pylist(), batch.take(suspects).to_pylist(), strict=True)
        repeats = [at for at, row in rows if self._is_repeat([c or "" for c in row.values()])]
        if not repeats:
            return batch
        return batch.filter(pc.invert(pc.is_in(pa.arange(0, len(batch)), pa.array(repeats))))

    def _suspects(self, batch: pa.RecordBatch) -> pa.Array:
        """The rows in which all cells, or all but one, are names from the header."""
        first_two = [pc.is_in(column, self._spellings) for column in batch.columns[:2]]
        rows = pc.indices_nonzero(functools.reduce(pc.or_, first_two))
        named = (pc.is_in(each.take(rows), self._spellings).cast("int32") for each in batch.columns)
        least = len(self.header) - 1 if len(self.header) > 2 else len(self.header)
        return rows.filter(pc.greater_equal(functools.reduce(pc.add, named), least))

    def _is_repeat(self, row: list[str]) -> bool:
        header = list(map(folded, self.header))
        cells = [folded(cell.strip('\ufeff" ')) for cell in row]
        # A single letter is as likely to be a value.
        alike = sum(a == b and len(a) > 1 for a, b in zip(cells, header, strict=True))
        if cells == header and self.has_title:
            what = "titles"
        elif cells == header:
            if self.spaced or not (row[1:] and all(cell.startswith(" ") for cell in row[1:])):
                return True
            what = "spaces after the separator in only some"
        elif sorted(cells) == sorted(header):
            what = "their columns in different orders"
        elif alike == len(header) - 1 > 1:
            what = f"different columns: {listed(self.header)}, and {listed(row)}"
        else:
            return False
        raise ContentError(
            f"The content is several CSV files end to end, with {what}; "
            "give MergeContent the Merge Format 'FlowFile Stream, v3'"
        )

    @functools.cached_property
    def _spellings(self) -> pa.Array:
        cases = {
            case(name) for name in self.header for case in (str, str.lower, str.upper, str.title)
        }
        forms = ("{}", " {}", "{} ", " {} ", "\ufeff{}", '\ufeff"{}"')
        spellings = [form.format(name) for name in (*cases, *self.written) for form in forms]
        return pa.array([each or None for each in spellings], pa.string())


def _has_digit_column(batch: pa.RecordBatch) -> bool:
    likely = (column for column in batch.columns if len(column) and str(column[0]).isdigit())
    return any(pc.all(pc.ascii_is_decimal(column)).as_py() for column in likely)
