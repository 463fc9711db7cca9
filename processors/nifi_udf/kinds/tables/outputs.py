"""From one input FlowFile to its outputs."""

import logging
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from nifi_udf import formats
from nifi_udf.calling.parameters import Argument
from nifi_udf.calling.results import OutputSet
from nifi_udf.core.errors import ContentError, Failure
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import SUCCESS, Input
from nifi_udf.formats.common import Options
from nifi_udf.formats.table import Table
from nifi_udf.kinds.tables import properties
from nifi_udf.kinds.tables.functions import TableFunction
from nifi_udf.kinds.tables.hints import Hints
from nifi_udf.kinds.tables.parallel.scheduling import Scheduler, TableTasks
from nifi_udf.kinds.tables.parallel.tasks import TaskRunner
from nifi_udf.kinds.tables.partitions import Partitioned
from nifi_udf.kinds.tables.skips import Skips

SKIPPED = "skipped"
SKIPPED_ROWS, SKIPPED_PARTITIONS = "udf.skipped.count", "udf.skipped.partitions"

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

        content = self.format.write(schema, counted(), self.options)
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
        return self.settings[properties.OUTPUT_FLOWFILES] == properties.PER_PARTITION

    def _outputs(self, item: Input, counts: dict[str, Any]) -> Iterator[Output]:
        self.scheduler.check()
        table, writer = self._open(item)
        secrets = self.settings.secrets(item.evaluated)
        skips = Skips(lambda e: self._describe(e).fit_to_show(secrets))
        as_text = writer.format is formats.CSV
        arguments = {name: source(item) for name, source in self.arguments.items()}
        tasks = None
        if self.scheduler.pool or self.scheduler.cache:
            tasks = TableTasks(
                self.scheduler, self.task_runner(), self.settings, item, arguments, table
            )
        run = self.udtf.run(arguments, table, skips, as_text, tasks)
        if isinstance(run, Partitioned) and self._per_partition:
            yield from _by_partition(run, table, writer)
        else:
            yield writer.output(run.schema, _explained(run.batches(), table), {})
        skips.check_fractions()
        counts[SKIPPED_ROWS] = skips.row_count
        if self.udtf.is_partitioned:
            counts[SKIPPED_PARTITIONS] = len(skips.failures)
        elif SKIPPED_PARTITIONS in item.flowfile.attributes:
            counts[SKIPPED_PARTITIONS] = 0
        if skips.failures:
            first = skips.failures[0]
            if self.udtf.policy.log_skips:
                name, count = item.flowfile.filename, skips.row_count
                _log.warning("Skipped %d rows of %r. The first error: %s", count, name, first)
            schema = table.raw_schema(table.names) if as_text else table.schema(table.names)
            yield writer.output(*skips.rows(table, schema), first.attributes, SKIPPED)

    def _open(self, item: Input) -> tuple[Table, Writer]:
        settings, schema = self.settings, properties.INPUT_SCHEMA
        options = Options(
            settings[properties.CSV_SEPARATOR],
            settings[properties.HEADER_LINE],
            settings[properties.EXCEL_SHEET],
            settings[properties.ESCAPE_FORMULAS],
            settings.text(properties.LANCE_DATASET.name, item.evaluated).strip(),
        )
        types = schema.read(settings.text(schema.name, item.evaluated))
        given, files = formats.LANCE, [item.flowfile]
        if (
            not options.dataset
            and not item.flowfile.size
            and properties.LANCE_DATASET.name in item.evaluated
        ):
            raise ContentError("Lance Dataset is empty for this FlowFile; set its attribute")
        if not options.dataset:
            given, files = formats.table_files(item.flowfile, settings[properties.INPUT_FORMAT])
        date_format, cells = settings[properties.DATE_FORMAT], settings[properties.INDEX_CELLS]
        table = Table(given.read(files, options), types, date_format, cells)
        options = options._replace(spellings=table.spellings)
        same = {formats.EXCEL: formats.CSV, formats.LANCE: formats.PARQUET}.get(given, given)
        return table, Writer(settings[properties.OUTPUT_FORMAT] or same, options, item.flowfile)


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
