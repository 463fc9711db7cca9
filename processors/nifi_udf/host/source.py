"""The source processor: polls run in the background, and each trigger takes one message."""

import contextlib
import functools
import io
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from nifiapi.flowfilesource import FlowFileSource, FlowFileSourceResult

from nifi_udf.calling.properties import CONCURRENT_CALLS, MAX_OUTPUTS
from nifi_udf.core.errors import UdfError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.masked_output import masked_output
from nifi_udf.core.settings import Property, Settings
from nifi_udf.core.spool import Spool
from nifi_udf.core.text import CHARACTER_SET
from nifi_udf.core.udf import SUCCESS, Input
from nifi_udf.host.internals import Internals
from nifi_udf.host.portable import evaluate
from nifi_udf.host.processor import ScriptedProcessor
from nifi_udf.host.properties import BATCH_SIZE, TRANSPORT, placement_of
from nifi_udf.host.termination import TerminationCheck
from nifi_udf.kinds.kind import Kind
from nifi_udf.kinds.messages.outbox import Outbox, Outgoing
from nifi_udf.kinds.messages.properties import POLL_INTERVAL, POLL_ON, PRIMARY_NODE
from nifi_udf.kinds.messages.source import RUN
from nifi_udf.workers.properties import WORKERS

FIRST_WAIT, LATER_WAIT = 5.0, 2.0  # a trigger's wait for a message; a stop waits for the trigger
GRACE_SECONDS = 3.0  # at a stop, for the poll to finish
COMMIT_SECONDS = 2.0  # after which NiFi has settled a message, where triggers can overlap
_PACE = (
    "NiFi takes one message at each trigger: make the processor Timer driven, and give the pace "
    "in Poll Interval"
)


class SourceProcessor(ScriptedProcessor, FlowFileSource):
    def create(self, context: Any) -> Any:
        is_terminated = TerminationCheck(context)
        try:
            return self._triggered(context).create(context, is_terminated)
        except UdfError as error:
            self._log.error(f"Can't poll: {error}")
            context.yield_resources()
            return None
        finally:
            self._after_trigger(context, is_terminated)

    def _properties(self) -> tuple[Property[Any], ...]:
        for_inputs = CHARACTER_SET, TRANSPORT, BATCH_SIZE, MAX_OUTPUTS, CONCURRENT_CALLS, WORKERS
        unused = {each.name for each in for_inputs}
        return tuple(each for each in super()._properties() if each.name not in unused)

    def _run(self, context: Any, settings: Settings, after_crash: bool) -> "RunningSource":
        return RunningSource(self.kind, settings, self._jvm, self._log, self._internals, context)

    def _offer_relationships(self, transport: str) -> None:
        """Offer none: NiFi adds `success` itself."""


