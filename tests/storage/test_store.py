"""One suite for SQLite and Redis, below the processor."""

import contextlib
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nifi_udf import Reader, UdfError, store
from nifi_udf.core.errors import LimitError, ScriptError, Unavailable
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Outcome
from nifi_udf.kinds.messages.message import Message
from nifi_udf.kinds.messages.topics import record_of
from nifi_udf.storage import scope as module
from nifi_udf.storage.scope import VISITS, Scope, Stores


@pytest.fixture(params=["sqlite", "redis"])
def url(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("redis_server").url
    return f"sqlite://{tmp_path}"


@pytest.fixture
def opener():
    def open_stores(url, identifier="p", *, name="", password="", dry=False):
        values = {"Store URL": url, "Store Name": name, "Store Password": password}
        made = Stores(Settings(values, identifier=identifier), dry=dry)
        return stack.enter_context(contextlib.closing(made))

    with contextlib.ExitStack() as stack:
        yield open_stores


@pytest.fixture
def stores(opener, url):
    return opener(url)


def call(stores, uuid, function, **attributes):
    with Scope(stores, {"uuid": uuid, **attributes}):
        return function()


def fail(stores, uuid, function):
    with pytest.raises(ZeroDivisionError):
        call(stores, uuid, lambda: (function(), 1 / 0))


def value(stores, key):
    with Scope(stores):
        return store.get(key)


def test_values_come_back_as_they_went_in(stores):
    values = ["", "é\0\U0001f600", b"\xff\0", b"", 0, 2**70, 1.5, False, None, [1, {"a": None}]]
    with Scope(stores):
        for each in values:
            store.insert("é\0 key", each)
            found = store.get("é\0 key", "absent")
            assert (found, type(found)) == (each, type(each))
        assert (store.get("é"), store.get("é", 7), "é" in store) == (None, 7, False)
        assert [store.delete("é\0 key"), store.delete("é\0 key")] == [True, False]
        assert [store.insert_if_absent(7, "a"), store.insert_if_absent("7", "b")] == [True, False]
        assert [store.get(7), store.increment("n"), store.increment("n", -3)] == ["a", 1, -2]
        assert store.increment("n", np.int64(5)) == 3


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda: store.insert("k", {1, 2}), TypeError, "JSON values or bytes"),
        (lambda: store.insert("k", float("nan")), TypeError, "JSON values or bytes"),
        (lambda: store.insert("k", [{"7": 1, 7: 1}]), TypeError, "the same as text"),
        (lambda: store.insert(None, 1), TypeError, "A key must be text"),
        (lambda: store.insert("k" * 5000, 1), LimitError, "use a hash"),
        (lambda: store.insert("k", bytes(17 << 20)), LimitError, "16,777,216 bytes"),
        (lambda: store.insert("k", 1, ttl=0), ValueError, "ttl must be"),
        (lambda: store.increment("k", 0.5), TypeError, "whole number"),
        (lambda: (store.insert("k", "x"), store.increment("k")), TypeError, "whole number"),
    ],
)
def test_wrong_use_is_refused(use, error, words):
    with pytest.raises(error, match=words):
        use()


def test_keys_are_listed_by_a_prefix_that_is_only_text(stores):
    names = ["a", "a*", "a*b", "a[", "a\\", "a\U0010ffffz", "ab", "b"]
    with Scope(stores):
        for name in reversed(names):
            store.insert(name, 1)
        store.insert("a* gone", 1, ttl=0.001)
        time.sleep(0.01)
        for prefix in ["", "c", "a?", *names]:
            assert store.keys(prefix) == sorted(e for e in names if e.startswith(prefix))


def test_an_input_that_comes_again_lists_the_keys_of_its_first_try(stores):
    def swap():
        before = store.keys()
        store.delete("old")
        store.insert("new", 1)
        return before, store.keys()

    call(stores, "0", lambda: store.insert("old", 1))
    assert call(stores, "1", swap) == call(stores, "1", swap) == (["old"], ["new"])


def test_expiry(stores):
    with Scope(stores):
        store.insert("gone", 1, ttl=0.3)
        store.insert("kept", 1, ttl=0.3)
        store.insert("kept", 2)
        store.insert("late", 3, ttl=timedelta(days=1))
        store.increment("window", ttl=0.3)
        store.increment("window", ttl=1000)
        time.sleep(0.35)
        assert [store.get(key) for key in ("gone", "kept", "late")] == [None, 2, 3]
        assert (store.insert_if_absent("gone"), store.increment("window")) == (True, 1)


