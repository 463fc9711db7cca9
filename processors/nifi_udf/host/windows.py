"""ReduceUDF's `Window`: decides at each trigger whether to wait, and which windows to take."""

import bisect
import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from nifi_udf.core.errors import ScriptError, Unavailable
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Spool, named_spool
from nifi_udf.core.udf import FAILURE, IsTerminated, Outcome
from nifi_udf.host.direct import COUNTERS
from nifi_udf.host.internals import Internals
from nifi_udf.host.java import stay_queued
from nifi_udf.host.properties import DIRECT, TRANSPORT
from nifi_udf.host.windows_calls import Caller, Calls
from nifi_udf.host.windows_handover import read_index, write_manifest
from nifi_udf.host.windows_state import Progress, iso, moment
from nifi_udf.kinds.merged import MEMBER_LIMIT
from nifi_udf.kinds.reduce.groups import attributes_at
from nifi_udf.kinds.reduce.windows import GRACE, WINDOW, Part, Window

HEAP_PER_MEMBER = 8192  # bytes: its attributes, its record in the session and its provenance
BACKLOG_SECONDS = 4.0  # a backlog's windows share a commit until that takes this long
OVERDUE_MILLISECONDS = 60_000


def has_window(settings: Settings) -> bool:
    """Raises ScriptError if it has one that can't work."""
    if WINDOW.name not in settings.declared or not settings[WINDOW]:
        return False
    if settings[TRANSPORT] != DIRECT:
        raise ScriptError(
            "The Portable transport sees one FlowFile at a time, so it can't collect a Window; "
            "set Transport to Direct, or clear Window and put MergeContent before this processor"
        )
    return True


