"""A Database parameter against LookupRecord and ExecuteSQL, all on one pool of SQLite."""

import contextlib
import io
import json
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import fastavro

from benchmarks.harness import (
    Figure,
    Track,
    median_seconds,
    peak_megabytes,
    python_processes,
    require,
)
from nifiapi_shim import FlowFile
from nifiapi_shim.live import Group, Server
from nifiapi_shim.live.components import Processor, Service

EVENTS, CUSTOMERS, ROWS = 10_000, 10_000, 1_000_000
TIERS = "gold", "silver", "bronze"

ONE_BY_ONE = """
from nifi_udf import Database

def enrich(event: dict, crm: Database):
    found = crm.query_one("select name, tier from customers where id = ?", event["customer"])
    return event | {"found": found}
"""
IN_BATCHES = """
from nifi_udf import Database, map_udf

@map_udf(batch=True)
def enrich(events: list[dict], crm: Database):
    ids = [event["customer"] for event in events]
    sql = f"select id, name, tier from customers where id in ({','.join('?' * len(ids))})"
    found = {row.pop("id"): row for row in crm.query(sql, *ids)}
    return [event | {"found": found[event["customer"]]} for event in events]
"""
EXPORT = """
import pyarrow as pa
from nifi_udf import Database, udtf

SALES = pa.schema({"id": "int64", "shop": "string", "cents": "int64", "weight": "double"})

@udtf(output_schema=SALES)
def export(source, crm: Database):
    return crm.query_arrow("select * from sales where id < ?", source.to_arrow()["rows"][0])
"""


def measure(server: Server) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, server.api.root.add_group("services") as group:
        fill(path := Path(folder, "crm.db"))
        url = {"Database Connection URL": f"jdbc:sqlite:{path}"}
        pool = group.add_service(
            "DBCPConnectionPool", url | {"Database Driver Class Name": "org.sqlite.JDBC"}
        )
        yield from lookups(group, pool)
        yield from export(server, group, pool)


def customer(number: int) -> dict[str, str]:
    return {"name": f"Customer {number}", "tier": TIERS[number % 3]}


def sale(number: int) -> tuple[int, str, int, float]:
    return number, f"Shop {number % 97}", number * 7 % 10_000, number / 8


def fill(path: Path) -> None:
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("create table customers (id integer primary key, name text, tier text)")
        database.execute(
            "create table sales (id integer primary key, shop text, cents integer, weight double)"
        )
        rows = ((n, *customer(n).values()) for n in range(CUSTOMERS))
        database.executemany("insert into customers values (?, ?, ?)", rows)
        database.executemany("insert into sales values (?, ?, ?, ?)", map(sale, range(ROWS)))


def lookups(group: Group, pool: Service) -> Iterator[Figure]:
    lookup = group.add_service(
        "DatabaseRecordLookupService",
        {
            "dbrecord-lookup-dbcp-service": pool,
            "dbrecord-lookup-table-name": "customers",
            "dbrecord-lookup-key-column": "id",
            "dbrecord-lookup-value-columns": "name,tier",
            "dbrecord-lookup-cache-size": "0",
        },
    )
    in_java = {
        "record-reader": group.add_service("JsonTreeReader"),
        "record-writer": group.add_service(
            "JsonRecordSetWriter", {"output-grouping": "output-oneline"}
        ),
        "lookup-service": lookup,
        "result-record-path": "/found",
        "key": "/customer",
    }
    processors = {
        "one query each": group.add_processor("MapUDF", {"Script": ONE_BY_ONE, "crm": pool}),
        "one query a batch": group.add_processor("MapUDF", {"Script": IN_BATCHES, "crm": pool}),
        "LookupRecord": group.add_processor("LookupRecord", in_java, runDurationMillis=25),
    }
    seconds = median_seconds({name: enriching(group, each) for name, each in processors.items()})
    for name, each in seconds.items():
        yield Figure(f"1 KB events: {name}", EVENTS / each, "FlowFiles/s")
    for name, target in (("one query each", 0.5), ("one query a batch", 2)):
        ratio = seconds["LookupRecord"] / seconds[name]
        yield Figure(f"1 KB events: {name} / LookupRecord", ratio, at_least=target)


def enriching(group: Group, processor: Processor) -> Callable[[], float]:
    track = Track(group, processor)
    events = [{"id": n, "customer": n * 31 % CUSTOMERS, "note": "x" * 980} for n in range(EVENTS)]
    wanted = [each | {"found": customer(n * 31 % CUSTOMERS)} for n, each in enumerate(events)]

    def run() -> float:
        seconds, outputs = track.run([FlowFile(json.dumps(each).encode(), {}) for each in events])
        require(
            sorted((each.json() for each in outputs), key=lambda e: e["id"]) == wanted,
            "wrong outputs",
        )
        return seconds

    return run


def export(server: Server, group: Group, pool: Service) -> Iterator[Figure]:
    others = python_processes(server)
    properties = {"Script": EXPORT, "crm": pool, "Output Format": "Avro"}
    ours = Track(group, group.add_processor("TableUDF", properties))
    (python,) = python_processes(server) - others
    query = {"Database Connection Pooling Service": pool, "SQL Query": "select * from sales"}
    in_java = Track(group, group.add_processor("ExecuteSQL", query))

    def run(track: Track, rows: int = ROWS) -> float:
        request = FlowFile(f"rows\n{rows}\n".encode(), {"filename": "request.csv"})
        seconds, (output,) = track.run([request])
        found = (tuple(each.values()) for each in fastavro.reader(io.BytesIO(output.content)))
        require(
            all(row == sale(n) for n, row in zip(range(rows), found, strict=True)), "wrong rows"
        )
        return seconds

    run(ours, ROWS // 4)
    quarter = peak_megabytes(python)
    seconds = median_seconds({"query_arrow": lambda: run(ours), "ExecuteSQL": lambda: run(in_java)})
    for name, each in seconds.items():
        yield Figure(f"{ROWS:,} rows to Avro: {name}", ROWS / each, "rows/s")
    ratio = seconds["ExecuteSQL"] / seconds["query_arrow"]
    yield Figure(f"{ROWS:,} rows to Avro: query_arrow / ExecuteSQL", ratio, at_least=0.7)
    growth = peak_megabytes(python) / quarter
    yield Figure("Python's peak memory: all rows / a quarter of them", growth, at_most=1.3)
