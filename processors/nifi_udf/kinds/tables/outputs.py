"""From one input FlowFile to its outputs."""

import functools
import logging
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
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
from nifi_udf.formats.files import COMPRESSED, compressed
from nifi_udf.formats.hive import with_folder_columns
from nifi_udf.formats.table import Table
from nifi_udf.formats.totals import FAIL, KEEP
from nifi_udf.kinds.merged import SIZE_LIMIT, Members
from nifi_udf.kinds.tables import properties, record_services
from nifi_udf.kinds.tables.functions import UDTF, TableFunction, joined_outputs
from nifi_udf.kinds.tables.hints import Hints
from nifi_udf.kinds.tables.parallel.scheduling import Scheduler, TableTasks
from nifi_udf.kinds.tables.parallel.tasks import TaskRunner
from nifi_udf.kinds.tables.partitions import Partitioned
from nifi_udf.kinds.tables.results import SKIPPED, Destination, Joined, joined, or_empty
from nifi_udf.kinds.tables.skips import Skips
from nifi_udf.kinds.tables.widening import widened

SKIPPED_ROWS, SKIPPED_PARTITIONS = "udf.skipped.count", "udf.skipped.partitions"

_SMALL_BYTES = 64 << 10
_WRITTEN_AS = {
    formats.EXCEL: formats.CSV,
    formats.MIXED: formats.CSV,
    formats.LANCE: formats.PARQUET,
}
_OF_A_TABLE = dict.fromkeys(("mime.type", "record.count", "avro.schema"))
_types = functools.lru_cache(16)(properties.INPUT_SCHEMA.read)
_log = logging.getLogger("nifi_udf")


@dataclass(frozen=True)
class Writer:
    """Makes outputs of one input, in `format` unless their filename says otherwise."""

    format: formats.Format
    options: Options
    flowfile: FlowFile
    given: formats.Format
    table: Table

    def output(self, joined: Joined) -> Output:
        output, own = joined.output(), dict[str, Any]()
        if not joined.destination.is_table:
            stale = _OF_A_TABLE if output.content is not None else {}
            return replace(output, attributes={**stale, **(output.attributes or {})})
        if "avro.schema" in self.flowfile.attributes:  # NiFi's readers would go by the old one
            own["avro.schema"] = None
        name, options = output.filename or "", self.options._replace(attributes=own)
        is_service = isinstance(self.format, record_services.RecordServices)
        wanted = (formats.named(name) if name and not is_service else None) or self.format
        is_same_format = wanted.module == self.given.module
        options = options._replace(source=self.table, input=self.table if is_same_format else None)
        if COMPRESSED.sub("", name).lower().endswith(".tsv"):
            options = options._replace(separator="\t")

        def counted() -> Iterator[pa.RecordBatch]:
            for batch in joined.batches:
                own["record.count"] += batch.num_rows
                yield batch

        given = {k: v for k, v in (output.attributes or {}).items() if k != "record.count"}
        own |= {"mime.type": wanted.mime_types[0], "record.count": 0, **given}
        content = compressed(wanted.write(joined.schema, counted(), options), name, own)
        own |= given  # a writer may read them, but doesn't overrule them
        filename = name or wanted.renamed(self.flowfile.filename)
        return Output(content, own, filename=filename, relationship=output.relationship)

    def pass_on_to(self, wanted: formats.Format) -> None:
        """Tell the table how a format takes the columns that no function has changed."""
        table = self.table
        table.verbatim = wanted is formats.CSV
        table.takes_digits = wanted in (formats.CSV, formats.JSON, formats.JSON_LINES)
        table.takes_offsets = table.takes_digits or wanted is formats.EXCEL
        table.original = table.stored.original if wanted.module == self.given.module else None


