"""All that flows and scripts rely on, read from the declarations.

`python -m tools.interface` adds what is new to interface.txt. It never takes a line out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from nifi_udf.cli import app
from nifi_udf.host.bundle import processor_files
from nifiapi_shim import Runner
from tools import attributes, public_names

LISTING = Path(__file__).parents[1] / "interface.txt"

_ADDED_BY_NIFI = {
    "failure": "Inputs that failed, unchanged, with the error attributes.",
    "original": "A copy of each input that didn't fail.",
    "success": "The outputs.",
}


@dataclass(frozen=True)
class Processor:
    name: str
    description: str
    properties: list[Any]  # NiFi's descriptors
    relationships: dict[str, str]


def processors() -> Iterator[Processor]:
    for file in processor_files():
        runner = Runner(file)
        properties = runner.processor.getPropertyDescriptors()
        if any(each.name == "Transport" for each in properties):
            runner.properties["Transport"] = "Portable"  # it has every relationship
        names = sorted(runner.relationships)
        declared = {each.name: each.description for each in runner.processor.getRelationships()}
        relationships = {name: (_ADDED_BY_NIFI | declared)[name] for name in names}
        description = runner.processor.ProcessorDetails.description
        yield Processor(file.stem, description, properties, relationships)


def commands() -> dict[str, Any]:
    return typer.main.get_command(app).commands


def offered() -> set[str]:
    """A line for each thing that must not disappear."""
    return {
        *_processor_lines(),
        *(f"attribute {name}" for name in attributes.in_source()),
        *_python_lines(),
        *_command_lines(),
    }


def promised() -> set[str]:
    return set(LISTING.read_text().splitlines())


def _processor_lines() -> Iterator[str]:
    for processor in processors():
        start = f"processor {processor.name}"
        yield start
        yield from (f"{start}: relationship {name}" for name in processor.relationships)
        for each in processor.properties:
            yield f"{start}: property {each.name}"
            for value in each.allowableValues or ():
                yield f"{start}: property {each.name} = {value}"


def _python_lines() -> Iterator[str]:
    modules = *public_names.OWN_MODULES, *public_names.dialect_modules()
    groups = {f"{module}.": public_names.of_module(module) for module in modules}
    for prefix, names in (groups | {"": public_names.of_handed_objects()}).items():
        for name in names:
            yield f"python {prefix}{name.path}"
            yield from (f"python {prefix}{name.path}({each.name})" for each in name.arguments or ())


def _command_lines() -> Iterator[str]:
    for name, command in commands().items():
        yield f"command {name}"
        for each in command.params:
            yield from (f"command {name} {flag}" for flag in each.opts + each.secondary_opts)


if __name__ == "__main__":
    LISTING.touch()
    LISTING.write_text("".join(f"{line}\n" for line in sorted(promised() | offered())))
