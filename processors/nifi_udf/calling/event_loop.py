"""One event loop from a processor's start to its stop, so that a script's clients stay usable."""

import asyncio
import contextlib
import threading
from collections.abc import Coroutine, Sequence
from typing import Any


class EventLoop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._closing = self._loop.create_future()
        self._thread = threading.Thread(target=self._serve, name="nifi-udf async", daemon=True)
        self._thread.start()

    def run_together(self, coroutines: Sequence[Coroutine[Any, Any, None]]) -> None:
        """Wait for all to end, and only then raise the first error."""
        futures = [asyncio.run_coroutine_threadsafe(each, self._loop) for each in coroutines]
        for error in [future.exception() for future in futures]:
            if error:
                raise error

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set_result, None)
        self._thread.join(timeout=5)  # a task of the script's may refuse to be cancelled

    def _serve(self) -> None:
        while not self._closing.done():
            # A task that raises one of these stops the loop, and also fails whoever awaits it.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_until_complete(self._closing)
        if leftovers := asyncio.all_tasks(self._loop):
            for task in leftovers:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(leftovers))
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        self._loop.close()
