"""Finds the secrets that a script makes by itself, as from `os.environ`."""

import gc
import sys
from types import FrameType, FunctionType, ModuleType
from typing import Any

from pydantic_core import to_json

_DEPTH = 8  # a model's default lies below its class, that one's namespace, its fields and a field


def secrets_in(module: ModuleType) -> list[str]:
    """The values of pydantic's secrets that its variables, classes and functions hold."""
    if "pydantic.types" not in sys.modules:
        return []
    from pydantic import Secret, SecretBytes, SecretStr

    secrets, level = [], [v for name, v in vars(module).items() if not name.startswith("__")]
    seen: set[int] = set()
    for _ in range(_DEPTH):
        found = {id(each): each for each in filter(gc.is_tracked, level) if id(each) not in seen}
        seen.update(found)
        level = []
        for each in found.values():
            if issubclass(type(each), (Secret, SecretStr, SecretBytes)):
                secrets.append(_text(each.get_secret_value()))
            else:
                level += _parts(each, module)
    return secrets


def _parts(value: Any, module: ModuleType) -> list[Any]:
    """What a value holds, unless that leads out of the script."""
    kind = type(value)  # isinstance would wake a lazy proxy
    if kind is FunctionType:
        return [value.__defaults__, value.__kwdefaults__, value.__closure__, vars(value)]
    is_foreign = issubclass(kind, type) and vars(value).get("__module__") != module.__name__
    return [] if is_foreign or issubclass(kind, ModuleType | FrameType) else gc.get_referents(value)


def _text(secret: Any) -> str:
    if isinstance(secret, bytes):
        return secret.decode("latin-1")
    return secret if isinstance(secret, str) else to_json(secret, serialize_unknown=True).decode()
