"""`on_error` for the rows or partitions of one table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import Failure, LimitError, ResultError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.policy import ErrorPolicy, Fail, SkipRule, SkipTally
from nifi_udf.formats.arrays.columns import SOURCE_ROW_ID
from nifi_udf.formats.common import bad_row_error
from nifi_udf.formats.table import Table

_ERROR_COLUMNS = ("__error_type", "__error_message", "__error_location")
_TEXT = "__source_text"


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
        self._unparsed: dict[tuple[int, int], tuple[SkipRule, Failure, str]] = {}
        self._unfit: dict[int, tuple[SkipRule, Failure]] = {}  # by the row's number in `whole`
        self.whole: Table | None = None  # the table with those rows, which the function's lacks

    @property
    def row_count(self) -> int:
        return len(self._row_ids) + len(self._unparsed) + len(self._unfit)

    @property
    def first(self) -> Failure:
        return self.failures[0] if self.failures else self._unread[0][1]

    @property
    def _unread(self) -> list[tuple[SkipRule, Failure]]:
        """For each row that reached no function."""
        return [*self._unfit.values(), *(each[:2] for each in self._unparsed.values())]

    def add_unfit(self, rule: SkipRule, errors: Mapping[int, Exception], whole: Table) -> None:
        """Rows with a value that isn't of its type in Input Schema."""
        self.whole = whole
        failures = {error: self._describe(error) for error in set(errors.values())}
        for row in sorted(errors):
            self._tally.add(rule._replace(max_fraction=None), failures[errors[row]], total=1)
            self._unfit[row] = rule, failures[errors[row]]

    def add_unparsed(
        self, policy: ErrorPolicy, file: FlowFile, line: int, text: str, problem: str
    ) -> None:
        """A row that the reader can't parse. It raises, unless the policy skips it."""
        if (id(file), line) in self._unparsed:  # from an earlier pass
            return
        if not (rule := policy.skip_rule(error := bad_row_error(file, line, text, problem))):
            raise error
        failure = self._describe(error)
        self._tally.add(rule._replace(max_fraction=None), failure, total=1)
        self._unparsed[id(file), line] = rule, failure, text

    def add(self, rule: SkipRule, error: BaseException, row_ids: list[int]) -> None:
        failure = self._describe(error)
        self._tally.add(rule._replace(max_fraction=None), failure, total=1)
        self._causes += [len(self.failures)] * len(row_ids)
        self._row_ids += row_ids
        self._rules.append(rule)
        self.failures.append(failure)

    def check_fractions(self, table: Table) -> None:
        """Only at the end, so that it doesn't matter where in the table the errors lie."""
        for rule, last in dict(zip(self._rules, self.failures, strict=True)).items():
            SkipTally().add(rule, last, total=self.calls, count=self._rules.count(rule))
        unparsed = self._unread
        for rule, last in dict(unparsed).items():
            if rule.max_fraction is not None:
                rows = len(unparsed) + sum(map(len, table.raw(table.names[:1])))
                count = sum(each == rule for each, _ in unparsed)
                count += sum(self._rules[cause] == rule for cause in self._causes)
                SkipTally().add(rule._replace(max_count=None), last, total=rows, count=count)

    def rows(self, table: Table) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        """The skipped rows, in the input's order, with their errors. Unparsed ones come last."""
        errors = _errors([*self.failures, *(failure for _, failure in self._unfit.values())])
        ids = {
            "at": [*map(table.stored.number, self._row_ids), *self._unfit],
            "id": [*self._row_ids, *[None] * len(self._unfit)],
            "cause": [*self._causes, *range(len(self.failures), len(errors))],
        }
        table = self.whole or table
        skipped = pa.record_batch(ids, pa.schema(dict.fromkeys(ids, pa.int64()))).sort_by("at")
        added = [pa.field(SOURCE_ROW_ID, pa.int64()), *errors.schema]
        added += [pa.field(_TEXT, pa.string())] if self._unparsed else []
        kept = table.passed_on([each.name for each in added])
        result = pa.schema([*table.as_headed(kept), *added])

        def batches() -> Iterator[pa.RecordBatch]:
            start, left = 0, skipped
            for batch in table.raw(kept.names or table.names[:1]) if len(errors) else ():
                end = start + batch.num_rows
                count = pc.sum(pc.less(left["at"][: batch.num_rows], end), min_count=0).as_py()
                here, left = left[:count], left[count:]
                rows = table.typed(batch, kept).take(pc.subtract(here["at"], start))
                arrays = [*rows.columns, here["id"], *errors.take(here["cause"]).columns]
                arrays += [pa.nulls(count, pa.string())] if self._unparsed else []
                yield pa.record_batch(arrays, schema=result)
                start = end
            if self._unparsed:
                _, failures, texts = zip(*self._unparsed.values(), strict=True)
                nulls = [pa.nulls(len(texts), kind) for kind in result.types[: len(kept) + 1]]
                arrays = [*nulls, *_errors(failures).columns, pa.array(texts, pa.string())]
                yield pa.record_batch(arrays, schema=result)

        return result, batches()


def _errors(failures: Sequence[Failure]) -> pa.RecordBatch:
    rows = [dict(zip(_ERROR_COLUMNS, each.attributes.values(), strict=True)) for each in failures]
    return pa.RecordBatch.from_pylist(rows, pa.schema(dict.fromkeys(_ERROR_COLUMNS, pa.string())))
