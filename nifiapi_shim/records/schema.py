"""Records' types: inferring them from values, and fitting values to them."""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from nifiapi_shim.expressions.values import text
from nifiapi_shim.java.containers import ArrayList, list_of
from nifiapi_shim.java.errors import JavaError, NotEmulated
from nifiapi_shim.java.objects import JavaObject

NUMBERS = ("int", "long", "float", "double")  # each is wider than those before it
Row = dict[str, Any]


@dataclass(frozen=True)
class Array:
    element: "Type"


@dataclass(frozen=True)
class Struct:
    fields: Mapping[str, "Type"]


# A scalar's name, or a choice of types. The empty choice is that of a field that is always null.
Type = str | Array | Struct | tuple[Any, ...]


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


def infer(rows: Iterable[Row]) -> Struct:
    merged: Type = Struct({})
    for row in rows:
        merged = merge(merged, type_of(row))
    assert isinstance(merged, Struct)
    return merged


def type_of(value: Any) -> Type:
    match value:
        case dict():
            return Struct({name: type_of(each) for name, each in value.items()})
        case list():
            element: Type = ()
            for each in value:
                element = merge(element, type_of(each))
            return Array(element)
        case bool():
            return "boolean"
        case int():
            return "int" if -(2**31) <= value < 2**31 else "long"
        case float():
            return "double"
    return () if value is None else "string"


def merge(known: Type, new: Type) -> Type:
    choices = list(known) if isinstance(known, tuple) else [known]
    for each in new if isinstance(new, tuple) else [new]:
        for index, choice in enumerate(choices):
            if (joined := _join(choice, each)) is not None:
                choices[index] = joined
                break
        else:
            choices.append(each)
    return choices[0] if len(choices) == 1 else tuple(choices)


def _join(one: Type, other: Type) -> Type | None:
    if isinstance(one, Struct) and isinstance(other, Struct):
        names = {**one.fields, **other.fields}
        return Struct({n: merge(one.fields.get(n, ()), other.fields.get(n, ())) for n in names})
    if isinstance(one, Array) and isinstance(other, Array):
        return Array(merge(one.element, other.element))
    if one in NUMBERS and other in NUMBERS:
        return max(one, other, key=NUMBERS.index)
    return one if one == other else None


def coerce(value: Any, wanted: Type) -> Any:
    """The value as a writer with this type has it. A record loses the fields that it lacks."""
    if value is None:
        return None
    if isinstance(wanted, tuple) and wanted:
        own = type_of(value)
        return coerce(value, next((t for t in wanted if _join(t, own) is not None), wanted[0]))
    if isinstance(wanted, Struct) and isinstance(value, dict):
        return {name: coerce(value.get(name), each) for name, each in wanted.fields.items()}
    if isinstance(wanted, Array) and isinstance(value, list):
        return [coerce(each, wanted.element) for each in value]
    if isinstance(value, dict | list) or isinstance(wanted, Struct | Array):
        raise NotEmulated(f"writing a {type(value).__name__} to a field of another type")
    if wanted in ("string", ()):
        return text(value)
    if wanted == "boolean" and str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    if wanted in NUMBERS and not isinstance(value, bool):
        try:
            return _number(value, str(wanted))
        except (ValueError, OverflowError):
            pass
    raise malformed(f"Cannot convert {value!r} to {wanted}")


def _number(value: Any, wanted: str) -> float:
    if wanted in ("float", "double"):
        return single(float(value)) if wanted == "float" else float(value)
    if wanted == "int" and type_of(int(value)) != "int":
        raise OverflowError
    return int(value)


def single(value: float) -> float:
    """The shortest decimal that is the same 32-bit float."""
    packed = struct.pack("f", value)
    shortened = (float(f"{struct.unpack('f', packed)[0]:.{digits}g}") for digits in range(1, 10))
    return next((each for each in shortened if struct.pack("f", each) == packed), value)


def refuse_others(given: Mapping[str, str], known: Mapping[str, tuple[str, ...]]) -> None:
    """Refuse a service's properties, apart from those named; each may list its emulated values."""
    for name, value in given.items():
        allowed = known.get(name)
        if allowed is None or (allowed and value not in allowed):
            raise NotEmulated(f"{name}={value} on a record reader or writer; it has {list(known)}")
