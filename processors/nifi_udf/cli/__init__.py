"""The `nifi-udf` command."""

import typer

from nifi_udf.cli.check import check
from nifi_udf.cli.generate import generate
from nifi_udf.cli.install import install
from nifi_udf.cli.nar import nar
from nifi_udf.cli.run import run
from nifi_udf.cli.steps import steps

app = typer.Typer(
    help="Plain Python functions as Apache NiFi processors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can show local variables, and so secrets
)
app.command()(run)
app.command()(install)
app.command()(check)
app.command()(steps)
app.command()(generate)
app.command()(nar)
