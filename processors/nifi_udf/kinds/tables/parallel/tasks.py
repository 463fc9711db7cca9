"""One partition, or one batch of a scalar function, as plain data that can be computed anywhere."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import pyarrow as pa

from nifi_udf.core.errors import Failure, UdfError, Unavailable, masked
from nifi_udf.core.policy import SkipRule
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input, Udf
from nifi_udf.formats.table import Partition
from nifi_udf.kinds.tables import partitions
from nifi_udf.kinds.tables.functions import ScalarUDTF
from nifi_udf.kinds.tables.hints import Hints
from nifi_udf.kinds.tables.parallel.code import Code
from nifi_udf.kinds.tables.rows import Expander
from nifi_udf.scripts.loading import Script
from nifi_udf.storage.scope import Scope, Stores


class TaskContext(NamedTuple):
    """What the parts of one input share."""

    identifier: str
    item: Input  # with content only if the function takes it
    hints: Hints
    date_format: str


class Task(NamedTuple):
    job: TaskContext
    rows: bytes
    row_ids: bytes


class TaskResult(NamedTuple):
    rows: bytes = b""
    uses_row_ids: bool = True
    skipped: tuple[tuple[SkipRule, Failure, int], ...] = ()  # rows of a scalar function
    failure: Failure | None = None
    skip: SkipRule | None = None  # under which `failure` skips the partition
    unavailable: str = ""


def packed(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> bytes:
    """Not a pickle, which for a slice holds the whole table."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return bytes(sink.getvalue())


def unpacked(data: bytes) -> list[pa.RecordBatch]:
    return list(pa.ipc.open_stream(data))


class _Watched(Partition):
    """Notes whether the result can depend on where in the input the rows lie."""

    uses_row_ids = False

    @property
    def row_ids(self) -> pa.Array:
        self.uses_row_ids = True
        return self[1]


class TaskRunner:
    """Computes parts with a function that this process has loaded."""

    def __init__(
        self,
        udtf: Any,
        arguments: Mapping[str, Callable[[Input], Any]],
        describe: Callable[[BaseException], Failure],
    ) -> None:
        self._udtf, self._arguments, self._describe = udtf, arguments, describe
        self._expanders: dict[str, Expander] = {}  # the latest job's

    def __call__(self, part: Task) -> TaskResult:
        (rows,), (ids,) = unpacked(part.rows), unpacked(part.row_ids)
        try:
            if isinstance(self._udtf, ScalarUDTF):
                return self._expand(part.job, rows, ids[0][0].as_py())
            return self._compute(part.job, _Watched(pa.Table.from_batches([rows]), ids[0]))
        except Unavailable as error:
            return TaskResult(unavailable=str(error))
        except BaseException as error:
            part.job.hints.add_to(error)
            return TaskResult(failure=self._describe(error))

    def _compute(self, job: TaskContext, partition: _Watched) -> TaskResult:
        udtf, arguments = self._udtf, self._values(job)
        try:
            batches = udtf.policy.retrying(partitions.compute)(udtf, arguments, partition)
        except Exception as error:
            if not (rule := udtf.policy.skip_rule(error)):
                raise
            return TaskResult(failure=self._describe(error), skip=rule)
        return TaskResult(packed(udtf.output_schema, batches), partition.uses_row_ids)

    def _expand(self, job: TaskContext, parents: pa.RecordBatch, first_id: int) -> TaskResult:
        if job.identifier not in self._expanders:
            expander = Expander(self._udtf, self._values(job), job.date_format)
            self._expanders = {job.identifier: expander}
        rows, skipped = self._expanders[job.identifier].compute(parents, first_id)
        described = tuple((rule, self._describe(error), at) for rule, error, at in skipped)
        return TaskResult(packed(rows.schema, [rows]), skipped=described)

    def _values(self, job: TaskContext) -> dict[str, Any]:
        return {name: source(job.item) for name, source in self._arguments.items()}


@dataclass(frozen=True)
class RemoteTaskRunner:
    """Computes parts in another process, where it loads the script once.

    Nothing of the script is pickled: not its function, its arguments or its exceptions.
    """

    build: Callable[[Script, Settings], Udf] = field(compare=False)
    code: Code = field(compare=False)
    settings: Settings = field(compare=False)
    is_far: bool = field(compare=False)  # the script's files may not be there
    identifier: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __call__(self, part: Task) -> TaskResult:
        with Scope(_NoStores(self.settings)), self.code.placed(self.is_far) as code:
            if self not in _computers:
                _computers[self] = self._load(Script(*code))
            return _computers[self](part)

    def _load(self, script: Script) -> Callable[[Task], TaskResult]:
        try:
            script.load()
            transform: Any = self.build(script, self.settings).call
        except (Exception, SystemExit) as error:
            reason = masked(script.explain(error), self.settings.secrets({}))
            answer = TaskResult(unavailable=f"The script doesn't load where it is to run: {reason}")
            return lambda part: answer
        task_runner: TaskRunner = transform.task_runner()
        return task_runner


_computers: dict[RemoteTaskRunner, Callable[[Task], TaskResult]] = {}


class _NoStores(Stores):
    """A part's writes could not be undone with its input."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __getattr__(self, name: str) -> NoReturn:
        raise UdfError("A table's part has no store on Ray or among Workers; run it in one process")
