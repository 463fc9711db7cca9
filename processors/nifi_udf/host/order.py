"""Keeps outputs in their inputs' order when a batch ends early.

Workers run different parts of a batch, so some inputs may be finished while earlier ones aren't.
They go back to the queue with those, and their outcomes wait here until they come again.

An outcome is final if its call has committed a write to a service. The inputs before such a one
are finished first, so that it needn't wait. If an outage makes it wait, it does so through a stop.
"""

import itertools
import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import IO, NamedTuple

from nifi_udf.calling.batch import BATCH_OUTPUTS
from nifi_udf.calling.executor import Executor
from nifi_udf.core.errors import Unavailable
from nifi_udf.core.spool import Span, Spool, chunks
from nifi_udf.core.udf import Input, IsTerminated, Outcome

KEEP_SECONDS = 3600  # an input may never come again, as when its queue is emptied
KEEP_FINAL_SECONDS = 30 * 86_400


class _Waiting(NamedTuple):
    """The outcomes that one batch couldn't commit."""

    outcomes: dict[str, Outcome]  # by the input's uuid
    contents: IO[bytes]  # that batch's spool
    expires: float


_through_a_stop: dict[str, list[_Waiting]] = {}  # by processor


class InOrder:
    def __init__(self, executor: Executor, identifier: str = "") -> None:
        self._executor = executor
        self._identifier = identifier
        self._waiting = _through_a_stop.pop(identifier, [])
        self._lock = threading.Lock()

    def run(
        self,
        inputs: Sequence[Input],
        spool: Spool,
        is_terminated: IsTerminated,
        is_swapped: Callable[[], bool],
    ) -> dict[int, Outcome]:
        """As `Executor.run`, but the outcomes are those of the first inputs, with no gap.

        What goes back to a swapped queue lands behind all the rest, so there a slow batch goes on.
        """
        outcomes = self.take(inputs, spool)
        end = len(inputs)
        while rest := [index for index in range(end) if index not in outcomes]:
            try:
                done = self._executor.run([inputs[index] for index in rest], spool, is_terminated)
            except Unavailable:
                final = {_uuid(inputs[i]): each for i, each in outcomes.items() if each.is_final}
                if final and 0 in outcomes:
                    break
                if final:
                    self.keep(final, spool)
                raise
            outcomes |= {rest[at]: outcome for at, outcome in done.items()}
            if len(done) < len(rest):
                if is_terminated() and 0 in outcomes:
                    break
                is_full = sum(len(each.emissions) for each in outcomes.values()) > BATCH_OUTPUTS
                is_full = is_full or any(item.fills_batch for item in inputs)
                if is_full or not is_swapped():
                    end = 1 + max((i for i, each in outcomes.items() if each.is_final), default=0)
        indexes = itertools.takewhile(outcomes.__contains__, itertools.count())
        first = {index: outcomes.pop(index) for index in indexes}
        # Inputs that share their writes must commit together, so those run again.
        if ahead := {
            _uuid(inputs[index]): each
            for index, each in outcomes.items()
            if each.is_final or not (each.store_use and each.store_use.link)
        }:
            self.keep(ahead, spool)
        return first

    def close(self) -> None:
        with self._lock:
            while self._waiting:
                waiting = self._waiting.pop()
                if final := {key: each for key, each in waiting.outcomes.items() if each.is_final}:
                    kept = waiting._replace(outcomes=final)
                    _through_a_stop.setdefault(self._identifier, []).append(kept)
                else:
                    waiting.contents.close()

    def keep(self, outcomes: dict[str, Outcome], spool: Spool) -> None:
        spool.flush()
        contents = os.fdopen(os.dup(spool.file.fileno()), "rb")
        seconds = KEEP_FINAL_SECONDS if any(e.is_final for e in outcomes.values()) else KEEP_SECONDS
        with self._lock:
            self._waiting.append(_Waiting(outcomes, contents, time.monotonic() + seconds))

    def take(self, inputs: Sequence[Input], spool: Spool) -> dict[int, Outcome]:
        """Give the waiting outcomes of these inputs, with their contents moved into the spool."""
        found = {}
        with self._lock:
            for waiting in list(self._waiting):
                if time.monotonic() > waiting.expires:
                    waiting.outcomes.clear()
                for index, item in enumerate(inputs):
                    if outcome := waiting.outcomes.pop(_uuid(item), None):
                        found[index] = _copied(outcome, waiting.contents, spool)
                if not waiting.outcomes:
                    self._waiting.remove(waiting)
                    waiting.contents.close()
        return found


def _copied(outcome: Outcome, contents: IO[bytes], spool: Spool) -> Outcome:
    for each in outcome.emissions:
        if each.offset >= 0:
            span, each.offset = Span(contents, each.offset, each.size), spool.size
            for chunk in chunks(span.open()):
                spool.write(chunk)
    return outcome


def _uuid(item: Input) -> str:
    return item.flowfile.attributes["uuid"]