class RunningSource:
    def __init__(
        self,
        kind: Kind,
        settings: Settings,
        jvm: Any,
        logger: Any,
        internals: Internals,
        context: Any,
    ) -> None:
        self._settings = settings
        self._jvm = jvm
        self._logger = logger
        self._lock = threading.Lock()
        self._poll: threading.Thread | None = None
        self._next_poll = 0.0
        self._taken: deque[tuple[float, int]] = deque()
        self._is_terminated: Callable[[], bool] = lambda: False  # then the latest trigger's
        is_serial = internals.end_run_duration(context)
        is_serial &= context.java_context.getMaxConcurrentTasks() == 1
        self._commit_seconds = 0 if is_serial else COMMIT_SECONDS
        schedule = internals.run_schedule(context)
        self._explains_pace = schedule < 0
        interval = settings[POLL_INTERVAL]
        self._interval = max(schedule, 0) if interval is None else interval
        # The Run Schedule is the pace of polls. Their messages don't wait for it.
        self._end_pause = internals.end_pause
        self._next_check = 0.0 if schedule > 0 else math.inf
        if schedule > 0:
            internals.end_pause(context)
        on_one_node = settings.clustered and settings[POLL_ON] == PRIMARY_NODE
        self._polls_here = internals.is_primary if on_one_node else lambda: True
        with contextlib.ExitStack() as stack:
            self._log = internals.source_log(settings.identifier)
            if self._log:
                stack.callback(self._log.close)
            self._outbox = stack.enter_context(contextlib.closing(Outbox(settings)))
            identity, run = self._outbox.begin()
            if on_one_node:  # so that a new primary node undoes the poll that the last was in
                identity = settings.identifier
            self._tick = FlowFile(b"", {"uuid": identity, RUN: run})
            load = functools.partial(kind.load, settings)
            self._executor = stack.enter_context(placement_of(settings).start(load))
            self.profile = self._executor.profile
            stack.callback(self._wind_down)
            self.close = stack.pop_all().close

    def create(
        self, context: Any, is_terminated: Callable[[], bool]
    ) -> FlowFileSourceResult | None:
        with self._lock:
            self._is_terminated = is_terminated
            if is_terminated():
                return None
            if self._keep_pace(context):
                context.yield_resources()
            if not self._confirm(time.monotonic() - self._commit_seconds):
                context.yield_resources()
                return None
            if not (message := self._next_message(context)):
                return None
            self._explain_pace()
            self._taken.append((time.monotonic(), message.position))
        identity = {"udf.name": self.profile.name, "udf.version": self.profile.version}
        return FlowFileSourceResult(SUCCESS, message.attributes | identity, message.content)

    def _keep_pace(self, context: Any) -> bool:
        """End NiFi's pause, which a validation brings back. Gives whether there was one."""
        if (now := time.monotonic()) < self._next_check:
            return False
        self._next_check = now + 1
        return self._end_pause(context)

    def _next_message(self, context: Any) -> Outgoing | None:
        deadline, has_polled = time.monotonic() + LATER_WAIT, False
        if not (may_poll := self._polls_here()):
            self._outbox.end()  # what a former primary node has polled still leaves
        while not self._is_terminated():  # after which the outbox is a new processor's
            poll = self._poll if self._poll and self._poll.is_alive() else None
            if (message := self._outbox.take()) or time.monotonic() > deadline:
                return message
            if poll:
                poll.join(0.01)
            elif has_polled or not may_poll:
                context.yield_resources()  # or an idle source would be polled without a pause
                return None
            elif (rest := self._next_poll - time.monotonic()) > 0:
                if rest > LATER_WAIT:
                    context.yield_resources()  # which frees NiFi's thread
                else:
                    time.sleep(min(rest, 0.2))
                return None
            else:
                self._start_poll(context)
                deadline, has_polled = time.monotonic() + FIRST_WAIT, True
        return None

    def _start_poll(self, context: Any) -> None:
        self._next_poll = time.monotonic() + self._interval
        names = self._settings.per_input
        evaluated = {name: evaluate(context, name, self._jvm.java.util.HashMap()) for name in names}
        item = Input(self._tick, evaluated)
        self._outbox.resume(self._tick.attributes[RUN])
        self._poll = threading.Thread(target=self._run_poll, args=[item], daemon=True)
        self._poll.start()

    def _run_poll(self, item: Input) -> None:
        try:
            with masked_output(self._settings.secrets(item.evaluated)):
                # A poll outlives the trigger that began it, so it asks the latest one.
                (outcome,) = self._executor.run(
                    [item], Spool(io.BytesIO()), lambda: self._is_terminated()
                ).values()
        except Exception as error:
            self._logger.error(f"The poll broke off: {type(error).__name__}: {error}")
            return
        if outcome.warning:
            self._logger.warn(outcome.warning)
        if outcome.failure:
            failure = outcome.failure.fit_to_show(self._settings.secrets(item.evaluated))
            log = self._logger.warn if outcome.skip else self._logger.error
            log(f"{self.profile.name} failed: {failure}\n{failure.traceback}".strip())

    def _confirm(self, before: float) -> bool:
        """Drop what NiFi took before that time or, if it has failed, offer all of it again."""
        if self._log and self._log.has_failure():
            self._taken.clear()
            self._outbox.rewind()
            return False
        position = 0
        while self._taken and self._taken[0][0] <= before:
            _, position = self._taken.popleft()
        if position:
            self._outbox.confirm(position)
        return True

    def _explain_pace(self) -> None:
        if self._explains_pace and (waiting := self._outbox.waiting()):
            self._explains_pace = False
            self._logger.warn(f"{waiting:,} more wait for the CRON schedule. {_PACE}")

    def _wind_down(self) -> None:
        if self._is_terminated():  # NiFi has rolled back what it last took
            return
        self._confirm(time.monotonic())
        self._outbox.announce_stop()
        if self._poll:
            self._poll.join(GRACE_SECONDS)
            if self._is_terminated():
                return
            self._outbox.end()
            self._poll.join(0.5)  # at its next message, the script is closed
        if waiting := self._outbox.waiting():
            self._logger.warn(f"{waiting:,} more are kept for the next start")
