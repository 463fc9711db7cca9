"""Spares the CSV writer from spelling again the integers that a function only passed through."""

import threading

import pyarrow as pa

KEPT_BYTES = 24 << 20  # covers the batches that are on their way from reader to writer


class Spellings:
    """The text of the latest columns, found by where their values lie in memory."""

    def __init__(self) -> None:
        # The values are kept too, or other values could come to lie at their address.
        self._known: dict[object, tuple[pa.Array, pa.Array]] = {}
        self._size = 0
        self._lock = threading.Lock()

    def remember(self, values: pa.Array, texts: pa.Array) -> None:
        """`texts` must be just how the writer would spell `values`."""
        with self._lock:
            self._known[_place(values)] = values, texts
            self._size += _size(values, texts)
            while self._size > KEPT_BYTES:
                self._size -= _size(*self._known.pop(next(iter(self._known))))

    def or_values(self, values: pa.Array) -> pa.Array:
        """Their text if it is known."""
        known = self._known.get(_place(values))
        return known[1] if known else values


def _place(values: pa.Array) -> object:
    addresses = [each.address if each is not None else None for each in values.buffers()]
    return values.type, values.offset, len(values), *addresses


def _size(values: pa.Array, texts: pa.Array) -> int:
    return int(values.get_total_buffer_size() + texts.get_total_buffer_size())
