"""The Direct transport: Mover.java moves whole batches through files."""

import contextlib
import math
import os
import tempfile
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from nifi_udf.core.errors import ERROR_ATTRIBUTES
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Spool
from nifi_udf.core.udf import FAILURE, Outcome
from nifi_udf.host.handover import read_inputs, write_manifest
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

    def exchange(self, context: Any, flowfile: Any, run: Run) -> Exchange:
        # After a fault the next batch is small, so that one input can't hold the others back.
        count, self._count = self._count, self._least
        with _private_file() as (inputs, inputs_path), _private_file() as (spool, outputs_path):
            names = "\n".join(self._evaluated)
            batch = self._mover.take(
                flowfile, context.java_context, names, count, BATCH_BYTES, inputs_path, outputs_path
            )
            try:
                started = time.monotonic()
                items = read_inputs(inputs.file, self._evaluated)
                outcomes = run(items, spool)
                seconds = time.monotonic() - started
                self._count = self._next_count(count, outcomes.values(), seconds)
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


@contextlib.contextmanager
def _private_file() -> Iterator[tuple[Spool, str]]:
    descriptor, path = tempfile.mkstemp(prefix="nifi-udf-")
    try:
        with Spool(os.fdopen(descriptor, "wb", buffering=1 << 17)) as spool:
            yield spool, path
    finally:
        Path(path).unlink(missing_ok=True)  # the Mover has done so, if it got that far
