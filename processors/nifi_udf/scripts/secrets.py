"""Finds the secrets that a script makes by itself, as from `os.environ`."""

import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from pydantic_core import to_json

_DEPTH = 5  # a class, its static method, that one's function, a model as its default, and a field


def secrets_in(module: ModuleType) -> list[str]:
    """The values of pydantic's secrets among its variables, their fields and its defaults."""
    if "pydantic.types" not in sys.modules:
        return []
    from pydantic import BaseModel, Secret, SecretBytes, SecretStr

    def within(value: Any, depth: int) -> Iterator[Any]:
        kind = type(value)  # isinstance would wake a lazy proxy
        parts: list[Any] = []
        if issubclass(kind, (Secret, SecretStr, SecretBytes)):
            yield value.get_secret_value()
        elif kind is FunctionType:
            parts = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            parts.append(getattr(value, "__wrapped__", None))
        elif kind in (staticmethod, classmethod):
            parts = [value.__func__]
        elif issubclass(kind, type):
            parts = list(vars(value).values()) if value.__module__ == module.__name__ else []
        elif issubclass(kind, BaseModel) or hasattr(kind, "__dataclass_fields__"):
            parts = list(getattr(value, "__dict__", {}).values())
        for part in parts if depth < _DEPTH else ():
            yield from within(part, depth + 1)

    return [_text(each) for value in list(vars(module).values()) for each in within(value, 0)]


def _text(secret: Any) -> str:
    if isinstance(secret, bytes):
        return secret.decode("latin-1")
    return secret if isinstance(secret, str) else to_json(secret, serialize_unknown=True).decode()
