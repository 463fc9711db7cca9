"""Times one processor on a full queue, and holds figures against their targets."""

import contextlib
import itertools
import os
import re
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import psutil

from nifiapi_shim import FlowFile
from nifiapi_shim.live import Group, Server, wait_for
from nifiapi_shim.live.components import Connection, Processor
from nifiapi_shim.live.log import LogTail

ROUNDS = 3
POLL_SECONDS = 0.02
QUIET_SECONDS = 0.2
TIMEOUT = 900


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)

    def __str__(self) -> str:
        line = f"{self.name:<62}{self.value:>12,.{0 if self.value >= 100 else 2}f} {self.unit}"
        for words, bound in (("at least", self.at_least), ("at most", self.at_most)):
            if bound is not None:
                line += f"  (target: {words} {bound:g}; {'MISSED' if self.missed else 'met'})"
        return line


class Track:
    """A queue, processors in a row, and a queue. Only those processors run while it is timed.

    `before` prepares the inputs, and `after` the outputs, off the clock.
    """

    def __init__(
        self,
        group: Group,
        *processors: Processor,
        relationship: str = "success",
        before: Processor | None = None,
        after: Processor | None = None,
    ) -> None:
        self._before, self._after = before, after
        self._group = group
        self._processors = processors
        (self._journals,) = group.rest.log_path.parents[1].glob("repositories/flowfile*/journals")
        self._entrance = group.add_input_port(f"in {uuid4()}", remote=True)
        self._exit = group.add_output_port(f"out {uuid4()}", remote=True)
        stops = [self._entrance, *filter(None, [before, *processors, after]), self._exit]
        self._queues = []
        for source, destination in itertools.pairwise(stops):
            routes = []
            if isinstance(source, Processor):
                offered = source.relationships
                routes = [name for name in (relationship, "success", "merged") if name in offered][
                    :1
                ]
                source.configure({}, autoTerminatedRelationships=list(offered - set(routes)))
            self._queues.append(
                group.connect(source, destination, *routes, max_count=0, max_size="0 B")
            )

    def run(
        self,
        inputs: Sequence[FlowFile],
        poll_seconds: float = POLL_SECONDS,
        idle_seconds: float = 0,
    ) -> tuple[float, list[FlowFile]]:
        """The seconds from the first trigger until all inputs are through, and the outputs."""
        api = self._group.rest
        self._entrance.start()
        api.send(self._entrance, inputs)
        self._queues[0].wait_for_count(len(inputs))
        self._entrance.stop()
        _drain(self._before, self._queues[0])
        time.sleep(idle_seconds)
        untouched = self._journal_size()
        for processor in reversed(self._processors):
            self._start(processor)
        seconds = self._seconds_until_through(untouched, poll_seconds)
        for processor in self._processors:
            processor.stop()
        return seconds, self.collect()

    def collect(self) -> list[FlowFile]:
        api = self._group.rest
        _drain(self._after, self._queues[-2])
        outputs: list[FlowFile] = []
        self._exit.start()
        wait_for(
            lambda: outputs.extend(api.receive(self._exit)) or not self._queues[-1].queued,
            "outputs",
        )
        self._exit.stop()
        return outputs

    def _start(self, processor: Processor) -> None:
        """Return once its start-up is over, which only the log tells."""
        log = LogTail(self._group.rest.log_path)
        processor.start()
        scheduled, deadline = f"id={processor.id}] to run with", time.perf_counter() + TIMEOUT
        while scheduled not in log.text():
            require(time.perf_counter() < deadline, f"{processor} did not start")
            time.sleep(0.002)

    def _seconds_until_through(self, untouched: int, poll_seconds: float) -> float:
        """A question takes 6 ms of CPU from what is timed, so NiFi is asked only after commits."""
        started, asked, earlier, latest = time.perf_counter(), 0.0, -1, -1
        timed = self._queues[bool(self._before) :][: len(self._processors)]
        while (elapsed := time.perf_counter() - started) < TIMEOUT:
            size = self._journal_size()
            # Twice for each commit, and then now and again, as the queues lag the journal.
            is_due = size != untouched and (size != earlier or elapsed > asked + QUIET_SECONDS)
            asked = elapsed if is_due else asked
            if is_due and not any(queue.queued for queue in timed):
                return time.perf_counter() - started
            earlier, latest = latest, size
            time.sleep(max(poll_seconds, elapsed / 100) if is_due else poll_seconds / 4)
        raise TimeoutError(f"Not through after {TIMEOUT} seconds")

    def _journal_size(self) -> int:
        with contextlib.suppress(FileNotFoundError):  # a checkpoint has replaced it
            return sum(journal.stat().st_size for journal in os.scandir(self._journals))
        return -1


def _drain(processor: Processor | None, queue: Connection) -> None:
    if processor:
        processor.start()
        queue.wait_for_count(0)
        processor.stop()


def median_seconds(
    contenders: Mapping[str, Callable[[], float]], rounds: int = ROUNDS
) -> dict[str, float]:
    """One round warms up. The order then turns round each time, as a run slows down the next."""
    order = list(contenders)
    results = [
        {name: contenders[name]() for name in order[:: -1 if number % 2 else 1]}
        for number in range(1 + rounds)
    ]
    return {name: statistics.median(each[name] for each in results[1:]) for name in order}


def require(condition: object, what: str) -> None:
    if not condition:
        raise AssertionError(f"The figures don't count: {what}")


def python_processes(server: Server) -> set[psutil.Process]:
    return set(psutil.Process(server.pid).children())


def peak_megabytes(process: psutil.Process) -> float:
    """The most resident memory that a process has ever had, as Linux counts it."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024 / 1e6
