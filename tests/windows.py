"""A flow around a ReduceUDF with a Window on a real NiFi, and the account of its results."""

import json
import time
from collections import Counter
from datetime import datetime
from uuid import uuid4

from nifiapi_shim import FlowFile
from nifiapi_shim.live import wait_for

NEWEST_FIRST = "org.apache.nifi.prioritizer.NewestFlowFileFirstPrioritizer"
SCRIPT = """
import os
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from nifi_udf import reduce_udf, store


class Event(BaseModel):
    batch: int
    amount: int


@reduce_udf(key="customer")
def total(events: Iterator[Event], key, folder: Path):
    amounts = Counter()
    for event in events:
        amounts[event.batch] += event.amount
    so_far = store.increment(key, amounts.total())
    if (folder / f"fail {key}").exists():
        (folder / f"fail {key}").unlink()
        raise OSError("once")
    while (folder / f"hold {key}").exists():
        (folder / "held").write_text(str(os.getpid()))
        time.sleep(0.1)
    return {"amounts": amounts, "so far": so_far}
"""


class WindowFlow:
    """A port for each of `inputs`, which are options of their connections."""

    def __init__(self, group, folder, seconds, inputs, *, ends=("original",), **options):
        self.api, self.seconds = group.rest, seconds
        properties = {"Script": SCRIPT, "Window": f"{seconds} sec", "folder": str(folder)}
        self.processor = group.add_processor(
            "ReduceUDF", properties, auto_terminate=ends, penaltyDuration="2 sec", **options
        )
        self.entrances = [group.add_input_port(f"in {uuid4()}", remote=True) for _ in inputs]
        self.queues = [
            group.connect(port, self.processor, **{"max_count": 0, "max_size": "0 B"} | each)
            for port, each in zip(self.entrances, inputs, strict=True)
        ]
        self.exit = group.add_output_port(f"out {uuid4()}", remote=True)
        self.results = group.connect(self.processor, self.exit, max_count=0)
        self.others = {
            name: group.connect(self.processor, group.add_funnel(), name, max_count=0)
            for name in {"original", "failure"} - set(ends)
        }
        for port in (*self.entrances, self.exit):
            port.start()
        self.sent = Counter()  # amounts, by key and batch
        self.times = []  # from when to when each batch was on its way

    def send(self, count, keys, more=()):
        """Send a batch in a window of its own, spread over the connections."""
        if self.times:
            last = self.times[-1][1]
            time.sleep(max(0, last - last % self.seconds + self.seconds - time.time()))
        batch, events = len(self.times), list(more)
        for number in range(count):
            content = json.dumps({"batch": batch, "amount": number + 1}).encode()
            events.append(FlowFile(content, {"customer": str(number % keys)}))
            self.sent[str(number % keys), batch] += number + 1
        began = time.time()
        for index, port in enumerate(self.entrances):
            self.api.send(port, events[index :: len(self.entrances)])
        self.times.append((began, time.time()))

    def set_grace(self, grace):
        self.processor.stop()
        self.processor.configure({"Window Grace": grace})
        self.processor.start()

    def queued(self):
        return sum(each.queued for each in self.queues)

    def wait_for_count(self, count):
        """A FlowFile that is on its way to the back of its queue counts twice for a moment."""
        wait_for(lambda: self.queued() == count, f"{count:,} queued FlowFiles", 60)

    def account(self, timeout=120):
        """Every amount counts once, in the window in which it was sent. Gives the results."""
        results, totals = [], Counter()

        def is_through():
            is_empty = not self.queued()
            results.extend(self.api.receive(self.exit))
            return is_empty and not self.results.queued

        wait_for(is_through, "every window", timeout)
        by_group = {(e.attributes["window.start"], e.attributes["reduce.key"]): e for e in results}
        assert len(by_group) == len(results)
        running = Counter()
        for (start, key), result in sorted(by_group.items()):
            start = datetime.fromisoformat(start.replace("Z", "+00:00")).timestamp()
            assert start % self.seconds == 0
            for batch, amount in result.json()["amounts"].items():
                began, ended = self.times[int(batch)]
                assert began - self.seconds < start <= ended
                totals[key, int(batch)] += amount
                running[key] += amount
            assert result.json()["so far"] == running[key]  # so the oldest came first
        assert totals == self.sent
        return results
