"""Finds the input's own spelling of the values that a function only passed through."""

import threading
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.formats.arrays.decision import family_of
from nifi_udf.formats.arrays.text import spell
from nifi_udf.formats.column_types import ColumnTypes

KEPT_BYTES = 4 << 20  # covers the batches that are on their way from reader to writer
MAX_VALUES = 500_000


class Untouched:
    """Of the columns that a udtf was given."""

    def __init__(self, types: ColumnTypes) -> None:
        self._types = types
        self._by_address = _ByAddress()
        self._by_value: dict[str, _ByValue | None] = {}

    def remember(self, name: str, values: pa.Array, stored: pa.Array, *, for_good: bool) -> None:
        self._by_value.setdefault(name, None)
        self._by_address.remember(values, stored, for_good=for_good)

    def find(self, name: str, values: pa.Array) -> pa.Array | None:
        if name not in self._by_value:
            return None
        if (stored := self._by_address.find(values)) is not None:
            return stored
        types = self._types
        if not (family_of(values.type) and types.may_be_respelled(name)):
            return None
        if not (known := self._by_value[name]):
            texts = (batch[0].unique() for batch in types.stored.read([name]))
            pairs = ((types.convert(name, each, types.found[name]), each) for each in texts)
            known = self._by_value[name] = _ByValue(pairs)
        return known.find(values)


class _ByAddress:
    """The latest columns as they were stored, found by where their values lie in memory."""

    def __init__(self) -> None:
        # The values are kept too, or other values could come to lie at their address.
        self._latest: dict[object, tuple[pa.Array, pa.Array, int]] = {}
        self._loaded: dict[object, tuple[pa.Array, pa.Array, int]] = {}
        self._size = 0
        self._lock = threading.Lock()

    def remember(self, values: pa.Array, stored: pa.Array, *, for_good: bool) -> None:
        if for_good:
            self._loaded[_address(values)] = values, stored, 0
            return
        size = values.get_total_buffer_size() + stored.get_total_buffer_size()
        with self._lock:
            if self._latest.setdefault(_address(values), entry := (values, stored, size)) is entry:
                self._size += size
            while self._size > KEPT_BYTES + size:
                self._size -= self._latest.pop(next(iter(self._latest)))[2]

    def find(self, values: pa.Array) -> pa.Array | None:
        found = self._latest.get(address := _address(values)) or self._loaded.get(address)
        return found and found[1]


class _ByValue:
    """One column's spellings, for rows that were filtered, sorted or rebuilt.

    A value that the input spells in two ways is written plainly.
    """

    def __init__(self, typed_and_stored: Iterable[tuple[pa.Array, pa.Array]]) -> None:
        self._known: dict[str | None, str | None] = {}
        for values, texts in typed_and_stored:
            for plain, text in zip(spell(values).to_pylist(), texts.to_pylist(), strict=True):
                if self._known.setdefault(plain, text) != text:
                    self._known[plain] = plain
            if len(self._known) > MAX_VALUES:
                self._known.clear()
                return
        if all(plain == text for plain, text in self._known.items()):
            self._known.clear()

    def find(self, values: pa.Array) -> pa.Array | None:
        """None from the first value on that the input lacks, as the function has computed these."""
        if not self._known:
            return None
        coded = pc.dictionary_encode(spell(values), null_encoding="encode")
        plain = coded.dictionary.to_pylist()
        if not all(each is None or each in self._known for each in plain):
            self._known.clear()
            return None
        return pa.array(map(self._known.get, plain), pa.string()).take(coded.indices)


def _address(values: pa.Array) -> object:
    places = [None if each is None else each.address for each in values.buffers()]
    return values.type.id, values.offset, len(values), *places