def test_scope_and_persistence(opener, url):
    for identifier, name in [("a", ""), ("b", "both")]:
        first = opener(url, identifier, name=name)
        call(first, "1", lambda: store.insert("k", identifier))  # noqa: B023
        first.close()
    scopes = [("a", ""), ("b", ""), ("c", "both"), ("c", "a")]
    found = [value(opener(url, each, name=name), "k") for each, name in scopes]
    assert found == ["a", None, "b", None]


def test_increment_and_insert_if_absent_are_atomic_across_connections(opener, url):
    def work(task):
        own = opener(url, str(task), name="shared")
        use = lambda n: (store.increment("n"), store.insert_if_absent(n))  # noqa: E731
        return [call(own, str(n), lambda n=n: use(n)) for n in range(40)]

    with ThreadPoolExecutor(4) as pool:
        counts, wins = zip(
            *(each for part in pool.map(work, range(4)) for each in part), strict=True
        )
    assert (sorted(counts), sum(wins)) == (list(range(1, 161)), 40)


def test_a_failed_call_leaves_no_writes(stores):
    call(stores, "1", lambda: [store.insert(key, 1) for key in ("changed", "deleted", "counted")])

    def write():
        store.insert("changed", 2)
        store.insert("changed", 3)
        store.delete("deleted")
        store.increment("counted")
        store.insert_if_absent("new")

    fail(stores, "2", write)
    assert [value(stores, k) for k in ("changed", "deleted", "counted", "new")] == [1, 1, 1, None]


def test_undoing_spares_what_another_task_wrote_meanwhile(stores):
    def write():
        store.increment("n", 10)
        store.insert("k", "same")
        call(stores, "other", lambda: (store.increment("n"), store.insert("k", "same")))
        store.increment("n", 100)

    fail(stores, "1", write)
    assert (value(stores, "n"), value(stores, "k")) == (1, "same")


def by_get():
    is_new = store.get("k") is None
    store.insert("k", time.time())
    return is_new


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize(
    "is_new", [by_get, lambda: store.insert_if_absent("k"), lambda: store.increment("k") == 1]
)
def test_after_a_crash_the_first_of_two_duplicates_still_passes(opener, url, is_new, order):
    crashed = opener(url)
    assert [call(crashed, uuid, is_new) for uuid in "ab"] == [True, False]
    restarted = opener(url)
    assert {uuid: call(restarted, uuid, is_new) for uuid in order} == {"a": True, "b": False}
    assert not call(restarted, "c", is_new)


OPERATIONS = {
    "get": lambda key, n: store.get(key),
    "insert": store.insert,
    "once": store.insert_if_absent,
    "count": store.increment,
    "delete": lambda key, n: store.delete(key),
    "sum": lambda key, n: store.insert(key, store.get(key, 0) + n),
}
STEPS = st.tuples(st.sampled_from(sorted(OPERATIONS)), st.sampled_from("xy"), st.integers(0, 3))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, max_size=5), st.lists(STEPS, max_size=5), st.integers(0, 5), st.uuids())
def test_a_call_that_is_cut_short_and_repeated_writes_once(stores, earlier, steps, cut, unique):
    def run(steps, prefix):
        return [OPERATIONS[name](f"{unique}{prefix}{key}", n) for name, key, n in steps]

    unique = f"{unique}{time.monotonic_ns()}"
    call(stores, f"{unique}0", lambda: (run(earlier, "once"), run(earlier, "twice")))
    expected = call(stores, f"{unique}1", lambda: run(steps, "once"))
    for attempt in (steps[:cut], steps, steps):
        found = call(stores, f"{unique}2", lambda attempt=attempt: run(attempt, "twice"))
    assert found == expected
    for key in "xy":
        assert value(stores, f"{unique}twice{key}") == value(stores, f"{unique}once{key}")


def test_a_repeat_counts_once_and_keeps_later_writes(stores):
    def add(amount):
        store.insert("sum", store.get("sum", 0) + amount)
        return store.increment("n")

    results = [call(stores, uuid, lambda n=n: add(n)) for uuid, n in [("a", 5), ("b", 2), ("a", 5)]]
    assert (results, value(stores, "sum"), value(stores, "n")) == ([1, 2, 1], 7, 2)


@pytest.mark.parametrize("second", [lambda: store.increment("11h"), lambda: store.get("11h")])
def test_a_repeat_undoes_the_keys_that_it_no_longer_touches(stores, second):
    for uuid in "ab":
        call(stores, uuid, lambda uuid=uuid: (store.increment("10h"), store.insert(uuid, 1)))
    for _ in range(2):
        given = call(stores, "a", second)
    assert [value(stores, key) for key in ("10h", "11h", "a", "b")] == [1, given, None, 1]


def test_a_flowfile_that_loops_back_is_no_repeat(stores):
    count = lambda: store.increment("n")  # noqa: E731
    assert [call(stores, "a", count), call(stores, "a", count, **{VISITS: "1"})] == [1, 2]


