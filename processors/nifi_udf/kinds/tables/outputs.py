"""From one input FlowFile to its outputs."""

import functools
import logging
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from nifi_udf import formats
from nifi_udf.calling.parameters import Argument, ResourceValue
from nifi_udf.calling.results import OutputSet
from nifi_udf.core.errors import ContentError, Failure
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import SUCCESS, Input
from nifi_udf.formats.arrays.spellings import Conventions
from nifi_udf.formats.common import Options
from nifi_udf.formats.hive import with_folder_columns
from nifi_udf.formats.table import Table
from nifi_udf.formats.totals import DROP, KEEP
from nifi_udf.kinds.merged import SIZE_LIMIT, Members
from nifi_udf.kinds.tables import properties
from nifi_udf.kinds.tables.functions import UDTF, TableFunction
from nifi_udf.kinds.tables.hints import Hints
from nifi_udf.kinds.tables.parallel.scheduling import Scheduler, TableTasks
from nifi_udf.kinds.tables.parallel.tasks import TaskRunner
from nifi_udf.kinds.tables.partitions import Partitioned
from nifi_udf.kinds.tables.skips import Skips

SKIPPED = "skipped"
SKIPPED_ROWS, SKIPPED_PARTITIONS = "udf.skipped.count", "udf.skipped.partitions"

_SMALL_BYTES = 64 << 10
_WRITTEN_AS = {
    formats.EXCEL: formats.CSV,
    formats.MIXED: formats.CSV,
    formats.LANCE: formats.PARQUET,
}
_types = functools.lru_cache(16)(properties.INPUT_SCHEMA.read)
_log = logging.getLogger("nifi_udf")


@dataclass(frozen=True)
class Writer:
    """Makes outputs of one input, in one format."""

    format: formats.Format
    options: Options
    flowfile: FlowFile

    def output(
        self,
        schema: pa.Schema,
        batches: Iterable[pa.RecordBatch],
        attributes: Mapping[str, Any],
        relationship: str = SUCCESS,
    ) -> Output:
        own = {"mime.type": self.format.mime_types[0], "record.count": 0, **attributes}
        if "avro.schema" in self.flowfile.attributes:  # NiFi's readers would go by the old one
            own["avro.schema"] = None

        def counted() -> Iterator[pa.RecordBatch]:
            for batch in batches:
                own["record.count"] += batch.num_rows
                yield batch

        content = self.format.write(schema, counted(), self.options._replace(attributes=own))
        filename = self.format.renamed(self.flowfile.filename)
        return Output(content, own, filename=filename, relationship=relationship)


