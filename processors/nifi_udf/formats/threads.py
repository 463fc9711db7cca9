"""Spreads a stream's steps over threads, which pays because Arrow lets go of the GIL.

The first step runs in the caller's thread, so a small table starts none.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

THREADS = 2


def ahead(items: Iterator[T]) -> Iterator[T]:
    """Makes the next item while the caller works on this one."""
    yield from itertools.islice(items, 1)
    if (item := next(items, None)) is None:
        return
    with ThreadPoolExecutor(1) as thread:
        while item is not None:
            coming = thread.submit(next, items, None)
            yield item
            item = coming.result()


def mapped(function: Callable[[T], R], items: Iterable[T], threads: int = THREADS) -> Iterator[R]:
    """Like `map`, a few at a time. The caller's thread reads `items`, which may be user code."""
    items = iter(items)
    yield from map(function, itertools.islice(items, 1))
    if not (second := list(itertools.islice(items, 1))):
        return
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in itertools.chain(second, items):
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
