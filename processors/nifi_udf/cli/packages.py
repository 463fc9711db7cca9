"""Finds the packages that a script imports here, but that NiFi won't have."""

import contextlib
import sys
from collections.abc import Iterable, Mapping
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from nifi_udf.core.settings import Settings
from nifi_udf.host import bundle
from nifi_udf.host.properties import placement_of
from nifi_udf.scripts.imports import own_files, required_modules
from nifi_udf.scripts.metadata import (
    declared_requirements,
    frame_requirements,
    implied_requirements,
)
from nifi_udf.scripts.properties import script_source
from nifi_udf.workers.properties import REQUIREMENTS
from nifiapi_shim import discovery

_ALWAYS_THERE = {"nifi_udf", "nifiapi", "py4j", *sys.stdlib_module_names}


def missing_packages(processor_file: Path, values: Mapping[str, str]) -> list[str]:
    """Their names on PyPI, where this environment knows them, and else the modules' names."""
    declared = [*discovery.inspect(processor_file).listed[0].dependencies]
    if (listed := processor_file.with_name("requirements.txt")).is_file():
        declared += [line.partition(" #")[0] for line in listed.read_text().splitlines()]
    folders = [bundle.LIBRARY / "compat"]
    source: str | Path = processor_file
    if processor_file in bundle.processor_files():
        source = script_source(settings := Settings(values))
        declared += implied_requirements(source).values()
        if not (settings[REQUIREMENTS] or declared_requirements(source)):
            declared += frame_requirements(source)
        if environment := placement_of(settings).environment:
            environment.build()
            folders.append(environment.folder)
    library = processor_file.with_name("nifi_udf")  # a named processor has a copy beside it
    files = own_files(source).items() if isinstance(source, Path) else [("", source)]
    texts = [text for file, text in files if not Path(file).is_relative_to(library)]
    own = _own_modules(source) if isinstance(source, Path) else set()
    modules = {name for text in texts for name in required_modules(text)} - _ALWAYS_THERE - own
    modules = {each for each in modules if not PathFinder.find_spec(each, [*map(str, folders)])}
    there = _with_dependencies(declared) if modules else set()
    modules = {each for each in modules if canonicalize_name(each) not in there}
    packages = metadata.packages_distributions() if modules else {}  # which is slow
    found = (packages.get(each, [each]) for each in modules)
    return sorted({each[0] for each in found if there.isdisjoint(map(canonicalize_name, each))})


def _own_modules(source: Path) -> set[str]:
    root = source if source.is_dir() else source.parent
    names = {each.stem for each in root.glob("*.py")}
    return names | {
        each.parent.name for each in (*root.glob("*/__init__.py"), *root.glob("__init__.py"))
    }


def _with_dependencies(requirements: Iterable[str]) -> set[str]:
    """The names of the packages, and of all that pip installs with them."""
    seen: set[tuple[str, str]] = set()  # with an extra
    waiting = [(text, "") for text in requirements]
    for text, extra in waiting:
        with contextlib.suppress(InvalidRequirement, metadata.PackageNotFoundError):
            each = Requirement(text)
            if each.marker and not each.marker.evaluate({"extra": extra}):
                continue
            new = {(canonicalize_name(each.name), e) for e in ("", *each.extras)} - seen
            seen |= new
            waiting += [(more, e) for _, e in new for more in metadata.requires(each.name) or ()]
    return {name for name, _ in seen}
