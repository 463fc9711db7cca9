"""The commands that check, pack and install processors for NiFi."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from nifi_udf.cli.terminal import say, warn
from nifi_udf.core.errors import ScriptError
from nifi_udf.host import bundle
from nifi_udf.kinds.steps import templates
from nifi_udf.packaging import generation
from nifi_udf.packaging.extraction import extract
from nifi_udf.packaging.nar import Nar, processor_files
from nifiapi_shim import checking


def _plain_name(text: str | None) -> str | None:
    # NiFi makes a folder's name of it, and a manifest's line holds 72 bytes.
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
ScriptArgument = Annotated[
    Path, typer.Argument(exists=True, resolve_path=True, help="A Python file or a package folder.")
]


def install(
    extensions_dir: Annotated[
        Path,
        typer.Argument(help="NiFi's Python extensions directory, as a rule python/extensions."),
    ],
) -> None:
    """Copy the processors into NiFi, in place of an earlier copy."""
    extensions_dir.mkdir(parents=True, exist_ok=True)
    target = bundle.install(extensions_dir)
    say(f"Installed {_names(bundle.processor_files())} in {target}. Restart NiFi to load them.")


def check(
    path: Annotated[
        Path,
        typer.Argument(exists=True, help="A processor file, a package or an extensions folder."),
    ],
) -> None:
    """Report what NiFi would reject. This runs each processor's module and constructor.

    Exits with 0, with 1 if NiFi would reject something or list nothing, or with 2 for a wrong call.
    """
    usable, findings = checking.check(path)
    for listing in usable:
        say(f"listed: {listing.file}: {listing.name} {listing.version}")
    for finding in findings:
        label, style = ("error", "red") if finding.fatal else ("warning", "yellow")
        say(f"{label}: {finding}", style)
    if not usable:
        say(f"NiFi would offer no processor from {path}.", "red")
    raise typer.Exit(int(not usable or any(each.fatal for each in findings)))


def steps(script: ScriptArgument) -> None:
    """Print the templates of a script's steps, as JSON in Metalus's layout."""
    document = extract(script, templates.document)
    if not document["steps"]:
        warn(f"{script.name} has no @step_function in a @step_object class")
    for template in document["steps"]:
        for objection in templates.objections(template):
            warn(f"{template['engineMeta']['spark']}: {objection}, or designers' tools reject it")
    print(json.dumps(document, indent=2))


def generate(
    script: ScriptArgument,
    *,
    out: Annotated[
        Path, typer.Option(file_okay=False, resolve_path=True, help="The folder for NiFi.")
    ],
    version: Annotated[str, typer.Option(callback=_plain_name, help="The processors'.")] = "0.1.0",
    requirements: Requirements = None,
) -> None:
    """Write a named processor for each step, and each map, reduce and table function."""
    files, warnings = generation.generate(script, out, version, requirements or [])
    for warning in warnings:
        warn(warning)
    say(f"Generated {_names(files)} in {out}.")


def nar(
    folder: Annotated[
        Path | None,
        typer.Argument(
            exists=True, resolve_path=True, help="From `generate`. By default, the bundle."
        ),
    ] = None,
    *,
    out: Annotated[
        Path, typer.Option(help="A .nar file, or a folder for NAME-VERSION.nar.")
    ] = Path(),
    platform: Annotated[
        str, typer.Option(help="NiFi's, such as x86_64-manylinux_2_28. By default, this machine's.")
    ] = "",
    python_version: Annotated[
        str, typer.Option(help="That of the Python which NiFi runs.")
    ] = f"{sys.version_info.major}.{sys.version_info.minor}",
    group: Annotated[str, typer.Option(callback=_plain_name, help="The NAR's.")] = "nifi-udf",
    name: Annotated[
        str | None, typer.Option(callback=_plain_name, help="By default, the folder's.")
    ] = None,
    version: Annotated[
        str | None, typer.Option(callback=_plain_name, help="By default, the processors'.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help="Pack just this processor.")] = None,
    requirements: Requirements = None,
    constraints: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A file of pinned versions.")
    ] = None,
    wheels: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, help="Take packages from here, not an index."),
    ] = None,
) -> None:
    """Build a NAR with the dependencies inside, for a NiFi that can install nothing."""
    if not re.fullmatch(r"3\.1[0-2](\.\d+)?", python_version):
        raise ScriptError(
            f"NiFi runs Python 3.10 to 3.12, not {python_version}; set --python-version"
        )
    files = processor_files(folder, only or [])
    name = name or (re.sub(r"[^A-Za-z0-9.]+", "-", folder.name)[:56] if folder else "nifi-udf")
    version = version or bundle.details_of(files[0])["version"]
    file = out if out.suffix == ".nar" else out / f"{name}-{version}.nar"
    file.parent.mkdir(parents=True, exist_ok=True)
    Nar(group, name, version, python_version, platform).build(
        file, files, requirements or [], constraints, wheels or []
    )
    target = f"Python {python_version} on {platform or 'this platform'}"
    say(f"Built {file}, with {_names(files)}, for {target}.")


def _names(files: list[Path]) -> str:
    return ", ".join(each.stem for each in files)
