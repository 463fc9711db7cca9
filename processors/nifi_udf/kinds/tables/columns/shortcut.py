"""Takes small, plain FlowFiles past Arrow, and lets them share a vectorised function's call."""

import contextlib
import functools
import logging
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NamedTuple, NoReturn

from nifi_udf import formats
from nifi_udf.calling.parameters import Constant
from nifi_udf.core.errors import UdfError, Unavailable
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.text import CHARACTER_SET, UTF_8
from nifi_udf.core.udf import Input
from nifi_udf.formats.arrays.casting import UNFIT
from nifi_udf.formats.arrays.columns import find
from nifi_udf.formats.common import Options
from nifi_udf.formats.csv.writing import ESCAPED_CELLS
from nifi_udf.formats.table import Table
from nifi_udf.formats.totals import KEEP
from nifi_udf.kinds.merged import HELD_MEMBERS, SKIPPED_MEMBERS
from nifi_udf.kinds.tables.columns.binding import Column
from nifi_udf.kinds.tables.columns.calls import Calls, Computed, batches_of
from nifi_udf.kinds.tables.columns.small import NotPlain, SmallCsv, SmallJson
from nifi_udf.kinds.tables.columns.table import ALREADY_CALLED, Columns, TakenColumns
from nifi_udf.kinds.tables.columns.values import Objects, Values, joined
from nifi_udf.kinds.tables.outputs import SKIPPED_PARTITIONS, SKIPPED_ROWS, Transform
from nifi_udf.kinds.tables.properties import INPUT_FORMAT, OUTPUT_FORMAT, PROPERTIES
from nifi_udf.kinds.tables.rows import ROWS_PER_STEP
from nifi_udf.storage.scope import Scope, Stores

SMALL_BYTES = 128 << 10
SHARED_ROWS = 65_536  # in one batch, at most
FEWEST_SHARING = 4  # as two of them are also called alone

_TO_REMOVE = {"avro.schema", SKIPPED_PARTITIONS, SKIPPED_MEMBERS, HELD_MEMBERS}
_log = logging.getLogger("nifi_udf")


class Small(NamedTuple):
    format: formats.Format  # the output's
    file: SmallCsv | SmallJson
    places: dict[str, str] | None  # as `Columns.places`, if the output has the file's format
    values: dict[str, Values]  # what the functions take, and what shared calls gave


@dataclass(slots=True, kw_only=True)
class ReadInput(Input):
    small: Small


def has_shortcut(settings: Settings) -> bool:
    """Only while all that says how to read and write a table is at its default."""
    return settings[CHARACTER_SET] == UTF_8 and all(
        settings.values.get(each.name, each.default) == each.default
        for each in PROPERTIES
        if each not in (INPUT_FORMAT, OUTPUT_FORMAT)
    )


