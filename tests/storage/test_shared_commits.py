"""A batch's writes to SQLite share commits."""

import contextlib
import sqlite3

import pytest

from nifi_udf.core.errors import Unavailable
from nifi_udf.storage import database
from nifi_udf.storage.backend import Write
from nifi_udf.storage.sqlite import SqliteBackend
from nifiapi_shim.live import wait_for


@pytest.fixture
def path(tmp_path):
    return tmp_path / "keys.sqlite"


@pytest.fixture
def keys(path, monkeypatch):
    monkeypatch.setattr(database, "SHARE_SECONDS", 600)
    with contextlib.closing(SqliteBackend(path)) as keys:
        yield keys


def write(keys, key, delivery=b"input", value=b"value"):
    keys.update(key, delivery, lambda entry, undo: Write(value, None, None))


def committed(path):
    with contextlib.closing(sqlite3.connect(path)) as other:
        return [key for (key,) in other.execute("SELECT key FROM entries")]


def test_writes_are_seen_at_once_and_committed_at_the_end(keys, path):
    with keys.sharing_commits():
        write(keys, "a")
        assert (keys.read("a", b"")[0], committed(path)) == (b"value", [])
    assert committed(path) == ["a"]


def test_waiting_writes_keep_their_order_and_every_method_sees_them(keys, path):
    with keys.sharing_commits():
        for number in range(100):
            keys.update(f"{number % 40:02}", b"input", lambda entry, undo: Write(b"v", None, b"u"))
        keys.update("00", b"input", lambda entry, undo: Write(None, None, None))
        keys.update("01", b"input", lambda entry, undo: Write(None, None, None))
        keys.update("00", b"input", lambda entry, undo: Write(entry or b"anew", None, b"u"))
        expected = [f"{number:02}" for number in range(40) if number != 1]
        assert keys.keys_to_undo(b"input") == expected
        keys.update("40", b"input", lambda entry, undo: Write(b"v", None, b"u"))
        keys.forget([b"input"])
        write(keys, "41")
        assert keys.keys("4") == ["40", "41"]
    assert (keys.read("00", b"input"), keys.keys_to_undo(b"input")) == ((b"anew", None), [])
    assert committed(path) == [*expected, "40", "41"]


def test_a_final_write_does_not_wait(keys, path):
    with keys.sharing_commits():
        write(keys, "a", delivery=b"")
        assert committed(path) == ["a"]


def test_a_slow_call_does_not_hold_the_file(keys, path, monkeypatch):
    monkeypatch.setattr(database, "SHARE_SECONDS", 0.01)
    with keys.sharing_commits():
        write(keys, "a")
        assert wait_for(lambda: committed(path), "the commit", 30) == ["a"]


def test_a_refused_change_keeps_the_waiting_writes(keys, path):
    with keys.sharing_commits():
        write(keys, "a")
        with pytest.raises(ZeroDivisionError):
            keys.update("b", b"input", lambda entry, undo: 1 / 0)
    assert committed(path) == ["a"]


def test_lost_writes_fail_every_batch_that_was_waiting(keys, path):
    with pytest.raises(Unavailable), keys.sharing_commits():  # noqa: PT012
        write(keys, "a")
        with contextlib.suppress(Unavailable), keys.sharing_commits():
            write(keys, "b", value=object())  # which SQLite refuses
    with keys.sharing_commits():
        write(keys, "c")
    assert committed(path) == ["c"]
