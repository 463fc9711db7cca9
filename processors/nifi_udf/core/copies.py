"""Copies of data that a function may change in place, for a later try or a later reader.

`copy.deepcopy` is too slow for each row, and would copy clients and models too.
"""

import contextlib
import copy
import dataclasses
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from types import NoneType
from typing import Any

_IMMUTABLE = frozenset({NoneType, bool, int, float, str, bytes, Decimal, date, datetime})

Copies = dict[int, tuple[Any, Any]]  # each original and its copy, by the original's id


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


def snapshot(value: Any) -> Callable[[], None]:
    """Gives a function that puts the containers and records in `value` back as they are now."""
    made: Copies = {}
    _copy(value, made, {})

    def restore() -> None:
        changed = [pair for pair in made.values() if not _is_same(*pair)]
        # An array or a frame can't be changed back, so its copy takes its place.
        originals = {id(c): o for o, c in made.values() if isinstance(o, dict | list) or _fields(o)}

        def own(part: Any) -> Any:
            return originals.get(id(part), part)

        for original, as_it_was in changed:
            if isinstance(original, dict):
                original.clear()
                for key, each in as_it_was.items():
                    original[key] = own(each)
            elif isinstance(original, list):
                original[:] = map(own, as_it_was)
            for name in _fields(as_it_was):
                object.__setattr__(original, name, own(getattr(as_it_was, name)))

    return restore


def _copy(value: Any, made: Copies, earlier: Copies) -> Any:
    if (kind := type(value)) in _IMMUTABLE:
        return value
    if (key := id(value)) in made:
        return made[key][1]
    if key in earlier and _is_same(*earlier[key]):
        return earlier[key][1]
    if kind is tuple or (isinstance(value, tuple) and hasattr(kind, "_make")):
        return getattr(kind, "_make", tuple)([_copy(each, made, earlier) for each in value])
    if isinstance(value, dict | list):
        result = value.copy() if kind in (dict, list) else copy.copy(value)
        made[key] = value, result
        if isinstance(value, dict) or not _IMMUTABLE.issuperset(map(type, value)):
            for place, each in value.items() if isinstance(value, dict) else enumerate(value):
                if type(each) not in _IMMUTABLE:
                    result[place] = _copy(each, made, earlier)
        return result
    if names := _fields(value):
        made[key] = value, (result := copy.copy(value))
        for name in names:
            object.__setattr__(result, name, _copy(getattr(value, name), made, earlier))
        return result
    if isinstance(value, set | bytearray) or hasattr(kind, "__deepcopy__"):
        with contextlib.suppress(RuntimeError, TypeError):  # as for a tensor with a gradient
            return made.setdefault(key, (value, copy.deepcopy(value)))[1]
    return value


def _is_same(value: Any, other: Any) -> bool:
    """False too if `==` can't tell, as for arrays."""
    try:
        return value is other or (value == other) is True
    except (RuntimeError, TypeError, ValueError):
        return False


def _fields(value: Any) -> list[str]:
    """Those of a dataclass or a pydantic model."""
    if hasattr(type(value), "__dataclass_fields__"):
        return [each.name for each in dataclasses.fields(value) if hasattr(value, each.name)]
    return list(vars(value)) if hasattr(type(value), "__pydantic_fields__") else []
