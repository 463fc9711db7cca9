"""Streams of batches: their sizes, and the threads that work on them.

Threads pay because Arrow lets go of the GIL. The first step runs in the caller's thread, so a small
table starts none.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

T = TypeVar("T")
R = TypeVar("R")

BATCH_ROWS = 65_536
THREADS = 2


def rebatched(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """Batches of exactly `rows` rows, but for the last."""
    held: list[pa.RecordBatch] = []
    count = 0
    for batch in batches:
        while count + batch.num_rows >= rows:
            head, batch = batch.slice(0, rows - count), batch.slice(rows - count)
            yield pa.concat_batches([*held, head]) if held else head
            held, count = [], 0
        if batch.num_rows:
            held.append(batch)
            count += batch.num_rows
    if held:
        yield pa.concat_batches(held)


def gathered(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """Joins small batches until they have about `size` bytes, since each costs a writer."""
    held: list[pa.RecordBatch] = []
    total = 0
    for batch in batches:
        if batch.num_rows:
            held.append(batch)
            whole = batch.get_total_buffer_size()  # far quicker, but too much for a slice
            total += (whole if whole < size else batch.nbytes) + 256 * batch.num_columns
        if total >= size:
            yield pa.concat_batches(held) if len(held) > 1 else held[0]
            held, total = [], 0
    if held:
        yield pa.concat_batches(held) if len(held) > 1 else held[0]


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
