"""Rows unchanged through a Record Reader and a Record Writer, by TableUDF and by ConvertRecord."""

from collections.abc import Callable, Iterator

import pyarrow as pa

from benchmarks.bench_files import CSV, JSON_LINES, MILLION, Format, orders
from benchmarks.harness import (
    Figure,
    Track,
    median_seconds,
    peak_megabytes,
    python_processes,
    require,
)
from nifiapi_shim import FlowFile
from nifiapi_shim.live import Server

SIZES = [(1000, 300), (MILLION // 2, 1)]  # the rows of a FlowFile, and the FlowFiles in a run
UNCHANGED = """
from nifi_udf import udtf

@udtf
def unchanged(source):
    yield from source.to_batches()
"""


def measure(server: Server) -> Iterator[Figure]:
    with server.api.root.add_group("record services") as group:
        for format in (CSV, JSON_LINES):
            services, others = format.services(group), python_processes(server)
            udf = Track(group, group.add_processor("TableUDF", services | {"Script": UNCHANGED}))
            (python,) = python_processes(server) - others
            tracks = {
                "TableUDF": udf,
                "ConvertRecord": Track(group, group.add_processor("ConvertRecord", services)),
            }
            for rows, files in SIZES:
                runs = {name: timed(track, format, rows, files) for name, track in tracks.items()}
                seconds, work = median_seconds(runs), f"{format.name} of {rows:,} rows, by services"
                for name, each in seconds.items():
                    yield Figure(f"{work}: {name}", rows * files / each, "rows/s")
                ratio = seconds["ConvertRecord"] / seconds["TableUDF"]
                yield Figure(f"{work}: TableUDF / ConvertRecord", ratio, at_least=0.5)
            if format is CSV:
                peak = peak_megabytes(python)
                timed(udf, format, 5 * SIZES[-1][0], 1)()
                growth = peak_megabytes(python) / peak
                yield Figure("five times the rows: Python's peak memory", growth, at_most=1.5)


def timed(track: Track, format: Format, count: int, files: int) -> Callable[[], float]:
    """Gives a run's seconds, once its outputs are found to be right."""
    rows = orders(count)
    inputs = [FlowFile(format.write(rows), {})] * files

    def run() -> float:
        seconds, outputs = track.run(inputs)
        require(len(outputs) == files, "FlowFiles are missing")
        for content in {each.content for each in outputs}:
            require(format.read(pa.BufferReader(content)) == rows, "wrong rows")
        return seconds

    return run
