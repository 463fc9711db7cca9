"""One column's values for some rows, as Python's or as Arrow's, whichever they came as."""

import array
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from types import NoneType
from typing import Any, TypeAlias

import pyarrow as pa

from nifi_udf.core.errors import ResultError
from nifi_udf.core.output import unless_failure
from nifi_udf.formats.arrays import casting, zones
from nifi_udf.formats.arrays.columns import DIGITS, MOMENTS
from nifi_udf.kinds.tables.annotations import flat_type

# The classes whose values can go from a file's text to a function, and back, without Arrow.
TYPES: dict[type, Any] = {kind: flat_type(kind) for kind in (int, float, str, bool, date, Decimal)}
IN_UTC = pa.timestamp("us", zones.UTC)


@dataclass(slots=True)
class Objects:
    """Values of one class among TYPES, or datetimes with a zone, and None.

    A Decimal keeps its own digits, and a datetime its own offset.
    """

    kind: type
    items: list[Any]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: slice) -> "Objects":
        return Objects(self.kind, self.items[rows])

    def take(self, rows: Sequence[int]) -> "Objects":
        return Objects(self.kind, [self.items[row] for row in rows])


Values: TypeAlias = Objects | pa.Array


def spelling_of(values: Values) -> dict[bytes, bytes] | None:
    """The metadata of `as_spelled_array`, if that gives text in their place."""
    return (
        {Decimal: DIGITS, datetime: MOMENTS}.get(values.kind) if type(values) is Objects else None
    )


def digits(numbers: list[Decimal | None]) -> list[str | None]:
    return [None if each is None else f"{each:f}" for each in numbers]


def as_array(values: Values) -> pa.Array:
    if type(values) is not Objects:
        return values
    if values.kind is datetime:
        texts = as_spelled_array(values)
        zone = zones.zone_of_texts([texts]) if any(values.items) else zones.UTC
        if not zone:
            raise ResultError(
                "A function gave times of several zones, which one array can't hold for the "
                'next; give it a data_type, such as pa.timestamp("us", "UTC")'
            )
        return texts.cast(pa.timestamp("us", zone))
    return pa.array(values.items, None if values.kind is Decimal else TYPES[values.kind])


def as_spelled_array(values: Values) -> pa.Array:
    """As `as_array`, but as text where no one Arrow type has each one's digits or offset."""
    if not spelling_of(values):
        return as_array(values)
    texts = digits(values.items) if values.kind is Decimal else map(_iso, values.items)
    return pa.array(texts, pa.string())


def joined(parts: Sequence[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    kinds = {each.kind if type(each) is Objects else None for each in parts}
    if len(kinds) == 1 and (kind := kinds.pop()):
        return Objects(kind, list(itertools.chain.from_iterable(each.items for each in parts)))
    tables = [pa.table({"values": as_array(each)}) for each in parts]
    return pa.concat_tables(tables, promote_options="permissive")[0].combine_chunks()


@dataclass(frozen=True)
class ResultType:
    """What a function says of its column's type. With neither field, its values tell."""

    name: str
    type: pa.DataType | None = None
    kind: Any = None  # the annotation, if it is datetime or among TYPES

    @property
    def may_be_nested(self) -> bool:
        return self.kind is None and (self.type is None or self.type.num_fields > 0)

    def fit(self, results: list[Any] | pa.Array) -> Values:
        """The results in that type. Raises ResultError if one would change."""
        try:
            if isinstance(results, list):
                return self._from_python(results)
            if self.kind in (Decimal, datetime) or pa.types.is_null(results.type):
                return self._from_python(results.to_pylist())
            return casting.cast(results, self.type or casting.plain_type(results.type))
        except casting.UNFIT as error:
            raise self.misfit(error, self.type) from None

    def misfit(self, error: Exception, kind: pa.DataType | None) -> ResultError:
        fix = "correct the function, or its return annotation"
        if isinstance(error, ResultError):
            return error
        if kind is not None and pa.types.is_decimal(kind):
            fix = f"round it, as with round(value, {min(kind.scale, 2)})"
        elif self.type is None:
            fix = "annotate its result, or give data_type"
        wanted = "a Decimal" if self.kind is Decimal else kind or "in one column"
        return ResultError(f"A result of {self.name} can't be {wanted}: {str(error)[:200]}; {fix}")

    def _from_python(self, results: list[Any]) -> Values:
        kinds, kind, target = set(map(type, results)) - {NoneType}, self.kind, self.type
        if target is None and kinds:
            kind = Decimal if Decimal in kinds else next(iter(kinds)) if len(kinds) == 1 else None
            kind = datetime if all(issubclass(each, datetime) for each in kinds) else kind
        if kind is Decimal:
            if kinds - {Decimal}:
                results = list(map(_decimal, results))
            if not all(map(Decimal.is_finite, filter(None, results))):
                raise ValueError("it is not finite")
            return Objects(Decimal, results)
        if kind in TYPES and kinds <= {kind}:
            if kind is int:
                array.array("q", filter(None, results))  # raises past 64 bits
            return Objects(kind, results)
        results = [e.value if isinstance(e, Enum) else unless_failure(e) for e in results]
        if kind is datetime and any(getattr(each, "tzinfo", None) for each in results):
            if not all(each.tzinfo for each in results if isinstance(each, datetime)):
                raise ValueError("only some have a time zone")
            if all(each is None or isinstance(each, datetime) for each in results):
                return Objects(datetime, [each and _at_its_offset(each) for each in results])
            target = IN_UTC
        return casting.from_python(results, target or pa.infer_type(results))


def _at_its_offset(time: datetime) -> datetime:
    """Within a named zone, Python's `-` would ignore summer time. ISO 8601 has whole minutes."""
    minutes = (time.utcoffset() or timedelta()) // timedelta(minutes=1)
    own = time.astimezone(timezone(timedelta(minutes=minutes)))
    return datetime.combine(own.date(), own.timetz())  # not pandas' subclass


def _iso(time: datetime | None) -> str | None:
    """As a timestamp of Arrow's is written."""
    if time is None:
        return None
    in_milliseconds = time.microsecond and not time.microsecond % 1000
    text = time.isoformat(timespec="milliseconds" if in_milliseconds else "auto")
    return text.replace("+00:00", "Z")


def _decimal(value: Any) -> Decimal | None:
    if isinstance(unless_failure(value), float):
        return Decimal(str(value))  # 0.1, not 0.1000000000000000055…
    return None if value is None else Decimal(value)
