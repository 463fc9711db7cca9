"""A computed column by TableUDF and by UpdateRecord, on FlowFiles of three sizes."""

import io
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, json

from benchmarks import table_functions
from benchmarks.harness import Figure, Track, median_seconds, require
from nifiapi_shim import FlowFile
from nifiapi_shim.live import Group, Server

MILLION = 1_000_000
IDLE_SECONDS = 3  # after which a virtual machine has given its free memory back to the host
# The rows of a FlowFile, the FlowFiles in a run, and the target.
SIZES = [(10, 3000, 0.35), (1000, 500, 4), (MILLION, 1, 8)]
ADD_TOTAL = {"Script File": table_functions.__file__, "Function": "add_total"}
# RecordPath has no arithmetic, and an expression sees one field, so `total` arrives as the price.
UPDATE = {"/total": "${field.value:multiply(3)}"}


class Format(NamedTuple):
    name: str
    mime_type: str
    write: Callable[[pa.Table], bytes]
    read: Callable[[pa.BufferReader], pa.Table]
    reader: tuple[str, dict[str, str]]
    writer: tuple[str, dict[str, str]]

    def services(self, group: Group) -> dict[str, object]:
        return {
            "Record Reader": group.add_service(*self.reader),
            "Record Writer": group.add_service(*self.writer),
        }


def as_csv(rows: pa.Table) -> bytes:
    file = io.BytesIO()
    csv.write_csv(rows, file, csv.WriteOptions(quoting_style="none", include_header=False))
    return f"{','.join(rows.column_names)}\n".encode() + file.getvalue()


def as_json_lines(rows: pa.Table) -> bytes:
    lines = rows.to_pandas().to_json(orient="records", lines=True)
    return str(lines).encode()


CSV = Format(
    "CSV",
    "text/csv",
    as_csv,
    csv.read_csv,
    ("CSVReader", {"csv-reader-csv-parser": "jackson-csv"}),  # the faster of NiFi's two
    ("CSVRecordSetWriter", {}),
)
JSON_LINES = Format(
    "JSON Lines",
    "application/x-ndjson",
    as_json_lines,
    json.read_json,
    ("JsonTreeReader", {}),
    ("JsonRecordSetWriter", {"output-grouping": "output-oneline"}),
)


def measure(server: Server) -> Iterator[Figure]:
    with server.api.root.add_group("files") as group:
        udf = Track(group, group.add_processor("TableUDF", ADD_TOTAL))
        for format in (CSV, JSON_LINES):
            java = Track(
                group, group.add_processor("UpdateRecord", format.services(group) | UPDATE)
            )
            for rows, files, target in SIZES:
                yield from compared("TableUDF", udf, java, format, rows, files, target)


def compared(
    name: str, ours: Track, java: Track, format: Format, rows: int, files: int, target: float
) -> Iterator[Figure]:
    """Our rate and UpdateRecord's on the same files, and their ratio."""
    seconds = median_seconds(
        {
            name: timed(ours, format, rows, files),
            "UpdateRecord": timed(java, format, rows, files, prefilled=True),
        }
    )
    work = f"{format.name} of {rows:,} rows"
    amount, unit = (files, "FlowFiles/s") if files > 1 else (rows, "rows/s")
    for contender, each in seconds.items():
        yield Figure(f"{work}: {contender}", amount / each, unit)
    ratio = seconds["UpdateRecord"] / seconds[name]
    yield Figure(f"{work}: {name} / UpdateRecord", ratio, at_least=target)


def orders(count: int) -> pa.Table:
    ids = pa.arange(0, count)
    names = pc.binary_join_element_wise("item", ids.cast(pa.string()), "-")
    prices = pc.bit_wise_and(ids, 1023)
    return pa.table({"id": ids, "name": names, "price": prices, "quantity": pa.repeat(3, count)})


def timed(
    track: Track, format: Format, count: int, files: int = 1, *, prefilled: bool = False
) -> Callable[[], float]:
    """Gives a run's seconds, once its outputs are found to be right."""
    rows = orders(count)
    given = rows.append_column("total", rows["price"]) if prefilled else rows
    expected = rows.append_column("total", pc.multiply(rows["price"], rows["quantity"]))
    inputs = [FlowFile(format.write(given), {"mime.type": format.mime_type})] * files

    def run() -> float:
        seconds, outputs = track.run(inputs, idle_seconds=IDLE_SECONDS if files == 1 else 0)
        require(len(outputs) == files, "FlowFiles are missing")
        for content in {each.content for each in outputs}:
            found = format.read(pa.BufferReader(content)).select(expected.column_names)
            require(found.cast(expected.schema) == expected, "wrong rows")
        return seconds

    return run