class Shortcut:
    """Gives what `transform` would. Each input's calls, but for shared ones, are its own."""

    def __init__(self, transform: Transform, columns: Columns) -> None:
        self._transform, self._columns, settings = transform, columns, transform.settings
        self._input_format, self._output_format = settings[INPUT_FORMAT], settings[OUTPUT_FORMAT]
        self._kinds = {e.key: e.kind for column in columns.columns for e in column.taken}
        self._has_digits = Decimal in self._kinds.values()
        self._layout = functools.lru_cache(256)(self._find_layout)
        self.sharing = [each for each in columns.columns if each.may_share]

    def __call__(self, item: Input) -> Any:
        small = item.small if type(item) is ReadInput else self._read(item.flowfile)
        if not small:
            return self._transform(item)
        self._transform.scheduler.check()
        arguments = self._arguments(item)
        computed: Computed | Exception
        try:
            computed = self._columns.compute(arguments, small.values, range(small.file.count))
        except Exception as error:
            computed = error
        else:
            if small.places and not computed.skipped:
                with contextlib.suppress(NotPlain, *UNFIT):
                    results = {at: computed.values[name] for name, at in small.places.items()}
                    return _output(small, small.file.written(results), item.flowfile)
        return replace(self._transform, arguments={ALREADY_CALLED: Constant(computed)})(item)

    def prepare(self, inputs: Sequence[Input]) -> Sequence[Input]:
        """Makes the shared calls. If one raises, each of its inputs makes its own later."""
        if len(inputs) < FEWEST_SHARING or not self.sharing:
            return inputs
        read: list[Input] = []
        rows = 0
        for item in inputs:
            if rows >= SHARED_ROWS:
                break
            small = None if item.problem else self._read(item.flowfile)
            read.append(ReadInput(item.flowfile, item.evaluated, small=small) if small else item)
            rows += small.file.count if small else 0
        for column in self.sharing:
            groups: defaultdict[Hashable, list[ReadInput]] = defaultdict(list)
            for each in read:
                if type(each) is ReadInput and (signature := _signature(column, each.small.values)):
                    groups[(*each.evaluated.values(), signature)].append(each)
            for group in groups.values():
                if len(group) >= FEWEST_SHARING and column in self.sharing:
                    stores = _NoStores(self._transform.settings)
                    with contextlib.suppress(Exception, SystemExit), Scope(stores):
                        self._share(column, group, stores)
                    if stores.was_asked:
                        self._stop_sharing(column)
        return [*read, *inputs[len(read) :]]

    def _share(self, column: Column, group: list[ReadInput], stores: "_NoStores") -> None:
        calls = Calls((), self._arguments(group[0]), self._columns.threads)

        def call(values: dict[str, Values], count: int) -> Values:
            return joined([calls.vectorised(column, values, e) for e in batches_of(column, count)])

        smalls = [each.small for each in group]
        keys = {each.key for each in column.taken} & smalls[0].values.keys()
        together = {key: joined([each.values[key] for each in smalls]) for key in keys}
        result, start, parts = call(together, sum(each.file.count for each in smalls)), 0, []
        for each in smalls:
            parts.append(result[start : (start := start + each.file.count)])
        # A mean or a rank would mix the FlowFiles' rows.
        for at in (0, -1):
            alone = call(smalls[at].values, smalls[at].file.count)
            if repr(alone.to_pylist()) != repr(parts[at].to_pylist()):
                self._stop_sharing(column)
                message = "%s gives a row other values in other company, so FlowFiles share no call"
                _log.info(message, column.name)
                return
        for each, part in zip(smalls, parts, strict=True) if not stores.was_asked else ():
            each.values[column.name] = part

    def _stop_sharing(self, column: Column) -> None:
        self.sharing = [each for each in self.sharing if each is not column]

    def _arguments(self, item: Input) -> dict[str, Any]:
        return {name: source(item) for name, source in self._transform.arguments.items()}

    def _read(self, flowfile: FlowFile) -> Small | None:
        folders = flowfile.attributes.get("path", "") + flowfile.filename  # as in year=2024/
        if flowfile.size > SMALL_BYTES or "=" in folders:
            return None
        try:
            given = self._input_format or formats.format_of(flowfile)
            wanted = self._output_format or given
            if not (wanted.module == given.module or self.sharing):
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
        return Small(wanted, file, places if wanted.module == given.module else None, values)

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


def _signature(column: Column, values: dict[str, Values]) -> Hashable:
    """Equal for inputs whose arrays have one type, alone or together. None if some are to come."""
    if any(each.is_computed and each.key not in values for each in column.taken):
        return None
    given = [values.get(each.key) for each in column.taken]
    return tuple(each and (each.kind if isinstance(each, Objects) else each.type) for each in given)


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


class _NoStores(Stores):
    """Refuses `store`, since a shared call's writes would belong to no one input."""

    was_asked = False

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __getattr__(self, name: str) -> NoReturn:
        self.was_asked = True
        raise UdfError("A call that FlowFiles share has no store")
