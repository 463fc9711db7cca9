"""`python -m benchmarks [NAME...]` runs bench_NAME.py, by default all. A miss exits with 1."""

import importlib
import os
import sys
from pathlib import Path

from benchmarks.harness import Figure
from nifiapi_shim.live import NiFiError, Server

HERE = Path(__file__).parent


def main(names: list[str]) -> int:
    offered = [file.stem.removeprefix("bench_") for file in sorted(HERE.glob("bench_*.py"))]
    if unknown := set(names) - set(offered):
        sys.exit(f"No benchmark is called {', '.join(unknown)}. There are: {', '.join(offered)}")
    work_dir = os.environ.get("NIFI_WORK_DIR", HERE.parent / ".nifi-bench")
    figures: list[Figure] = []
    for name in names or offered:
        print(f"\n{name}, on {os.cpu_count()} cores", flush=True)
        # A server each, so that none inherits another's heap or provenance backlog.
        with Server(
            work_dir, [HERE.parent / "processors", HERE / "extensions"], fresh=True
        ) as server:
            for figure in importlib.import_module(f"benchmarks.bench_{name}").measure(server):
                print(figure, flush=True)
                figures.append(figure)
    return int(any(figure.missed for figure in figures))


try:
    sys.exit(main(sys.argv[1:]))
except NiFiError as error:
    sys.exit(str(error))
