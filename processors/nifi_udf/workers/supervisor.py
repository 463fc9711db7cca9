"""Keeps worker processes warm, holds them to their limits, and replaces those that are lost."""

import contextlib
import functools
import itertools
import threading
import time
import weakref
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import IO, Any

from nifi_udf.core.errors import Failure, ScriptError, Unavailable, location, portable
from nifi_udf.core.settings import Property, Settings
from nifi_udf.workers.child import Child, Ended, Sandbox
from nifi_udf.workers.properties import MEMORY_LIMIT, TIMEOUT
from nifi_udf.workers.trial import OVERTIME, await_loading, load_seconds

CLOSE_SECONDS = 10

# Runs in a worker and gets its number. Gives the object whose methods the worker then calls, and
# a description of what it has loaded.
Setup = Callable[[int], AbstractContextManager[tuple[Any, Any]]]


class WorkerLost(Exception):
    """A worker crashed or passed a limit. `running` numbers the calls that were in progress."""

    def __init__(self, failure: Failure, running: list[int], is_their_fault: bool) -> None:
        super().__init__(str(failure))
        self.failure = failure
        self.running = running
        self.culprit = running[0] if is_their_fault and len(running) == 1 else None


class Disconnected(Unavailable):
    """A worker has lost what it joined at its start, so a new one must take its place."""


class Supervisor:
    """Gives each request a worker to itself, so there are as many as threads ask at once."""

    # Where a lost worker's failure is placed: at the innermost line in `files`, else at `location`.
    files: Container[str] = ()
    location = ""

    def __init__(self, setup: Setup, settings: Settings, sandbox: Sandbox) -> None:
        self._setup, self._settings, self._sandbox = setup, settings, sandbox
        self._timeout, self._memory_limit = settings[TIMEOUT], settings[MEMORY_LIMIT]
        self._lock = threading.Lock()
        self._workers: dict[int, Child] = {}  # by number, which a replacement takes over
        self._idle: list[int] = []
        self._have_called = weakref.WeakSet[Child]()  # the function, which may leak
        self._is_closed = False

    def start(self, count: int) -> list[Any]:
        """Starts workers side by side. Gives what each has loaded, or raises ScriptError."""
        numbers = [self._spawn() for _ in range(count)]
        loaded = [self._await_setup(self._workers[number]) for number in numbers]
        self._idle += numbers
        return loaded

    def request(
        self,
        method: str,
        *arguments: Any,
        files: Sequence[IO[bytes]] = (),
        start_times: Sequence[float] = (),
        is_cancelled: Callable[[], bool] = bool,
    ) -> Any:
        """Calls a method in a worker, with the descriptors of `files` as its last arguments.

        Timeout applies to each of `start_times` that is not 0. Raises WorkerLost or Unavailable.
        """
        with self._worker() as worker:
            is_new = worker not in self._have_called
            if start_times:
                self._have_called.add(worker)
            with contextlib.suppress(ConnectionError):  # `receive` will tell how it ended
                worker.connection.send((method, arguments, len(files)))
                for file in files:
                    send_handle(worker.connection, file.fileno(), worker.pid)
            lost = functools.partial(self._lost, worker, start_times)
            while not worker.has_answered(0):
                if is_cancelled():
                    raise Unavailable("The call was terminated")
                if self._is_over_memory(worker):
                    # Earlier calls may have left the memory behind, so only a first is to blame.
                    is_first = is_new and any(start_times[:1])
                    raise lost("MemoryError", f"took more than {self._the(MEMORY_LIMIT)}", is_first)
                if self._is_overdue(start_times):
                    raise lost("TimeoutError", f"ran past {self._the(TIMEOUT)}", True)
            try:
                answer = worker.receive()
            except Ended as ending:
                raise lost("WorkerCrash", str(ending), True) from None
            if isinstance(answer, Disconnected):
                raise answer
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        self._is_closed = True
        for number, worker in list(self._workers.items()):
            worker.close(CLOSE_SECONDS if number in self._idle else 1)

    @contextlib.contextmanager
    def _worker(self) -> Iterator[Child]:
        """An idle worker or a new one. Only a healthy one is kept."""
        with self._lock:
            if self._is_closed:
                raise Unavailable("The processor has stopped")
            is_warm = bool(self._idle)
            number = self._idle.pop(0) if is_warm else self._spawn()
        worker, is_healthy = self._workers[number], False
        try:
            if not is_warm:
                try:
                    self._await_setup(worker)
                except ScriptError as error:
                    raise Unavailable(f"A new worker doesn't start: {error}") from None
            yield worker
            is_healthy = not self._is_over_memory(worker)
        finally:
            if is_healthy:
                self._idle.append(number)
            else:
                worker.kill()
                del self._workers[number]

    def _spawn(self) -> int:
        number = next(each for each in itertools.count() if each not in self._workers)
        serve = functools.partial(_serve, self._setup, number)
        self._workers[number] = Child(serve, self._sandbox, self._settings.identifier)
        return number

    def _await_setup(self, worker: Child) -> Any:
        answer = await_loading(worker, load_seconds() + OVERTIME)
        if self._is_over_memory(worker):
            raise ScriptError(f"Loading the script takes more than {self._the(MEMORY_LIMIT)}")
        return answer

    def _is_overdue(self, start_times: Sequence[float]) -> bool:
        if not self._timeout:
            return False
        latest = time.monotonic() - self._timeout
        return any(0 < since < latest for since in start_times)

    def _is_over_memory(self, worker: Child) -> bool:
        return self._memory_limit is not None and worker.resident_bytes() > self._memory_limit

    def _lost(
        self, worker: Child, start_times: Sequence[float], kind: str, what: str, is_to_blame: bool
    ) -> WorkerLost:
        running = [index for index, since in enumerate(start_times) if since]
        # An inline script's package has another number in each process.
        own = [f for f in worker.frames() if f.file in self.files or f.file.endswith("/Script")]
        where = location(own[0].file, own[0].line) if own else self.location
        return WorkerLost(Failure(kind, f"The call {what}", where), running, is_to_blame)

    def _the(self, limit: Property[Any]) -> str:
        return f"the {limit.name} of {self._settings.values[limit.name].strip()}"


def _serve(setup: Setup, number: int, connection: Connection) -> None:
    """A worker's whole life: it answers requests until the connection closes."""
    with setup(number) as (service, loaded), contextlib.suppress(EOFError, ConnectionError):
        connection.send(loaded)
        while True:
            method, arguments, file_count = connection.recv()
            descriptors = [recv_handle(connection) for _ in range(file_count)]
            try:
                connection.send(getattr(service, method)(*arguments, *descriptors))
            except Unavailable as error:
                connection.send(error if type(error) is Disconnected else portable(error))
