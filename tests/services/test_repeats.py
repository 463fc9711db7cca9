"""An input that NiFi delivers again is not its own duplicate."""

import contextlib
import sqlite3

import pytest

from nifi_udf.services.repeats import Repeats
from nifiapi_shim import ControllerService, Runner
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.session import Session
from nifiapi_shim.services.session import ServiceSession
from tests.support import texts

IS_NEW = {
    "put_if_absent": "def is_new(seen, key): return seen.put_if_absent(key, '1')",
    "get and put": """
def is_new(seen, key):
    found = seen.get(key)
    seen.put(key, str(time.time_ns()))
    return not found""",
    "remove": "def is_new(seen, key): return seen.remove(f'ticket {key}')",
}
CALLS = {
    "one": "def f(text: str, seen: Cache): return text if is_new(seen, text[0]) else None",
    "list": "@map_udf(batch=True, batch_size=3)\ndef f(texts: list[str], seen: Cache):\n"
    " return [each if is_new(seen, each[0]) else None for each in texts]",
}


@pytest.fixture
def seen():
    return ControllerService("MapCacheClientService")


@pytest.fixture
def start(runner_of, tmp_path):
    def make(script, inputs, processor="MapUDF", **properties):
        given = {"Function": "f", "Store URL": f"sqlite://{tmp_path}", **properties}
        return runner_of(Runner, script, inputs, processor, **given)

    return make


@pytest.fixture
def journal_rows(tmp_path):
    def count():
        (file,) = tmp_path.glob("journal-*.sqlite")
        with contextlib.closing(sqlite3.connect(file)) as database:
            query = "SELECT (SELECT count(*) FROM inputs) + (SELECT count(*) FROM writes)"
            return database.execute(query).fetchone()[0]

    return count


@pytest.fixture
def lose_commits(mocker):
    """Runs what is queued, and NiFi commits none of it."""

    def run(runner):
        patch = mocker.patch.object(Session, "commit", side_effect=JavaError("IOException", "full"))
        assert runner.run().queued
        mocker.stop(patch)

    return run


@pytest.mark.parametrize("calls", CALLS)
@pytest.mark.parametrize("is_new", IS_NEW)
def test_the_first_of_each_key_passes_after_rollbacks(
    start, seen, lose_commits, journal_rows, is_new, calls
):
    seen.entries.update({f"ticket {key}".encode(): b"1" for key in "abc"})
    runner = start(f"{IS_NEW[is_new]}\n{CALLS[calls]}", ["a1", "b1", "a2", "c1", "b2"], seen=seen)
    lose_commits(runner)
    lose_commits(runner)
    runner.enqueue("c2")

    result = runner.run()

    assert (texts(result["success"]), journal_rows()) == (["a1", "b1", "c1"], 0)
    runner.enqueue("a3")
    assert runner.run().counts["filtered"] == 1


ADD = """
def add(seen, n):
    for _ in range(n):
        seen.put("sum", int(seen.get("sum") or 0) + 1)
    return seen.get("sum")
"""


@pytest.mark.parametrize(
    "function",
    [
        "def f(n: int, seen: Cache): return add(seen, n)",
        "@map_udf(batch=True)\ndef f(ns: list[int], seen: Cache):\n"
        " return [add(seen, n) for n in ns]",
    ],
    ids=["one", "list"],
)
def test_a_sum_counts_each_input_once(start, seen, lose_commits, function):
    runner = start(ADD + function, [1, 2, 3, 4], seen=seen)
    lose_commits(runner)
    runner.properties["Batch Size"] = "3"  # so that a list's inputs come in other company

    assert texts(runner.run()["success"]) == ["1", "3", "6", "10"]
    assert seen.entries == {b"sum": b"10"}


CUT_SHORT = """
def f(text: str, seen: Cache, down: Path):
    if seen.put_if_absent(text[0], "1"):
        if text == "a1" and down.exists():
            raise Unavailable("the kill")
        return text
"""


def test_a_call_that_nifi_dies_in_passes_again(start, seen, mocker, write):
    down = write("down", "")
    runner = start(CUT_SHORT, ["a1"], seen=seen, down=down)
    patch = mocker.patch.object(ServiceSession, "_undo_cache_writes", side_effect=OSError)
    runner.run()
    mocker.stop(patch)
    down.unlink()
    runner.enqueue("a2")

    assert seen.entries == {b"a": b"1"}
    assert texts(runner.run()["success"]) == ["a1"]


