"""Makes an `async` function look like a plain one, so that no kind has code for `async`.

The function runs on an event loop, while the thread that called it waits. Calls overlap by having
a thread each. Those threads take turns, and pass the turn on only while they wait, so calls start
in their inputs' order and the code around them needs no locks.
"""

import contextlib
import contextvars
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from types import AsyncGeneratorType
from typing import Any

from nifi_udf.calling.event_loop import EventLoop

# The default serves where no processor has set its own, as in a unit test.
event_loop = contextvars.ContextVar("event_loop", default=EventLoop())  # noqa: B039
_this_thread = threading.local()
_NOT_AWAITABLE = frozenset({bytes, str, dict, list, int, float, bool, type(None)})


def awaited(result: Any) -> Any:
    """An awaitable's value, an async generator as a plain one, and anything else as it is."""
    if type(result) in _NOT_AWAITABLE:  # to miss an attribute of a type is slow
        return result
    if type(result) is AsyncGeneratorType:
        return event_loop.get().iterate(result, waiting)
    if hasattr(type(result), "__await__"):
        return awaited(event_loop.get().run(result, waiting))
    return result


def sleep(seconds: float) -> None:
    with waiting():
        time.sleep(seconds)


def run_in_turns(work: Callable[[], None], threads: int) -> None:
    """Run `work` on that many threads. Waits for all to end, and then raises the first error."""
    turn = threading.Lock()

    def in_turn() -> None:
        _this_thread.turn = turn
        with turn:
            work()

    with ThreadPoolExecutor(threads, "nifi-udf call") as pool:
        futures = [pool.submit(contextvars.copy_context().run, in_turn) for _ in range(threads)]
    for future in futures:
        future.result()


@contextlib.contextmanager
def waiting() -> Iterator[None]:
    """Lets another thread have the turn meanwhile."""
    if turn := getattr(_this_thread, "turn", None):
        turn.release()
    try:
        yield
    finally:
        if turn:
            turn.acquire()
