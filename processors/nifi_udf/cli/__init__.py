"""The `nifi-udf` command."""

import typer

from nifi_udf.cli.deploy import check, generate, install, nar, steps
from nifi_udf.cli.run import run
from nifi_udf.cli.terminal import reporting_wrong_calls

app = typer.Typer(
    help="Plain Python functions as Apache NiFi processors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can show local variables, and so secrets
)
for command in (run, install, check, steps, generate, nar):
    app.command()(reporting_wrong_calls()(command))
