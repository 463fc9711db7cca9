"""Message scripts against MapUDF, on the same work."""

import itertools
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Figure, Track, median_seconds, require
from nifi_udf import store
from nifi_udf.core.settings import Settings
from nifi_udf.storage.scope import Scope, Stores
from nifiapi_shim import FlowFile
from nifiapi_shim.live import Group, Server

COUNT = 20_000
MAP = """
def mark(order: dict):
    return {**order, "seen": True}
"""
PROCESS = """
def process(msg):
    msg.payload = {**msg.payload, "seen": True}
    return msg
"""
LOOP = """
from workflow import Consumer, Producer

consumer, producer = Consumer.connect(), Producer.connect()
for msg in consumer:
    msg.payload = {**msg.payload, "seen": True}
    producer.produce(msg)
    consumer.ack(msg)
"""
STORING = """
def process(msg):
    store.insert(f"order {msg.payload['id']}", msg.payload["id"])
    msg.payload = {**msg.payload, "seen": True}
    return msg
"""


def measure(server: Server) -> Iterator[Figure]:
    with server.api.root.add_group("messages") as group, tempfile.TemporaryDirectory() as folder:
        shared = {"Store URL": f"sqlite://{Path(folder)}", "Store Name": "benchmark"}
        last_ids: list[int] = []
        seconds = median_seconds(
            {
                "MapUDF": timed(group, "MapUDF", {"Script": MAP}, []),
                "process": timed(group, "MessageTransform", {"Script": PROCESS}, []),
                "loop": timed(group, "MessageTransform", {"Script": LOOP}, []),
                "store": timed(group, "MessageTransform", {"Script": STORING, **shared}, last_ids),
            }
        )
        stores = Stores(Settings(shared))
        with Scope(stores):
            require(all(store.get(f"order {n}") == n for n in last_ids), "writes are missing")
        stores.close()
    for name, each in seconds.items():
        yield Figure(f"1 KB JSON: {name}", COUNT / each, "FlowFiles/s")
    for name, target in (("process", 0.8), ("loop", 0.5), ("store", 0.5)):
        ratio = seconds["MapUDF"] / seconds[name]
        yield Figure(f"1 KB JSON: {name} / MapUDF", ratio, at_least=target)


def order(number: int) -> dict[str, object]:
    lines = [{"sku": f"A-{number}-{n}", "count": n, "note": "x" * 55} for n in range(10)]
    return {"id": number, "lines": lines}


def timed(
    group: Group, processor: str, properties: dict[str, str], ids: list[int]
) -> Callable[[], float]:
    """Each run has new orders, and leaves their numbers in `ids`."""
    track, numbers = Track(group, group.add_processor(processor, properties)), itertools.count()

    def run() -> float:
        ids[:] = itertools.islice(numbers, COUNT)
        seconds, outputs = track.run([FlowFile(json.dumps(order(n)).encode(), {}) for n in ids])
        found = sorted((each.json() for each in outputs), key=lambda each: each["id"])
        require(found == [order(n) | {"seen": True} for n in ids], "wrong outputs")
        return seconds

    return run