class Windows:
    """Takes the place of a transport. Only the task that has the turn changes its fields."""

    def __init__(
        self,
        caller: Caller,
        internals: Internals,
        context: Any,
        committed: Callable[[Sequence[Outcome]], None],
    ) -> None:
        settings = caller.settings
        self._caller = caller
        self._internals = internals
        self._committed = committed
        self._java = internals.windows(context, os.getpid())
        self._length, self._grace = settings[WINDOW], settings[GRACE]
        room = caller.jvm.java.lang.Runtime.getRuntime().maxMemory() // HEAP_PER_MEMBER
        self._most = min(settings[MEMBER_LIMIT], room, 1 << 30)
        self._limit = MEMBER_LIMIT.name if self._most == settings[MEMBER_LIMIT] else "NiFi's heap"
        self._span = 1  # how many windows the next commit takes, if as many have closed
        self._stuck_since: int | None = None
        self._warned: dict[str, int] = {}  # by subject, the start of the window at that time

    def transform(self, context: Any, flowfile: Any, is_terminated: IsTerminated) -> Any:
        trigger = self._java.trigger(flowfile, context.java_context)
        try:
            if (sight := trigger.look()) is None:
                return trigger.leave(False)
            now, oldest, *full = sight.split("\n")
            for source in full:
                self._warn_of_back_pressure(source, self._start_of(int(now)))
            start, open_from = self._start_of(int(oldest)), self._start_of(int(now) - self._grace)
            if start >= open_from:
                return trigger.leave(True)
            count = trigger.take(min(start + self._span * self._length, open_from), self._most)
            if count <= 0:  # none, if the oldest has just expired
                self._note_stuck(start, int(now))
                return trigger.leave(True)
            self._stuck_since = None
            with (
                named_spool() as (members, members_path),
                named_spool() as (spool, path),
                members,
                spool,
            ):
                trigger.export(members_path, path)
                calls = Calls(self._caller, context, members.file, spool, is_terminated)
                try:
                    return self._reduce(trigger, context, members.file, count, spool, calls)
                except BaseException:
                    calls.roll_back()
                    raise
        except BaseException as error:
            if isinstance(error, Unavailable) and not is_terminated():
                self._caller.logger.error(stay_queued(error))
                return trigger.leave(True)
            with contextlib.suppress(Exception):  # as when it is terminated; the first error counts
                trigger.close()
            raise

    def _reduce(
        self,
        trigger: Any,
        context: Any,
        file: IO[bytes],
        count: int,
        spool: Spool,
        calls: Calls,
    ) -> Any:
        started = time.monotonic()
        offsets, dates = read_index(file, count)
        are_several = self._span > 1 or self._start_of(dates[0]) != self._start_of(dates[-1])
        if count > self._most and are_several:
            self._span = 1
            return trigger.leave(False)

        def name(index: int) -> str:
            """Tells a member that was rolled back from one that Retry or a loop brought back."""
            attributes = attributes_at(file, offsets[index])
            retries = attributes.get(f"retryCount.{self._caller.settings.identifier}", "0")
            return f"{dates[index]} {attributes['uuid']} {retries}"

        def is_taken(member: str) -> bool:
            date = int(member.split()[0])
            same_time = range(bisect.bisect_left(dates, date), bisect.bisect_right(dates, date))
            return member in map(name, same_time)

        progress = Progress(context, self._start_of(dates[-1]) + self._length, is_taken)
        if count > self._most:
            progress.refused = self._interval(self._start_of(dates[0]))
        progress.begin()
        for start, own in self._windows(dates):
            if self._interval(start) == progress.refused:
                calls.refuse(offsets[own], self._too_large(start))
                continue
            if is_late := start < progress.until:
                self._warn_of_late_members(start)
            window = Window(moment(start), moment(start + self._length))
            ours = {
                "window.start": iso(start),
                "window.end": iso(start + self._length),
                "window.late": "true" if is_late else None,
            }
            calls.reduce(Part(window, offsets[own], is_repeated=start < progress.begun), ours)
        progress.advance(name(0))

        seconds = time.monotonic() - started
        has_room = count < self._most // 4 and seconds < BACKLOG_SECONDS / 2
        self._span = min(2 * self._span, 1 << 20) if has_room else max(1, self._span // 2)
        failed = sum(len(e.members) for e in calls.entries if e.change.relationship == FAILURE)
        amounts = count, failed, math.ceil(seconds * 1000)
        wrote = calls.wrote
        return trigger.result(
            write_manifest(spool, calls.entries),
            "\n".join(map("{}={}".format, COUNTERS, amounts)),
            self._internals.runnable(lambda: self._committed(wrote)) if wrote else None,
        )

    def _windows(self, dates: Sequence[int]) -> Iterator[tuple[int, slice]]:
        """The start of each window that has members, and their indexes."""
        first = 0
        while first < len(dates):
            start = self._start_of(dates[first])
            own = slice(first, first := bisect.bisect_left(dates, start + self._length))
            yield start, own

    def _start_of(self, milliseconds: int) -> int:
        return milliseconds - milliseconds % self._length

    def _interval(self, start: int) -> str:
        return f"{iso(start)}/{iso(start + self._length)}"

    def _too_large(self, start: int) -> str:
        return (
            f"The window {self._interval(start)} has more members than {self._limit} allows, "
            f"{self._most:,}, so all go to failure; shorten Window, or raise {self._limit}"
        )

    def _note_stuck(self, start: int, now: int) -> None:
        self._span = 1  # a later window's member must not hold this one back
        self._stuck_since = self._stuck_since or now
        if now - self._stuck_since > OVERDUE_MILLISECONDS:
            self._warn_once(
                "stuck",
                start,
                f"The window {self._interval(start)} has closed, but waits for a member that NiFi "
                "holds back, and later windows wait behind it. Look at the Penalty Duration and "
                "the Retry settings of this processor and of those before it.",
            )

    def _warn_of_back_pressure(self, source: str, start: int) -> None:
        self._warn_once(
            f"full {source}",
            start,
            f"The connection from {source!r} is full, so what waits before it will fall into a "
            "later window. Raise its Back Pressure Object Threshold and Size Threshold above what "
            "a window holds, or set them to 0.",
        )

    def _warn_of_late_members(self, start: int) -> None:
        self._warn_once(
            "late",
            start,
            f"Members of the window {self._interval(start)} came after it had been reduced. Their "
            "results have window.late set. To wait for such members, raise Window Grace.",
        )

    def _warn_once(self, subject: str, start: int, message: str) -> None:
        if self._warned.get(subject) != start:
            self._warned[subject] = start
            self._caller.logger.warn(message)