@dataclass(frozen=True)
class Transform:
    udtf: TableFunction
    arguments: Mapping[str, Argument]
    settings: Settings
    files: Container[str]
    location: str
    scheduler: Scheduler

    def __call__(self, item: Input) -> OutputSet:
        counts: dict[str, Any] = {}
        return OutputSet(self._outputs(item, counts), self._per_partition, counts)

    def task_runner(self) -> TaskRunner:
        return TaskRunner(self.udtf, self.arguments, self._describe)

    def _describe(self, error: BaseException) -> Failure:
        return Failure.of(error, self.files, self.location)

    @property
    def _per_partition(self) -> bool:
        return bool(self._set[properties.OUTPUT_FLOWFILES.name] == properties.PER_PARTITION)

    def _outputs(self, item: Input, counts: dict[str, Any]) -> Iterator[Output]:
        self.scheduler.check()
        secrets = self.settings.secrets(item.evaluated)
        skips = Skips(lambda e: self._describe(e).fit_to_show(secrets))
        members = Members(item.flowfile, self.settings)
        table, writer = self._open(item, members, skips)
        counts |= members.left_out()
        table.verbatim = writer.format is formats.CSV
        table.takes_digits = writer.format in (formats.CSV, formats.JSON, formats.JSON_LINES)
        table.original = table.stored.original if writer.options.input else None
        arguments = {
            # Only the processes that call the function open its resources.
            name: None if self.scheduler.pool and type(source) is ResourceValue else source(item)
            for name, source in self.arguments.items()
        }
        tasks = None
        if self.scheduler.pool or self.scheduler.cache:
            tasks = TableTasks(
                self.scheduler, self.task_runner(), self.settings, item, arguments, table
            )
        run = self.udtf.run(arguments, table, skips, tasks)
        if isinstance(run, Partitioned) and self._per_partition:
            yield from _by_partition(run, table, writer)
        else:
            yield writer.output(run.schema, _explained(run.batches(), table), {})
        skips.check_fractions(table)
        counts[SKIPPED_ROWS] = skips.row_count
        if self.udtf.is_partitioned:
            counts[SKIPPED_PARTITIONS] = len(skips.failures)
        elif SKIPPED_PARTITIONS in item.flowfile.attributes:
            counts[SKIPPED_PARTITIONS] = 0
        if skips.row_count:
            first = skips.first
            if self.udtf.policy.log_skips:
                name, count = item.flowfile.filename, skips.row_count
                _log.warning("Skipped %d rows of %r. The first error: %s", count, name, first)
            yield writer.output(*skips.rows(table), first.attributes, SKIPPED)

    @functools.cached_property
    def _set(self) -> dict[str, Any]:
        """The values of the properties that are the same for every input."""
        return {
            each.name: self.settings[each] for each in properties.PROPERTIES if not each.expressions
        }

    def _open(self, item: Input, members: Members, skips: Skips) -> tuple[Table, Writer]:
        settings = self._set
        types = self.settings.text(properties.INPUT_SCHEMA.name, item.evaluated)
        totals = settings[properties.TOTALS_ROW.name]
        options = Options(
            settings[properties.CSV_SEPARATOR.name],
            settings[properties.HEADER_LINE.name],
            settings[properties.EXCEL_SHEET.name],
            settings[properties.ESCAPE_FORMULAS.name],
            self.settings.text(properties.LANCE_DATASET.name, item.evaluated).strip(),
            _types(types),
            expected=[*self.udtf.mentioned_columns, *_types(types)],
            decimal=settings[properties.DECIMAL_SEPARATOR.name],
            # A function of one row sums nothing up.
            totals=totals if totals == DROP or isinstance(self.udtf, UDTF) else KEEP,
            bad_row=functools.partial(skips.add_unparsed, self.udtf.policy),
        )
        if item.flowfile.size <= _SMALL_BYTES:
            item.flowfile.content  # noqa: B018  # read once, not by each who looks at its start
        given, files = formats.LANCE, [item.flowfile]
        if (
            not options.dataset
            and not item.flowfile.size
            and properties.LANCE_DATASET.name in item.evaluated
        ):
            raise ContentError("Lance Dataset is empty for this FlowFile; set its attribute")
        if not options.dataset:
            given, files = formats.table_files(
                item.flowfile,
                settings[properties.INPUT_FORMAT.name],
                members,
                self.settings[SIZE_LIMIT],
            )
        read = functools.partial(given.read, options=options)
        stored = with_folder_columns(files, read)
        conventions = Conventions(
            settings[properties.DECIMAL_SEPARATOR.name], settings[properties.DATE_FORMAT.name]
        )
        alone = []
        if len(files) > 1 and given is not formats.LANCE:
            again = options._replace(bad_row=lambda *row: None)  # the whole table reports these
            alone = [(f.filename, functools.partial(given.read, [f], again)) for f in files]
        cells = settings[properties.INDEX_CELLS.name]
        table = Table(stored, options.types, conventions, cells, alone)
        wanted = settings[properties.OUTPUT_FORMAT.name] or _WRITTEN_AS.get(given, given)
        if wanted.module == given.module:
            options = options._replace(input=table)
        return table, Writer(wanted, options, item.flowfile)


def _by_partition(run: Partitioned, table: Table, writer: Writer) -> Iterator[Output]:
    """An output for each partition that has rows, or else one that only has the schema."""
    empty = True
    for index, batches in _explained(run.results(), table):
        if any(batch.num_rows for batch in batches):
            empty = False
            (key,) = run.keys.slice(index, 1).to_pylist()
            yield writer.output(run.schema, batches, {f"partition.{k}": v for k, v in key.items()})
    if empty:
        yield writer.output(run.schema, [], {})


def _explained(results: Iterator[Any], table: Table) -> Iterator[Any]:
    try:
        yield from results
    except Exception as error:
        Hints.of(table).add_to(error)
        raise
