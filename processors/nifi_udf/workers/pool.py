"""Runs a batch on worker processes. A worker's death costs only the input that caused it.

Each worker gets a share of the batch as one message and three open files: the inputs' content,
a file for the outputs, and the calls' start times, which both sides map into memory. After
those times come the final outcomes, each as it is made, since they must outlive the worker.
"""

import contextlib
import functools
import gc
import math
import mmap
import os
import pickle
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

from nifi_udf.calling.batch import BATCH_SECONDS, InProcess
from nifi_udf.calling.executor import Executor
from nifi_udf.calling.properties import CONCURRENT_CALLS
from nifi_udf.calling.sessions import keeping_final
from nifi_udf.core.errors import Unavailable
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Span, Spool, chunks
from nifi_udf.core.udf import (
    CodeByFile,
    Emission,
    Input,
    IsTerminated,
    Load,
    Outcome,
    StoreUse,
)
from nifi_udf.workers.child import Sandbox
from nifi_udf.workers.properties import ISOLATION, RAY, WORKERS
from nifi_udf.workers.supervisor import Supervisor, WorkerLost

LOSSES_PER_SHARE = 3  # after these, the batch commits what it has
SHARE_SECONDS = 0.02  # a smaller share isn't worth the millisecond that it takes to hand over


class Pool(Executor):
    """The executor that calls the function in workers."""

    def __init__(self, load: Load, settings: Settings, sandbox: Sandbox) -> None:
        sources: CodeByFile = {}  # the first worker's, so that all later ones ignore edits
        supervisor = Supervisor(
            functools.partial(_setup, load, sources, settings), settings, sandbox
        )
        self._supervisor, self.close = supervisor, supervisor.close
        try:
            ((self.profile, loaded),) = supervisor.start(1)
            sources.update(loaded)
            self._size = 1 if self.profile.splits_inputs else settings[WORKERS]
            supervisor.start(self._size - 1)
        except BaseException:
            self.close()
            raise
        supervisor.files, supervisor.location = self.profile.files, self.profile.location
        self._calls_per_worker = settings[CONCURRENT_CALLS] if self.profile.overlaps_calls else 1
        self.concurrent_calls = self._size * self._calls_per_worker
        self._on_ray = settings[ISOLATION] == RAY
        self._rate = 0.0  # one worker's calls per second, in the latest batch

    def undo(self, uses: Sequence[StoreUse]) -> None:
        self._request("undo", uses)

    def forget(self, deliveries: Sequence[bytes]) -> None:
        self._request("forget", deliveries)

    def call(
        self, inputs: Sequence[Input], spool: Spool, is_terminated: IsTerminated
    ) -> dict[int, Outcome]:
        workers, started = min(self._size, len(inputs)), time.monotonic()
        least = max(self._calls_per_worker, round(self._rate * SHARE_SECONDS))
        shares = iter(shares_of(len(inputs), workers, least))
        outcomes: dict[int, Outcome] = {}

        def work() -> None:
            for share in shares:
                outcomes.update(done := self._run_share(inputs, share, spool, is_terminated))
                if len(done) < len(share) or time.monotonic() > started + BATCH_SECONDS:
                    return

        with keeping_final(outcomes), ThreadPoolExecutor(workers) as threads:
            others = [threads.submit(work) for _ in range(workers - 1)]
            work()
            for each in others:
                each.result()
        self._rate = len(outcomes) / workers / (time.monotonic() - started)
        return dict(sorted(outcomes.items()))

    def _run_share(
        self, inputs: Sequence[Input], share: list[int], spool: Spool, is_terminated: IsTerminated
    ) -> dict[int, Outcome]:
        """Runs the inputs at these indexes, and again those whose results die with a worker."""
        outcomes: dict[int, Outcome] = {}
        with keeping_final(outcomes):
            outcomes |= self._run_groups(inputs, share, spool, is_terminated, outcomes)
        return outcomes

    def _run_groups(
        self,
        inputs: Sequence[Input],
        share: list[int],
        spool: Spool,
        is_terminated: IsTerminated,
        outcomes: dict[int, Outcome],
    ) -> dict[int, Outcome]:
        groups, losses, started = [share], 0, time.monotonic()
        undone: list[StoreUse] = []
        while groups:
            if not (group := [index for index in groups.pop(0) if index not in outcomes]):
                continue
            done, lost = self._run_in_one_worker([inputs[i] for i in group], spool, is_terminated)
            outcomes |= {group[position]: outcome for position, outcome in done.items()}
            if lost:
                losses += 1
                if not lost.running and losses > LOSSES_PER_SHARE:
                    raise Unavailable(f"Workers keep dying outside any call: {lost}")
                if self._on_ray and losses == 1 and lost.failure.type == "WorkerCrash":
                    groups.insert(0, group)  # Ray ends a process whose node or cluster has gone
                    continue
                culprit = [] if lost.culprit is None else [group[lost.culprit]]
                # Calls made one at a time have seen no later write, and can replay their own.
                unsettled = [index for index in group[::-1] if index not in outcomes]
                doubtful = unsettled if self.concurrent_calls > 1 else culprit
                if attributes := {i: dict(inputs[i].flowfile.attributes) for i in doubtful}:
                    uses = self._request("undo_lost_calls", attributes, started)
                    outcomes |= {
                        i: Outcome([], failure=lost.failure, store_use=uses.get(i)) for i in culprit
                    }
                    undone += uses.values()
                groups[:0] = _to_run_again(group, lost, go_on=losses < LOSSES_PER_SHARE)
        return _with_undone_writes(outcomes, undone, started) if undone else outcomes

    def _request(self, method: str, *arguments: Any) -> Any:
        try:
            return self._supervisor.request(method, *arguments)
        except WorkerLost as lost:
            raise Unavailable(f"A worker was lost while it updated the store: {lost}") from None

    def _run_in_one_worker(
        self, inputs: Sequence[Input], spool: Spool, is_terminated: IsTerminated
    ) -> tuple[dict[int, Outcome], WorkerLost | None]:
        """If the worker is lost, the outcomes are the final ones."""
        with (
            tempfile.TemporaryFile() as outputs,
            tempfile.TemporaryFile() as times,
            _start_times(times, len(inputs)) as start_times,
        ):
            rows = []
            contents: IO[bytes] = outputs  # any open file will do, if no content lies in one
            for item in inputs:
                content: Any = item.flowfile.stored
                if isinstance(content, Span):
                    contents, content = content.file, content[1:]
                rows.append((content, dict(item.flowfile.attributes), item.evaluated, item.problem))
            files, lost = (contents, outputs, times), None
            try:
                answer = self._supervisor.request(
                    "run_share",
                    rows,
                    files=files,
                    start_times=start_times,
                    is_cancelled=is_terminated,
                )
            except WorkerLost as error:
                answer, lost = list(_final_outcomes(times, len(inputs))), error
                if not answer:
                    return {}, lost
            with spool.lock:
                start = spool.size
                for chunk in chunks(Span(outputs, 0, os.fstat(outputs.fileno()).st_size).open()):
                    spool.write(chunk)
        return {
            index: Outcome(
                [Emission(to, new, at if at < 0 else at + start, n) for to, new, at, n in emitted],
                *rest,
            )
            for index, emitted, rest in answer
        }, lost


