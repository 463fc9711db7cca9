"""Runs a batch on warm worker processes. A worker's death costs the input that caused it."""

import contextlib
import functools
import math
import os
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from nifi_udf.calling.batch import BATCH_SECONDS
from nifi_udf.calling.properties import CONCURRENT_CALLS
from nifi_udf.core.errors import Unavailable
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Span, Spool, chunks
from nifi_udf.core.udf import CodeByFile, Input, Load, Outcome
from nifi_udf.workers.child import Sandbox
from nifi_udf.workers.properties import WORKERS
from nifi_udf.workers.worker import Worker, WorkerLost

LOSSES_PER_SHARE = 3  # after these, the batch commits what it has
SHARE_SECONDS = 0.02  # a smaller share isn't worth the millisecond that it takes to hand over


class Pool:
    def __init__(self, load: Load, settings: Settings, sandbox: Sandbox) -> None:
        self._size = settings[WORKERS]
        self._sources: CodeByFile = {}  # the first worker's, so that a replacement ignores edits
        self._spawn = functools.partial(Worker, load, self._sources, settings, sandbox)
        self._lock = threading.Lock()
        self._idle = [self._spawn() for _ in range(self._size)]
        self._all = set(self._idle)
        self._closed = False
        self._rate = 0.0  # one worker's calls per second, in the latest batch
        try:
            for worker in self._idle:
                self._sources |= worker.await_ready()
        except BaseException:
            self.close()
            raise
        self.profile = self._idle[0].profile
        self.concurrent_calls = self._size * (
            settings[CONCURRENT_CALLS] if self.profile.is_async else 1
        )

    def run(self, inputs: Sequence[Input], spool: Spool) -> dict[int, Outcome]:
        lanes, started = min(self._size, len(inputs)), time.monotonic()
        least = max(self.concurrent_calls // self._size, round(self._rate * SHARE_SECONDS))
        shares = iter(shares_of(len(inputs), lanes, least))
        outcomes: dict[int, Outcome] = {}

        def work() -> None:
            for share in shares:
                outcomes.update(done := self._run_share(inputs, share, spool))
                if len(done) < len(share) or time.monotonic() > started + BATCH_SECONDS:
                    return

        with ThreadPoolExecutor(lanes) as threads:
            others = [threads.submit(work) for _ in range(lanes - 1)]
            work()
            for each in others:
                each.result()
        self._rate = len(outcomes) / lanes / (time.monotonic() - started)
        return dict(sorted(outcomes.items()))

    def close(self) -> None:
        self._closed = True
        for worker in list(self._all):
            worker.close()

    def _run_share(
        self, inputs: Sequence[Input], share: list[int], spool: Spool
    ) -> dict[int, Outcome]:
        outcomes: dict[int, Outcome] = {}
        groups, losses = [share], 0
        while groups:
            group = groups.pop(0)
            try:
                done = self._run_group([inputs[index] for index in group], spool)
                outcomes |= {group[position]: outcome for position, outcome in done.items()}
            except WorkerLost as lost:
                losses += 1
                if not lost.suspects:  # it died between calls
                    if losses > LOSSES_PER_SHARE:
                        raise Unavailable(f"Workers keep dying outside any call: {lost}") from None
                    groups.insert(0, group)
                    continue
                if lost.proven:
                    outcomes[group[lost.suspects[0]]] = Outcome([], failure=lost.failure)
                groups[:0] = _to_run_again(group, lost, go_on=losses < LOSSES_PER_SHARE)
        return outcomes

    def _run_group(self, inputs: Sequence[Input], spool: Spool) -> dict[int, Outcome]:
        with tempfile.TemporaryFile() as outputs:
            with self._worker() as worker:
                outcomes = worker.run(inputs, outputs)
            with spool.lock:
                start = spool.size
                for chunk in chunks(Span(outputs, 0, os.fstat(outputs.fileno()).st_size).open()):
                    spool.write(chunk)
        for outcome in outcomes.values():
            for emission in outcome.emissions:
                if emission.offset >= 0:
                    emission.offset += start
        return outcomes

    @contextlib.contextmanager
    def _worker(self) -> Iterator[Worker]:
        """An idle worker or a new one, which is kept only if it comes back in good health."""
        with self._lock:
            if self._closed:
                raise Unavailable("The processor has stopped")
            is_warm = bool(self._idle)
            worker = self._idle.pop(0) if is_warm else self._spawn()
            self._all.add(worker)
        is_healthy = False
        try:
            if not is_warm:
                worker.await_ready()
            yield worker
            is_healthy = not worker.is_over_its_memory()
        finally:
            if is_healthy:
                self._idle.append(worker)
            else:
                self._all.discard(worker)
                worker.kill()


def shares_of(count: int, lanes: int, least: int) -> list[list[int]]:
    """Ever smaller runs of indexes, so that workers finish together though some calls are slow."""
    least, shares, start = min(least, math.ceil(count / lanes)), [], 0
    while start < count:
        size = count if lanes == 1 else max(least, (count - start) // (2 * lanes))
        shares.append(list(range(start, min(count, start + size))))
        start += size
    return shares


def _to_run_again(group: list[int], lost: WorkerLost, *, go_on: bool) -> list[list[int]]:
    """The calls whose results died with the worker; each unproven suspect alone; the rest."""
    last = lost.suspects[-1]
    finished = [index for at, index in enumerate(group[:last]) if at not in lost.suspects]
    alone = [] if lost.proven else [[group[at]] for at in lost.suspects]
    return list(filter(None, [finished, *alone, group[last + 1 :] if go_on else []]))
