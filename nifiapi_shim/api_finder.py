"""Lets `import nifiapi` find our package, when it finds no other."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

API_FOLDER = Path(__file__).parent / "api"


class ApiFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(API_FOLDER)]) if name == "nifiapi" else None


def install() -> None:
    if ApiFinder not in sys.meta_path:
        sys.meta_path.append(ApiFinder)  # last, so that a real nifiapi wins


def require_ours() -> None:
    """Another `nifiapi` expects a JVM, and would fail obscurely on our Java side."""
    spec = find_spec("nifiapi")
    if spec and not Path(spec.origin or "").is_relative_to(API_FOLDER):
        place = spec.origin or list(spec.submodule_search_locations or ())
        raise ImportError(f"Runner needs the shim's nifiapi, but another comes first: {place}")
