"""`nifi-udf steps`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from nifi_udf.cli.terminal import console, printable, refuse
from nifi_udf.core.errors import ScriptError

ScriptArgument = Annotated[
    Path, typer.Argument(exists=True, resolve_path=True, help="A Python file or a package folder.")
]


def steps(script: ScriptArgument) -> None:
    """Print the templates of a script's steps, as JSON in Metalus's layout."""
    from nifi_udf.kinds.steps.templates import objections
    from nifi_udf.packaging.extraction import extract, templates

    try:
        document = extract(script, templates)
    except (ScriptError, OSError) as error:
        refuse(error)
    if not document["steps"]:
        warn(f"{script.name} has no @step_function in a @step_object class")
    for template in document["steps"]:
        for objection in objections(template):
            warn(f"{template['engineMeta']['spark']}: {objection}, or designers' tools reject it")
    print(json.dumps(document, indent=2))


def warn(message: str) -> None:
    console(stderr=True).print(f"Warning: {printable(message)}", style="yellow")
