"""Runs a batch's calls in this process."""

import contextlib
import functools
import itertools
import threading
import time
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from typing import Any

from nifi_udf.calling.attempts import Skipped, under_policy
from nifi_udf.calling.concurrency import event_loop, run_in_turns
from nifi_udf.calling.event_loop import EventLoop
from nifi_udf.calling.executor import Executor
from nifi_udf.calling.lists import ListCalls
from nifi_udf.calling.properties import CONCURRENT_CALLS, MAX_OUTPUTS
from nifi_udf.calling.results import Results
from nifi_udf.calling.sessions import NO_SESSION, Postponed, Sessions, giving_way, keeping_final
from nifi_udf.core.errors import Failure, Unavailable
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Spool
from nifi_udf.core.text import CHARACTER_SET
from nifi_udf.core.udf import Input, IsTerminated, Outcome, StoreUse, Udf, never
from nifi_udf.services.session import Overlap
from nifi_udf.storage.scope import Scope, Stores
from nifi_udf.storage.shared import SharedScope

# A batch ends early at either bound, and the inputs that it didn't reach go back to their queue.
BATCH_SECONDS = 2.0
BATCH_OUTPUTS = 20_000


class InProcess(Executor):
    """Calls a loaded function. `shares_batches` says that other processes run calls beside it."""

    def __init__(self, udf: Udf, settings: Settings, *, shares_batches: bool = False) -> None:
        self.profile = udf.profile
        self.concurrent_calls = settings[CONCURRENT_CALLS] if udf.profile.overlaps_calls else 1
        self.stores: Stores = udf.stores
        self._udf = udf
        self._max_outputs = settings[MAX_OUTPUTS]
        self._character_set = settings[CHARACTER_SET]
        self._has_peers = shares_batches
        self._overlaps = shares_batches or self.concurrent_calls > 1
        self._loop = EventLoop()
        self._begin = Sessions(udf).begin if settings.services else lambda *_: NO_SESSION
        in_session = functools.partial(giving_way, self._attempt_in_session)
        self._attempts = under_policy(
            in_session if settings.services else self._attempt, udf.policy
        )

    def call(
        self,
        inputs: Sequence[Input],
        spool: Spool,
        is_terminated: IsTerminated = never,
        started: MutableSequence[float] | None = None,
        on_final: Callable[[int, Outcome], None] = lambda index, outcome: None,
    ) -> dict[int, Outcome]:
        """While a call runs, its place in `started` shows since when."""
        batch = _Batch(inputs, spool, started or [0.0] * len(inputs), is_terminated, on_final)
        for item in inputs:
            item.flowfile.character_set = self._character_set

        def work() -> None:
            if batch.outcomes and batch.is_full:  # by the time that this thread has its turn
                return
            for index, item in batch.inputs:
                scope = Scope(self.stores, item.flowfile.attributes, is_terminated, self._overlaps)
                try:
                    outcome = self._attempts(batch, index, item, scope)
                except Postponed:
                    outcome = Outcome([], is_postponed=True)
                except BaseException as error:
                    outcome = self._failed(error)
                batch.record(index, scope.completed(outcome))
                if item.fills_batch:
                    batch.deadline = 0
                if batch.is_full:
                    return

        token = event_loop.set(self._loop)
        try:
            if self._udf.resources.openers and not self._udf.splits_inputs:
                with Scope(self.stores):  # here, so that no call's Timeout counts it
                    self._udf.resources.open()
            with contextlib.nullcontext() if self._has_peers else self.stores.sharing_commits():
                if self._udf.list_call:
                    return self._call_with_lists(batch, inputs, is_terminated)
                with keeping_final(batch.outcomes):
                    if (threads := min(self.concurrent_calls, len(inputs))) == 1:
                        work()
                        return batch.outcomes
                    run_in_turns(work, threads)
                return dict(sorted(batch.outcomes.items()))
        finally:
            event_loop.reset(token)

    def undo(self, uses: Sequence[StoreUse]) -> None:
        self.stores.undo(uses)

    def forget(self, deliveries: Sequence[bytes]) -> None:
        self.stores.forget(deliveries)

    def close(self) -> None:
        with Scope(self.stores):
            self._udf.resources.close()  # an async one needs the loop
        self._loop.close()

    def _call_with_lists(
        self, batch: "_Batch", inputs: Sequence[Input], is_terminated: IsTerminated
    ) -> dict[int, Outcome]:
        def read(item: Input, result: Any) -> Outcome:
            return Results(self._udf, item.flowfile, batch.spool, self._max_outputs).read(result)

        function = self._udf.list_call
        members = [item.flowfile.attributes for item in inputs]
        steps = range(0, len(inputs), function.size)
        scope = SharedScope(self.stores, members, is_terminated, self._overlaps)
        begin = functools.partial(self._begin, scope, batch)
        calls = ListCalls(function, self._udf.policy, inputs, read, batch.running, begin)
        with scope, keeping_final(batch.outcomes):
            for indexes in (range(len(inputs))[at : at + function.size] for at in steps):
                for index, given in calls.outcomes(indexes):
                    failed = isinstance(given, BaseException)
                    if scope.has_written:  # a worker's loss undoes that, so all must run again
                        batch.on_final = lambda index, outcome: None
                    batch.record(index, self._failed(given) if failed else given)  # type: ignore[arg-type]
                    if failed and batch.end_early():
                        break
                if batch.is_full:
                    break
        return scope.all_completed(dict(sorted(batch.outcomes.items())))

    def _attempt(self, batch: "_Batch", index: int, item: Input, scope: Scope) -> Outcome:
        try:
            with scope:
                return self._call(batch, index, item)
        finally:
            batch.started[index] = 0.0

    def _attempt_in_session(
        self, batch: "_Batch", index: int, item: Input, scope: Scope, after: Overlap | None
    ) -> Outcome:
        try:
            with scope, self._begin(scope, batch, [item], after) as session:
                outcome = session.check(self._call(batch, index, item))
        finally:
            batch.started[index] = 0.0
        return outcome._replace(is_final=True) if session.has_committed else outcome

    def _call(self, batch: "_Batch", index: int, item: Input) -> Outcome:
        if item.problem:
            raise item.problem
        batch.started[index] = time.monotonic()
        results = Results(self._udf, item.flowfile, batch.spool, self._max_outputs)
        return results.read(self._udf.call(item))

    def _failed(self, error: BaseException) -> Outcome:
        in_main_thread = threading.current_thread() is threading.main_thread()
        ctrl_c = isinstance(error, KeyboardInterrupt) and in_main_thread
        if ctrl_c or isinstance(error, Unavailable):
            raise error
        if type(error).__name__.endswith("ExceptionGroup"):  # as from an asyncio.TaskGroup
            for each in getattr(error, "exceptions", ()):
                self._failed(each)
        rule, cause = (error.rule, error.error) if isinstance(error, Skipped) else (None, error)
        failure = Failure.of(cause, self._udf.files, self._udf.location)
        return Outcome([], failure=failure, skip=rule)


