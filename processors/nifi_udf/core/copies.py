"""Copies of data that a function may change in place, for a later try or a later reader.

`copy.deepcopy` is too slow for each row, and would copy clients and models too.
"""

import contextlib
import copy
import dataclasses
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from types import NoneType
from typing import Any

_IMMUTABLE = frozenset({NoneType, bool, int, float, str, bytes, Decimal, date, datetime})

Copies = dict[int, Any]  # by their originals' ids


def copied(value: Any) -> Any:
    """A deep copy of containers, records, arrays and frames. Any other object is shared."""
    return value if type(value) in _IMMUTABLE else _copy(value, {}, {})


def as_yielded(items: Iterable[Any]) -> list[Any]:
    """The items, with a copy in place of each that their generator changed after yielding it."""
    earlier: Copies = {}  # so that a part which all items share is copied once
    kept = []
    for each in items:
        made: Copies = {}
        kept.append((each, _copy(each, made, earlier)))
        earlier |= made
    return [each if _is_same(each, as_it_was) else as_it_was for each, as_it_was in kept]


def _copy(value: Any, made: Copies, earlier: Copies) -> Any:
    if (kind := type(value)) in _IMMUTABLE:
        return value
    if (key := id(value)) in made:
        return made[key]
    if key in earlier and _is_same(value, earlier[key]):
        return earlier[key]
    if kind is tuple or (isinstance(value, tuple) and hasattr(kind, "_make")):
        return getattr(kind, "_make", tuple)([_copy(each, made, earlier) for each in value])
    if isinstance(value, dict | list):
        result = made[key] = value.copy() if kind in (dict, list) else copy.copy(value)
        if isinstance(value, dict) or not _IMMUTABLE.issuperset(map(type, value)):
            for place, each in value.items() if isinstance(value, dict) else enumerate(value):
                if type(each) not in _IMMUTABLE:
                    result[place] = _copy(each, made, earlier)
        return result
    if names := _fields(value):
        result = made[key] = copy.copy(value)
        for name in names:
            object.__setattr__(result, name, _copy(getattr(value, name), made, earlier))
        return result
    if isinstance(value, set | bytearray) or hasattr(kind, "__deepcopy__"):
        with contextlib.suppress(RuntimeError, TypeError):  # as for a tensor with a gradient
            return made.setdefault(key, copy.deepcopy(value))
    return value


def _is_same(value: Any, other: Any) -> bool:
    """False too if `==` can't tell, as for arrays."""
    try:
        return value is other or (type(value) is type(other) and (value == other) is True)
    except (RuntimeError, TypeError, ValueError):
        return False


def _fields(value: Any) -> list[str]:
    """Those of a dataclass or a pydantic model."""
    if hasattr(type(value), "__dataclass_fields__"):
        return [each.name for each in dataclasses.fields(value) if hasattr(value, each.name)]
    return list(vars(value)) if hasattr(type(value), "__pydantic_fields__") else []
