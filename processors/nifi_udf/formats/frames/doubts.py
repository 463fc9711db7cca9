"""The unsettled columns that one call was given."""

import contextlib
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ContentError, UdfError
from nifi_udf.formats.arrays.unsettled import SECONDS, TOO_LONG, Unsettled, texts_of

# How DuckDB, Polars and pandas refuse such a column.
_REFUSAL = re.compile(
    r"(?i)unsettled|Interval to Microsecond|month_day_nano|be hashable|only use \.\w+ accessor"
)
_OF_POLARS = re.compile(r"(?i)\bobject\b")


class Doubts:
    def __init__(self) -> None:
        self.reasons: dict[str, str] = {}  # by column
        self.has_values = False  # whether any of them has more than nulls
        self.used: set[str] = set()  # those that were used where no error could be raised
        self._durations: list[memoryview] = []

    def noted(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        for place, kind in enumerate(batch.schema.types):
            if isinstance(kind, Unsettled):
                self.reasons[batch.field(place).name] = kind.reason
        return batch

    def watched(self, table: pa.Table) -> pa.Table:
        """The same table, with unsettled columns that `readable` can open to DuckDB."""
        for place, kind in enumerate(table.schema.types):
            if isinstance(kind, Unsettled):
                self.reasons[table.field(place).name] = kind.reason
                self.has_values |= table[place].null_count < len(table)
                coded = pc.dictionary_encode(texts := texts_of(table[place]), "encode")
                durations = pa.repeat(pa.scalar(TOO_LONG, SECONDS), len(coded.dictionary))
                self._durations.append(memoryview(durations.buffers()[1]).cast("B").cast("q"))
                by_text = pa.DictionaryArray.from_arrays(coded.indices, durations)
                table = table.set_column(place, table.field(place), kind.wrap(texts, by_text))
        return table

    @contextlib.contextmanager
    def readable(self, direction: int) -> Iterator[None]:
        """Meanwhile DuckDB can read those columns, and sorts them in a made-up order."""
        try:
            for each in self._durations:
                self._fill(each, pc.multiply(pa.arange(0, len(each)), direction))
            yield
        finally:
            for each in self._durations:
                self._fill(each, pa.repeat(TOO_LONG, len(each)))

    def refusal(self, text: str = "") -> ContentError:
        """For the columns that `text` names, or else for all."""
        named = [n for n in self.reasons if re.search(rf"(?<!\w){re.escape(n)}(?!\w)", text)]
        return ContentError(". ".join(self.reasons[name] for name in named or self.reasons))

    def explain(self, error: BaseException) -> None:
        """Raise the cause, if `error` is a library's refusal of one of these columns."""
        if not self.reasons or isinstance(error, UdfError):
            return
        text, of_polars = str(error), type(error).__module__.startswith(("polars", "pyo3"))
        if _REFUSAL.search(text) or (of_polars and _OF_POLARS.search(text)):
            refusal = self.refusal(text)
            if "month_day_nano" in text:
                refusal = ContentError(f"{refusal}. To only pass it on, use source.to_polars()")
            raise refusal.with_traceback(error.__traceback__) from None

    @staticmethod
    def _fill(target: memoryview, numbers: pa.Array) -> None:
        target[:] = memoryview(numbers.buffers()[1]).cast("B").cast("q")[: len(target)]
