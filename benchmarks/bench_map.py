"""MapUDF against Java written for the same work, ReplaceText, and hand-written Python."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.harness import (
    Figure,
    Track,
    median_seconds,
    peak_megabytes,
    python_processes,
    require,
)
from benchmarks.java_peer import upload_upper
from nifiapi_shim import FlowFile
from nifiapi_shim.live import Group, Server

MIB = 1 << 20
UPPER = """
from nifi_udf import Output

def upper(data: bytes):
    return Output(data.upper(), {"case": "upper", "length": str(len(data)), "stage": "1"})
"""
STREAMING_UPPER = """
from nifi_udf import Output

def upper(flowfile):
    stream = flowfile.open()
    chunks = (chunk.upper() for chunk in iter(lambda: stream.read(1 << 20), b""))
    return Output(chunks, {"case": "upper", "length": str(flowfile.size), "stage": "1"})
"""
# The content has one lower-case word, so that this gives the same result.
LITERAL_REPLACE = {
    "Replacement Strategy": "Literal Replace",
    "Evaluation Mode": "Entire text",
    "Regular Expression": "order",
    "Replacement Value": "ORDER",
}


def measure(server: Server) -> Iterator[Figure]:
    upload_upper(server)
    with server.api.root.add_group("map") as group:
        udf = Track(group, group.add_processor("MapUDF", {"Script": UPPER}))
        hand = Track(group, group.add_processor("HandWrittenUpper"))
        java = Track(group, group.add_processor("Upper"))
        yield from small(group, udf, java, hand)
        yield from large(udf, java, hand)
        yield from huge(server, group)


def kilobytes(count: int) -> list[FlowFile]:
    return [FlowFile((b"order %d " % n).ljust(1024, b"."), {}) for n in range(count)]


def timed(track: Track, inputs: Sequence[FlowFile], *, stamps: bool = True) -> Callable[[], float]:
    """Gives a run's seconds per input, once its outputs are found to be right."""
    expected = sorted(hash(each.content.upper()) for each in inputs)

    def run() -> float:
        seconds, outputs = track.run(inputs)
        require(sorted(hash(each.content) for each in outputs) == expected, "wrong content")
        require(not stamps or all(map(is_stamped, outputs)), "wrong attributes")
        return seconds / len(inputs)

    return run


def is_stamped(output: FlowFile) -> bool:
    stamp = {"case": "upper", "length": str(output.size), "stage": "1"}
    return output.attributes.items() >= stamp.items()


def small(group: Group, udf: Track, java: Track, hand: Track) -> Iterator[Figure]:
    replace = Track(
        group, group.add_processor("ReplaceText", LITERAL_REPLACE, runDurationMillis=25)
    )
    portable = Track(
        group, group.add_processor("MapUDF", {"Script": UPPER, "Transport": "Portable"})
    )
    many, few = kilobytes(50_000), kilobytes(1_000)
    seconds = median_seconds(
        {
            "MapUDF": timed(udf, many),
            "Java": timed(java, many),
            "ReplaceText": timed(replace, many, stamps=False),
            "hand-written": timed(hand, few),
            "MapUDF, Portable": timed(portable, few),
        }
    )
    for name, each in seconds.items():
        yield Figure(f"1 KB: {name}", 1 / each, "FlowFiles/s")
    for peer, target in (("Java", 0.9), ("hand-written", 15), ("ReplaceText", 0.5)):
        yield Figure(f"1 KB: MapUDF / {peer}", seconds[peer] / seconds["MapUDF"], at_least=target)


def large(udf: Track, java: Track, hand: Track) -> Iterator[Figure]:
    inputs = [FlowFile((b"order %d " % n * (8 * MIB)), {}) for n in range(8)]
    seconds = median_seconds(
        {
            "MapUDF": timed(udf, inputs),
            "Java": timed(java, inputs),
            "hand-written": timed(hand, inputs[:1]),
        }
    )
    for name, each in seconds.items():
        yield Figure(f"64 MiB: {name}", 64 / each, "MiB/s")
    for peer, target in (("Java", 0.8), ("hand-written", 12)):
        yield Figure(f"64 MiB: MapUDF / {peer}", seconds[peer] / seconds["MapUDF"], at_least=target)


def huge(server: Server, group: Group) -> Iterator[Figure]:
    others = python_processes(server)
    track = Track(group, group.add_processor("MapUDF", {"Script": STREAMING_UPPER}))
    (python,) = python_processes(server) - others
    expected, found = hashlib.sha256(), hashlib.sha256()
    with tempfile.NamedTemporaryFile() as file:
        for n in range(3 * 1024):
            block = b"ord %04d" % n * (MIB // 8)
            file.write(block)
            expected.update(block.upper())
        file.flush()
        seconds, (output,) = track.run([FlowFile(Path(file.name), {})])
    with output.open() as stream:
        while block := stream.read(MIB):
            found.update(block)
    require(found.digest() == expected.digest() and is_stamped(output), "wrong output")
    yield Figure("3 GiB, streamed: MapUDF", 3 * 1024 / seconds, "MiB/s")
    yield Figure("3 GiB, streamed: Python's peak memory", peak_megabytes(python), "MB", at_most=200)
