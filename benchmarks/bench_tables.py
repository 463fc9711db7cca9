"""TableUDF against a Python RecordTransform on a server, and against pyarrow loops beside it."""

import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import nifi_udf
from benchmarks import table_functions, table_peers
from benchmarks.bench_files import ADD_TOTAL, CSV, MILLION, timed
from benchmarks.harness import (
    Figure,
    Track,
    median_seconds,
    peak_megabytes,
    python_processes,
    require,
)
from nifi_udf.calling.batch import InProcess
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Span, Spool
from nifi_udf.core.udf import Input
from nifi_udf.kinds.tables.kind import TABLE
from nifiapi_shim.live import Group, Server

FUNCTIONS = Path(table_functions.__file__)


def measure(server: Server) -> Iterator[Figure]:
    with server.api.root.add_group("tables") as group:
        yield from computed_column(server, group)
    yield from expansion()
    for keys in (100, 10_000):
        yield from aggregation(keys)


def computed_column(server: Server, group: Group) -> Iterator[Figure]:
    others = python_processes(server)
    udf = Track(group, group.add_processor("TableUDF", ADD_TOTAL))
    (python,) = python_processes(server) - others
    by_record = Track(group, group.add_processor("RecordTotal", CSV.services(group)))
    counts = {"TableUDF": MILLION, "RecordTransform": 2_000}
    tracks = {"TableUDF": udf, "RecordTransform": by_record}
    seconds = median_seconds({name: timed(tracks[name], CSV, n) for name, n in counts.items()})
    rates = {name: count / seconds[name] for name, count in counts.items()}
    for name, rate in rates.items():
        yield Figure(f"computed column: {name}", rate, "rows/s")
    ratio = rates["TableUDF"] / rates["RecordTransform"]
    yield Figure("computed column: TableUDF / RecordTransform", ratio, at_least=1000)
    peak = peak_megabytes(python)
    sizes = {str(n): timed(udf, CSV, n * MILLION) for n in (1, 10)}
    seconds = median_seconds(sizes, rounds=6)  # one run can take twice as long as the next
    yield Figure("ten times the rows: time", seconds["10"] / seconds["1"], at_most=11)
    yield Figure("1M rows: Python's peak memory", peak, "MB")
    yield Figure("ten times the rows: peak memory", peak_megabytes(python) / peak, at_most=1.5)


def table_udf(function: str) -> Callable[[bytes], bytes]:
    """All that the processor does between taking a FlowFile's content and handing one back."""
    settings = Settings({"Script File": str(FUNCTIONS), "Function": function})

    def run(content: bytes) -> bytes:
        item = Input(nifi_udf.FlowFile(content, {"filename": "in.parquet"}), {})
        with TABLE.load(settings, {}) as udf, tempfile.TemporaryFile() as file:
            (outcome,) = InProcess(udf, settings).run([item], spool := Spool(file)).values()
            require(not outcome.failure, str(outcome.failure))
            spool.flush()
            return Span(file, 0, spool.size).read()

    return run


def race(
    work: str, table: pa.Table, columns: list[str], target: float, contenders: dict[str, Callable]
) -> Iterator[Figure]:
    """The baseline comes first and sets the right `columns`, then ours. The rest run once."""
    content, expected = table_peers.parquet(table), []

    def checked(contender: Callable[[bytes], bytes]) -> Callable[[], float]:
        def run() -> float:
            started = time.perf_counter()
            result = contender(content)
            seconds = time.perf_counter() - started
            rows = pq.read_table(pa.BufferReader(result), columns=columns)
            expected[1:] = [rows.sort_by([(name, "ascending") for name in columns[:2]])]
            require(expected[-1].cast(expected[0].schema) == expected[0], "wrong rows")
            return seconds

        return run

    runs = [(name, checked(each)) for name, each in contenders.items()]
    seconds = median_seconds(dict(runs[:2])) | {name: run() for name, run in runs[2:]}
    for name, each in seconds.items():
        yield Figure(f"{work}: {name}", each, "s")
    baseline = next(iter(seconds))
    ratio = seconds["TableUDF"] / seconds[baseline]
    yield Figure(f"{work}: TableUDF / {baseline}", ratio, at_most=target)


def expansion() -> Iterator[Figure]:
    seeded = random.Random(1)
    durations = [seeded.uniform(1, 200) for _ in range(100_000)]
    videos = pa.table({"name": [f"video-{n}" for n in range(100_000)], "duration": durations})
    contenders = {
        "pyarrow loop": table_peers.loop_by_name,
        "TableUDF": table_udf("clips"),
        "pyarrow loop, unrolled for these columns": table_peers.unrolled_loop,
        "Polars": table_peers.polars_expand,
        "DuckDB": table_peers.duckdb_expand,
    }
    return race(
        "expansion", videos, ["duration", "clip_start", "clip_end", "name"], 0.66, contenders
    )


def aggregation(keys: int) -> Iterator[Figure]:
    names = random.Random(1).choices([f"key-{n}" for n in range(keys)], k=MILLION)
    rows = pa.table({"key": names, "value": pa.arange(0, MILLION)})
    contenders = {
        "sort and slice": table_peers.sort_and_slice,
        "TableUDF": table_udf("totals"),
        "Polars": table_peers.polars_groups,
        "DuckDB": table_peers.duckdb_groups,
    }
    return race(f"{keys:,} keys", rows, ["key", "count", "sum"], 1.5, contenders)
