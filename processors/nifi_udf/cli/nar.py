"""`nifi-udf nar`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from nifi_udf.cli.generate import Requirements, plain_name
from nifi_udf.cli.terminal import console, printable, refuse
from nifi_udf.core.errors import ScriptError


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
    group: Annotated[str, typer.Option(callback=plain_name, help="The NAR's.")] = "nifi-udf",
    name: Annotated[
        str | None, typer.Option(callback=plain_name, help="By default, the folder's.")
    ] = None,
    version: Annotated[
        str | None, typer.Option(callback=plain_name, help="By default, the processors'.")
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
    from nifi_udf.host import bundle
    from nifi_udf.packaging.nar import Nar, processor_files

    if not re.fullmatch(r"3\.1[0-2](\.\d+)?", python_version):
        refuse(f"NiFi runs Python 3.10 to 3.12, not {python_version}; set --python-version")
    try:
        files = processor_files(folder, only or [])
        name = name or (re.sub(r"[^A-Za-z0-9.]+", "-", folder.name)[:56] if folder else "nifi-udf")
        version = version or bundle.details_of(files[0])["version"]
        file = out if out.suffix == ".nar" else out / f"{name}-{version}.nar"
        file.parent.mkdir(parents=True, exist_ok=True)
        Nar(group, name, version, python_version, platform).build(
            file, files, requirements or [], constraints, wheels or []
        )
    except (ScriptError, SyntaxError, OSError) as error:
        refuse(error)
    names = ", ".join(each.stem for each in files)
    target = f"Python {python_version} on {platform or 'this platform'}"
    console().print(printable(f"Built {file}, with {names}, for {target}."))
