"""The `nifi-udf` command."""

import os

import typer

from nifi_udf.cli.deploy import check, generate, install, nar, steps
from nifi_udf.cli.replay import pull, replay
from nifi_udf.cli.run import run
from nifi_udf.cli.store import store
from nifi_udf.cli.terminal import reporting_wrong_calls
from nifi_udf.workers.trial import LOAD_SECONDS_VARIABLE, OVERTIME

app = typer.Typer(
    help="Plain Python functions as Apache NiFi processors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can show local variables, and so secrets
)


@app.callback()
def _wait_for_slow_scripts() -> None:
    os.environ.setdefault(LOAD_SECONDS_VARIABLE, str(OVERTIME))  # NiFi asks again; we don't


for command in (run, pull, replay, store, install, check, steps, generate, nar):
    app.command()(reporting_wrong_calls()(command))
