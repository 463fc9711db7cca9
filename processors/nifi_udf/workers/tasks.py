"""Runs the tasks into which a function splits one input, on this machine's workers."""

import contextlib
import functools
import math
import os
import threading
from collections.abc import Callable, Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from nifi_udf.core.errors import Relayed
from nifi_udf.core.settings import Settings
from nifi_udf.workers.child import Sandbox
from nifi_udf.workers.hardware import Hardware, gpus, this_machine
from nifi_udf.workers.properties import WORKERS
from nifi_udf.workers.supervisor import Supervisor, WorkerLost

ATTEMPTS = 3  # for a task whose process dies

RunTask = Callable[[Any], Any]  # it must pickle, and raise nothing but Unavailable


class WorkerTaskPool:
    """Runs tasks in workers, which start when first needed."""

    def __init__(
        self, run: RunTask, needs: Hardware, settings: Settings, files: Container[str], where: str
    ) -> None:
        self._needs, self._most = needs, settings[WORKERS]
        # With no sandbox of their own, they inherit this process's.
        self._supervisor = Supervisor(functools.partial(_setup, run, needs), settings, Sandbox())
        self._supervisor.files, self._supervisor.location = files, where
        self.close = self._supervisor.close

    def slots(self) -> int:
        """How many tasks can run at once. Raises if not even one can."""
        return self._needs.slots([this_machine()], self._most)

    def submit(self, task: Any, cancelled: threading.Event) -> Callable[[], Any]:
        """Starts a task, and gives a function that waits for its result."""
        return self._threads.submit(self._run, task, cancelled).result

    @functools.cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.slots())

    def _run(self, task: Any, cancelled: threading.Event) -> Any:
        if cancelled.is_set():
            return None
        for _ in range(ATTEMPTS):
            try:
                return self._supervisor.request("__call__", task, is_cancelled=cancelled.is_set)
            except WorkerLost as lost:
                failure = lost.failure
        raise Relayed(failure)


@contextlib.contextmanager
def _setup(run: RunTask, needs: Hardware, number: int) -> Iterator[tuple[RunTask, None]]:
    if count := math.ceil(needs.num_gpus):
        first = number // needs.tasks_per_gpu * count
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpus()[first : first + count])
    yield run, None