def test_an_input_whose_undo_records_are_dropped_is_new_again(stores):
    with (scope := Scope(stores, {"uuid": "a"})):
        assert store.insert_if_absent("k")
    assert call(stores, "a", lambda: store.insert_if_absent("k"))
    stores.keys.forget([scope.completed(Outcome([])).store_use.delivery])
    assert not call(stores, "a", lambda: store.insert_if_absent("k"))


def test_validation_reads_but_never_writes(opener, url, stores):
    call(stores, "1", lambda: store.increment("starts"))
    with Scope(opener(url, dry=True)):
        assert (store.increment("starts"), store.get("starts")) == (2, 2)
    assert value(stores, "starts") == 1


def test_the_reader(stores):
    def retain(numbers, seconds):
        for n in numbers:
            stores.topic("t").append([record_of(Message(n, {"n": n}), b"%d" % n)], 5, seconds)

    def batch(*arguments):
        reader.batch_get(*arguments)
        return [message.payload for message in reader]

    retain(range(6), 0.5)
    retain([6, 6], 100)
    with Scope(stores), Reader.connect(topic="t", timeout=0.1) as reader:
        assert [message.attributes for message in reader] == [{"n": n} for n in "34566"]
        assert [batch(2, 0), batch(2, 1), batch(-3, 0), batch(-9, 3), batch(0), batch(1, 5)] == [
            *([3, 4], [4, 5], [6, 6, 5], [4, 3]),
            *([], []),
        ]
        time.sleep(0.5)
        assert batch(9) == [6, 6]
        with pytest.raises(ValueError, match="offset from 0"):
            reader.batch_get(1, -1)


def test_a_thread_without_the_context_is_told_how_to_get_it(stores):
    with Scope(stores), ThreadPoolExecutor() as pool, pytest.raises(UdfError, match="copy_context"):
        pool.submit(store.get, "k").result()


@pytest.mark.parametrize("again", range(2))
def test_each_unit_test_has_an_empty_store_in_memory(again):
    assert [store.increment("n"), store.increment("n")] == [1, 2]


def swallowing():
    with contextlib.suppress(Exception):
        store.insert("k", bytes(100_000))


def test_a_full_redis_keeps_the_input_even_if_the_script_swallows_it(opener, redis_server):
    stores = opener(redis_server.url)
    call(stores, "1", swallowing)
    redis_server.client.config_set("maxmemory", 1)
    with pytest.raises(Unavailable, match="maxmemory"):
        call(stores, "2", swallowing)


def test_a_full_file_keeps_the_input_and_recovers(opener, tmp_path):
    stores = opener(f"sqlite://{tmp_path}")
    with stores.keys._database as db:
        db.execute("PRAGMA max_page_count = 5")
    with pytest.raises(Unavailable, match="full"):
        call(stores, "1", swallowing)
    assert call(stores, "1", lambda: store.increment("k")) == 1


def test_passwords(opener, redis_server):
    plain = f"redis://{redis_server.address}"
    redis_server.client.config_set("requirepass", "hunter2/of-redis")
    assert value(opener(plain, password="hunter2/of-redis"), "k") is None
    with pytest.raises(Unavailable, match=f"{plain} can't be used") as wrong:
        value(opener(plain, password="swordfish"), "k")
    with pytest.raises(ScriptError, match="Store URL must look like") as malformed:
        opener(f"redis://:sword/fish@{redis_server.address}")
    assert "fish" not in f"{wrong.value} {malformed.value}"


def test_another_format_is_refused(opener, tmp_path, redis_server):
    with contextlib.closing(sqlite3.connect(tmp_path / "processor-p.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    redis_server.client.set("nifi-udf:{processor-p}:format", 2)
    for url in (f"sqlite://{tmp_path}", redis_server.url):
        with pytest.raises(Unavailable, match="has format 2"):
            value(opener(url), "k")


def test_writes_up_to_a_mark_can_be_made_final(stores):
    def work():
        transaction = module.current_scope().transaction
        store.insert("early", store.increment("n"))
        transaction.mark()
        store.insert("late", store.increment("n"))
        transaction.forget_to_mark()

    fail(stores, "a", work)
    assert [value(stores, key) for key in ("early", "late", "n")] == [1, None, 1]


def test_a_call_that_outlives_its_run_changes_nothing(opener, url):
    old, new = opener(url), opener(url)

    def linger():
        store.insert("key", "first try")
        old.close()
        call(new, "a", lambda: store.insert("key", "second try"))

    with pytest.raises(Unavailable, match="has stopped"):
        fail(old, "a", linger)  # which would undo the second try's write
    assert call(new, "b", lambda: store.get("key")) == "second try"
