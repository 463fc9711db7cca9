"""Records' types, and how NiFi infers them from values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from nifiapi_shim.java.containers import ArrayList, list_of
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.objects import JavaObject

NUMBERS = ("int", "long", "bigint", "float", "double")  # each is wider than those before it
Row = dict[str, Any]


@dataclass(frozen=True)
class Array:
    element: "Type"
    nullable: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Map:
    value: "Type"
    nullable: bool = field(default=False, compare=False)


class MapValue(dict[str, Any]):
    """A map, where a plain dict is a record."""


@dataclass(frozen=True)
class Digits:
    """A decimal."""

    precision: int
    scale: int


@dataclass(frozen=True)
class Enum:
    symbols: tuple[str, ...]


@dataclass(frozen=True)
class Struct:
    fields: Mapping[str, "Type"]
    required: frozenset[str] = frozenset()
    defaults: Mapping[str, Any] = field(default_factory=dict, compare=False)
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False)
    name: str = field(default="", compare=False)
    text: str = field(default="", compare=False)  # the Avro schema that it was made from


# A scalar's name, or a choice of types. The empty choice is that of a field that is always null.
Type = str | Array | Map | Digits | Enum | Struct | tuple[Any, ...]

_SCALARS = {
    bool: "boolean",
    float: "double",
    bytes: "bytes",
    datetime: "timestamp",
    date: "date",
    time: "time",
}


class RecordField(JavaObject):
    def __init__(self, name: str) -> None:
        self._name = name

    def getFieldName(self) -> str:
        return self._name


class RecordSchema(JavaObject):
    """A Struct, as `transform` gets it."""

    def __init__(self, record: Struct) -> None:
        self._record = record

    def getFieldNames(self) -> ArrayList:
        return list_of(self._record.fields)

    def getFields(self) -> ArrayList:
        return list_of(map(RecordField, self._record.fields))

    def getFieldCount(self) -> int:
        return len(self._record.fields)


def malformed(reason: object) -> JavaError:
    return JavaError("org.apache.nifi.serialization.MalformedRecordException", str(reason))


def infer(rows: Iterable[Row], text_type: Callable[[str], Type] = lambda _: "string") -> Struct:
    merged: Type = Struct({})
    for row in rows:
        merged = merge(merged, type_of(row, text_type))
    assert isinstance(merged, Struct)
    return merged


def type_of(value: Any, text_type: Callable[[str], Type] = lambda _: "string") -> Type:
    match value:
        case None:
            return ()
        case MapValue():
            return Map(())
        case dict():
            return Struct({name: type_of(each, text_type) for name, each in value.items()})
        case list():
            element: Type = ()
            for each in value:
                element = merge(element, type_of(each, text_type))
            return Array(element)
        case Decimal():
            return Digits(0, 0)
        case int() if not isinstance(value, bool):
            return (
                "int"
                if -(2**31) <= value < 2**31
                else "long"
                if -(2**63) <= value < 2**63
                else "bigint"
            )
    return _SCALARS.get(type(value)) or text_type(str(value))


def merge(known: Type, new: Type) -> Type:
    choices = list(known) if isinstance(known, tuple) else [known]
    for each in new if isinstance(new, tuple) else [new]:
        for index, choice in enumerate(choices):
            if (joined := join(choice, each)) is not None:
                choices[index] = joined
                break
        else:
            choices.append(each)
    return choices[0] if len(choices) == 1 else tuple(choices)


def join(one: Type, other: Type) -> Type | None:
    if isinstance(one, Struct) and isinstance(other, Struct):
        names = {**one.fields, **other.fields}
        return Struct({n: merge(one.fields.get(n, ()), other.fields.get(n, ())) for n in names})
    if isinstance(one, Array) and isinstance(other, Array):
        return Array(merge(one.element, other.element))
    if type(one) is type(other) and isinstance(one, Map | Digits):
        return one
    if one in NUMBERS and other in NUMBERS:
        return max(one, other, key=NUMBERS.index)
    return one if one == other else None