@dataclass(frozen=True)
class Transform:
    udtf: TableFunction
    arguments: Mapping[str, Argument]
    settings: Settings
    files: Container[str]
    location: str
    scheduler: Scheduler

    def __post_init__(self) -> None:
        record_services.check(self.settings)

    def __call__(self, item: Input) -> OutputSet:
        every = OutputSet((), self._per_partition)
        every.outputs = self._outputs(item, every)
        return every

    def task_runner(self) -> TaskRunner:
        return TaskRunner(self.udtf, self.arguments, self._describe)

    def _describe(self, error: BaseException) -> Failure:
        return Failure.of(error, self.files, self.location)

    @property
    def _per_partition(self) -> bool:
        return bool(self._set[properties.OUTPUT_FLOWFILES.name] == properties.PER_PARTITION)

    def _outputs(self, item: Input, every: OutputSet) -> Iterator[Output]:
        self.scheduler.check()
        counts = every.attributes
        secrets = self.settings.secrets(item.evaluated)
        skips = Skips(lambda e: self._describe(e).fit_to_show(secrets))
        members = Members(item.flowfile, self.settings)
        table, writer = self._open(item, members, skips)
        counts |= members.left_out()
        # A udtf's Outputs may ask for the input's format, whatever Output Format is.
        writer.pass_on_to(writer.given if isinstance(self.udtf, UDTF) else writer.format)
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
            outputs = _by_partition(run)
        else:
            outputs = joined_outputs(run)
        successes = 0
        for each in _explained(outputs, table):
            successes += each.destination.relationship == SUCCESS
            yield writer.output(each._replace(batches=_explained(each.batches, table)))
        every.split |= successes > 1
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
            writer = replace(writer, table=skips.whole or table)
            writer.pass_on_to(writer.format)
            aside = Destination(SKIPPED, tuple(first.attributes.items()))
            yield writer.output(Joined(aside, *skips.rows(table)))

    @functools.cached_property
    def _set(self) -> dict[str, Any]:
        """The values of the properties that are the same for every input."""
        return {
            each.name: self.settings[each] for each in properties.PROPERTIES if not each.expressions
        }

    def _open(self, item: Input, members: Members, skips: Skips) -> tuple[Table, Writer]:
        settings = self._set
        types = self.settings.text(properties.INPUT_SCHEMA.name, item.evaluated)
        chosen = settings[properties.INPUT_FORMAT.name], settings[properties.OUTPUT_FORMAT.name]
        read_as, write_as = record_services.or_services(self.settings, item.flowfile, *chosen)
        totals = settings[properties.TOTALS_ROW.name]
        # A function of one row sums nothing up, and in these the next processor finds the totals.
        is_harmless = write_as in (None, formats.CSV, formats.EXCEL)
        if totals == FAIL and is_harmless and not isinstance(self.udtf, UDTF):
            totals = KEEP
        options = Options(
            settings[properties.CSV_SEPARATOR.name],
            settings[properties.HEADER_LINE.name],
            settings[properties.EXCEL_SHEET.name],
            settings[properties.ESCAPE_FORMULAS.name],
            self.settings.text(properties.LANCE_DATASET.name, item.evaluated).strip(),
            _types(types),
            expected=[*self.udtf.mentioned_columns, *_types(types)],
            decimal=settings[properties.DECIMAL_SEPARATOR.name],
            keeps_separators=self.udtf.keeps_separators,
            is_declared=self.udtf.output_schema is not None,
            totals=totals,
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
                item.flowfile, read_as, members, self.settings[SIZE_LIMIT]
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
        may_skip = options.types and not stored.cells
        rule = self.udtf.policy.skip_rule(ContentError("")) if may_skip else None
        if rule and (unfit := table.unfit_rows()):
            stored, whole = stored.without(sorted(unfit)), Table(stored, {}, conventions)
            table = Table(stored, options.types, conventions, cells, alone)
            skips.add_unfit(rule, unfit, whole)
        wanted = write_as or _WRITTEN_AS.get(given, given)
        return table, Writer(wanted, options, item.flowfile, given, table)


def _by_partition(run: Partitioned) -> Iterator[Joined]:
    """Each partition's outputs, with its key. A table with no rows gives none."""

    def outputs() -> Iterator[Joined]:
        for index, results in run.by_partition():
            for each in joined(widened(result for result in results if result[1].num_rows)):
                (key,) = run.keys.slice(index, 1).to_pylist()
                named = tuple((f"partition.{name}", value) for name, value in key.items())
                own = named + each.destination.attributes
                yield each._replace(destination=each.destination._replace(attributes=own))

    return or_empty(outputs(), run.schema)


def _explained(results: Iterator[Any], table: Table) -> Iterator[Any]:
    try:
        yield from results
    except Exception as error:
        Hints.of(table).add_to(error)
        raise
