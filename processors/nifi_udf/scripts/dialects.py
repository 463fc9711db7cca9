"""Plugs in the folders of `compat`, each of which lets another product's scripts run.

A folder is the package that such scripts import. It may also have a module `hooks`, with any of:

    functions(script, defined)      the functions that a script offers, given those it defines
    bind(catalog, binder, processor, subject)
                                    a BoundFunction, if it is to be called the dialect's way
    requirements(code)              packages that the code needs without declaring them, by module
    processor(function)             the processor that the property Function points to
"""

import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

_COMPAT = Path(__file__).resolve().parents[1] / "compat"


@functools.cache
def hooks(name: str) -> list[Callable[..., Any]]:
    """Every dialect's hook of that name."""
    folders = sorted(file.parent.name for file in _COMPAT.glob("*/hooks.py"))
    modules = [importlib.import_module(f"nifi_udf.compat.{each}.hooks") for each in folders]
    return [getattr(module, name) for module in modules if hasattr(module, name)]


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_ours = not path and (_COMPAT / name / "__init__.py").is_file()
        return PathFinder.find_spec(name, [str(_COMPAT)]) if is_ours else None


def install() -> None:
    """Let scripts import the dialects' packages by name, unless the real one is installed."""
    if _Finder not in sys.meta_path:
        sys.meta_path.append(_Finder)
