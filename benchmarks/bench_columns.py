"""A column function against UpdateRecord: a plain one on small files, and a vectorised one."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.bench_files import CSV, JSON_LINES, MILLION, UPDATE, compared
from benchmarks.harness import Figure, Track
from nifiapi_shim.live import Server

SCRIPTS = {
    "plain": """
from nifi_udf import udf

@udf
def total(price: int, quantity: int) -> int:
    return price * quantity
""",
    "vectorised": """
import pyarrow as pa, pyarrow.compute as pc
from nifi_udf import udf

@udf
def total(price: pa.Array, quantity: pa.Array) -> pa.Int64Array:
    return pc.multiply(price, quantity)
""",
}
# The function, the format, the rows of a FlowFile, the FlowFiles in a run, and the target.
WORK = [
    ("plain", CSV, 10, 5000, 1),
    ("plain", CSV, 1000, 500, 3),
    ("vectorised", CSV, MILLION, 1, 10),
    ("plain", JSON_LINES, 10, 5000, 1),
    ("plain", JSON_LINES, 1000, 500, 3),
]


def measure(server: Server) -> Iterator[Figure]:
    with server.api.root.add_group("columns") as group:
        ours = {
            name: Track(group, group.add_processor("TableUDF", {"Script": script}))
            for name, script in SCRIPTS.items()
        }
        java = {
            each.name: Track(
                group, group.add_processor("UpdateRecord", each.services(group) | UPDATE)
            )
            for each in (CSV, JSON_LINES)
        }
        for function, format, rows, files, target in WORK:
            tracks = ours[function], java[format.name]
            for figure in compared("@udf", *tracks, format, rows, files, target):
                yield replace(figure, name=f"{function}, {figure.name}")
