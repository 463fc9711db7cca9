"""`nifi-udf generate`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from nifi_udf.cli.steps import ScriptArgument, warn
from nifi_udf.cli.terminal import console, printable, refuse
from nifi_udf.core.errors import ScriptError


def plain_name(text: str | None) -> str | None:
    """NiFi makes a folder's name of it, and a manifest's line holds 72 bytes."""
    if text is not None and not re.fullmatch(r"[A-Za-z0-9][\w.+-]{0,55}", text, re.ASCII):
        raise typer.BadParameter("use up to 56 letters, digits, dots and hyphens")
    return text


def _packages(given: list[str] | None) -> list[str] | None:
    for each in given or ():
        if not (each[:1].isalnum() and each.isprintable()):
            raise typer.BadParameter(f"name a package, such as 'rich>=13', not {each!r}")
    return given


Requirements = Annotated[
    list[str] | None,
    typer.Option("--requirement", "-r", callback=_packages, help="One more package to depend on."),
]


def generate(
    script: ScriptArgument,
    *,
    out: Annotated[
        Path, typer.Option(file_okay=False, resolve_path=True, help="The folder for NiFi.")
    ],
    version: Annotated[str, typer.Option(callback=plain_name, help="The processors'.")] = "0.1.0",
    requirements: Requirements = None,
) -> None:
    """Write a named processor for each step, and each map, reduce and table function."""
    from nifi_udf.packaging import generation

    try:
        plan = generation.generate(script, out, version, requirements or [])
    except (ScriptError, SyntaxError, OSError) as error:
        refuse(error)
    for warning in plan.warnings:
        warn(warning)
    names = ", ".join(each.name for each in plan.processors)
    console().print(printable(f"Generated {names} in {out}."))
