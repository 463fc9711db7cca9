"""An event loop on a thread of its own, which other threads give work and wait for."""

import contextlib
import queue
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from typing import Any

Waiting = Callable[[], contextlib.AbstractContextManager[None]]  # is entered around each wait


class EventLoop:
    """Starts at its first use and serves until it is closed, so a script's clients stay usable."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def run(self, awaitable: Awaitable[Any], waiting: Waiting) -> Any:
        future = self._submit(awaitable)
        with waiting():
            return _value(future)

    def iterate(self, generator: AsyncGenerator[Any, None], waiting: Waiting) -> Iterator[Any]:
        """The generator's items. It runs in one task, as a timeout around a `yield` needs."""
        import asyncio

        items: queue.SimpleQueue[tuple[Any, Future[bool]] | None] = queue.SimpleQueue()

        async def hand_over() -> None:
            async with contextlib.aclosing(generator):
                async for item in generator:
                    items.put((item, wants_more := Future[bool]()))
                    if not await asyncio.wrap_future(wants_more):
                        return

        ended = self._submit(hand_over())
        ended.add_done_callback(lambda _: items.put(None))
        while True:
            with waiting():
                if (handed := items.get()) is None:
                    return _value(ended)  # type: ignore[no-any-return]
            try:
                yield handed[0]
            except GeneratorExit:
                if not ended.done():
                    handed[1].set_result(False)
                    if threading.current_thread() is not self._thread:  # the collector's may be
                        ended.result()
                raise
            handed[1].set_result(True)

    def close(self) -> None:
        if self._thread:
            self._loop.call_soon_threadsafe(self._closing.set_result, None)
            self._thread.join(timeout=5)  # a task of the script's may refuse to be cancelled

    def _submit(self, awaitable: Awaitable[Any]) -> "Future[tuple[Any, BaseException | None]]":
        import asyncio  # slow to import

        # A task's own future hears of its end only after calls that may wait for its commit.
        ended: Future[tuple[Any, BaseException | None]] = Future()

        async def run() -> None:
            try:
                ended.set_result((await awaitable, None))
            except BaseException as error:  # a future would lose a CancelledError's traceback
                ended.set_result((None, error))

        with self._lock:
            if not self._thread:
                self._loop = asyncio.new_event_loop()
                self._closing = self._loop.create_future()
                self._thread = threading.Thread(None, self._serve, "nifi-udf async", daemon=True)
                self._thread.start()
        if threading.current_thread() is self._thread:
            raise RuntimeError("An async function must await another, not wait for its result")
        task = asyncio.run_coroutine_threadsafe(run(), self._loop)
        task.add_done_callback(lambda _: ended.cancel())  # if it was cancelled before its start
        ended.add_done_callback(lambda _: task)  # the loop holds its tasks only weakly
        return ended

    def _serve(self) -> None:
        import asyncio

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


def _value(future: "Future[tuple[Any, BaseException | None]]") -> Any:
    value, error = future.result()
    if error:
        raise error
    return value
