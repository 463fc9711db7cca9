"""Spreads the parts of one call over processes."""

import contextlib
import functools
import math
import os
from collections import deque
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol

from nifi_udf.core.errors import Failure, Relayed, location
from nifi_udf.core.settings import Settings
from nifi_udf.workers.child import POLL_SECONDS, Child, Ended, Sandbox
from nifi_udf.workers.properties import MEMORY_LIMIT, WORKERS
from nifi_udf.workers.resources import Resources, gpus, this_machine

ATTEMPTS = 3  # for a task whose process dies

Perform = Callable[[Any], Any]  # it, its task and its result must pickle, and it must not raise


class Tasks(Protocol):
    def slots(self) -> int:
        """How many tasks can run at once. Raises if not even one can."""

    def submit(self, task: Any) -> Any:
        """Gives a ticket."""

    def result(self, ticket: Any) -> Any: ...

    def cancel(self, tickets: Iterable[Any]) -> None: ...


@dataclass(eq=False)
class _Ticket:
    task: Any
    attempts: int = 0
    result: Any = None


class Processes:
    """Warm processes on this machine, which end with this one. For one thread at a time."""

    def __init__(
        self,
        perform: Perform,
        needs: Resources,
        settings: Settings,
        files: Container[str],
        fallback: str,
    ) -> None:
        self._perform, self._needs, self._settings = perform, needs, settings
        self._files, self._fallback = files, fallback
        self._memory_limit = settings[MEMORY_LIMIT]
        self._children: dict[int, Child] = {}  # by slot
        self._running: dict[int, _Ticket] = {}
        self._waiting: deque[_Ticket] = deque()

    def slots(self) -> int:
        return self._slots

    def submit(self, task: Any) -> _Ticket:
        self._waiting.append(ticket := _Ticket(task))
        return ticket

    def result(self, ticket: _Ticket) -> Any:
        self._dispatch()
        while ticket.result is None:
            wait([self._children[slot].connection for slot in self._running], POLL_SECONDS)
            for slot in list(self._running):
                self._collect(slot)
            self._dispatch()
        if isinstance(ticket.result, Failure):
            raise Relayed(ticket.result)
        return ticket.result

    def cancel(self, tickets: Iterable[_Ticket]) -> None:
        unwanted = set(tickets)
        self._waiting = deque(each for each in self._waiting if each not in unwanted)
        for slot in [slot for slot, ticket in self._running.items() if ticket in unwanted]:
            del self._running[slot]
            self._children.pop(slot).kill()

    @functools.cached_property
    def _slots(self) -> int:
        return self._needs.slots([this_machine()], self._settings[WORKERS])

    def _dispatch(self) -> None:
        free = [slot for slot in range(self._slots) if slot not in self._running]
        free = free[: len(self._waiting)]
        for slot in set(free) - self._children.keys():  # first, so that they start side by side
            job = functools.partial(_serve, self._perform, self._devices(slot))
            self._children[slot] = Child(job, Sandbox())  # it inherits this process's
        for slot in free:
            ticket = self._running[slot] = self._waiting.popleft()
            ticket.attempts += 1
            with contextlib.suppress(ConnectionError):  # `receive` will tell how it ended
                self._children[slot].connection.send(ticket.task)

    def _collect(self, slot: int) -> None:
        child = self._children[slot]
        if self._is_over_its_memory(child):
            limit = self._settings.values[MEMORY_LIMIT.name].strip()
            self._lose(slot, "MemoryError", f"took more than the {MEMORY_LIMIT.name} of {limit}")
        elif child.connection.poll() or not _is_alive(child):
            try:
                self._running[slot].result = child.receive()
            except Ended as ending:
                self._lose(slot, "WorkerCrash", str(ending))
            else:
                self._running.pop(slot).task = None

    def _lose(self, slot: int, kind: str, what: str) -> None:
        child, ticket = self._children.pop(slot), self._running.pop(slot)
        if ticket.attempts < ATTEMPTS:
            self._waiting.appendleft(ticket)
        else:
            # An inline script's package has another number in each process.
            own = [f for f in child.frames() if f.file in self._files or f.file.endswith("/Script")]
            where = location(own[0].file, own[0].line) if own else self._fallback
            ticket.result = Failure(kind, f"The call {what}", where)
        child.kill()

    def _is_over_its_memory(self, child: Child) -> bool:
        import psutil

        with contextlib.suppress(psutil.NoSuchProcess):
            limit = self._memory_limit
            return bool(limit and psutil.Process(child.pid).memory_info().rss > limit)
        return False

    def _devices(self, slot: int) -> list[str]:
        if not (count := math.ceil(self._needs.num_gpus)):
            return []
        first = slot // self._needs.tasks_per_gpu * count
        return gpus()[first : first + count]


def _is_alive(child: Child) -> bool:
    """A process that the script has forked keeps a dead child's connection open."""
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(child.pid).status() != psutil.STATUS_ZOMBIE
    return False


def _serve(perform: Perform, devices: list[str], connection: Connection) -> None:
    if devices:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(devices)
    with contextlib.suppress(EOFError):
        while True:
            connection.send(perform(connection.recv()))
