"""The scoring example's model, in batches and one by one, against a map with no model."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Figure, Track, median_seconds, require
from nifiapi_shim import FlowFile
from nifiapi_shim.live import Group, Server

FILE = Path(__file__).parents[1] / "examples/scoring/scoring.py"
EXAMPLE = FILE.read_text().replace(', relationships=["review"]', "")  # a Track has one way out
SCRIPTS = {
    "in batches": EXAMPLE,
    "one by one": EXAMPLE.replace("batch=True", "batch=True, batch_size=1"),
    "no model": "def same(payment: dict):\n    return payment",
}
COUNTS = {"in batches": 40_000, "one by one": 2_000, "no model": 40_000}


def measure(server: Server) -> Iterator[Figure]:
    risks: dict[str, list[float]] = {}
    with server.api.root.add_group("models") as group:
        seconds = median_seconds({name: timed(group, name, risks) for name in SCRIPTS})
    alone = risks["one by one"]
    require(risks["in batches"][: len(alone)] == alone, "batches give other scores")
    require(min(alone) < 0.1 < 0.9 < max(alone), "the model tells no payments apart")
    rates = {name: COUNTS[name] / each for name, each in seconds.items()}
    for name, rate in rates.items():
        yield Figure(f"1 KB events: {name}", rate, "FlowFiles/s")
    for name, target in (("one by one", 10), ("no model", 0.7)):
        ratio = rates["in batches"] / rates[name]
        yield Figure(f"1 KB events: in batches / {name}", ratio, at_least=target)


def payment(number: int) -> dict[str, object]:
    features = {"amount": number * 7 % 1000, "hour": number % 24, "distance": number * 13 % 5000}
    lines = [{"sku": f"A-{number}-{n}", "count": n, "note": "x" * 50} for n in range(10)]
    return {"id": number, **features, "lines": lines}


def timed(group: Group, name: str, risks: dict[str, list[float]]) -> Callable[[], float]:
    """Each run leaves its scores in `risks`, in the order of the payments."""
    threshold = {} if name == "no model" else {"threshold": "1"}  # so that all go to success
    processor = group.add_processor("MapUDF", {"Script": SCRIPTS[name], **threshold})
    track, payments = Track(group, processor), list(map(payment, range(COUNTS[name])))

    def run() -> float:
        seconds, outputs = track.run([FlowFile(json.dumps(each).encode(), {}) for each in payments])
        found = sorted((each.json() for each in outputs), key=lambda each: each["id"])
        risks[name] = [each.pop("risk", None) for each in found]
        require(found == payments, "wrong outputs")
        return seconds

    return run
