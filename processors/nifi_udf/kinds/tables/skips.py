"""`on_error` for the rows or partitions of one table."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import Failure, LimitError, ResultError
from nifi_udf.core.policy import ErrorPolicy, Fail, SkipRule, SkipTally
from nifi_udf.formats.arrays.columns import SOURCE_ROW_ID
from nifi_udf.formats.table import Table

_ERROR_COLUMNS = ("__error_type", "__error_message", "__error_location")


def table_policy(policy: ErrorPolicy) -> ErrorPolicy:
    """A result that doesn't fit its schema fails the input, whatever `on_error` says."""
    fatal = Fail(ResultError, LimitError)
    return replace(policy, first=(fatal, *policy.first), final=(fatal, *policy.final))


class Skips:
    """What was skipped, and why. The limits count calls: rows, or partitions."""

    def __init__(self, describe: Callable[[BaseException], Failure]) -> None:
        self.calls = 0
        self.failures: list[Failure] = []
        self._describe = describe
        self._rules: list[SkipRule] = []
        self._row_ids: list[int] = []
        self._causes: list[int] = []  # for each row, an index into `failures`
        self._tally = SkipTally()

    @property
    def row_count(self) -> int:
        return len(self._row_ids)

    def add(self, rule: SkipRule, error: BaseException, row_ids: list[int]) -> None:
        failure = self._describe(error)
        self._tally.add(rule._replace(max_fraction=None), failure, total=1)
        self._causes += [len(self.failures)] * len(row_ids)
        self._row_ids += row_ids
        self._rules.append(rule)
        self.failures.append(failure)

    def check_fractions(self) -> None:
        """Only at the end, so that it doesn't matter where in the table the errors lie."""
        for rule, last in dict(zip(self._rules, self.failures, strict=True)).items():
            SkipTally().add(rule, last, total=self.calls, count=self._rules.count(rule))

    def rows(self, table: Table, schema: pa.Schema) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        """The skipped rows as `schema` has them, in the input's order, with their errors."""
        texts = zip(*((f.type, f.message, f.location) for f in self.failures), strict=True)
        errors = pa.record_batch(list(map(pa.array, texts)), names=_ERROR_COLUMNS)
        skipped = pa.record_batch({"id": self._row_ids, "cause": self._causes}).sort_by("id")
        added = [pa.field(SOURCE_ROW_ID, pa.int64()), *errors.schema]
        kept = pa.schema([f for f in schema if f.name not in (SOURCE_ROW_ID, *_ERROR_COLUMNS)])
        result = pa.schema([*kept, *added])

        def batches() -> Iterator[pa.RecordBatch]:
            start, left = 0, skipped
            for batch in table.raw(schema.names):
                end = start + batch.num_rows
                count = pc.sum(pc.less(left["id"][: batch.num_rows], end), min_count=0).as_py()
                here, left = left[:count], left[count:]
                rows = table.typed(batch, kept).take(pc.subtract(here["id"], start))
                arrays = [*rows.columns, here["id"], *errors.take(here["cause"]).columns]
                yield pa.record_batch(arrays, schema=result)
                start = end

        return result, batches()
