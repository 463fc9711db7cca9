"""A window against MergeContent alone, and how its time and memory follow the member count."""

import functools
import json
import time
from collections import Counter
from collections.abc import Iterator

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
from nifiapi_shim.live import Server
from nifiapi_shim.live.components import Processor

MEMBERS = 10_000
KEYS = 100
WAIT_SECONDS = 10
TOTAL = """
from collections.abc import Iterator
from pydantic import BaseModel
from nifi_udf import reduce_udf

class Order(BaseModel):
    amount: int
    note: str

@reduce_udf(key="customer")
def total(orders: Iterator[Order], key):
    return {"customer": key, "total": sum(order.amount for order in orders)}
"""


class OneWindow(Track):
    """Chooses a Window that holds all the inputs, and has just closed when the timing starts."""

    def reduced(self, events: list[FlowFile]) -> float:
        self._first = time.time_ns() // 1_000_000
        seconds, outputs = self.run(events)
        expected = Counter[str]()
        for amount, event in enumerate(events):
            expected[event.attributes["customer"]] += amount
        found = [tuple(each.json().values()) for each in outputs]
        require(sorted(found) == sorted(expected.items()), "wrong totals")
        return seconds

    def waiting_share(self, events: list[FlowFile]) -> float:
        """The percentage of the time that tasks take while a window is open."""
        (processor,), api = self._processors, self._group.rest

        def busy_seconds() -> float:
            status = api.get(f"flow/{processor.path}/status")["processorStatus"]
            return float(status["aggregateSnapshot"]["tasksDurationNanos"]) / 1e9

        self._entrance.start()
        api.send(self._entrance, events)
        processor.configure({"Window": "1 min", "Window Grace": "1 hour"})
        super()._start(processor)
        time.sleep(2)
        before = busy_seconds()
        time.sleep(WAIT_SECONDS)
        share = 100 * (busy_seconds() - before) / WAIT_SECONDS
        require(self._queues[0].queued == len(events), "members have left the queue")
        processor.stop()
        self._entrance.stop()
        self._queues[0].empty()
        return share

    def _start(self, processor: Processor) -> None:
        last = time.time_ns() // 1_000_000
        lengths = range(last - self._first + 1, 3 * (last - self._first) + 1000)
        end, length = min(
            ((last // each + 1) * each, each)
            for each in lengths
            if self._first // each == last // each
        )
        processor.configure({"Window": f"{length} ms", "Window Grace": "0 sec"})
        time.sleep(max(0, end / 1000 - time.time()))
        super()._start(processor)


def orders(count: int) -> list[FlowFile]:
    note = ("Leave it with the neighbours, please. " * 30)[:990]
    return [
        FlowFile(json.dumps({"amount": n, "note": note}).encode(), {"customer": f"c{n % KEYS}"})
        for n in range(count)
    ]


def measure(server: Server) -> Iterator[Figure]:
    few, many = orders(MEMBERS), orders(10 * MEMBERS)
    one_bin = {
        "Merge Format": "FlowFile Stream, v3",
        "Minimum Number of Entries": str(MEMBERS),
        "Maximum Number of Entries": str(MEMBERS),
    }
    with server.api.root.add_group("windows") as group:
        others = python_processes(server)
        window = OneWindow(group, group.add_processor("ReduceUDF", {"Script": TOTAL}))
        (python,) = python_processes(server) - others
        alone = Track(group, group.add_processor("MergeContent", one_bin))

        share = window.waiting_share(few)  # first: NiFi's total covers only the last five minutes
        yield Figure(f"{MEMBERS:,} events that wait: time in tasks", share, "%", at_most=2)

        def merged() -> float:
            seconds, (output,) = alone.run(few)
            require(len(unpack(output.content)) == MEMBERS, "members are missing")
            return seconds

        reduced = functools.partial(window.reduced, few)
        seconds = median_seconds({"MergeContent": merged, "a window": reduced}, rounds=5)
        for name, each in seconds.items():
            yield Figure(f"{MEMBERS:,} events of 1 KB, {KEYS} keys: {name}", each, "s")
        ratio = seconds["a window"] / seconds["MergeContent"]
        yield Figure("Time: a window / MergeContent alone", ratio, at_most=1)

        peak = peak_megabytes(python)
        (longer,) = median_seconds({"": lambda: window.reduced(many)}, rounds=2).values()
        yield Figure(f"{len(many):,} events: a window", longer, "s")
        yield Figure("Time: ten times the members", longer / seconds["a window"], at_most=12)
        yield Figure(f"{len(many):,} events: Python's peak memory", peak_megabytes(python), "MB")
        yield Figure("Memory: ten times the members", peak_megabytes(python) / peak, at_most=1.5)
