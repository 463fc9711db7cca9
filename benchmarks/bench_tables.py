"""TableUDF against NiFi's record processors on a server, and against pyarrow loops beside it."""

import io
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

import nifi_udf
from benchmarks import table_functions, table_peers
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
from nifiapi_shim import FlowFile
from nifiapi_shim.live import Group, Server

FUNCTIONS = Path(table_functions.__file__)
MILLION = 1_000_000
# RecordPath has no arithmetic, and an expression sees one field, so `total` arrives as the price.
UPDATE = {"/total": "${field.value:multiply(3)}"}


def measure(server: Server) -> Iterator[Figure]:
    with server.api.root.add_group("tables") as group:
        yield from computed_column(server, group)
    yield from expansion()
    for keys in (100, 10_000):
        yield from aggregation(keys)


def orders(count: int) -> pa.Table:
    ids = pa.arange(0, count)
    names = pc.binary_join_element_wise("item", ids.cast(pa.string()), "-")
    prices = pc.bit_wise_and(ids, 1023)
    return pa.table({"id": ids, "name": names, "price": prices, "quantity": pa.repeat(3, count)})


def on_server(
    track: Track, count: int, *, prefilled: bool = False, touch: bool = True
) -> Callable[[], float]:
    """Gives a run's seconds per row, once its output is found to be right."""
    rows, file = orders(count), io.BytesIO()
    given = rows.append_column("total", rows["price"]) if prefilled else rows
    csv.write_csv(given, file, csv.WriteOptions(quoting_style="none"))
    expected = rows.append_column("total", pc.multiply(rows["price"], rows["quantity"]))
    inputs = [FlowFile(file.getvalue(), {"mime.type": "text/csv"})]

    def run() -> float:
        seconds, outputs = track.run(inputs, touch=touch)
        found = pa.concat_tables(csv.read_csv(each.open()) for each in outputs)
        require(found.select(expected.column_names) == expected, "wrong rows")
        return seconds / count

    return run


def computed_column(server: Server, group: Group) -> Iterator[Figure]:
    others = python_processes(server)
    settings = {"Script File": str(FUNCTIONS), "Function": "add_total"}
    udf = Track(group, group.add_processor("TableUDF", settings))
    (python,) = python_processes(server) - others
    services = {
        "Record Reader": group.add_service("CSVReader"),
        "Record Writer": group.add_service("CSVRecordSetWriter"),
    }
    java = Track(group, group.add_processor("UpdateRecord", services | UPDATE))
    by_record = Track(group, group.add_processor("RecordTotal", services))
    seconds = median_seconds(
        {
            "TableUDF": on_server(udf, MILLION),
            "UpdateRecord": on_server(java, MILLION, prefilled=True),
            "RecordTransform": on_server(by_record, 2_000),
        }
    )
    for name, each in seconds.items():
        yield Figure(f"computed column: {name}", 1 / each, "rows/s")
    for peer, target in (("RecordTransform", 1000), ("UpdateRecord", 8)):
        ratio = seconds[peer] / seconds["TableUDF"]
        yield Figure(f"computed column: TableUDF / {peer}", ratio, at_least=target)
    peak = peak_megabytes(python)
    yield Figure("ten times the rows: time", growth(udf, touch=True), at_most=11)
    yield Figure("ten times the rows: time, on memory left idle", growth(udf, touch=False))
    yield Figure("1M rows: Python's peak memory", peak, "MB")
    yield Figure("ten times the rows: peak memory", peak_megabytes(python) / peak, at_most=1.5)


def growth(track: Track, *, touch: bool) -> float:
    sizes = {str(n): on_server(track, n * MILLION, touch=touch) for n in (1, 10)}
    per_row = median_seconds(sizes, rounds=6)  # one run can take twice as long as the next
    return 10 * per_row["10"] / per_row["1"]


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

    def timed(contender: Callable[[bytes], bytes]) -> Callable[[], float]:
        def run() -> float:
            started = time.perf_counter()
            result = contender(content)
            seconds = time.perf_counter() - started
            rows = pq.read_table(pa.BufferReader(result), columns=columns)
            expected[1:] = [rows.sort_by([(name, "ascending") for name in columns[:2]])]
            require(expected[-1].cast(expected[0].schema) == expected[0], "wrong rows")
            return seconds

        return run

    runs = [(name, timed(each)) for name, each in contenders.items()]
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
