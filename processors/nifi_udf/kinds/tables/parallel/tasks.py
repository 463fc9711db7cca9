"""Runs a table function on one partition or one batch of rows, in any process."""

import atexit
import shutil
import tempfile
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import pyarrow as pa

from nifi_udf.calling.attempts import Skipped
from nifi_udf.core.errors import Failure, ScriptError, Unavailable, portable
from nifi_udf.core.masking import masked
from nifi_udf.core.policy import SkipRule
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import CodeByFile, Input, Udf
from nifi_udf.formats.overflow import packed, unpacked
from nifi_udf.formats.table import Partition
from nifi_udf.kinds.tables import partitions, results
from nifi_udf.kinds.tables.functions import UDTF
from nifi_udf.kinds.tables.hints import Hints
from nifi_udf.kinds.tables.rows import FAILED_ROW, Compute
from nifi_udf.scripts.loading import Script
from nifi_udf.storage.scope import Scope, Stores

_FOLDER = f"nifi-udf-{uuid.uuid4().hex}"  # for this process's copy of a script


class TaskContext(NamedTuple):
    """What the tasks of one input share."""

    identifier: str
    item: Input  # with content only if the function takes it
    hints: Hints


class Task(NamedTuple):
    """A partition or a batch of rows, as Arrow streams."""

    context: TaskContext
    rows: bytes
    row_ids: bytes


class TaskResult(NamedTuple):
    rows: bytes = b""
    uses_row_ids: bool = True
    skipped: tuple[tuple[SkipRule, Failure, int], ...] = ()  # rows of a scalar function
    failure: Failure | None = None
    skip: SkipRule | None = None  # under which `failure` skips the partition
    failed_row: int | None = None


class _Watched(Partition):
    """A partition that notes whether the function has read its row ids."""

    uses_row_ids = False

    @property
    def row_ids(self) -> pa.Array:
        self.uses_row_ids = True
        return self[1]


class TaskRunner:
    """Runs tasks with a function that this process has loaded."""

    def __init__(
        self,
        udtf: Any,
        arguments: Mapping[str, Callable[[Input], Any]],
        describe: Callable[[BaseException], Failure],
    ) -> None:
        self._udtf, self._arguments, self._describe = udtf, arguments, describe
        self._expanders: dict[str, Compute] = {}  # the latest input's

    def __call__(self, task: Task) -> TaskResult:
        (rows,), (ids,) = unpacked(task.rows), unpacked(task.row_ids)
        try:
            if not isinstance(self._udtf, UDTF):
                return self._expand(task.context, rows, ids[0][0].as_py())
            return self._compute(task.context, _Watched(pa.Table.from_batches([rows]), ids[0]))
        except Unavailable as error:
            raise portable(error) from None
        except BaseException as error:
            task.context.hints.add_to(error)
            return TaskResult(failure=self._describe(error), failed_row=vars(error).get(FAILED_ROW))

    def _compute(self, context: TaskContext, partition: _Watched) -> TaskResult:
        udtf, arguments = self._udtf, self._values(context)
        try:
            given = partitions.compute(udtf, arguments, partition, partition.rows.schema.names)
        except Skipped as skipped:
            return TaskResult(failure=self._describe(skipped.error), skip=skipped.rule)
        return TaskResult(results.pack(given), partition.uses_row_ids)

    def _expand(self, context: TaskContext, parents: pa.RecordBatch, first_id: int) -> TaskResult:
        if context.identifier not in self._expanders:
            expander = self._udtf.by_rows(self._values(context))
            self._expanders = {context.identifier: expander}
        rows, skipped = self._expanders[context.identifier](parents, first_id)
        described = tuple((rule, self._describe(error), at) for rule, error, at in skipped)
        return TaskResult(packed(rows.schema, [rows]), skipped=described)

    def _values(self, context: TaskContext) -> dict[str, Any]:
        return {name: source(context.item) for name, source in self._arguments.items()}


@dataclass(frozen=True)
class RemoteTaskRunner:
    """Runs tasks in another process, where it loads the script once.

    Nothing of the script is pickled: not its function, its arguments or its exceptions.
    """

    build: Callable[[Script, Settings], Udf]
    source: str | Path
    code: CodeByFile
    settings: Settings
    identifier: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __call__(self, task: Task) -> TaskResult:
        with Scope(_NoStores(self.settings)):
            if self.identifier not in _runners:
                _runners[self.identifier] = self._load(Script(self.source, self.code))
            return _runners[self.identifier](task)

    def on_another_machine(self, task: Task) -> TaskResult:
        """Writes the script's files out for one task only, since Ray ends its workers abruptly."""
        if isinstance(self.source, str):
            return self(task)
        folder = Path(tempfile.gettempdir(), _FOLDER)
        folder.mkdir(mode=0o700)
        try:
            for name, content in self.code.items():
                file = folder / name.lstrip("/")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
            return replace(self, source=folder / str(self.source).lstrip("/"), code={})(task)
        finally:
            shutil.rmtree(folder)

    def _load(self, script: Script) -> TaskRunner:
        try:
            script.load()
            transform: Any = self.build(script, self.settings).call
        except (Exception, SystemExit) as error:
            script.close()
            reason = masked(script.explain(error), self.settings.secrets({}))
            raise Unavailable(f"The script doesn't load where it is to run: {reason}") from None
        atexit.register(script.close)
        task_runner: TaskRunner = transform.task_runner()
        return task_runner


_runners: dict[str, TaskRunner] = {}


class _NoStores(Stores):
    """Refuses `store`, since a task's writes could not be undone with its input."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __getattr__(self, name: str) -> NoReturn:
        raise ScriptError(
            "A table's part has no store on Ray or among Workers; run it in one process"
        )
