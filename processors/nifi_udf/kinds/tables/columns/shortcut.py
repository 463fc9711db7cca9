"""Takes small, plain FlowFiles past Arrow."""

import contextlib
import functools
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from nifi_udf import formats
from nifi_udf.calling.parameters import Constant
from nifi_udf.core.errors import Unavailable
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.text import CHARACTER_SET, UTF_8
from nifi_udf.core.udf import Input
from nifi_udf.formats.arrays.casting import UNFIT
from nifi_udf.formats.arrays.columns import find
from nifi_udf.formats.common import Options
from nifi_udf.formats.csv.decimals import IN_DOUBT
from nifi_udf.formats.csv.writing import ESCAPED_CELLS
from nifi_udf.formats.table import Table
from nifi_udf.formats.totals import KEEP
from nifi_udf.kinds.merged import HELD_MEMBERS, SKIPPED_MEMBERS
from nifi_udf.kinds.tables.columns.calls import Computed
from nifi_udf.kinds.tables.columns.small import NotPlain, SmallCsv, SmallJson
from nifi_udf.kinds.tables.columns.table import ALREADY_CALLED, Columns, TakenColumns
from nifi_udf.kinds.tables.columns.values import Values
from nifi_udf.kinds.tables.outputs import SKIPPED_PARTITIONS, SKIPPED_ROWS, Transform
from nifi_udf.kinds.tables.properties import INPUT_FORMAT, OUTPUT_FORMAT, PROPERTIES
from nifi_udf.kinds.tables.rows import ROWS_PER_STEP

SMALL_BYTES = 128 << 10

_TO_REMOVE = {"avro.schema", SKIPPED_PARTITIONS, SKIPPED_MEMBERS, HELD_MEMBERS}


class Small(NamedTuple):
    format: formats.Format  # the output's
    file: SmallCsv | SmallJson
    places: dict[str, str]  # as `Columns.places`
    values: dict[str, Values]  # what the functions take


def has_shortcut(settings: Settings) -> bool:
    """Only while all that says how to read and write a table is at its default."""
    return settings[CHARACTER_SET] == UTF_8 and all(
        settings.values.get(each.name, each.default) == each.default
        for each in PROPERTIES
        if each not in (INPUT_FORMAT, OUTPUT_FORMAT)
    )


class Shortcut:
    """Gives what `transform` would."""

    def __init__(self, transform: Transform, columns: Columns) -> None:
        self._transform, self._columns, settings = transform, columns, transform.settings
        self._input_format, self._output_format = settings[INPUT_FORMAT], settings[OUTPUT_FORMAT]
        self._kinds = {e.key: e.kind for column in columns.columns for e in column.taken}
        self._has_digits = Decimal in self._kinds.values()
        self._layout = functools.lru_cache(256)(self._find_layout)

    def __call__(self, item: Input) -> Any:
        if not (small := self._read(item.flowfile)):
            return self._transform(item)
        self._transform.scheduler.check()
        arguments = {name: source(item) for name, source in self._transform.arguments.items()}
        computed: Computed | Exception
        try:
            computed = self._columns.compute(arguments, small.values, range(small.file.count))
        except Exception as error:
            computed = error
        else:
            if not computed.skipped:
                with contextlib.suppress(NotPlain, *UNFIT):
                    results = {at: computed.values[name] for name, at in small.places.items()}
                    return _output(small, small.file.written(results), item.flowfile)
        return replace(self._transform, arguments={ALREADY_CALLED: Constant(computed)})(item)

    def _read(self, flowfile: FlowFile) -> Small | None:
        folders = flowfile.attributes.get("path", "") + flowfile.filename  # as in year=2024/
        if flowfile.size > SMALL_BYTES or "=" in folders or IN_DOUBT in flowfile.attributes:
            return None
        try:
            given = self._input_format or formats.format_of(flowfile)
            wanted = self._output_format or given
            if wanted.module != given.module:
                return None
            file: SmallCsv | SmallJson
            if given is formats.CSV:
                file = SmallCsv(flowfile.content.decode())
            elif given.module == formats.JSON.module:
                text, as_lines = flowfile.content.decode(), wanted is formats.JSON_LINES
                file = SmallJson(text, has_digits=self._has_digits, as_lines=as_lines)
            else:
                return None
            found, places = self._layout(file.names)
            if not (0 < file.count <= ROWS_PER_STEP and any(found.values())):
                return None
            values = {
                key: name and file.values(name, self._kinds[key]) for key, name in found.items()
            }
            if not all(values.values()):
                values = self._by_arrow(given, flowfile) | {k: v for k, v in values.items() if v}
        except Unavailable:
            raise
        except Exception:  # the usual way will report it, if it is an error
            return None
        return Small(wanted, file, places, values)

    def _find_layout(self, names: tuple[str, ...]) -> tuple[dict[str, str | None], dict[str, str]]:
        """The column for each parameter that needs one, and where the results go."""
        found = {
            key: None if each.type and not self._kinds[key] else name
            for key, each in self._columns.parameters.items()
            if (name := find(each.column, names)) or not each.optional or "." in each.column
        }
        return found, self._columns.places(names)

    def _by_arrow(self, given: formats.Format, flowfile: FlowFile) -> dict[str, Values]:
        """The values as the usual way has them, for spellings that aren't plain."""
        options = Options(expected=self._columns.mentioned_columns, totals=KEEP)
        table = Table(given.read([flowfile], options))
        taken = TakenColumns(self._columns, table)
        (rows,) = map(taken.of, table.raw(taken.columns))
        return dict(zip(rows.schema.names, rows.columns, strict=True))


def _output(small: Small, content: bytes, flowfile: FlowFile) -> Output:
    if not _TO_REMOVE.isdisjoint(flowfile.attributes):
        raise NotPlain
    attributes = {
        "mime.type": small.format.mime_types[0],
        "record.count": str(small.file.count),
        "filename": small.format.renamed(flowfile.filename),
        SKIPPED_ROWS: "0",
    }
    if small.format is formats.CSV:
        attributes[ESCAPED_CELLS] = "0"
    return Output(content, attributes)
