"""MapUDF on everyday jobs: JSON, splitting, routing, the store, several tasks, a lone FlowFile."""

import itertools
import json
import statistics
import time
from collections.abc import Callable, Iterator

from benchmarks import bench_map
from benchmarks.bench_messages import MAP, order
from benchmarks.harness import Figure, Track, median_seconds, require
from nifiapi_shim import FlowFile
from nifiapi_shim.live import Group, Server
from nifiapi_shim.live.components import Processor

COUNT = 20_000
STORING = """
from nifi_udf import store

def mark(order: dict):
    return {**order, "seen": store.insert_if_absent(order["id"])}
"""
SPLIT = """
def split(data: bytes):
    yield from data.splitlines()
"""
STAMP = """
from nifi_udf import Output

def stamp(flowfile):
    return Output(attributes={"length": str(flowfile.size)})
"""
SLEEPING = bench_map.UPPER.replace("    return", "    __import__('time').sleep(0.005)\n    return")


def measure(server: Server) -> Iterator[Figure]:
    with server.api.root.add_group("everyday") as group:
        for job in (records, splitting, attributes_only, tasks, lone):
            yield from job(group)


def udf(group: Group, script: str, concurrent_tasks: int = 1) -> Processor:
    return group.add_processor("MapUDF", {"Script": script}, concurrent_tasks=concurrent_tasks)


def replacing(group: Group, expression: str) -> Processor:
    properties = {
        "Replacement Strategy": "Always Replace",
        "Evaluation Mode": "Entire text",
        "Replacement Value": expression,
    }
    return group.add_processor("ReplaceText", properties, runDurationMillis=25)


def records(group: Group) -> Iterator[Figure]:
    numbers = itertools.count()

    def timed(processor: Processor, count: int) -> Callable[[], float]:
        track = Track(group, processor)

        def run() -> float:
            orders = [order(n) | {"seen": False} for n in itertools.islice(numbers, count)]
            seconds, outputs = track.run([FlowFile(json.dumps(e).encode(), {}) for e in orders])
            found = sorted((each.json() for each in outputs), key=lambda each: each["id"])
            require(found == [each | {"seen": True} for each in orders], "wrong outputs")
            return seconds / count

        return run

    update = {
        "Record Reader": group.add_service("JsonTreeReader"),
        "Record Writer": group.add_service(
            "JsonRecordSetWriter", {"output-grouping": "output-oneline"}
        ),
    }
    java = group.add_processor("UpdateRecord", update | {"/seen": "true"}, runDurationMillis=25)
    seconds = median_seconds(
        {
            "MapUDF": timed(udf(group, MAP), COUNT),
            "UpdateRecord": timed(java, COUNT // 2),
            "with the store": timed(udf(group, STORING), COUNT),
        }
    )
    for name, each in seconds.items():
        yield Figure(f"1 KB JSON: {name}", 1 / each, "FlowFiles/s")
    ours = seconds["MapUDF"]
    yield Figure("1 KB JSON: MapUDF / UpdateRecord", seconds["UpdateRecord"] / ours, at_least=1)
    yield Figure("1 KB JSON: with the store / none", ours / seconds["with the store"], at_least=0.7)


def splitting(group: Group) -> Iterator[Figure]:
    lines = [(b"line %d " % n).ljust(100, b".") for n in range(10_000)]

    def timed(track: Track) -> Callable[[], float]:
        def run() -> float:
            seconds, outputs = track.run([FlowFile(b"\n".join(lines), {})])
            outputs.sort(key=lambda each: int(each.attributes["fragment.index"]))
            require([each.content for each in outputs] == lines, "wrong lines")
            return seconds

        return run

    java = group.add_processor("SplitText", {"Line Split Count": "1"})
    seconds = median_seconds(
        {
            "MapUDF": timed(Track(group, udf(group, SPLIT))),
            "SplitText": timed(Track(group, java, relationship="splits")),
        },
        rounds=6,  # each is short
    )
    for name, each in seconds.items():
        yield Figure(f"split into 10,000: {name}", len(lines) / each, "outputs/s")
    ratio = seconds["SplitText"] / seconds["MapUDF"]
    yield Figure("split into 10,000: MapUDF / SplitText", ratio, at_least=0.8)


def attributes_only(group: Group) -> Iterator[Figure]:
    """The inputs are clones of one FlowFile, and only the outputs' sizes are fetched."""
    copies = group.add_processor("DuplicateFlowFile", {"Number of Copies": str(COUNT // 2 - 1)})
    track = Track(group, udf(group, STAMP), before=copies, after=replacing(group, "${fileSize}"))

    def timed(size: int) -> Callable[[], float]:
        def run() -> float:
            seconds, outputs = track.run([FlowFile(b"." * size, {})])
            found = [(each.text, each.attributes["length"]) for each in outputs]
            require(found == [(str(size), str(size))] * (COUNT // 2), "wrong outputs")
            return seconds / len(outputs)

        return run

    seconds = median_seconds({"1 KB": timed(1024), "64 MiB": timed(64 << 20)})
    for name, each in seconds.items():
        yield Figure(f"attributes only: {name}", 1 / each, "FlowFiles/s")
    ratio = seconds["64 MiB"] / seconds["1 KB"]
    yield Figure("attributes only: time for 64 MiB / 1 KB", ratio, at_most=2)


def tasks(group: Group) -> Iterator[Figure]:
    for work, script, count, target in (
        ("busy", bench_map.UPPER, COUNT, 1),
        ("sleeping", SLEEPING, 600, 3),
    ):
        inputs = bench_map.kilobytes(count)
        tracks = {f"{n} tasks": Track(group, udf(group, script, n)) for n in (1, 4)}
        seconds = median_seconds({n: bench_map.timed(e, inputs) for n, e in tracks.items()})
        for name, each in seconds.items():
            yield Figure(f"{work} function: {name}", 1 / each, "FlowFiles/s")
        ratio = seconds["1 tasks"] / seconds["4 tasks"]
        yield Figure(f"{work} function: four tasks / one", ratio, at_least=target)


def lone(group: Group) -> Iterator[Figure]:
    """From a FlowFile's creation until the processor has passed it on, with NiFi's idle pause."""
    processors = {
        "MapUDF": udf(group, bench_map.UPPER),
        "hand-written": group.add_processor("HandWrittenUpper"),
    }
    waited = {}
    for name, processor in processors.items():
        source = group.add_processor(
            "GenerateFlowFile", {"generate-ff-custom-text": "order"}, every="37 millis"
        )
        clock = replacing(group, "${lastQueueDate:minus(${entryDate})}")
        track = Track(group, processor, after=clock)
        group.connect(source, processor)
        processor.start()
        source.start()
        time.sleep(15)
        source.stop()
        processor.stop()
        outputs = track.collect()[50:]  # the first warm up
        require(len(outputs) > 200, "too few outputs")
        require(all(each.attributes["length"] == "5" for each in outputs), "wrong outputs")
        waited[name] = statistics.mean(int(each.text) for each in outputs)
        yield Figure(f"a lone FlowFile: {name}", waited[name], "ms")
    ratio = waited["MapUDF"] / waited["hand-written"]
    yield Figure("a lone FlowFile: time of MapUDF / hand-written", ratio, at_most=1)
