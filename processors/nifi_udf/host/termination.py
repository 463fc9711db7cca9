"""Tells a call that the operator has terminated its processor."""

import time
from typing import Any

from py4j.protocol import Py4JError

# An answer may be this old. NiFi takes far longer to replace the processor and start it again.
PAUSE_SECONDS = 0.1


class TerminationCheck:
    """The `is_terminated` of one trigger. Any thread may call it, as often as it likes."""

    def __init__(self, context: Any) -> None:
        self._context = context.java_context
        self._ask_at = time.monotonic() + PAUSE_SECONDS
        self._is_terminated = False

    def __call__(self) -> bool:
        if not self._is_terminated and (now := time.monotonic()) >= self._ask_at:
            try:
                self._context.getMaxConcurrentTasks()  # throws TerminatedTaskException
            except Py4JError:  # or NiFi is gone, and can't commit either
                self._is_terminated = True
            self._ask_at = now + PAUSE_SECONDS  # only now, or other threads would pass meanwhile
        return self._is_terminated
