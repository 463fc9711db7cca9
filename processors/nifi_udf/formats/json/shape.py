"""The Arrow type that holds all the JSON values at one place in a table's rows."""

import collections
import operator
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from nifi_udf.formats.arrays.casting import is_list, is_text, plain_type
from nifi_udf.formats.arrays.columns import check_limits
from nifi_udf.formats.arrays.nested import Path
from nifi_udf.formats.arrays.objects import NEVER_NULL

MAX_FIELDS = 1000  # a nested object with more keys than this, over all rows, is a map
# A table has a cell for each key in each row. It is too sparse if it has more than both of these.
MAX_CELLS, MAX_CELLS_PER_VALUE = 10_000_000, 100

_NULL = type(None)


class Shape:
    """What was seen at one place. Where no other type holds all of it, the type is text."""

    def __init__(self, depth: int = 0) -> None:
        check_limits(depth=depth)
        self.kinds: set[type] = set()
        self.fields: dict[str, Shape] = {}
        self._items: Shape | None = None  # of lists, or of maps
        self._depth = depth
        self.count = 0
        self.has_one_order = True  # of the keys, in all objects
        self._objects = 0
        self._largest = 0  # of the integers, without its sign

    def add(self, values: Sequence[Any]) -> None:
        kinds = set(map(type, values))
        self.kinds |= kinds
        self.count += len(values)

        def only(kind: type) -> Sequence[Any]:
            return values if len(kinds) == 1 else [each for each in values if type(each) is kind]

        if int in kinds:
            integers = only(int)
            self._largest = max(self._largest, -1 - min(integers), max(integers))
        if list in kinds:
            self._inner().add([item for each in only(list) for item in each])
        if dict in kinds:
            self._add_objects(only(dict))

    def add_columns(self, columns: dict[str, pa.Array]) -> None:
        """Objects that all have these keys, in this order, with flat values of one kind each."""
        valid = {
            name: each.drop_null() if each.null_count else each for name, each in columns.items()
        }
        some = {name: each[0].as_py() if len(each) else None for name, each in valid.items()}
        self.add([some, some | {name: None for name, each in columns.items() if each.null_count}])
        others = len(next(iter(columns.values()))) - 2
        self._objects += others
        for shape in (self, *map(self.fields.__getitem__, columns)):
            shape.count += others

    @property
    def type(self) -> pa.DataType:
        kinds = self.kinds - {_NULL}
        if not kinds:
            return pa.null()
        if kinds == {bool}:
            return pa.bool_()
        if kinds == {int} and self._largest < 10**38 - 1:
            return pa.int64() if self._largest < 1 << 63 else pa.decimal128(38, 0)
        if kinds <= {int, float} and self._largest < 1 << 53:
            return pa.float64()
        if kinds == {list}:
            return pa.list_(self._inner().type)
        if kinds == {dict} and self._items:
            return pa.map_(pa.string(), self._items.type)
        if kinds == {dict}:
            return pa.struct(
                pa.field(name, each.type, metadata=None if _NULL in each.kinds else NEVER_NULL)
                for name, each in self.fields.items()
            )
        return pa.string()

    @property
    def width(self) -> int:
        """How many fields it has, at any depth."""
        inner = self._items.width if self._items else 0
        return inner + sum(1 + each.width for each in self.fields.values())

    @property
    def values(self) -> int:
        """How many there are, at any depth."""
        inner = self._items.values if self._items else 0
        return self.count + inner + sum(each.values for each in self.fields.values())

    def cells(self, rows: int) -> int:
        """How many Arrow needs for a column of so many rows."""
        if self.type == pa.string():
            return rows
        inner = self._items.cells(self._items.count) if self._items else 0
        return rows + inner + sum(each.cells(rows) for each in self.fields.values())

    def map_sparse_objects(self, rows: int) -> None:
        """Make maps of the nested objects that have many keys in all, and few in each row."""
        cells = rows * len(self.fields)
        if self._depth and cells > MAX_CELLS and cells > MAX_CELLS_PER_VALUE * self.values:
            self._become_map()
        for each in self.fields.values():
            each.map_sparse_objects(rows)
        if self._items:
            self._items.map_sparse_objects(self._items.count)

    @property
    def is_flat(self) -> bool:
        return not self.kinds & {list, dict}

    def numbers_as_text(self) -> Iterator[Path]:
        """Where, at any depth, the type has text in place of numbers."""
        kind = self.type
        if kind == pa.string():
            yield from [()] * bool(self.kinds & {int, float, Decimal})
        elif self._items:
            steps = (0, 1) if pa.types.is_map(kind) else (0,)
            yield from ((*steps, *path) for path in self._items.numbers_as_text())
        else:
            for step, field in enumerate(self.fields.values()):
                yield from ((step, *path) for path in field.numbers_as_text())

    def has_values_as_text(self, is_text: bool) -> bool:
        """Whether the type, at any depth, has text in place of another kind of value."""
        if is_text:
            return bool(self.kinds - {str, _NULL})
        inner = [*self.fields.values(), *filter(None, [self._items])]
        return any(each.has_values_as_text(each.type == pa.string()) for each in inner)

    def is_kept_by(self, kind: pa.DataType) -> bool:
        """Whether a result of this type may have these values as they came. If not, it converts."""
        kinds, kind = self.kinds - {_NULL}, plain_type(kind)
        if is_text(kind):  # which is also the type for values of unlike kinds
            return not kinds or (self.type == pa.string() and not kinds <= {int, float, Decimal})
        if pa.types.is_struct(kind):
            return all(
                self.fields[f.name].is_kept_by(f.type) for f in kind if f.name in self.fields
            )
        if pa.types.is_map(kind) or is_list(kind):
            inner = kind.item_type if pa.types.is_map(kind) else kind.value_type
            return not self._items or self._items.is_kept_by(inner)
        if kind == pa.float64() or pa.types.is_decimal(kind):
            return kinds <= {int, float, Decimal}
        if pa.types.is_temporal(kind):
            return kinds <= {str}
        return kinds <= {int if pa.types.is_integer(kind) else bool if kind == pa.bool_() else None}

    def omits_null(self, name: str) -> bool:
        """Whether these objects leave out the key where they have no value for it."""
        field = self.fields.get(name)
        return field is not None and field.count < self._objects and _NULL not in field.kinds

    def restyled(self, values: list[Any]) -> list[Any]:
        """Values in this place's manner, which a type doesn't keep: 10 for 10.0, no null keys."""
        is_plain = self.is_flat and not self.kinds >= {int, float}
        return values if is_plain else list(map(self._restyled, values))

    def _restyled(self, value: Any) -> Any:
        if type(value) is float and int in self.kinds:
            return int(value) if value.is_integer() and abs(value) <= 1 << 53 else value
        if type(value) is list and self._items:
            return list(map(self._items._restyled, value))
        if type(value) is dict:
            return {
                key: inner._restyled(each) if (inner := self.fields.get(key, self._items)) else each
                for key, each in value.items()
                if each is not None or not self.omits_null(key)
            }
        return value

    def _inner(self) -> "Shape":
        self._items = self._items or Shape(self._depth + 1)
        return self._items

    def _add_objects(self, objects: Sequence[dict[str, Any]]) -> None:
        self._objects += len(objects)
        columns = _by_key(objects)
        count = len(self.fields) + sum(name not in self.fields for name in columns)
        if self._depth and (self._items or count > MAX_FIELDS):
            self._become_map()
            self._inner().add([value for values in columns.values() for value in values])
            return
        check_limits(columns=count)
        for name, values in columns.items():
            self._field(name).add(values)
        if self.has_one_order and not self._depth:
            places = {name: place for place, name in enumerate(self.fields)}
            orders = ([places[key] for key in keys] for keys in set(map(tuple, objects)))
            self.has_one_order = all(order == sorted(order) for order in orders)

    def _field(self, name: str) -> "Shape":
        if name not in self.fields:
            self.fields[name] = Shape(self._depth + 1)
        return self.fields[name]

    def _become_map(self) -> None:
        while self.fields:
            self._inner()._merge(self.fields.popitem()[1])

    def _merge(self, other: "Shape") -> None:
        self.kinds |= other.kinds
        self.count += other.count
        self._objects += other._objects
        self._largest = max(self._largest, other._largest)
        for name, shape in other.fields.items():
            self._field(name)._merge(shape)
        if other._items:
            self._inner()._merge(other._items)
        if self._items or len(self.fields) > MAX_FIELDS:
            self._become_map()


def _by_key(objects: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    """Each key's values, with nothing for an object that lacks it."""
    if len(set(map(len, objects))) == 1:
        try:
            return {key: list(map(operator.itemgetter(key), objects)) for key in objects[0]}
        except KeyError:
            pass
    columns = collections.defaultdict(list)
    for each in objects:
        for key, value in each.items():
            columns[key].append(value)
    return columns