class _InWorker(InProcess):
    """A worker's side of the pool."""

    def undo_lost_calls(self, attributes: dict[int, Any], started: float) -> dict[int, StoreUse]:
        uses = {i: self.stores.undo_lost_call(each, started) for i, each in attributes.items()}
        return {index: use for index, use in uses.items() if use.undone}

    def run_share(self, rows: list[Any], content_fd: int, output_fd: int, times_fd: int) -> Any:
        with (
            os.fdopen(content_fd, "rb") as contents,
            Spool(os.fdopen(output_fd, "wb", buffering=1 << 17)) as spool,
            os.fdopen(times_fd, "ab", buffering=0) as times,
            _start_times(times, len(rows)) as start_times,
        ):
            inputs = [
                Input(FlowFile(Span(contents, *at) if type(at) is tuple else at, attributes), *rest)
                for at, attributes, *rest in rows
            ]

            def on_final(index: int, outcome: Outcome) -> None:
                spool.flush()
                with contextlib.suppress(OSError):  # on a full disk, only a crash then repeats it
                    times.write(pickle.dumps(_plain(index, outcome)))

            outcomes = self.call(inputs, spool, started=start_times, on_final=on_final)
            spool.flush()
        return [_plain(*each) for each in outcomes.items()]


def _plain(index: int, outcome: Outcome) -> tuple[Any, ...]:
    """Plain tuples pickle several times faster than our classes."""
    emissions, *rest = outcome
    return index, [(e.relationship, e.attributes, e.offset, e.size) for e in emissions], rest


