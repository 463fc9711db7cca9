"""Runs a batch's calls in this process."""

import inspect
import threading
import time
from collections.abc import Sequence

from nifi_udf.core.errors import Failure, Unavailable
from nifi_udf.core.results import Results
from nifi_udf.core.spool import Spool
from nifi_udf.core.udf import Input, Outcome, Udf

# A batch ends early at either bound, and the inputs that it didn't reach go back to their queue.
BATCH_SECONDS = 1.0
BATCH_OUTPUTS = 20_000


class InProcess:
    def __init__(self, udf: Udf, max_outputs: int, concurrent_calls: int) -> None:
        self.overlap = concurrent_calls if udf.is_async else 1
        self._udf = udf
        self._max_outputs = max_outputs
        self._attempt = udf.policy.retrying(self._call)
        self._attempt_async = udf.policy.retrying(self._call_async)
        self._loop = None
        if udf.is_async:
            from nifi_udf.workers.event_loop import EventLoop  # asyncio is slow to import

            self._loop = EventLoop()

    def run(self, inputs: Sequence[Input], spool: Spool) -> list[Outcome]:
        """The outcomes of the first inputs: of at least one, and usually of all."""
        batch = _Batch(inputs)
        if self._loop:
            lanes = min(self.overlap, len(inputs))
            self._loop.run_together([self._run_async(batch, spool) for _ in range(lanes)])
            return batch.outcomes()
        for index, item in batch:
            try:
                outcome = self._attempt(item, spool)
            except BaseException as error:
                outcome = self._failed(error)
            batch.record(index, outcome)
        return batch.outcomes()

    def close(self) -> None:
        if self._loop:
            self._loop.close()

    async def _run_async(self, batch: "_Batch", spool: Spool) -> None:
        for index, item in batch:
            try:
                outcome = await self._attempt_async(item, spool)
            except BaseException as error:
                outcome = self._failed(error)
            batch.record(index, outcome)

    def _call(self, item: Input, spool: Spool) -> Outcome:
        if item.problem:
            raise item.problem
        results = Results(self._udf, item.flowfile, spool, self._max_outputs)
        results.returned(self._udf.call(item))
        return results.outcome()

    async def _call_async(self, item: Input, spool: Spool) -> Outcome:
        if item.problem:
            raise item.problem
        results = Results(self._udf, item.flowfile, spool, self._max_outputs)
        result = self._udf.call(item)
        if inspect.isawaitable(result):
            result = await result
        if inspect.isasyncgen(result):
            async for each in result:
                results.yielded(each)
        else:
            results.returned(result)
        return results.outcome()

    def _failed(self, error: BaseException) -> Outcome:
        in_main_thread = threading.current_thread() is threading.main_thread()
        ctrl_c = isinstance(error, KeyboardInterrupt) and in_main_thread
        if ctrl_c or isinstance(error, Unavailable):
            raise error
        failure = Failure.of(error, self._udf.files, self._udf.location)
        return Outcome([], failure=failure, skip=self._udf.policy.skip_rule(error))


class _Batch:
    """Hands out inputs in order until a bound is reached, and keeps their outcomes in order."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._inputs = enumerate(inputs)
        self._outcomes: dict[int, Outcome] = {}
        self._deadline = time.monotonic() + BATCH_SECONDS
        self._outputs = 0

    def __iter__(self) -> "_Batch":
        return self

    def __next__(self) -> tuple[int, Input]:
        if self._outcomes and (self._outputs > BATCH_OUTPUTS or time.monotonic() > self._deadline):
            raise StopIteration
        return next(self._inputs)

    def record(self, index: int, outcome: Outcome) -> None:
        self._outcomes[index] = outcome
        self._outputs += len(outcome.emissions)

    def outcomes(self) -> list[Outcome]:
        return [self._outcomes[index] for index in range(len(self._outcomes))]
