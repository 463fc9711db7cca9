"""The Direct transport: Mover.java moves whole batches through files."""

import contextlib
import math
import os
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from nifi_udf.core.errors import ERROR_ATTRIBUTES, UdfError, Unavailable
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Span, Spool
from nifi_udf.core.udf import FAILURE, Input, Outcome
from nifi_udf.host.handover import LARGE, read_inputs, write_manifest
from nifi_udf.host.java import cause_of
from nifi_udf.host.properties import BATCH_SIZE
from nifi_udf.host.routing import Router
from nifi_udf.host.transport import Exchange, Run

BATCH_BYTES = 16 << 20  # of content and attributes; the input that passes it is the last
TARGET_SECONDS = 0.5
GROWTH = 8
COUNTERS = "Calls", "Failures", "Milliseconds"


class Direct:
    def __init__(
        self, mover: Any, settings: Settings, router: Router, concurrent_calls: int
    ) -> None:
        self._router = router
        self._mover = mover
        self._mover.closeFilesWhenEnded(os.getpid())
        self._evaluated = settings.per_input
        self._most = settings[BATCH_SIZE]
        self._least = self._count = min(concurrent_calls, self._most)
        # Calls that start together would all read their content before a batch could end.
        self._reads_large: bool | None = True if concurrent_calls > 1 else None

    def exchange(self, context: Any, flowfile: Any, run: Run) -> Exchange:
        try:
            return self._exchange(context, flowfile, run)
        except BaseException:
            self._count = self._least  # so that one input can't hold the others back
            raise

    def _exchange(self, context: Any, flowfile: Any, run: Run) -> Exchange:
        count = self._count
        with private_file() as (inputs, inputs_path), private_file() as (spool, outputs_path):
            names = "\n".join(self._evaluated)
            bounds = count, BATCH_BYTES, self._reads_large is not False
            batch = self._mover.take(
                flowfile, context.java_context, names, *bounds, inputs_path, outputs_path
            )
            try:
                started = time.monotonic()
                large = _LargeContents(batch, inputs.file)
                with large.serving(read_inputs(inputs.file, self._evaluated, large.fetch)) as items:
                    outcomes = run(items, spool)
                seconds = time.monotonic() - started
                self._count = self._next_count(count, outcomes.values(), seconds)
                if not self._reads_large and any(item.flowfile.size > LARGE for item in items):
                    self._reads_large = large.size > 0
                failed = [
                    i for i, each in outcomes.items() if each.emissions[0].relationship == FAILURE
                ]
                # Or the copy on `original` would still count as failed, in a job or a merge.
                if own := [str(i) for i in outcomes if self._router.has_own_error(items[i])]:
                    batch.removeAttributes("\n".join(own), "\n".join(ERROR_ATTRIBUTES))
                amounts = len(outcomes), len(failed), math.ceil(seconds * 1000)
                result = batch.result(
                    write_manifest(spool, outcomes),
                    "\n".join(map("{}={}".format, COUNTERS, amounts)),
                    "\n".join(str(i) for i in failed if self._router.fails_again(items[i])),
                )
                return Exchange(result, items, outcomes)
            except BaseException:
                batch.close()
                raise

    def _next_count(self, count: int, outcomes: Collection[Outcome], seconds: float) -> int:
        """Size batches so that they commit often, stop promptly and heed back pressure."""
        outputs = sum(len(outcome.emissions) for outcome in outcomes)
        load = max(seconds / TARGET_SECONDS, outputs / self._most)
        count = min(round(len(outcomes) / load), count * GROWTH, self._most)
        return max(self._least, count - count % self._least)  # so that no worker idles


class _LargeContents:
    """Has the Mover export a batch's large contents, each when it is first read."""

    def __init__(self, batch: Any, file: IO[bytes]) -> None:
        self.size = 0  # of those fetched
        self._batch = batch
        self._file = file
        self._inputs: Sequence[Input] = ()
        self._fault: Unavailable | None = None

    @contextlib.contextmanager
    def serving(self, inputs: Sequence[Input]) -> Iterator[Sequence[Input]]:
        self._inputs = inputs
        try:
            yield inputs
        finally:
            self._inputs = ()
        if self._fault:  # which the function may have swallowed
            raise self._fault

    def fetch(self, index: int) -> Span:
        if not self._inputs:
            raise UdfError("A FlowFile's content can be read only during its function's call")
        item = self._inputs[index]
        try:
            offset = self._batch.exportLarge(index)
        except Exception as error:
            self._fault = Unavailable(f"Can't read an input's content: {cause_of(error)}")
            raise self._fault from None
        self.size += item.flowfile.size
        item.fills_batch = self.size >= BATCH_BYTES
        return Span(self._file, offset, item.flowfile.size)


@contextlib.contextmanager
def private_file() -> Iterator[tuple[Spool, str]]:
    descriptor, path = tempfile.mkstemp(prefix="nifi-udf-")
    try:
        with Spool(os.fdopen(descriptor, "wb", buffering=1 << 17)) as spool:
            yield spool, path
    finally:
        Path(path).unlink(missing_ok=True)  # the Mover has done so, if it got that far
