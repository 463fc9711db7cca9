"""`nifi-udf pull` and `nifi-udf replay`."""

import contextlib
import os
import shlex
import tempfile
from collections import Counter
from pathlib import Path
from typing import Annotated
from unittest import mock

import typer

from nifi_udf.cli.debugger import debugging
from nifi_udf.cli.run import Properties, Show, checked, pairs, run_and_report
from nifi_udf.cli.summary import LISTED
from nifi_udf.cli.terminal import say, warn
from nifi_udf.core.errors import ERROR_ATTRIBUTES, ScriptError
from nifi_udf.core.state import STATE_VARIABLE
from nifi_udf.core.udf import FAILURE
from nifi_udf.host.bundle import is_bundled
from nifi_udf.replay.folder import SCRIPT_COPY
from nifi_udf.replay.running import Replay
from nifi_udf.workers.properties import WORKERS


def _file(text: str) -> object:
    return typer.Option(exists=True, dir_okay=False, help=text)


def pull(
    processor_url: Annotated[
        str, typer.Argument(help="The browser's address while the processor is selected.")
    ],
    *,
    out: Annotated[Path, typer.Option(file_okay=False, help="A new folder.")],
    relationship: Annotated[str, typer.Option(help="Whose queue is saved.")] = FAILURE,
    token_file: Annotated[
        Path | None, _file("Holds an access token. By default, it is taken from NIFI_TOKEN.")
    ] = None,
    cert: Annotated[Path | None, _file("Your client certificate, as PEM.")] = None,
    key: Annotated[Path | None, _file("Its private key, if that is a file of its own.")] = None,
    cacert: Annotated[
        Path | None,
        _file("The authority that signed NiFi's certificate. By default, the system's."),
    ] = None,
) -> None:
    """Save a processor's settings, its script and its failed FlowFiles from a running NiFi.

    Changes nothing there, and saves no sensitive value.
    """
    from nifi_udf.replay import client, pulling  # httpx is slow to import

    address = client.Address.parse(processor_url)
    if key and not cert:
        raise ScriptError("--key needs --cert")
    token = token_file.read_text("utf-8-sig") if token_file else os.getenv(client.TOKEN_VARIABLE)
    nifi = client.Client(address.server, (token or "").strip(), cert, key, cacert)
    with contextlib.closing(nifi):
        pulled, queued = pulling.pull(nifi, address.processor, processor_url, relationship, out)
    say(f"Saved {len(pulled.flowfiles):,} of {queued:,} queued FlowFiles in {out}.")
    errors = Counter(
        "{2}: {0}: {1}".format(*map(each.attributes.get, ERROR_ATTRIBUTES))
        for each in pulled.flowfiles
        if ERROR_ATTRIBUTES[0] in each.attributes
    )
    for error, count in errors.most_common(LISTED):
        say(f"{count:5}  {error}")
    if pulled.secrets:
        say(f"Not saved, as they are sensitive: {', '.join(pulled.secrets)}")
    command = f"nifi-udf replay {shlex.quote(str(out))}"
    if not is_bundled(pulled.processor):
        say(f"Run: {command} --processor FOLDER/{pulled.processor}.py")
    elif (out / SCRIPT_COPY).exists():
        say(f"Edit {out / SCRIPT_COPY}, and run: {command}")
    else:
        say(f"Run: {command} SCRIPT")


def replay(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="From `nifi-udf pull`.")
    ],
    script: Annotated[
        Path | None, typer.Argument(exists=True, help="By default, the pulled script.")
    ] = None,
    *,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="Gets <relationship>/<filename>.")
    ] = None,
    processor: Annotated[
        Path | None, _file("The .py file of a processor that isn't bundled.")
    ] = None,
    properties: Properties = None,
    show: Show = False,
    pdb: Annotated[
        bool, typer.Option("--pdb", help="Stop in the debugger where the script raises.")
    ] = False,
) -> None:
    """Run pulled FlowFiles again, with the processor's settings but with no NiFi.

    Exits with 0, with 1 if anything went to failure, or with 2 for a wrong call.
    """
    replayed = Replay(folder, script, pairs(properties), processor)
    for name in replayed.stood_in:
        warn(f"{name!r} is sensitive, so it has a made-up value here; set it with -p")
    if replayed.left_out:
        say(f"Left at their defaults, away from the server's data: {', '.join(replayed.left_out)}")
    if pdb:
        replayed.properties.pop(WORKERS.name, None)
    with (
        tempfile.TemporaryDirectory(prefix="nifi-udf-") as scratch,
        mock.patch.dict(os.environ, {STATE_VARIABLE: scratch}),  # so that the store is empty
        debugging() if pdb else contextlib.nullcontext(),
    ):
        runner = checked(replayed.runner(), replayed.processor)
        inputs = [each.data for each in replayed.flowfiles if isinstance(each.data, Path)]
        run_and_report(runner, replayed.processor, inputs, len(inputs), out, show=show, bar=not pdb)
