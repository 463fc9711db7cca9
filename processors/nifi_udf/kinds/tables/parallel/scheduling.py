"""Gets the results of a table's tasks, in order: from the cache, from workers or from Ray."""

import functools
import hashlib
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import pyarrow as pa

from nifi_udf.core.errors import Relayed, ScriptError, Unavailable
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.policy import SkipRule
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input, Udf
from nifi_udf.formats.table import Partition, Table
from nifi_udf.kinds.tables import properties
from nifi_udf.kinds.tables.functions import TableFunction
from nifi_udf.kinds.tables.hints import Hints
from nifi_udf.kinds.tables.parallel.code import Code
from nifi_udf.kinds.tables.parallel.tasks import (
    RemoteTaskRunner,
    Task,
    TaskContext,
    TaskResult,
    packed,
    unpacked,
)
from nifi_udf.kinds.tables.rows import ROWS_PER_STEP, Children
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import CONFIG
from nifi_udf.workers.properties import ISOLATION, RAY, REQUIREMENTS, WORKER, WORKERS
from nifi_udf.workers.ray_session import require_ray
from nifi_udf.workers.ray_tasks import RayTaskPool
from nifi_udf.workers.resources import Resources, this_machine
from nifi_udf.workers.tasks import TaskPool, WorkerTaskPool

if TYPE_CHECKING:
    from nifi_udf.kinds.tables.parallel.cache import Cache

T = TypeVar("T")

AHEAD = 4  # tasks in hand for each slot, so that a slow one doesn't idle the others
_GROWTH = 16  # a step has this fraction of the rows before it


class Scheduler(NamedTuple):
    """Where one processor runs its tasks. With neither `pool` nor `cache`, it makes plain calls."""

    pool: TaskPool | None
    cache: "Cache | None"
    needs: Resources | None  # to check against this machine
    identity: bytes  # of the function, for the cache

    @classmethod
    def of(
        cls,
        build: Callable[[Script, Settings], Udf],
        script: Script,
        settings: Settings,
        udtf: TableFunction,
        name: str,
        location: str,
    ) -> "Scheduler":
        needs = Resources(udtf.num_cpus or 0, udtf.num_gpus or 0, udtf.memory or 0)
        on_ray, folder = settings[ISOLATION] == RAY, settings[properties.CACHE_FOLDER]
        is_shared = settings[WORKERS] > 1 and udtf.has_parts
        in_worker = settings[ISOLATION] == WORKER or settings.values.get(WORKERS.name)
        local_needs = needs if in_worker and not on_ray else None
        if not (on_ray or is_shared or folder):
            return cls(None, None, local_needs, b"")
        code = Code.of(script)
        # The cache stays with this process.
        values = {**settings.values, properties.CACHE_FOLDER.name: ""}
        runner = RemoteTaskRunner(build, code, replace(settings, values=values), is_remote=on_ray)
        pool: TaskPool | None = None
        if on_ray:
            require_ray()
            pool = RayTaskPool(runner, needs, location)
        elif is_shared:
            pool = WorkerTaskPool(runner, needs, settings, script.files, location)
        if folder and folder.is_file():
            raise ScriptError(f"Result Cache Folder {folder} is a file; name a folder")
        cache = None
        if folder:
            from nifi_udf.kinds.tables.parallel.cache import Cache  # Ray's nodes lack diskcache

            cache = Cache(folder, settings[properties.CACHE_SIZE] or 0)
        text = code.source if isinstance(code.source, str) else sorted(code.files.values())
        given = [settings.values.get(each.name) for each in (CONFIG, REQUIREMENTS)]
        return cls(pool, cache, local_needs, repr((text, name, udtf.version, given)).encode())

    def check(self) -> None:
        """Raises if this machine has no room for even one task."""
        if self.needs:
            self.needs.slots([this_machine()], 1)


class _InThisThread:
    """A pool that runs each task when its result is wanted."""

    def __init__(self, compute: Callable[[Task], TaskResult]) -> None:
        self.result = compute

    def slots(self) -> int:
        return 0

    def submit(self, task: Task) -> Task:
        return task

    def cancel(self, future: Task) -> None:
        pass


class _Pending(NamedTuple):
    context: Any
    keys: tuple[str, ...]  # in the cache: without the rows' ids, and with them
    cached: bytes | None
    future: Any


