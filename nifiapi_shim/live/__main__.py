"""`python -m nifiapi_shim.live` runs a NiFi until it is interrupted."""

import argparse
import json
import logging
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nifiapi_shim.live.components import Processor
from nifiapi_shim.live.errors import NiFiError
from nifiapi_shim.live.server import Server


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m nifiapi_shim.live", description="Run a real NiFi on loopback."
    )
    add = parser.add_argument
    add("--work-dir", type=Path, default=".nifi", help="where the flow and its data are kept")
    add("--extensions", type=Path, nargs="+", action="extend", help="folders of Python processors")
    add("--flows", type=Path, nargs="+", default=[], help="flow definitions for a new canvas")
    add("--port", type=int, help="the HTTP port (default: a free one)")
    add("--fresh", action="store_true", help="drop the flow and the data of earlier runs")
    options = parser.parse_args()

    logging.basicConfig(format="%(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    # NiFi has a session of its own, so no signal from the terminal reaches it.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)

    try:
        extensions = options.extensions or []
        server = Server(
            options.work_dir, extensions, port=options.port, fresh=options.fresh, preinstall=True
        )
        serve(server, options.flows)
    except KeyboardInterrupt:
        print("NiFi has stopped.", file=sys.stderr)
    except NiFiError as error:
        sys.exit(str(error))


def serve(server: Server, flows: Sequence[Path]) -> None:
    with server:
        load_once(server, flows)
        print(f"NiFi's canvas is at {server.url}/nifi/")
        print(f"Its log is {server.log_path}. Ctrl-C stops it.", flush=True)
        while server.running:
            time.sleep(0.5)
        raise NiFiError(f"NiFi has ended: see {server.log_path}.")


def load_once(server: Server, flows: Sequence[Path]) -> None:
    """Add each definition only to a canvas that has never had it, so a deleted one stays away."""
    added: list[Processor] = []
    for number, file in enumerate(flows):
        mark = server.work_dir / f"flow/{file.name}.loaded"  # --fresh drops it with the flow
        if not mark.exists():
            definition, (row, column) = json.loads(file.read_text()), divmod(number, 2)
            name = definition["flowContents"]["name"]
            print(f"Loading {name!r}.", flush=True)
            group = server.api.root.upload(definition, name, x=column * 420, y=row * 220)
            group.enable_services()
            added += (each for each in group.processors().values() if not each.disabled)
            mark.touch()
    # The canvas's Start would pass over a processor that is still loading.
    for processor in added:
        with suppress(NiFiError):  # someone is at work on the canvas already
            processor.obstacles()


if __name__ == "__main__":
    main()
