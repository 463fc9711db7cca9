"""What ReduceUDF adds to MergeContent's time, and how its memory follows the member count."""

from collections.abc import Callable, Iterator, Sequence

from benchmarks.harness import (
    Figure,
    Track,
    median_seconds,
    peak_megabytes,
    python_processes,
    require,
)
from nifiapi_shim import FlowFile
from nifiapi_shim.flowfile_stream import unpack
from nifiapi_shim.live import Group, Server
from nifiapi_shim.merging import merge

MEMBERS = 100_000
TOTAL = """
from collections.abc import Iterator

def total(members: Iterator[bytes]):
    return {"total": sum(int(member[:8]) + len(member) for member in members)}
"""
ONE_BIN = {
    "Merge Format": "FlowFile Stream, v3",
    "Minimum Number of Entries": str(MEMBERS),
    "Maximum Number of Entries": str(MEMBERS),
}


def measure(server: Server) -> Iterator[Figure]:
    with server.api.root.add_group("reduce") as group:
        yield from memory(server, group)
        yield from speed(group)


def kilobytes(count: int) -> list[FlowFile]:
    return [FlowFile((b"%08d" % n).ljust(1024), {"filename": f"{n}.txt"}) for n in range(count)]


def reduced(track: Track, inputs: Sequence[FlowFile], count: int) -> float:
    seconds, (output,) = track.run(inputs)
    require(output.json() == {"total": sum(range(count)) + 1024 * count}, "wrong total")
    return seconds


def memory(server: Server, group: Group) -> Iterator[Figure]:
    others = python_processes(server)
    track = Track(group, group.add_processor("ReduceUDF", {"Script": TOTAL}))
    (python,) = python_processes(server) - others
    peaks = []
    for count in (MEMBERS // 10, MEMBERS):
        reduced(track, [merge(kilobytes(count))], count)
        peaks.append(peak_megabytes(python))
        yield Figure(f"{count:,} members: Python's peak memory", peaks[-1], "MB")
    yield Figure("Memory: ten times the members", peaks[1] / peaks[0], at_most=1.5)


def speed(group: Group) -> Iterator[Figure]:
    inputs = kilobytes(MEMBERS)
    alone = Track(group, group.add_processor("MergeContent", ONE_BIN))
    both = Track(
        group,
        group.add_processor("MergeContent", ONE_BIN),
        group.add_processor("ReduceUDF", {"Script": TOTAL}),
    )

    def merged() -> float:
        seconds, (output,) = alone.run(inputs)
        require(len(unpack(output.content)) == MEMBERS, "members are missing")
        return seconds

    contenders: dict[str, Callable[[], float]] = {
        "MergeContent": merged,
        "MergeContent and ReduceUDF": lambda: reduced(both, inputs, MEMBERS),
    }
    seconds = median_seconds(contenders)
    for name, each in seconds.items():
        yield Figure(f"{MEMBERS:,} members of 1 KB: {name}", each, "s")
    ratio = seconds["MergeContent and ReduceUDF"] / seconds["MergeContent"]
    yield Figure("Time: with ReduceUDF / MergeContent alone", ratio, at_most=1.5)