def test_a_write_that_was_undone_for_a_dead_python_is_not_replayed(start, seen, mocker, write):
    down = write("down", "")
    runner = start(CUT_SHORT, ["a1", "a2"], seen=seen, down=down, Batch_Size="1")
    patch = mocker.patch.object(Repeats, "forget")
    assert texts(runner.run()["success"]) == ["a2"]
    mocker.stop(patch)
    down.unlink()

    assert texts(runner.run()["filtered"]) == ["a1"]


def test_a_second_try_that_fails_undoes_the_first(start, seen, lose_commits, write):
    script = "def f(text: str, seen: Cache, good: Path):\n"
    script += " return text if seen.put_if_absent(text, '1') and good.read_text() else None"
    runner = start(script, ["a"], seen=seen, good=(good := write("good", "yes")))
    lose_commits(runner)
    good.unlink()

    assert (runner.run().counts["failure"], seen.entries) == (1, {})


def test_a_skipped_row_takes_back_its_replayed_write(start, seen, lose_commits):
    script = """
        @udf(on_error=Skip(AssertionError))
        def f(key: str, ok: int, seen: Cache) -> bool:
            is_new = seen.put_if_absent(key, "1")
            assert ok
            return is_new
    """
    runner = start(script, ["key,ok\na,0\na,1\na,1\n"], "TableUDF", seen=seen)
    lose_commits(runner)

    assert runner.run()["success"][0].text.lower().split()[-2:] == ["a,1,true", "a,1,false"]
    assert seen.entries == {b"a": b"1"}


def test_a_poll_that_nifi_dies_in_gives_its_message_once(start, seen, mocker, write):
    script = """
        def f(seen: Cache, down: Path):
            for key in "ab":
                if seen.put_if_absent(key, "1"):
                    assert not down.exists()
                    yield {"key": key}
    """
    runner = start(script, [], "MessageSource", seen=seen, down=(down := write("down", "")))
    patch = mocker.patch.object(ServiceSession, "_undo_cache_writes", side_effect=OSError)
    runner.run(triggers=1)
    mocker.stop(patch)
    down.unlink()

    assert seen.entries == {b"a": b"1"}
    assert [each.json()["key"] for each in runner.run(triggers=4)["success"]] == ["a", "b"]


INSERT = "crm.execute('insert or ignore into customers values (?, null)', n)"
CLASH = INSERT.replace(" or ignore", "")
FINDS_ITS_ROW = {
    "skip": f"@on_error(Skip(ServiceError))\ndef f(n: int, crm: Database):\n return str({CLASH})",
    "skip in a list": "@map_udf(batch=True, on_error=Skip(ServiceError))\n"
    f"def f(ns: list[int], crm: Database):\n return [{CLASH} for n in ns]",
    "insert": f"@on_error(Skip())\ndef f(n: int, crm: Database):\n if {INSERT}: return str(n)",
    "select": "async def f(n: int, crm: Database):\n"
    f" if not crm.query('select 1 from customers where id = ?', n): {INSERT}; return str(n)",
    "route": "@map_udf(relationships=['old'])\ndef f(n: int, crm: Database):\n"
    f" return Output(relationship='success' if {INSERT} else 'old')",
    "list": "@map_udf(batch=True)\ndef f(ns: list[int], crm: Database):\n"
    f" return [n if {INSERT} else None for n in ns]",
}


@pytest.mark.parametrize("function", FINDS_ITS_ROW)
def test_an_input_that_finds_its_own_row_fails(start, sqlite, lose_commits, function):
    runner = start(FINDS_ITS_ROW[function], [7, 1], crm=sqlite.service)
    lose_commits(runner)

    result = runner.run()

    (failed,) = result["failure"]
    assert (failed.text, failed.attributes["udf.error.type"]) == ("7", "RepeatedInput")
    assert "gave 1 for success" in failed.attributes["udf.error.message"]


def test_a_write_that_is_safe_to_repeat_passes_again(start, sqlite, lose_commits, journal_rows):
    script = f"def f(n: int, crm: Database):\n {INSERT}\n return str(time.time())"
    runner = start(script, [7, 8], crm=sqlite.service)
    lose_commits(runner)

    assert (runner.run().counts["success"], journal_rows()) == (2, 0)