def _final_outcomes(times: IO[bytes], calls: int) -> Iterator[Any]:
    times.seek(8 * calls)
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(times)


@contextlib.contextmanager
def _setup(load: Load, sources: CodeByFile, settings: Settings, number: int) -> Iterator[Any]:
    with (
        load(sources) as udf,
        contextlib.closing(
            _InWorker(udf, settings, shares_batches=settings[WORKERS] > 1 and not udf.splits_inputs)
        ) as executor,
    ):
        gc.freeze()  # what is loaded stays to the end, so the collector needn't walk through it
        yield executor, (executor.profile, sources)


@contextlib.contextmanager
def _start_times(file: IO[bytes], calls: int) -> Iterator[Any]:
    """The file as a list of floats: since when each call has run, or 0."""
    # Written, not sized: on a full disk, touching a mapped hole kills the process with SIGBUS.
    if not os.fstat(file.fileno()).st_size:
        file.write(bytes(8 * calls))
        file.flush()
    with mmap.mmap(file.fileno(), 0) as memory, memoryview(memory).cast("d") as times:
        yield times


def shares_of(count: int, workers: int, least: int) -> list[list[int]]:
    """Ever smaller runs of indexes, so that workers finish together though some calls are slow."""
    least, shares, start = min(least, math.ceil(count / workers)), [], 0
    while start < count:
        size = count if workers == 1 else max(least, (count - start) // (2 * workers))
        shares.append(list(range(start, min(count, start + size))))
        start += size
    return shares


def _with_undone_writes(
    outcomes: dict[int, Outcome], lost: list[StoreUse], since: float
) -> dict[int, Outcome]:
    """Lets one outcome tell of all that lost workers wrote, so that its readers are run again."""
    uses = [*lost, *(each.store_use for each in outcomes.values() if each.store_use)]
    ends = sorted((until, key) for use in uses for key, (_, until) in use.undone.items())
    undone = {key: (since, until) for until, key in ends}
    shared = tuple(each for use in lost for each in use.lost)
    first = next(iter(outcomes.values()))
    own = first.store_use or StoreUse(b"", {}, {}, {})
    # Inputs that share their undo records can only be run again together.
    for index, outcome in outcomes.items():
        if outcome is first or (outcome.store_use and outcome.store_use.delivery == own.delivery):
            use = (outcome.store_use or own)._replace(undone=undone, lost=shared)
            outcomes[index] = outcome._replace(store_use=use)
    return outcomes


def _to_run_again(group: list[int], lost: WorkerLost, *, go_on: bool) -> list[list[int]]:
    """The calls whose results died with the worker; each that may be to blame alone; the rest."""
    if not lost.running:
        return [group]
    last = lost.running[-1]
    finished = [index for at, index in enumerate(group[:last]) if at not in lost.running]
    alone = [[group[at]] for at in lost.running if at != lost.culprit]
    return list(filter(None, [finished, *alone, group[last + 1 :] if go_on else []]))
