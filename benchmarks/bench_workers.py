"""What worker processes cost and give, and what a cached environment saves."""

import functools
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from uuid import uuid4

from benchmarks.bench_map import UPPER, kilobytes, timed
from benchmarks.harness import Figure, Track, median_seconds, require
from nifi_udf.workers.environment import Environment
from nifiapi_shim.live import Group, LiveRunner, Server

BUSY = """
def upper(data: bytes):
    sum(n * n for n in range(400_000))
    return data.upper()
"""
HAS_SKLEARN = """
import importlib.util

def f(text: str):
    return [bool(importlib.util.find_spec("sklearn"))]
"""
REQUIREMENTS = ["pandas", "scikit-learn"]


def measure(server: Server) -> Iterator[Figure]:
    with server.api.root.add_group("workers") as group:
        yield from scaling(group)  # first, while NiFi has no provenance backlog to take a core
        yield from overhead(group)
    yield from cached_start(server)


def track(group: Group, script: str, **properties: str) -> Track:
    return Track(group, group.add_processor("MapUDF", {"Script": script, **properties}))


def overhead(group: Group) -> Iterator[Figure]:
    inputs = kilobytes(30_000)
    places = "In Process", "Worker"
    seconds = median_seconds(
        {each: timed(track(group, UPPER, Isolation=each), inputs) for each in places}
    )
    for name, each in seconds.items():
        yield Figure(f"1 KB: {name}", 1 / each, "FlowFiles/s")
    yield Figure(
        "1 KB: Worker / In Process", seconds["In Process"] / seconds["Worker"], at_least=0.7
    )


def scaling(group: Group) -> Iterator[Figure]:
    cores = os.cpu_count() or 1
    seconds = median_seconds(
        {
            str(n): timed(track(group, BUSY, Workers=str(n)), kilobytes(300 * n), stamps=False)
            for n in {1, cores}
        }
    )
    ratio = seconds["1"] / seconds[str(cores)]
    yield Figure(f"CPU-bound: {cores} workers / 1 worker", ratio, at_least=0.85 * cores)
    plain = median_seconds({str(n): functools.partial(plain_processes, n) for n in {1, cores}})
    yield Figure(f"CPU-bound: {cores} plain processes / 1", plain["1"] / plain[str(cores)])


def plain_processes(count: int) -> float:
    """The seconds per process with no NiFi, which shows how far this machine scales."""
    command = [sys.executable, "-c", BUSY + "for _ in range(60): upper(b'')"]
    started = time.perf_counter()
    for process in [subprocess.Popen(command) for _ in range(count)]:
        require(process.wait() == 0, "a plain process failed")
    return (time.perf_counter() - started) / count


def cached_start(server: Server) -> Iterator[Figure]:
    """From setting the properties to the first output, less the same with no requirements."""

    def start(*requirements: str) -> float:
        properties = {"Script": f"{HAS_SKLEARN}# {uuid4()}", "Isolation": "Worker"}
        with LiveRunner(server, "MapUDF", properties) as runner:
            runner.properties["Requirements"] = " ".join(requirements) or None
            runner.enqueue()
            started = time.perf_counter()
            (output,) = runner.run()["success"]
            require(output.json() == [bool(requirements)], "wrong environment")
            return time.perf_counter() - started

    start()
    shutil.rmtree(Environment(REQUIREMENTS).folder, ignore_errors=True)
    first = start(*REQUIREMENTS)
    later = median_seconds({"none": start, "cached": lambda: start(*REQUIREMENTS)})
    yield Figure("Start: building the environment", first, "s")
    yield Figure("Start: with it cached", later["cached"], "s")
    yield Figure("Start: with no requirements", later["none"], "s")
    added = (later["cached"] - later["none"]) / (first - later["none"])
    yield Figure("Start: time added when cached / when first built", added, at_most=0.1)
