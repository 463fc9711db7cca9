"""`python -m nifiapi_shim.live` runs a NiFi until it is interrupted."""

import argparse
import logging
import signal
import sys
import time
from pathlib import Path

from nifiapi_shim.live.errors import NiFiError
from nifiapi_shim.live.server import Server


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m nifiapi_shim.live", description="Run a real NiFi on loopback."
    )
    add = parser.add_argument
    add("--work-dir", type=Path, default=".nifi", help="where the flow and its data are kept")
    add("--extensions", type=Path, nargs="+", action="extend", help="folders of Python processors")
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
        serve(Server(options.work_dir, extensions, port=options.port, fresh=options.fresh))
    except KeyboardInterrupt:
        pass
    except NiFiError as error:
        sys.exit(str(error))


def serve(server: Server) -> None:
    with server:
        print(f"NiFi's canvas is at {server.url}/nifi/")
        print(f"Its log is {server.log_path}. Ctrl-C stops it.", flush=True)
        while server.running:
            time.sleep(0.5)
        raise NiFiError(f"NiFi has ended: see {server.log_path}.")


if __name__ == "__main__":
    main()
