"""Finds the input's own spelling of the values that a function only passed through."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.formats.arrays.decision import family_of
from nifi_udf.formats.arrays.spellings import NUMBER
from nifi_udf.formats.arrays.text import spell
from nifi_udf.formats.arrays.unsettled import Unsettled
from nifi_udf.formats.column_types import ColumnTypes

KEPT_BYTES = 4 << 20  # covers the batches that are on their way from reader to writer
MAX_VALUES = 500_000
_PROOF = 100  # rows of a result that must be the input's, for a column to count as passed on


class Untouched:
    """Of the columns that a udtf was given."""

    def __init__(self, types: ColumnTypes) -> None:
        self._types = types
        self._by_address = _ByAddress()
        self._by_value: dict[str, _ByValue | None] = {}
        # By a column's name, followed by those beside it in a result.
        self._proven: Counter[tuple[str, ...]] = Counter()
        self._computed: set[tuple[str, ...]] = set()

    def remember(self, name: str, values: pa.Array, stored: pa.Array, *, for_good: bool) -> None:
        self._by_value.setdefault(name, None)
        self._by_address.remember(values, stored, for_good=for_good)

    def find(self, name: str, result: Mapping[str, pa.Array]) -> pa.Array | None:
        if name not in self._by_value:
            return None
        values = result[name]
        if (stored := self._by_address.find(values)) is not None:
            return stored
        types = self._types
        if not (family_of(values.type) and types.may_be_respelled(name)):
            return None
        is_count = pa.types.is_integer(values.type) and not pa.types.is_integer(types.found[name])
        if is_count or (key := (name, *result)) in self._computed:
            return None
        if not (known := self._by_value[name]):
            texts = (batch[0].unique() for batch in types.stored.read([name]))
            pairs = ((types.convert(name, each, types.found[name]), each) for each in texts)
            known = self._by_value[name] = _ByValue(pairs, types.has_decimal_comma([name]))
        found = known.find(values)
        if found is not None and family_of(values.type) == NUMBER and self._proven[key] < _PROOF:
            if self._has_moved(name, {other: each[:_PROOF] for other, each in result.items()}):
                self._computed.add(key)
                return None
            self._proven[key] += len(values)
        return found

    def _has_moved(self, name: str, result: Mapping[str, pa.Array]) -> bool:
        """Whether its numbers stand in other rows than in the input, as counts beside keys do."""
        types = self._types
        others = [each for each in result if each != name and each in self._by_value][:8]
        others = [each for each in others if not pa.types.is_nested(result[each].type)]

        def given(column: str, rows: pa.RecordBatch) -> pa.Array:
            if isinstance(kind := types.found[column], Unsettled):
                return rows[column]
            return spell(types.convert(column, rows[column], kind))

        def paired(numbers: pa.Array, keys: pa.Array) -> pa.Array:
            return pc.binary_join_element_wise(numbers, keys, " ", null_handling="replace")

        # What the input hasn't shown so far: of each other column, and of it with the numbers.
        keys = {other: spell(result[other]) for other in others}
        pairs = {other: paired(spell(result[name]), keys[other]) for other in others}
        for rows in types.stored.read([name, *others]) if others else ():
            numbers = given(name, rows)
            for other in others:
                keys[other] = _less(keys[other], own := given(other, rows))
                pairs[other] = _less(pairs[other], paired(numbers, own))
                if not len(pairs[other]):
                    return False
        return not all(map(len, keys.values()))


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

    def __init__(
        self, typed_and_stored: Iterable[tuple[pa.Array, pa.Array]], has_comma: bool
    ) -> None:
        self._known: dict[str | None, str | None] = {}
        for values, texts in typed_and_stored:
            for plain, text in zip(spell(values).to_pylist(), texts.to_pylist(), strict=True):
                if self._known.setdefault(plain, text) != text:
                    self._known[plain] = plain.replace(".", ",") if has_comma and plain else plain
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


def _less(few: pa.Array, many: pa.Array) -> pa.Array:
    return few.filter(pc.invert(pc.is_in(few, many.filter(pc.is_in(many, few)))))


def _address(values: pa.Array) -> object:
    places = [None if each is None else each.address for each in values.buffers()]
    return values.type.id, values.offset, len(values), *places
