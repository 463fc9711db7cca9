"""Between Python records and Arrow, for the formats that are read and written by the row."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

import orjson
import pyarrow as pa
from pyarrow import types

from nifi_udf.core.errors import ContentError
from nifi_udf.formats.arrays.casting import UNFIT, from_python
from nifi_udf.formats.arrays.columns import check_limits

_BATCH_BYTES = 1 << 20
_BATCH_RECORDS = 8192


class Shape:
    """The one type that holds all values seen at one place. Where none does, that is text."""

    def __init__(self, depth: int = 0, count: list[int] | None = None) -> None:
        self._depth = depth
        self._count = [-1] if count is None else count  # of all shapes in the table
        self._count[0] += 1
        check_limits(self._count[0], depth)
        self._kinds: set[type] = set()
        self._fields: dict[str, Shape] = {}
        self._items: Shape | None = None
        self._least = self._most = 0

    def add(self, values: Sequence[Any]) -> None:
        kinds = set(map(type, values))
        self._kinds |= kinds - {type(None)}
        if int in kinds:
            integers = [value for value in values if type(value) is int]
            self._least, self._most = min(self._least, *integers), max(self._most, *integers)
        if self._kinds == {list}:
            self._items = self._items or Shape(self._depth + 1, self._count)
            self._items.add([item for value in values if value for item in value])
        elif self._kinds == {dict}:
            records = [value for value in values if value]
            for name in dict.fromkeys(name for record in records for name in record):
                if name not in self._fields:
                    self._fields[name] = Shape(self._depth + 1, self._count)
            for name, shape in self._fields.items():
                shape.add([record.get(name) for record in records])

    @property
    def fields(self) -> dict[str, pa.DataType]:
        return {name: shape.type for name, shape in self._fields.items()}

    @property
    def type(self) -> pa.DataType:
        kinds, largest = self._kinds, max(-self._least, self._most)
        if not kinds:
            return pa.null()
        if kinds == {bool}:
            return pa.bool_()
        if kinds == {int} and largest < 10**38:
            return pa.int64() if largest < 1 << 63 else pa.decimal128(38, 0)
        if kinds <= {int, float} and largest <= 1 << 53:
            return pa.float64()
        if kinds == {list} and self._items:
            return pa.list_(self._items.type)
        return pa.struct(self.fields) if kinds == {dict} else pa.string()


def in_batches(sized: Iterable[tuple[Any, int]]) -> Iterator[list[Any]]:
    """Groups records, each given with its size."""
    batch, total = [], 0
    for record, size in sized:
        batch.append(record)
        total += size
        if total >= _BATCH_BYTES or len(batch) >= _BATCH_RECORDS:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def to_batch(records: Sequence[dict[str, Any]], schema: pa.Schema) -> pa.RecordBatch:
    arrays = []
    for field in schema:
        name = field.name
        try:
            arrays.append(from_python([record.get(name) for record in records], field.type, _leaf))
        except UNFIT as error:
            raise ContentError(f"The column {name!r} can't be {field.type}: {error}") from None
    return pa.record_batch(arrays, schema=schema)


def to_python(column: pa.Array) -> list[Any]:
    return list(column.to_pylist(maps_as_pydicts="strict" if column.type.num_fields else None))


def to_json(value: Any) -> bytes:
    try:
        return orjson.dumps(value, _jsonable, orjson.OPT_NON_STR_KEYS | orjson.OPT_UTC_Z)
    except orjson.JSONEncodeError:
        if type(value) is not int:
            raise
        return str(value).encode()  # wider than 64 bits


def _jsonable(value: Any) -> Any:
    if isinstance(value, Decimal):  # a number, with all its digits, but not a million zeros
        return orjson.Fragment(f"{value:f}" if abs(value.adjusted()) < 100 else str(value))
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.total_seconds() if isinstance(value, timedelta) else value.isoformat()


def _leaf(values: Sequence[Any], target: pa.DataType) -> pa.Array:
    if types.is_string(target) and not set(map(type, values)) <= {str, type(None)}:
        values = [_as_text(value) for value in values]
    return pa.array(values, target)


def _as_text(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    text = to_json(value)
    return orjson.loads(text) if text.startswith(b'"') else text.decode()
