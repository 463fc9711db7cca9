import sys
from collections.abc import Callable
from typing import Any

from nifi_udf.compat.instabase.registry import REGISTERED, Registered


def register_fn(
    func: Callable[..., Any] | None = None, *, name: str | None = None, provenance: bool = True
) -> Callable[..., Any]:
    """Offer a function under `name`. With `provenance` it takes and returns `Value`s."""
    # The list is the module's, because two variants may be defined under one Python name.
    registered = sys._getframe(1).f_globals.setdefault(REGISTERED, [])

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        registered.append(Registered(name or function.__name__, function, tracked=provenance))
        return function

    return register if func is None else register(func)
