"""partition_by on a CSV that is larger than the memory it may use.

BENCH_SCALE=0.1 is a trial. Its ratio of times means nothing, as 20 MB are sorted in memory.
"""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks import table_functions
from benchmarks.harness import Figure, Track, peak_megabytes, python_processes, require
from nifiapi_shim import FlowFile
from nifiapi_shim.live import Server

PARTITIONS = 1000
MEGABYTES = [round(each * float(os.environ.get("BENCH_SCALE", 1))) for each in (200, 2000)]
TOTALS = {"Script File": table_functions.__file__, "Function": "totals"}
STEP = 100_000


def measure(server: Server) -> Iterator[Figure]:
    with server.api.root.add_group("partitions") as group:
        others = python_processes(server)
        track = Track(group, group.add_processor("TableUDF", TOTALS))
        (python,) = python_processes(server) - others
        timed(track, 1)  # for the imports
        seconds = []
        for size in MEGABYTES:
            seconds.append(timed(track, size))
            work = f"{size:,} MB of CSV in {PARTITIONS:,} partitions"
            yield Figure(f"{work}: time", seconds[-1], "s")
            yield Figure(f"{work}: Python's peak memory", peak_megabytes(python), "MB", at_most=700)
        yield Figure("ten times the size: time", seconds[1] / seconds[0], at_most=12)


def timed(track: Track, megabytes: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        expected = write_table(file := Path(folder, "table.csv"), megabytes)
        seconds, (output,) = track.run([FlowFile(file, {"mime.type": "text/csv"})])
    found = csv.read_csv(pa.BufferReader(output.content)).to_pylist()
    require(sorted(tuple(row.values()) for row in found) == expected, "wrong rows")
    return seconds


def write_table(file: Path, megabytes: int) -> list[tuple[str, int, int]]:
    """Each partition's rows lie all over the file. Gives each one's key, count and sum."""
    counts, sums = Counter[str](), Counter[str]()
    style = csv.WriteOptions(quoting_style="none", include_header=False)
    with file.open("wb") as stream:
        stream.write(b"key,value,price,note\n")
        while stream.tell() < megabytes * 1e6:
            ids = pa.arange(counts.total(), counts.total() + STEP)
            mixed = pc.shift_right(pc.bit_wise_and(pc.multiply(ids, 2654435761), 2**32 - 1), 8)
            keys = pc.subtract(mixed, pc.multiply(pc.divide(mixed, PARTITIONS), PARTITIONS))
            rows = {"key": joined("key", keys), "value": ids, "price": pc.divide(mixed, 100.0)}
            table = pa.table(rows | {"note": joined("delivered to the customer at", mixed)})
            csv.write_csv(table, stream, style)
            groups = table.group_by("key", use_threads=False)
            for row in groups.aggregate([([], "count_all"), ("value", "sum")]).to_pylist():
                counts[row["key"]] += row["count_all"]
                sums[row["key"]] += row["value_sum"]
    require(len(counts) == PARTITIONS, "partitions are missing")
    return sorted((key, count, sums[key]) for key, count in counts.items())


def joined(text: str, numbers: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(text, numbers.cast(pa.string()), "-")