@dataclass
class TableTasks:
    """The tasks of one input table."""

    scheduler: Scheduler
    compute: Callable[[Task], TaskResult]
    settings: Settings
    item: Input
    arguments: Mapping[str, Any]
    table: Table

    def partitions(
        self, parts: Iterable[Partition]
    ) -> Iterator[tuple[Partition, list[pa.RecordBatch] | tuple[SkipRule, Exception]]]:
        """Each partition's result, or why it is skipped."""
        for part, result in self._results((p, _one_batch(p.rows), p.row_ids) for p in parts):
            if result.skip and result.failure:
                yield part, (result.skip, Relayed(result.failure))
            else:
                yield part, unpacked(result.rows)

    def children(
        self, steps: Iterable[tuple[T, pa.RecordBatch, int]]
    ) -> Iterator[tuple[T, Children]]:
        """Each step's children. A step is a context, the parents, and the first one's id."""
        parts = ((context, parents, pa.array([first])) for context, parents, first in steps)
        for context, result in self._results(parts):
            skipped: Any = [(rule, Relayed(failure), at) for rule, failure, at in result.skipped]
            yield context, Children(unpacked(result.rows)[0], skipped)

    @staticmethod
    def steps(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Cuts batches into steps, small at first so that a few slow rows are shared too."""
        seen = 0
        for batch in batches:
            while batch.num_rows:
                step = batch[: min(ROWS_PER_STEP, 1 + seen // _GROWTH)]
                yield step
                seen, batch = seen + step.num_rows, batch[step.num_rows :]

    def _results(
        self, parts: Iterator[tuple[T, pa.RecordBatch, pa.Array]]
    ) -> Iterator[tuple[T, TaskResult]]:
        pool: Any = self.scheduler.pool or _InThisThread(self.compute)
        ahead = AHEAD * pool.slots()
        pending: deque[_Pending] = deque()
        unreadable = None
        try:
            while True:
                while not unreadable and len(pending) <= ahead:
                    try:
                        part = next(parts, None)
                    except Exception as error:  # the errors of earlier parts come first
                        part, unreadable = None, error
                    if not part:
                        break
                    pending.append(self._begin(pool, *part))
                if not pending:
                    break
                result = self._finish(pool, pending[0])
                yield pending.popleft().context, result
        finally:
            for each in pending:
                if each.cached is None:
                    pool.cancel(each.future)
        if unreadable:
            raise unreadable

    def _begin(self, pool: TaskPool, context: Any, rows: pa.RecordBatch, ids: pa.Array) -> _Pending:
        numbers = pa.record_batch({"id": ids})
        if (
            self.scheduler.cache and rows.num_columns
        ):  # a slice's padding holds its neighbours' bytes
            rows, numbers = (each.take(pa.arange(0, len(each))) for each in (rows, numbers))
        task = Task(self._context, packed(rows.schema, [rows]), packed(numbers.schema, [numbers]))
        keys: tuple[str, ...] = ()
        if cache := self.scheduler.cache:
            content = _digest(self._identity, task.rows)
            keys = content, _digest(content.encode(), task.row_ids)
            if cached := cache.get(keys[0]) or cache.get(keys[1]):
                return _Pending(context, keys, cached, None)
        return _Pending(context, keys, None, pool.submit(task))

    def _finish(self, pool: TaskPool, pending: _Pending) -> TaskResult:
        if pending.cached:
            return TaskResult(pending.cached)
        result: TaskResult = pool.result(pending.future)
        if result.unavailable:
            raise Unavailable(result.unavailable)
        if result.failure and not result.skip:
            raise Relayed(result.failure)
        if self.scheduler.cache and not (result.failure or result.skipped):
            self.scheduler.cache.put(pending.keys[result.uses_row_ids], result.rows)
        return result

    @functools.cached_property
    def _context(self) -> TaskContext:
        flowfile = FlowFile()
        if any(isinstance(each, FlowFile) for each in self.arguments.values()):
            flowfile = FlowFile(self.item.flowfile.content, self.item.flowfile.attributes)
        item = Input(flowfile, dict(self.item.evaluated))
        return TaskContext(uuid.uuid4().hex, item, Hints.of(self.table), self.table.date_format)

    @functools.cached_property
    def _identity(self) -> bytes:
        item = self._context.item
        given = [(name, self.settings.text(name, item.evaluated)) for name in self.settings.dynamic]
        rest = repr((sorted(given), self.table.date_format, item.flowfile.attributes))
        return _digest(self.scheduler.identity, rest.encode(), item.flowfile.content).encode()


def _digest(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in pieces)).hexdigest()


def _one_batch(rows: pa.Table) -> pa.RecordBatch:
    return pa.record_batch([each.combine_chunks() for each in rows.columns], schema=rows.schema)
