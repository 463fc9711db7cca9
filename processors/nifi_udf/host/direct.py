"""The Direct transport: Mover.java moves whole batches through files.

A batch crosses in parts, so that Java moves one while Python runs another.
"""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nifi_udf.calling.batch import BATCH_OUTPUTS
from nifi_udf.core.errors import ERROR_ATTRIBUTES, UdfError, Unavailable
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Span, named_spool
from nifi_udf.core.udf import FAILURE, Input, Outcome
from nifi_udf.host.handover import LARGE, count_behind, read_inputs, write_manifest
from nifi_udf.host.java import cause_of
from nifi_udf.host.properties import BATCH_SIZE
from nifi_udf.host.routing import Router
from nifi_udf.host.transport import Finished, Run

# Bytes are those of content and attributes. The input that passes a bound is the last.
BATCH_BYTES = 256 << 20
PART_BYTES = 16 << 20
PART_COUNT = 200  # for each call that can run at once
TARGET_SECONDS = 0.5
LAST_PART_SECONDS = 1.0  # no part begins later
GROWTH = 8
COUNTERS = "Calls", "Failures", "Milliseconds"


@dataclass
class _Tally:
    calls: int = 0
    failures: int = 0
    outputs: int = 0
    seconds: float = 0.0


class Direct:
    def __init__(
        self,
        mover: Any,
        settings: Settings,
        router: Router,
        concurrent_calls: int,
        is_swapped: Callable[[Any], bool],
    ) -> None:
        self._router = router
        self._is_swapped = is_swapped
        self._mover = mover
        self._mover.closeFilesWhenEnded(os.getpid())
        self._evaluated = settings.per_input
        self._most = settings[BATCH_SIZE]
        self._least = self._count = min(concurrent_calls, self._most)
        self._bounds = BATCH_BYTES, min(PART_COUNT * self._least, self._most), PART_BYTES
        if settings.services:  # a failed export must not roll back calls that have committed
            self._bounds = PART_BYTES, self._most, PART_BYTES
        # Calls that start together would all read their content before a batch could end.
        self._reads_large: bool | None = True if concurrent_calls > 1 else None
        self._large_up_to = 0  # the size up to which large content is exported unasked

    def exchange(self, context: Any, flowfile: Any, run: Run, finished: Finished) -> Any:
        try:
            with contextlib.ExitStack() as files:
                part = _Part(files)
                batch = self._mover.take(
                    flowfile,
                    context.java_context,
                    "\n".join(self._evaluated),
                    self._count,
                    *self._bounds,
                    self._reads_large is not False,
                    self._large_up_to,
                    *part.paths,
                )
                try:
                    return self._run_parts(context, batch, part, files, run, finished)
                except BaseException:
                    batch.close()
                    raise
        except BaseException:
            self._count = self._least  # so that one input can't hold the others back
            raise

    def _run_parts(
        self,
        context: Any,
        batch: Any,
        part: "_Part",
        files: contextlib.ExitStack,
        run: Run,
        finished: Finished,
    ) -> Any:
        count, tally = self._count, _Tally()
        while True:
            following = _Part(files) if part.count_behind() else None
            if following:
                batch.exportNext(self._large_up_to, *following.paths)
            try:
                manifest, is_whole = self._run_part(batch, part, run, finished, tally)
            except Unavailable:
                if not tally.calls:
                    raise
                manifest, is_whole = -1, False  # the earlier parts commit, and this one comes again
            if not (following and is_whole and self._goes_on(context, tally)):
                break
            part.close()  # first, so that Java's thread has the work of freeing the files
            batch.advance(manifest)
            part = following
        self._count = self._next_count(count, tally)
        amounts = tally.calls, tally.failures, math.ceil(tally.seconds * 1000)
        return batch.result(manifest, "\n".join(map("{}={}".format, COUNTERS, amounts)))

    def _run_part(
        self, batch: Any, part: "_Part", run: Run, finished: Finished, tally: _Tally
    ) -> tuple[int, bool]:
        """Give the offset of the outputs' manifest, and whether every input has run."""
        started, behind = time.monotonic(), part.count_behind()
        self._router.count_taken(behind)
        try:
            with part.serving(batch, self._evaluated) as items:
                outcomes = run(items, part.outputs)
        finally:
            self._router.count_taken(-behind)
        manifest = write_manifest(part.outputs, outcomes)
        if large := sum(size for i in outcomes if (size := items[i].flowfile.size) > LARGE):
            self._reads_large = self._reads_large or part.fetched > 0
            self._large_up_to = BATCH_BYTES if part.fetched >= large else 0
        tally.failures += self._mark_failures(batch, items, outcomes)
        tally.calls += len(outcomes)
        tally.outputs += sum(len(outcome.emissions) for outcome in outcomes.values())
        tally.seconds += time.monotonic() - started
        finished(items, outcomes)
        return manifest, len(outcomes) == len(items)

    def _mark_failures(
        self, batch: Any, items: Sequence[Input], outcomes: Mapping[int, Outcome]
    ) -> int:
        """Penalize the inputs that fail again. Gives how many have failed."""
        # Or the copy on `original` would still count as failed, in a job or a merge.
        if own := [str(i) for i in outcomes if self._router.has_own_error(items[i])]:
            batch.removeAttributes("\n".join(own), "\n".join(ERROR_ATTRIBUTES))
        failed = [i for i, each in outcomes.items() if each.emissions[0].relationship == FAILURE]
        if again := [str(i) for i in failed if self._router.fails_again(items[i])]:
            batch.penalize("\n".join(again))
        return len(failed)

    def _goes_on(self, context: Any, tally: _Tally) -> bool:
        """A slow batch ends early, unless the rest would land at the end of a swapped queue."""
        if tally.outputs > BATCH_OUTPUTS:
            return False
        return tally.seconds < LAST_PART_SECONDS or self._is_swapped(context)

    def _next_count(self, count: int, tally: _Tally) -> int:
        """Size batches so that they commit often, stop promptly and heed back pressure."""
        load = max(tally.seconds / TARGET_SECONDS, tally.outputs / self._most)
        count = min(round(tally.calls / load), count * GROWTH, self._most)
        return max(self._least, count - count % self._least)  # so that no worker idles


