"""How long one test of a simple processor takes: on the shim, and on a real NiFi."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Figure, median_seconds, require
from nifiapi_shim import Runner
from nifiapi_shim.live import LiveRunner, Server

PROCESSOR = Path(__file__).with_name("extensions") / "HandWrittenUpper.py"
FIRST_TEST = f"""
from nifiapi_shim import Runner
runner = Runner({str(PROCESSOR)!r})
runner.enqueue("quiet")
assert runner.run()["success"][0].text == "QUIET"
"""


def one_test(make: Callable[[], Runner | LiveRunner]) -> None:
    with make() as runner:
        runner.enqueue("quiet")
        require([each.text for each in runner.run()["success"]] == ["QUIET"], "a wrong output")


def seconds(action: Callable[[], object], times: int = 1) -> float:
    started = time.perf_counter()
    for _ in range(times):
        action()
    return (time.perf_counter() - started) / times


def measure(server: Server) -> Iterator[Figure]:
    on_shim = partial(one_test, partial(Runner, PROCESSOR))
    on_nifi = partial(one_test, partial(LiveRunner, server, PROCESSOR.stem))
    in_a_new_python = partial(subprocess.run, [sys.executable, "-c", FIRST_TEST], check=True)

    # NiFi has unpacked itself and has the processor's environment by now, which favours it.
    server.stop()
    first_shim = median_seconds({"shim": partial(seconds, in_a_new_python)})["shim"]
    first_nifi = seconds(server.start) + seconds(on_nifi)
    later = median_seconds(
        {"shim": partial(seconds, on_shim, 200), "nifi": partial(seconds, on_nifi, 10)}
    )

    yield Figure("first test on the shim, with Python's start and imports", first_shim * 1e3, "ms")
    yield Figure("starting NiFi and the first test", first_nifi * 1e3, "ms")
    yield Figure("first test: NiFi's time over the shim's", first_nifi / first_shim, at_least=20)
    yield Figure("later test on the shim", later["shim"] * 1e3, "ms")
    yield Figure("later test on a warm NiFi that reuses the processor", later["nifi"] * 1e3, "ms")
    yield Figure(
        "later test: NiFi's time over the shim's", later["nifi"] / later["shim"], at_least=100
    )
