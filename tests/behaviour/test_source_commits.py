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
IMPORTED_AS = "from nifi_udf import store as kv" + PAGES.replace("store.commit", "kv.commit")
ASSIGNED = "kv = store" + PAGES.replace("store.commit", "kv.commit")
HELPER = """
from nifi_udf import store
def checkpoint(): _save()
def _save(): store.commit()
def other(): return 1
"""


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
        (IMPORTED_AS, 0.001, 1, "In Process"),
        (ASSIGNED, 0.001, 4, "In Process"),
    ],
    ids=["quick", "slow first page", "worker", "async", "imported as", "assigned"],
)
def test_a_failure_costs_only_the_page_in_hand(monkeypatch, script, hold, broken, isolation):
    monkeypatch.setattr("nifi_udf.kinds.messages.source.HOLD_SECONDS", hold)
    runner = Runner("MessageSource", {"Script": script, "broken": broken, "Isolation": isolation})
    assert payloads(runner.run(triggers=8)) == pages(*range(1, broken))
    runner.properties["broken"] = 0
    assert payloads(runner.run(triggers=11)) == pages(*range(broken, 6))


def test_the_commit_may_be_in_a_module_beside_the_script(monkeypatch, write):
    monkeypatch.setattr("nifi_udf.kinds.messages.source.HOLD_SECONDS", 0.001)
    write("paging.py", HELPER)
    script = write("f.py", "import paging" + PAGES.replace("store.commit", "paging.checkpoint"))
    runner = Runner("MessageSource", {"Script File": script, "broken": 2})
    assert payloads(runner.run(triggers=8)) == pages(1)


def test_a_commit_that_the_script_never_reaches_holds_nothing_back(write):
    write("paging.py", HELPER)
    script = write(
        "f.py", "import paging\ndef process():\n while True: yield Message(paging.other())"
    )
    runner = Runner("MessageSource", {"Script File": script})
    assert payloads(runner.run(triggers=3))[:1] == [1]


def test_a_commit_that_does_not_show_is_refused(monkeypatch):
    monkeypatch.setattr("nifi_udf.kinds.messages.source.HOLD_SECONDS", 60)
    script = PAGES.replace("store.commit()", "getattr(store, 'commit')()")
    result = Runner("MessageSource", {"Script": script, "broken": 0}).run()
    assert result.counts == {}
    assert "Write it as store.commit()" in result.bulletins[0].message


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