class _Part:
    """A part's two files. It has the Mover export each large content when that is first read."""

    def __init__(self, files: contextlib.ExitStack) -> None:
        own = files.enter_context(contextlib.ExitStack())
        inputs, inputs_path = own.enter_context(named_spool())
        self.outputs, outputs_path = own.enter_context(named_spool())
        own.push(inputs)
        own.push(self.outputs)
        self.paths = inputs_path, outputs_path
        self.close = own.close
        self.fetched = 0  # bytes of large content
        self._file = inputs.file
        self._batch: Any = None
        self._inputs: Sequence[Input] = ()
        self._fault: Unavailable | None = None

    def count_behind(self) -> int:
        return count_behind(self._file)

    @contextlib.contextmanager
    def serving(self, batch: Any, evaluated_names: Sequence[str]) -> Iterator[Sequence[Input]]:
        self._batch = batch
        self._inputs = read_inputs(self._file, evaluated_names, self._fetch)
        try:
            yield self._inputs
        finally:
            self._inputs = ()
        if self._fault:  # which the function may have swallowed
            raise self._fault

    def _fetch(self, index: int) -> Span:
        if not self._inputs:
            raise UdfError("A FlowFile's content can be read only during its function's call")
        item = self._inputs[index]
        try:
            offset = self._batch.exportLarge(index)
        except Exception as error:
            self._fault = Unavailable(f"Can't read an input's content: {cause_of(error)}")
            raise self._fault from None
        self.fetched += item.flowfile.size
        item.fills_batch = self.fetched >= PART_BYTES
        return Span(self._file, offset, item.flowfile.size)
