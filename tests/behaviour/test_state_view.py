"""View State and Clear State. A real server's are in tests/messages/test_source_schedule.py."""

import shlex
import sqlite3

import pytest
from typer.testing import CliRunner

from nifi_udf.cli import app
from nifi_udf.core.state import state_folder
from nifiapi_shim import Runner

COUNT = "def f(text: str): return str(store.increment('n'))"


def count(runner):
    runner.enqueue()
    return int(runner.run()["success"][0].text)


def test_clear_state_empties_the_store_and_keeps_a_copy():
    runner = Runner("MapUDF", {"Script": COUNT})
    assert (count(runner), count(runner)) == (1, 2)
    assert runner.state["LOCAL"]["store: n"] == "2"
    runner.state["LOCAL"].clear()
    assert (count(runner), count(runner)) == (1, 2)
    (copy,) = state_folder().glob("stores/*.cleared-*.sqlite")
    assert sqlite3.connect(copy).execute("SELECT key FROM entries").fetchall() == [("n",)]


def test_a_key_that_is_set_by_hand_after_a_clear_stays():
    script = "def f(text: str): return str(store.increment('n') + store.increment('other'))"
    runner = Runner("MapUDF", {"Script": script})
    count(runner)
    where = shlex.split(runner.state["LOCAL"]["store"].partition("nifi-udf store list")[2])
    runner.state["LOCAL"].clear()
    assert CliRunner().invoke(app, ["store", "set", "n", "40", *where]).exit_code == 0
    assert count(runner) == 41 + 1
    runner.state["LOCAL"].clear()
    assert count(runner) == 1 + 1


def test_a_state_that_was_lost_is_no_clear():
    runner = Runner("MapUDF", {"Script": COUNT})
    count(runner)
    runner.state["LOCAL"].clear()
    runner._state._stores["LOCAL"].version = None
    assert count(runner) == 2


@pytest.mark.parametrize("why", ["shared", "redis", "cleared before the upgrade"])
def test_a_clear_that_is_not_safe_is_refused_aloud(why, request):
    where = {"Store Name": "both"} if why == "shared" else {}
    if why == "redis":
        where = {"Store URL": request.getfixturevalue("redis_server").url}
    runner = Runner("MapUDF", {"Script": COUNT, **where})
    count(runner)
    assert ("does NOT empty it" in runner.state["LOCAL"]["store"]) == bool(where)
    for mark in state_folder().glob("stores/*.shown"):
        mark.unlink()
    runner.state["LOCAL"].clear()
    runner.enqueue()
    result = runner.run()
    assert result["success"][0].text == "2"
    assert "Clear State has left the store as it was" in result.bulletins[0].message


def test_the_view_is_short_and_keeps_secrets():
    script = """
def f(text: str, word):
    store.insert("a login", {"access_token": "abc"})
    store.insert("b\\n" + word, [word])
    store.insert("c", bytes(5))
    store.insert("d", "x" * 300)
    for n in range(100):
        store.insert(f"e{n}", n)
    return text
"""
    runner = Runner("MapUDF", {"Script": script, "word": "hunter2hunter2"}, sensitive=["word"])
    runner.enqueue()
    runner.run()
    state = runner.state["LOCAL"]
    assert (len(state), "abc" in state["store: a login"], "hunter" in str(state)) == (51, 0, 0)
    assert (state["store: c"], len(state["store: d"])) == ("(5 bytes)", 203)


def test_a_function_without_a_store_leaves_nothing():
    runner = Runner("MapUDF", {"Script": "def f(text: str): return '1'"})
    count(runner)
    assert (runner.state["LOCAL"], list(state_folder().glob("stores/*"))) == ({}, [])


def test_the_command_in_the_view_reads_and_changes_the_store():
    runner = Runner("MapUDF", {"Script": COUNT})
    count(runner)
    where = shlex.split(runner.state["LOCAL"]["store"].partition("nifi-udf store list")[2])

    def store(*arguments, where=where):
        done = CliRunner().invoke(app, ["store", *arguments, *where])
        return done.exit_code, done.output.strip()

    assert (store("set", "n", "41"), store("set", "other", '"é"')) == ((0, ""), (0, ""))
    assert count(runner) == 42
    assert (store("list"), store("list", "o")) == ((0, "n\nother"), (0, "other"))
    assert (store("get", "n"), store("delete", "n")[0], store("get", "n")[0]) == ((0, "42"), 0, 1)
    assert "must be JSON" in store("set", "n", "text")[1]
    status, message = store("list", where=[*where[:-1], "mistyped"])
    assert (status, f"it has: processor-{where[-1]}" in message) == (2, True)