class _Batch:
    """Hands out inputs in order, keeps their outcomes, and tells when a bound is reached."""

    def __init__(
        self,
        inputs: Sequence[Input],
        spool: Spool,
        started: MutableSequence[float],
        is_terminated: IsTerminated,
        on_final: Callable[[int, Outcome], None],
    ) -> None:
        self.is_terminated = is_terminated
        self.on_final = on_final
        self.spool = spool
        self.started = started
        self.inputs = enumerate(inputs)  # shared by the threads
        self.outcomes: dict[int, Outcome] = {}
        self.deadline = time.monotonic() + BATCH_SECONDS
        self._outputs = 0

    @property
    def is_full(self) -> bool:
        return self._outputs > BATCH_OUTPUTS or time.monotonic() > self.deadline

    def end_early(self) -> bool:
        """If it is full, and only failures lie beyond a gap in the outcomes, drop those."""
        if not self.is_full:
            return False
        gap = next(index for index in itertools.count() if index not in self.outcomes)
        if not gap or any(i > gap and not each.failure for i, each in self.outcomes.items()):
            return False
        for index in [index for index in self.outcomes if index > gap]:
            del self.outcomes[index]
        return True

    @contextlib.contextmanager
    def running(self, indexes: list[int]) -> Iterator[None]:
        now = time.monotonic()
        for index in indexes:
            self.started[index] = now
        try:
            yield
        finally:
            for index in indexes:
                self.started[index] = 0.0

    def record(self, index: int, outcome: Outcome) -> None:
        self.outcomes[index] = outcome
        self._outputs += len(outcome.emissions)
        if outcome.is_final:
            self.on_final(index, outcome)
