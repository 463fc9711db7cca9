"""Gets the results of a table's tasks, in order: from the cache, from workers or from Ray."""

import functools
import hashlib
import threading
import uuid
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import pyarrow as pa

from nifi_udf.calling.attempts import Skipped
from nifi_udf.core.errors import Relayed, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input, Udf
from nifi_udf.formats.overflow import packed, unpacked
from nifi_udf.formats.table import Partition, Table
from nifi_udf.kinds.tables import properties
from nifi_udf.kinds.tables.functions import TableFunction
from nifi_udf.kinds.tables.hints import Hints
from nifi_udf.kinds.tables.parallel.tasks import (
    RemoteTaskRunner,
    Task,
    TaskContext,
    TaskResult,
)
from nifi_udf.kinds.tables.partitions import Computed
from nifi_udf.kinds.tables.results import unpack
from nifi_udf.kinds.tables.rows import FAILED_ROW, ROWS_PER_STEP, Children
from nifi_udf.scripts.imports import own_files
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import CONFIG
from nifi_udf.workers.hardware import Hardware, this_machine
from nifi_udf.workers.properties import ISOLATION, RAY, REQUIREMENTS, WORKER, WORKERS
from nifi_udf.workers.ray_session import require_ray
from nifi_udf.workers.ray_tasks import RayTaskPool
from nifi_udf.workers.tasks import WorkerTaskPool

T = TypeVar("T")

AHEAD = 4  # tasks in hand for each slot, so that a slow one doesn't idle the others
_GROWTH = 16  # a step has this fraction of the rows before it


class Scheduler:
    """Where one processor runs its tasks. With neither `pool` nor `cache`, it makes plain calls."""

    def __init__(
        self,
        build: Callable[[Script, Settings], Udf],
        script: Script,
        settings: Settings,
        udtf: TableFunction,
        name: str,
        location: str,
        parameters: Collection[str],
    ) -> None:
        needs = Hardware(udtf.num_cpus or 0, udtf.num_gpus or 0, udtf.memory or 0)
        on_ray, folder = settings[ISOLATION] == RAY, settings[properties.CACHE_FOLDER]
        in_worker = settings[ISOLATION] == WORKER or settings.values.get(WORKERS.name)
        self._local_needs = needs if in_worker and not on_ray else None
        # With the modules that it imports only when it is called.
        code = {} if isinstance(script.source, str) else own_files(script.source, script.sources)
        if any(each.upper() == "CONFIG" and each not in settings.dynamic for each in parameters):
            parameters = settings.dynamic
        # Other processes get no cache, and only the secrets that the function takes.
        self.withheld = {properties.CACHE_FOLDER.name, *settings.sensitive}.difference(parameters)
        values = {key: text for key, text in settings.values.items() if key not in self.withheld}
        runner = RemoteTaskRunner(build, script.source, code, replace(settings, values=values))
        self.pool: RayTaskPool | WorkerTaskPool | None = None
        if on_ray:
            require_ray()
            self.pool = RayTaskPool(runner.on_another_machine, needs, location)
        elif settings[WORKERS] > 1 and udtf.has_parts:
            self.pool = WorkerTaskPool(runner, needs, settings, script.files, location)
            script.on_close.callback(self.pool.close)
        self.cache = None
        if folder:
            from nifi_udf.kinds.tables.parallel.cache import Cache  # Ray's nodes lack diskcache

            if folder.is_file():
                raise ScriptError(f"Result Cache Folder {folder} is a file; name a folder")
            self.cache = Cache(folder, settings[properties.CACHE_SIZE] or 0)
        given = [settings.values.get(each.name) for each in (CONFIG, REQUIREMENTS)]
        self.identity = repr((sorted(code.values()) or script.source, name, udtf.version, given))

    def check(self) -> None:
        """Raises if this machine has no room for even one task."""
        if self._local_needs:
            self._local_needs.slots([this_machine()], 1)


@dataclass
class TableTasks:
    """The tasks of one input table."""

    scheduler: Scheduler
    compute: Callable[[Task], TaskResult]
    settings: Settings
    item: Input
    arguments: Mapping[str, Any]
    table: Table
    _cancelled: threading.Event = field(default_factory=threading.Event)

    def partitions(self, parts: Iterable[Partition]) -> Iterator[tuple[Partition, Computed]]:
        """Each partition's result, or why it is skipped."""
        for part, result in self._results((p, _one_batch(p.rows), p.row_ids) for p in parts):
            if result.skip and result.failure:
                yield part, Skipped(result.skip, Relayed(result.failure))
            else:
                yield part, unpack(result.rows)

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
        ahead = AHEAD * self.scheduler.pool.slots() if self.scheduler.pool else 0
        started = ((context, self._start(rows, ids)) for context, rows, ids in parts)
        try:
            for context, result in _read_ahead(started, ahead):
                yield context, result()
        finally:
            self._cancelled.set()

    def _start(self, rows: pa.RecordBatch, ids: pa.Array) -> Callable[[], TaskResult]:
        """Starts a part's task unless it is cached. Gives a function that waits for its result."""
        pool, cache = self.scheduler.pool, self.scheduler.cache
        numbers = pa.record_batch({"id": ids})
        if cache and rows.num_columns:  # a slice's padding holds its neighbours' bytes
            rows, numbers = (each.take(pa.arange(0, len(each))) for each in (rows, numbers))
        task = Task(self._context, packed(rows.schema, [rows]), packed(numbers.schema, [numbers]))
        if cache:
            key = _digest(self._identity, task.rows)
            key_with_ids = _digest(key.encode(), task.row_ids)
            for cached in map(cache.get, (key, key_with_ids)):
                if cached is not None:  # no results are no bytes
                    return functools.partial(TaskResult, cached)
        wait = pool.submit(task, self._cancelled) if pool else functools.partial(self.compute, task)

        def finish() -> TaskResult:
            result: TaskResult = wait()
            if result.failure and not result.skip:
                error = Relayed(result.failure)
                vars(error)[FAILED_ROW] = result.failed_row
                raise error
            if cache and not (result.failure or result.skipped):
                cache.put(key_with_ids if result.uses_row_ids else key, result.rows)
            return result

        return finish

    @functools.cached_property
    def _context(self) -> TaskContext:
        own, flowfile = self.item.flowfile, FlowFile()
        if any(isinstance(each, FlowFile) for each in self.arguments.values()):
            flowfile = FlowFile(own.content, own.attributes, own.character_set)
        names = self.item.evaluated.keys() - self.scheduler.withheld
        item = Input(flowfile, {name: self.item.evaluated[name] for name in names})
        return TaskContext(uuid.uuid4().hex, item, Hints.of(self.table))

    @functools.cached_property
    def _identity(self) -> bytes:
        item = self._context.item
        given = [(name, self.settings.text(name, item.evaluated)) for name in self.settings.dynamic]
        rest = repr((sorted(given), item.flowfile.attributes))
        return _digest((self.scheduler.identity + rest).encode(), item.flowfile.content).encode()


def _read_ahead(items: Iterator[T], count: int) -> Iterator[T]:
    """The items, with `count` more always taken. An error in taking one waits for its turn."""
    taken: deque[T] = deque()
    try:
        for item in items:
            taken.append(item)
            if len(taken) > count:
                yield taken.popleft()
    except Exception:
        yield from taken
        raise
    yield from taken


def _digest(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in pieces)).hexdigest()


def _one_batch(rows: pa.Table) -> pa.RecordBatch:
    return pa.record_batch([each.combine_chunks() for each in rows.columns], schema=rows.schema)
