from collections.abc import Iterator

import probe

from nifi_udf import Message, store


def split(key: str):
    yield probe.visit(key)
    yield f"and {key}"


def join(parts: Iterator[str]):
    return probe.visit(".".join(parts))


def hook(job_id):
    probe.visit(job_id)


def check(key: str):
    probe.visit(key)


def process(msg):
    return Message(probe.visit(msg.payload))


def poll():
    prefix, count = (probe.CONTROL / "order").read_text().split()
    first = store.get(prefix, 0)
    for number in range(first, min(first + 7, int(count))):
        store.insert(prefix, number + 1)
        key = f"{prefix}.{number}"
        yield Message(probe.visit(key), {"key": key})
