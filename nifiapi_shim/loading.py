"""From a bundled name or a file to a processor class."""

import os
import sys
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from nifiapi_shim.java.proxies import proxy_for

BUNDLES = "nifiapi_shim.bundles"


def find_file(processor: str | os.PathLike[str]) -> Path:
    if not isinstance(processor, str) or not processor.isidentifier():
        return Path(processor).absolute()
    bundled = {
        file.stem: file
        for bundle in entry_points(group=BUNDLES)
        for file in Path(bundle.load()()).glob("[!_]*.py")
    }
    if processor not in bundled:
        offered = ", ".join(sorted(bundled)) or "none"
        raise LookupError(f"No bundled processor is called {processor}. There are: {offered}")
    return bundled[processor]


def load_class(file: Path) -> type:
    """Run the file afresh, as a top-level module, and give its processor."""
    if (spec := spec_from_file_location(file.stem, file)) is None:
        raise LookupError(f"{file} is not a Python file")
    module = sys.modules[file.stem] = module_from_spec(spec)
    # Not through the loader: its bytecode cache misses an edit made within the same second.
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    for member in vars(module).values():
        if isinstance(member, type) and member.__module__ == file.stem and proxy_for(member):
            return member
    raise LookupError(
        f"{file} has no class whose Java.implements names FlowFileTransform or FlowFileSource"
    )
