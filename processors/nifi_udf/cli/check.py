"""`nifi-udf check`."""

from pathlib import Path
from typing import Annotated

import typer

from nifi_udf.cli.terminal import console, printable, refuse
from nifiapi_shim import checking


def check(
    path: Annotated[
        Path,
        typer.Argument(exists=True, help="A processor file, a package or an extensions folder."),
    ],
) -> None:
    """Report what NiFi would reject. This runs each processor's module and constructor.

    Exits with 0, with 1 if NiFi would reject something or list nothing, or with 2 for a wrong call.
    """
    try:
        usable, findings = checking.check(path)
    except OSError as error:
        refuse(error)
    for listing in usable:
        console().print(printable(f"listed: {listing.file}: {listing.name} {listing.version}"))
    for finding in findings:
        label, style = ("error", "red") if finding.fatal else ("warning", "yellow")
        console().print(printable(f"{label}: {finding}"), style=style)
    if not usable:
        console().print(printable(f"NiFi would offer no processor from {path}."), style="red")
    raise typer.Exit(int(not usable or any(each.fatal for each in findings)))
