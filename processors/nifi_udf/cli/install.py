"""`nifi-udf install`."""

from pathlib import Path
from typing import Annotated

import typer

from nifi_udf.cli.terminal import console, refuse
from nifi_udf.host import bundle


def install(
    extensions_dir: Annotated[
        Path,
        typer.Argument(help="NiFi's Python extensions directory, as a rule python/extensions."),
    ],
) -> None:
    """Copy the processors into NiFi, in place of an earlier copy."""
    try:
        extensions_dir.mkdir(parents=True, exist_ok=True)
        target = bundle.install(extensions_dir)
    except OSError as error:
        refuse(error)
    names = ", ".join(sorted(file.stem for file in target.glob("[A-Z]*.py")))
    console().print(f"Installed {names} in {target}. Restart NiFi to load them.")
