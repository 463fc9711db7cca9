"""From a bundled name or a file to a processor class."""

import inspect
import os
import sys
import warnings
from functools import cache, lru_cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from nifiapi_shim import discovery
from nifiapi_shim.results import NiFiWarning

BUNDLES = "nifiapi_shim.bundles"


def find_file(processor: str | os.PathLike[str]) -> Path:
    if not isinstance(processor, str) or not processor.isidentifier():
        return Path(processor).absolute()
    bundled = _bundled()
    if processor not in bundled:
        offered = ", ".join(sorted(bundled)) or "none"
        raise LookupError(f"No bundled processor is called {processor}. There are: {offered}")
    return bundled[processor]


def file_of(processor: type) -> Path | None:
    """The file from which NiFi would load a class. One that a test defines has none."""
    module = sys.modules.get(processor.__module__)
    file = Path(getattr(module, "__file__", None) or "")
    in_a_test = file.stem.startswith("test_") or file.stem.endswith(("_test", "conftest"))
    is_top_level = getattr(module, processor.__name__, None) is processor
    return file if file.suffix == ".py" and is_top_level and not in_a_test else None


def require_listed(file: Path) -> discovery.Listing:
    findings = discovery.findings(file)
    if fatal := [str(each) for each in findings if each.fatal]:
        raise LookupError("\n".join(fatal))
    for each in findings:
        warnings.warn_explicit(each.message, NiFiWarning, str(each.file), each.line)
    return discovery.inspect(file).listed[0]


def helpers(file: Path) -> list[Path]:
    """The files that NiFi loads before a processor's, each as a top-level module."""
    return [each for each in discovery.siblings(file) if not discovery.inspect(each).listed]


def load_class(file: Path) -> type:
    """Run the file afresh, after its helpers, and give its processor."""
    listing = require_listed(file)
    _load_helpers(helpers(file))
    members = inspect.getmembers(_load_module(file), inspect.isclass)
    name, found = next(((k, v) for k, v in members if _is_processor(v)), (listing.name, None))
    if found is None or found.__name__ != listing.name:
        raise LookupError(
            f"{file}:{listing.line}: NiFi would run {name} in place of {listing.name}: it takes "
            "the module's first class, by name, that has or inherits Java.implements"
        )
    return found


def _is_processor(member: type) -> bool:
    implemented = getattr(getattr(member, "Java", None), "implements", ())
    return any(name in discovery.INTERFACES for name in implemented)


def _load_helpers(files: list[Path]) -> None:
    """They may import each other, so NiFi tries again those that fail."""
    while files:
        failed = {}
        for file in files:
            try:
                _load_module(file)
            except Exception as error:
                failed[file] = error
        if len(failed) == len(files):
            raise failed[files[0]]
        files = list(failed)


def _load_module(file: Path) -> ModuleType:
    if (spec := spec_from_file_location(file.stem, file)) is None:
        raise LookupError(f"{file} is not a Python file")
    module = sys.modules[file.stem] = module_from_spec(spec)
    # Not through the loader: its bytecode cache misses an edit made within the same second.
    exec(_compiled(file, file.read_bytes()), vars(module))
    return module


@lru_cache(maxsize=256)
def _compiled(file: Path, source: bytes) -> CodeType:
    return compile(source, file, "exec", dont_inherit=True)


@cache
def _bundled() -> dict[str, Path]:
    from importlib.metadata import entry_points  # slow to import, and a file needs none of it

    return {
        file.stem: file
        for bundle in entry_points(group=BUNDLES)
        for file in Path(bundle.load()()).glob("[!_]*.py")
    }
