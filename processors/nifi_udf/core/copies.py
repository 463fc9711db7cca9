"""Copies of data that a function may change in place, for a later try or a later reader.

`copy.deepcopy` is too slow for each row, and would copy clients and models too.
"""

import contextlib
import copy
import dataclasses
import io
import sys
from collections import deque
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from types import NoneType, SimpleNamespace
from typing import Any

IS_SCRIPT = "__nifi_udf_script__"  # among the globals of a script's modules

_IMMUTABLE = frozenset({NoneType, bool, int, float, str, bytes, Decimal, date, datetime})
_COPIED_WHOLE = (set, deque, bytearray, io.BytesIO, io.StringIO)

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
        # An array or a frame can't be changed back, so its copy takes its place.
        pairs = [pair for pair in made.values() if _parts(pair[0]) is not None]
        originals = {id(as_it_was): original for original, as_it_was in pairs}
        for original, as_it_was in [pair for pair in pairs if not _is_same(*pair)]:
            parts = _parts(as_it_was) or {}
            _fill(original, {k: originals.get(id(v), v) for k, v in parts.items()})

    return restore


def _copy(value: Any, made: Copies, earlier: Copies) -> Any:
    if (kind := type(value)) in _IMMUTABLE:
        return value
    if (key := id(value)) in made:
        return made[key][1]
    if key in earlier and _is_same(*earlier[key]):
        return earlier[key][1]
    if kind is tuple or (hasattr(kind, "_make") and not hasattr(value, "__dict__")):
        return getattr(kind, "_make", tuple)([_copy(each, made, earlier) for each in value])
    if kind in (dict, list) and _IMMUTABLE.issuperset(
        map(type, value.values() if kind is dict else value)
    ):
        result = value.copy()
    elif (parts := _parts(value)) is not None:
        made[key] = value, (result := object.__new__(kind) if _is_own(kind) else copy.copy(value))
        _fill(result, {place: _copy(each, made, earlier) for place, each in parts.items()})
    else:
        result = value
        if isinstance(value, _COPIED_WHOLE) or hasattr(kind, "__deepcopy__"):
            with contextlib.suppress(RuntimeError, TypeError, ValueError):  # as for a closed file
                result = copy.deepcopy(value)
    made[key] = value, result
    return result


def _parts(value: Any) -> dict[Any, Any] | None:
    """What a dict, a list or a record holds, by key, index or name."""
    if isinstance(value, dict | list):
        return value if isinstance(value, dict) else dict(enumerate(value))
    if (kind := type(value)) is SimpleNamespace or hasattr(kind, "__pydantic_fields__"):
        return dict(vars(value))
    if hasattr(kind, "__dataclass_fields__"):
        names = [each.name for each in dataclasses.fields(value)]
        return getattr(value, "__dict__", None) or {n: getattr(value, n, None) for n in names}
    return vars(value) if _is_own(kind) else None


def _fill(target: Any, parts: dict[Any, Any]) -> None:
    if isinstance(target, list):
        target[:] = parts.values()
    elif isinstance(target, dict):
        target.clear()
        for key, each in parts.items():  # a Counter's `update` would add
            target[key] = each
    else:
        getattr(target, "__dict__", {}).clear()
        for name, each in parts.items():
            object.__setattr__(target, name, each)


def _is_own(kind: type) -> bool:
    """Whether it is a plain class of the script's, which owes nothing to a library."""
    modules = [sys.modules.get(each.__module__) for each in kind.__mro__[:-1]]
    is_plain = not (hasattr(kind, "__del__") or hasattr(kind, "__slots__"))
    return bool(modules) and all(getattr(each, IS_SCRIPT, False) for each in modules) and is_plain


def _is_same(value: Any, other: Any, open_ids: frozenset[int] = frozenset()) -> bool:
    """False too where that can't be told, as for arrays."""
    with contextlib.suppress(RuntimeError, TypeError, ValueError):
        if value is other or id(value) in open_ids or (value == other) is True:
            return True
    own, others = (
        dict(enumerate(e)) if isinstance(e, tuple) else _parts(e) for e in (value, other)
    )
    if own is None or others is None or own.keys() != others.keys():
        return False
    return all(_is_same(own[place], others[place], open_ids | {id(value)}) for place in own)
