"""Runs a batch's calls in this process."""

import inspect
import threading
import time
from collections.abc import MutableSequence, Sequence

from nifi_udf.calling.properties import CONCURRENT_CALLS, MAX_OUTPUTS
from nifi_udf.calling.results import Results
from nifi_udf.core.errors import Failure, Unavailable
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Spool
from nifi_udf.core.udf import Input, Outcome, Udf
from nifi_udf.storage.scope import Scope

# A batch ends early at either bound, and the inputs that it didn't reach go back to their queue.
BATCH_SECONDS = 2.0
BATCH_OUTPUTS = 20_000


class InProcess:
    def __init__(self, udf: Udf, settings: Settings) -> None:
        self.profile = udf.profile
        self.concurrent_calls = settings[CONCURRENT_CALLS] if udf.is_async else 1
        self._udf = udf
        self._max_outputs = settings[MAX_OUTPUTS]
        self._attempt = udf.policy.retrying(self._call)
        self._attempt_async = udf.policy.retrying(self._call_async)
        self._loop = None
        if udf.is_async:
            from nifi_udf.calling.event_loop import EventLoop  # asyncio is slow to import

            self._loop = EventLoop()

    def run(
        self, inputs: Sequence[Input], spool: Spool, started: MutableSequence[float] | None = None
    ) -> dict[int, Outcome]:
        """While a call runs, its place in `started` shows since when."""
        batch = _Batch(inputs, spool, started or [0.0] * len(inputs))
        if self._loop:
            lanes = min(self.concurrent_calls, len(inputs))
            self._loop.run_together([self._run_async(batch) for _ in range(lanes)])
            return dict(sorted(batch.outcomes.items()))
        for index, item in batch:
            try:
                outcome = self._attempt(batch, index, item)
            except BaseException as error:
                outcome = self._failed(error)
            batch.record(index, outcome)
        return batch.outcomes

    def close(self) -> None:
        if self._loop:
            self._loop.close()

    async def _run_async(self, batch: "_Batch") -> None:
        for index, item in batch:
            try:
                outcome = await self._attempt_async(batch, index, item)
            except BaseException as error:
                outcome = self._failed(error)
            batch.record(index, outcome)

    def _call(self, batch: "_Batch", index: int, item: Input) -> Outcome:
        results = self._begin(batch, index, item)
        try:
            with Scope(self._udf.stores, item.flowfile.attributes) as visit:
                results.returned(self._udf.call(item))
                return visit.completed(results.outcome())
        finally:
            batch.started[index] = 0.0

    async def _call_async(self, batch: "_Batch", index: int, item: Input) -> Outcome:
        results = self._begin(batch, index, item)
        try:
            with Scope(self._udf.stores, item.flowfile.attributes) as visit:
                result = self._udf.call(item)
                if inspect.isawaitable(result):
                    result = await result
                if inspect.isasyncgen(result):
                    async for each in result:
                        results.yielded(each)
                else:
                    results.returned(result)
                return visit.completed(results.outcome())
        finally:
            batch.started[index] = 0.0

    def _begin(self, batch: "_Batch", index: int, item: Input) -> Results:
        if item.problem:
            raise item.problem
        batch.started[index] = time.monotonic()
        return Results(self._udf, item.flowfile, batch.spool, self._max_outputs)

    def _failed(self, error: BaseException) -> Outcome:
        in_main_thread = threading.current_thread() is threading.main_thread()
        ctrl_c = isinstance(error, KeyboardInterrupt) and in_main_thread
        if ctrl_c or isinstance(error, Unavailable):
            raise error
        failure = Failure.of(error, self._udf.files, self._udf.location)
        return Outcome([], failure=failure, skip=self._udf.policy.skip_rule(error))


class _Batch:
    """Hands out inputs in order until a bound is reached, and keeps their outcomes."""

    def __init__(
        self, inputs: Sequence[Input], spool: Spool, started: MutableSequence[float]
    ) -> None:
        self.spool = spool
        self.started = started
        self._inputs = enumerate(inputs)
        self.outcomes: dict[int, Outcome] = {}
        self._deadline = time.monotonic() + BATCH_SECONDS
        self._outputs = 0

    def __iter__(self) -> "_Batch":
        return self

    def __next__(self) -> tuple[int, Input]:
        if self.outcomes and (self._outputs > BATCH_OUTPUTS or time.monotonic() > self._deadline):
            raise StopIteration
        return next(self._inputs)

    def record(self, index: int, outcome: Outcome) -> None:
        self.outcomes[index] = outcome
        self._outputs += len(outcome.emissions)
