"""`store.commit()`, with a hold so short or so long that the clock would decide otherwise."""

import pytest

from nifiapi_shim import Runner

PAGES = """
import asyncio, time
def process(broken: int):
    for page in range(store.get("page", 0) + 1, 6):
        yield Message([page, "a"])
        store.insert("page", page)
        time.sleep(0.03)
        yield Message([page, "b"])
        assert page != broken
        store.commit()
"""
ASYNC = PAGES.replace("def ", "async def ").replace("time.sleep", "await asyncio.sleep")
BY_ANOTHER_NAME = PAGES.replace("store.commit()", "getattr(store, 'commit')()")


def payloads(result):
    return [each.json() for each in result["success"]]


def pages(*numbers):
    return [[number, part] for number in numbers for part in "ab"]


@pytest.mark.parametrize(
    ("script", "hold", "broken", "isolation"),
    [
        (PAGES, 60, 4, "In Process"),
        (PAGES, 0.001, 1, "In Process"),
        (PAGES, 1, 4, "Worker"),
        (ASYNC, 0.001, 4, "In Process"),
        (BY_ANOTHER_NAME, 60, 4, "In Process"),
    ],
    ids=["quick", "slow first page", "worker", "async", "by another name"],
)
def test_a_failure_costs_only_the_page_in_hand(monkeypatch, script, hold, broken, isolation):
    monkeypatch.setattr("nifi_udf.kinds.messages.source.HOLD_SECONDS", hold)
    runner = Runner("MessageSource", {"Script": script, "broken": broken, "Isolation": isolation})
    assert payloads(runner.run(triggers=8)) == pages(*range(1, broken))
    runner.properties["broken"] = 0
    assert payloads(runner.run(triggers=11)) == pages(*range(broken, 6))


def test_a_stop_drops_what_was_not_committed(monkeypatch):
    monkeypatch.setattr("nifi_udf.kinds.messages.source.MOST_AFTER_STOP", 5)
    script = """
def process():
    yield Message(store.increment("n"))
    store.commit()
    while True:
        yield Message(store.increment("n"))
"""
    runner = Runner("MessageSource", {"Script": script})
    first, second = runner.run(), runner.run()
    assert payloads(first) + payloads(second) == [1, 2]
    assert "undone back to its last commit" in first.bulletins[0].message


def test_only_a_source_commits():
    runner = Runner("MapUDF", {"Script": "def f(text: str):\n store.commit()\n return text"})
    runner.enqueue()
    assert "is for a MessageSource" in runner.run()["failure"][0].attributes["udf.error.message"]
