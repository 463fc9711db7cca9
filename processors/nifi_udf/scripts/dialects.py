"""Lets scripts import other products' packages by name, unless the real one is installed."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

_COMPAT = Path(__file__).resolve().parents[1] / "compat"


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_ours = not path and (_COMPAT / name / "__init__.py").is_file()
        return PathFinder.find_spec(name, [str(_COMPAT)]) if is_ours else None


def install() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.append(_Finder)  # last, so that an installed package wins
