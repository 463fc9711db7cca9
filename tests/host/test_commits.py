"""The store keeps an input's undo records for as long as that input can come again."""

import contextlib
import sqlite3
import time

import pytest

from nifiapi_shim import Runner
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.session import Session
from nifiapi_shim.live import wait_for
from nifiapi_shim.live.group import FIFO
from tests.host.canvas import queue_before
from tests.support import texts

COUNT = "def f(text: str): return str(store.increment('count'))"
COUNT_MANY = """
import nifi_udf

@nifi_udf.map_udf(batch=True)
def f(texts: list[str]): return [str(store.increment('count')) for _ in texts]
"""
UNUSED = ["failure", "filtered", "original"]


@pytest.fixture
def store(tmp_path):
    return {"Store URL": f"sqlite://{tmp_path}"}


def undo_records(folder):
    (file,) = folder.rglob("*.sqlite")
    with contextlib.closing(sqlite3.connect(file)) as database:
        return database.execute("SELECT count(*) FROM notes").fetchone()[0]


@pytest.mark.parametrize("isolation", ["In Process", "Worker"])
def test_a_commit_drops_its_undo_records(new_runner, transport, store, tmp_path, isolation):
    properties = {"Script": COUNT, "Transport": transport, "Isolation": isolation, **store}
    runner = new_runner("MapUDF", properties, concurrent_tasks=2)
    for _ in range(30):
        runner.enqueue()
    result = runner.run()
    assert sorted(map(int, texts(result["success"]))) == list(range(1, 31))
    assert (undo_records(tmp_path), result.bulletins) == (0, [])


def test_a_commit_that_fails_keeps_them(transport, store, tmp_path, mocker):
    runner = Runner("MapUDF", {"Script": COUNT, "Transport": transport, **store})
    for _ in range(3):
        runner.enqueue()
    patch = mocker.patch.object(Session, "commit", side_effect=JavaError("IOException", "full"))
    assert (len(runner.run().queued), undo_records(tmp_path)) == (3, 3)
    mocker.stop(patch)
    assert (texts(runner.run()["success"]), undo_records(tmp_path)) == (["1", "2", "3"], 0)


@pytest.mark.nifi
@pytest.mark.parametrize("script", [COUNT, COUNT_MANY], ids=["one", "list"])
def test_an_input_that_nifi_retries_counts_once(nifi_server, group, store, tmp_path, script):
    retry = {"retriedRelationships": ["success"], "retryCount": 2, "penaltyDuration": "1 ms"}
    udf = group.add_processor("MapUDF", {"Script": script, **store}, auto_terminate=UNUSED, **retry)
    queue_before(nifi_server, group, udf, range(3))
    outputs = group.connect(udf, group.add_funnel())
    udf.start()
    outputs.wait_for_count(3)
    udf.stop()
    assert udf.counters()["Calls"] == 9
    assert (sorted(texts(outputs.peek())), undo_records(tmp_path)) == (["1", "2", "3"], 0)


OUTLIVES = """
import pathlib, time

def _wait_for(path):
    while not path.exists():
        time.sleep(0.05)

def f(text: str, folder: pathlib.Path):
    if text == "look":
        return {key: store.get(key) for key in ["undo", "write", "late"]}
    count = store.increment(text)
    if (began := folder / f"{text} began").exists():  # the retry, which has yet to commit
        (folder / f"{text} retried").touch()
        _wait_for(folder / f"{text} checked")
        return [count]
    began.touch()
    _wait_for(folder / f"{text} retried")
    try:
        if text == "write":
            return [store.insert("late", True)]
        raise ValueError("late")
    finally:
        (folder / f"{text} woke").touch()
"""


@pytest.mark.nifi
def test_a_call_that_outlives_terminate_can_neither_write_nor_undo(
    nifi_server, group, store, tmp_path
):
    for _ in range(10):  # beyond ten, processors share a Python process, which Terminate spares
        group.add_processor("MapUDF").disable()
    properties = {"Script": OUTLIVES, "folder": str(tmp_path), **store}
    udf = group.add_processor("MapUDF", properties, auto_terminate=UNUSED)
    outputs = group.connect(udf, group.add_funnel(), prioritizers=[FIFO])
    kept = []
    for count, text in enumerate(["undo", "write", "look"], 1):
        queue_before(nifi_server, group, udf, [text])
        udf.start()
        if text != "look":
            wait_for((tmp_path / f"{text} began").exists, "the call")
            udf.terminate()
            udf.start()
            wait_for((tmp_path / f"{text} woke").exists, "the first call to end")
            time.sleep(0.5)
            kept.append(undo_records(tmp_path))
            (tmp_path / f"{text} checked").touch()
        outputs.wait_for_count(count)
        udf.stop()
    assert kept == [1, 1]
    found = [each.json() for each in outputs.peek()]
    assert found == [[1], [1], {"undo": 1, "write": 1, "late": None}]
