"""The unsettled columns that one call was given."""

import contextlib
import re
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ContentError, UdfError
from nifi_udf.formats.arrays.unsettled import SECONDS, TOO_LONG, Unsettled, texts_of
from nifi_udf.formats.arrays.zones import zones_in
from nifi_udf.formats.frames import summer_time

# How DuckDB, Polars and pandas refuse such a column.
_REFUSAL = re.compile(
    r"(?i)unsettled|Interval to Microsecond|month_day_nano|be hashable|only use \.\w+ accessor"
)
_OF_POLARS = re.compile(r"(?i)\bobject\b")


class Doubts:
    """Explains a library's refusal of them.

    Args:
        zone: DuckDB's for this call. Timestamps in `other_zones` are unsettled while it lasts.
    """

    def __init__(self, zone: str = "", other_zones: Collection[str] = ()) -> None:
        self._zone, self._other_zones = zone, other_zones
        self._own_types: dict[str, pa.DataType] = {}  # of those timestamps, by their reason
        self.reasons: dict[str, str] = {}  # by column
        self.has_values = False  # whether any of them has more than nulls
        self.used: set[str] = set()  # those that were used where no error could be raised
        self._durations: list[memoryview] = []
        self._direction = 0  # while they are readable

    def noted(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        batch = self._set_aside(batch)
        summer_time.prepare_for(*batch.schema.types)
        for place, kind in enumerate(batch.schema.types):
            if isinstance(kind, Unsettled):
                self.reasons[batch.field(place).name] = kind.reason
        return batch

    def watched(self, table: pa.Table) -> pa.Table:
        """The same table, with unsettled columns that `readable` can open to DuckDB."""
        table = self._set_aside(table)
        summer_time.prepare_for(*table.schema.types)
        for place, kind in enumerate(table.schema.types):
            if isinstance(kind, Unsettled):
                self.reasons[table.field(place).name] = kind.reason
                self.has_values |= table[place].null_count < len(table)
                coded = pc.dictionary_encode(texts := texts_of(table[place]), "encode")
                durations = pa.repeat(pa.scalar(0, SECONDS), len(coded.dictionary))
                self._durations.append(memoryview(durations.buffers()[1]).cast("B").cast("q"))
                self._fill(self._durations[-1:])  # as DuckDB reads a source anew for each run
                by_text = pa.DictionaryArray.from_arrays(coded.indices, durations)
                table = table.set_column(place, table.field(place), kind.wrap(texts, by_text))
        return table

    def restored(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """A result, with the timestamps of other zones as they came."""
        for place, field in enumerate(batch.schema):
            if own := self._own_types.get(getattr(field.type, "reason", "")):
                batch = batch.set_column(place, field.name, texts_of(batch[place]).cast(own))
        return batch

    @contextlib.contextmanager
    def readable(self, direction: int) -> Iterator[None]:
        """Meanwhile DuckDB can read those columns, and sorts them in a made-up order."""
        try:
            self._direction = direction
            self._fill(self._durations)
            yield
        finally:
            self._direction = 0
            self._fill(self._durations)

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

    def _set_aside(self, rows: Any) -> Any:
        for place, field in enumerate(rows.schema) if self._other_zones else ():
            if own := zones_in(field.type).intersection(self._other_zones):
                reason = (
                    f"The column {field.name!r} has times in {min(own)}, but DuckDB has one time "
                    f"zone for all columns, here {self._zone}; leave one out with input_columns, "
                    f'or give them one in Input Schema, as "timestamp[us, tz={self._zone}]"'
                )
                if field.type.num_fields:
                    raise ContentError(reason)
                self._own_types[reason], texts = field.type, rows[place].cast(pa.string())
                texts = texts.combine_chunks() if isinstance(rows, pa.Table) else texts
                rows = rows.set_column(place, field.name, Unsettled(reason).wrap(texts))
        return rows

    def _fill(self, targets: list[memoryview]) -> None:
        for each in targets:
            numbers = pa.repeat(TOO_LONG, len(each))
            if self._direction:
                numbers = pc.multiply(pa.arange(0, len(each)), self._direction)
            each[:] = memoryview(numbers.buffers()[1]).cast("B").cast("q")[: len(each)]
