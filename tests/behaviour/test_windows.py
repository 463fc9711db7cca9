"""ReduceUDF's Window, on the shim's clock. tests/host/test_window_queues.py has NiFi's queues."""

import json
import textwrap
from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nifiapi_shim import ControllerService, FlowFile, Runner
from nifiapi_shim.chaining import chain
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.windows import Trigger, Windows
from nifiapi_shim.merging import merge
from tests.support import error_of, texts

SCRIPT = """
    import os
    from collections.abc import Iterator
    from pydantic import BaseModel
    from nifi_udf import Output, Skip, Window, reduce_udf, store

    class Order(BaseModel):
        n: int
        shop: int | None = None

    @reduce_udf(key="customer")
    def total(orders: Iterator[Order], key):
        return {"customer": key, "total": sum(order.n + 0 // order.n for order in orders)}

    def bounds(members, window: Window):
        size = sum(each.size for each in members if len(each.attributes["long"]) == each.size)
        return f"{window.start:%M:%S %Z} {window.end:%M:%S} {size}"

    def shop_of(order):
        return os._exit(1) if order.shop == 666 else order.shop

    @reduce_udf(key=shop_of)
    async def by_shop(orders: list[Order], key, label="none"):
        return [key, label, [order.n for order in orders]]

    @reduce_udf(key="customer", relationships=["large"], on_error=Skip(ValueError))
    def route(orders: Iterator[Order], key):
        if key == "refused":
            yield Output(relationship="failure", attributes={"why": "so"})
        for order in orders:
            if order.n:
                yield Output(str(order.n), relationship="large" if order.n > 9 else "success")

    @reduce_udf(key="customer")
    def running(orders: Iterator[Order], key):
        return str(100 // store.increment(key, sum(order.n for order in orders)))
"""


def windowed(function="total", more=(), **options):
    properties = {"Script": textwrap.dedent(SCRIPT), "Function": function, "Window": "1 min"}
    return Runner("ReduceUDF", properties | dict(more), **options)


def order(runner, n, customer="ada", shop=None, **attributes):
    runner.enqueue(json.dumps({"n": n, "shop": shop}), {"customer": customer} | attributes)


def closed(runner):
    runner.clock.advance(minutes=2)
    return runner.run()


def totals(result):
    return [
        (each.attributes["window.start"][14:19], *each.json().values())
        for each in result["success"]
    ]


def test_members_wait_untouched_until_the_grace_is_over():
    runner = windowed()
    runner.clock.advance(59.999)
    order(runner, 1)
    runner.clock.advance(0.001)
    order(runner, 2)
    runner.clock.advance(2.999)
    waiting = runner.run()
    assert (waiting.counts, waiting.bulletins, waiting.provenance) == ({}, [], [])
    runner.clock.advance(0.001)
    result = runner.run()
    assert totals(result) == [("00:00", "ada", 1)]
    assert result["original"] + result.queued == waiting.queued


def test_an_output_describes_its_group():
    runner = windowed()
    for n, customer in (1, "ada"), (2, "bob"), (4, "ada"):
        order(runner, n, customer, path="in/", filename=f"{n}", **{"window.late": "true"})
    result = closed(runner)
    assert totals(result) == [("00:00", "ada", 5), ("00:00", "bob", 2)]
    ada, bob = (each.attributes for each in result["success"])
    assert ada == {
        "window.start": "2030-01-01T00:00:00Z",
        "window.end": "2030-01-01T00:01:00Z",
        "window.failed.members": "0",
        "reduce.key": "ada",
        "reduce.members": "2",
        "customer": "ada",
        "path": "in/",
        "mime.type": "application/json",
        "record.count": "1",
        "udf.name": "total",
    } | {name: ada[name] for name in ("uuid", "filename", "udf.version")}
    assert (ada["filename"], bob["filename"]) == (ada["uuid"], "2")
    assert [each.type for each in result.provenance] == ["JOIN", "JOIN"]
    assert (result.counters["Calls"], len(result["original"])) == (3, 3)


@settings(max_examples=8)
@given(
    st.lists(st.tuples(st.integers(0, 400), st.sampled_from("abc"), st.booleans()), max_size=30),
    st.sampled_from([1, 3]),
)
def test_a_backlog_gives_the_same_windows_as_a_live_run(events, tasks):
    expected = Counter((f"{at // 60:02}:00", key) for at, key, _ in events)
    runner, found = windowed(concurrent_tasks=tasks), []
    start = runner.clock.now
    for number, (at, key, runs) in enumerate(sorted(events)):
        runner.clock.now = start + timedelta(seconds=at)
        order(runner, 1, key)
        found += totals(runner.run()) if runs and number % 4 == 0 else []
    found += totals(closed(runner))
    assert sorted(found) == sorted((*group, count) for group, count in expected.items())
    assert found == sorted(found, key=lambda each: each[0])


def test_the_oldest_goes_first_wherever_it_stands_in_the_queue():
    runner = windowed("bounds", {"Window": "30 sec", "Window Grace": "0 sec"})
    start = runner.clock.now
    for seconds, size in (95, 1), (70, 2), (5, 10_000), (71, 8):
        runner.clock.now = start + timedelta(seconds=seconds)
        runner.enqueue(bytes(size), {"long": "é" * size})
    runner.clock.now = start + timedelta(seconds=90)
    result = runner.run()
    assert texts(result["success"]) == ["00:00 UTC 00:30 10000", "01:00 UTC 01:30 10"]
    assert result["success"][0].attributes["long"] == "é" * 10_000
    runner.clock.advance(30)
    assert texts(runner.run()["success"]) == ["01:30 UTC 02:00 1"]


def test_members_of_any_size_are_read_whole():
    script = """
        from nifi_udf import reduce_udf

        @reduce_udf(key=lambda member: member.text == member.attributes["copy"])
        def same(members, key):
            return [key, [each.size for each in members if each.text == each.attributes["copy"]]]
    """
    runner = Runner("ReduceUDF", {"Script": textwrap.dedent(script), "Window": "1 min"})
    sizes = [0, *range(1, 40_000, 997), 70_000, 3, 200_000, 0]
    for size in sizes:
        text = "".join(map(str, range(size, 2 * size)))[:size]
        runner.enqueue(text, {"copy": text})
    assert [each.json() for each in closed(runner)["success"]] == [[True, sizes]]


def test_a_bad_member_fails_alone_and_a_bad_call_fails_its_key():
    runner = windowed()
    for n, customer in (1, "ada"), ("?", "ada"), (2, ""), (0, "bob"), (3, "bob"), ("?", "cy"):
        order(runner, n, customer)
    result = closed(runner)
    assert totals(result) == [("00:00", "ada", 1)]
    assert result["success"][0].attributes["window.failed.members"] == "3"
    causes = "not a valid Order", "'customer' is empty", "not a valid", "by zero", "by zero"
    assert [each.json()["n"] for each in result["failure"]] == ["?", 2, "?", 0, 3]
    for failed, cause in zip(result["failure"], causes, strict=True):
        assert cause in error_of(failed)[1]
    assert (result.counters["Failures"], len(result["original"])) == (5, 1)

    runner.enqueue(result["failure"][-1].content, result["failure"][-1].attributes)
    again = closed(runner)
    assert totals(again) == [("02:00", "bob", 3)]
    assert not [e for e in again["success"] + again["original"] if "udf.error.type" in e.attributes]


@pytest.mark.parametrize("more", [{}, {"Workers": 2}])
def test_a_key_function_and_expressions(more):
    runner = windowed("by_shop", {"label": "${reduce.key}/${customer}"} | more)
    for n, shop in [(1, 7), (2, None), (3, 8), (4, 7), *([(5, 666)] if more else [])]:
        order(runner, n, "bob" if n == 4 else "ada", shop)
    result = closed(runner)
    assert [each.json() for each in result["success"]] == [[7, "7/", [1, 4]], [8, "8/ada", [3]]]
    assert [error_of(each)[0] for each in result["failure"]] == [
        "ContentError",
        *(["WorkerCrash"] if more else []),
    ]


def test_many_outputs_none_and_skips():
    runner = windowed("route")
    for n, customer in (1, "ada"), (10, "ada"), ("?", "ada"), (0, "quiet"), (1, "refused"):
        order(runner, n, customer)
    result = closed(runner)
    assert (texts(result["success"]), texts(result["large"])) == (["1"], ["10"])
    assert result["large"][0].attributes["reduce.members"] == "2"
    assert [each.json()["n"] for each in result["filtered"]] == ["?", 0]
    assert [each.attributes["why"] for each in result["failure"]] == ["so"]
    assert len(result["original"]) == 4
    assert Counter(each.type for each in result.provenance)["JOIN"] == 1


def test_a_member_that_comes_after_its_window_is_marked():
    runner = windowed()
    start = runner.clock.now
    order(runner, 1)
    closed(runner)
    order(runner, 2)
    runner.clock.now, now = start, runner.clock.now
    order(runner, 4)
    runner.clock.now = now
    result = closed(runner)
    assert totals(result) == [("00:00", "ada", 4), ("02:00", "ada", 2)]
    assert [each.attributes.get("window.late") for each in result["success"]] == ["true", None]
    assert "raise Window Grace" in result.bulletins[0].message


def test_a_commit_that_fails_leaves_no_trace(mocker):
    runner = windowed("running")
    order(runner, 2)
    order(runner, 0, "bob")
    with_fault = mocker.patch.object(Trigger, "_settle", side_effect=JavaError("IOException", ""))
    assert len(closed(runner).queued) == 2
    mocker.stop(with_fault)
    result = runner.run()
    assert texts(result["success"]) == ["50"]
    assert "window.late" not in result["success"][0].attributes
    order(runner, 2)
    assert texts(closed(runner)["success"]) == ["25"]


@pytest.mark.parametrize(
    ("more", "fault", "is_older_late"),
    [
        ({}, "result", False),
        ({}, "_settle", True),
        ({}, "state", True),
        ({"Workers": 1}, "_settle", False),
    ],
)
def test_a_late_member_that_comes_first_in_an_interrupted_window_repeats_no_write(
    mocker, more, fault, is_older_late
):
    runner = windowed("running", more)
    start = runner.clock.now
    runner.clock.advance(90)
    order(runner, 2)
    error = JavaError("IOException", "")
    with_fault = (
        mocker.patch("nifi_udf.host.windows.Progress.advance", side_effect=error)
        if fault == "state"
        else mocker.patch.object(Trigger, fault, side_effect=error)
    )
    assert len(closed(runner).queued) == 1
    mocker.stop(with_fault)
    runner.clock.now = start
    if is_older_late:
        order(runner, 1, "bob")
        runner.clock.advance(65)
        assert texts(runner.run()["success"]) == ["100"]
    runner.clock.now = start + timedelta(seconds=70)
    order(runner, 3)
    assert texts(closed(runner)["success"]) == [str(100 // (2 + 3))]


def test_a_window_past_the_limit_fails_whole_and_others_pass():
    runner = windowed(more={"Max Members": 8})
    for count in (1, 8, 8, 1, 20, 2):
        for _ in range(count):
            order(runner, 1)
        runner.clock.advance(60)
    result = closed(runner)
    assert [total for _, _, total in totals(result)] == [1, 8, 8, 1, 2]
    assert len(result["failure"]) == 20
    assert all("raise Max Members" in error_of(each)[1] for each in result["failure"])
    assert not [each for each in result["success"] if "window.late" in each.attributes]


def test_the_heap_limits_a_window_too(mocker):
    mocker.patch("nifi_udf.host.windows.HEAP_PER_MEMBER", (1 << 30) // 2)
    runner = windowed()
    for _ in range(3):
        order(runner, 1)
    result = closed(runner)
    assert result.counts == {"failure": 3}
    assert "than NiFi's heap allows, 2," in result.bulletins[0].message


def test_a_window_that_waits_for_a_member_out_of_reach_says_so(mocker):
    runner = windowed()
    order(runner, 1)
    held_back = mocker.patch.object(Trigger, "take", return_value=-1)
    assert closed(runner).bulletins == []
    mocker.patch("nifi_udf.host.windows.OVERDUE_MILLISECONDS", -1)  # each run is a new start
    result = runner.run()
    assert (result.counts, len(result.queued)) == ({}, 1)
    assert "Penalty Duration" in result.bulletins[0].message
    mocker.stop(held_back)
    assert totals(runner.run()) == [("00:00", "ada", 1)]


def test_a_member_without_the_attribute_fails_alone():
    runner = windowed()
    runner.enqueue('{"n": 1}')
    order(runner, 2)
    result = closed(runner)
    assert totals(result) == [("00:00", "ada", 2)]
    assert "has no attribute 'customer'" in error_of(result["failure"][0])[1]


def test_a_later_state_is_not_misread():
    runner = windowed()
    runner.state["LOCAL"]["version"] = "2"
    order(runner, 1)
    result = closed(runner)
    assert len(result.queued) == 1
    assert "state has version 2" in result.bulletins[0].message


@pytest.mark.parametrize(
    ("function", "more", "problem"),
    [
        ("total", {"Transport": "Portable"}, "can't collect a Window"),
        ("total", {"Window": "a minute"}, "Window must be a period"),
        ("total", {"Window": "1 ns"}, "whole milliseconds"),
        ("total", {"Window": "999 weeks"}, "at most 366 days"),
        ("bounds", {"Window": None}, "set the property Window"),
    ],
)
def test_validation(function, more, problem):
    (found,) = windowed(function, more).validate()
    assert problem in found


def test_a_nifi_whose_queues_are_out_of_reach_takes_nothing(mocker):
    mocker.patch.object(Windows, "start", side_effect=JavaError("NoSuchFieldException", "gone"))
    runner = windowed()
    order(runner, 1)
    result = closed(runner)
    assert len(result.queued) == 1
    assert "Window doesn't work on this NiFi" in result.bulletins[0].message


def test_an_outage_in_mid_window_repeats_no_write_to_a_database(tmp_path, write):
    script = """
        from pathlib import Path
        from nifi_udf import Database, Unavailable, reduce_udf

        @reduce_udf(key="customer")
        def save(orders, key, ledger: Database, flag: Path):
            if key == "bob" and flag.exists():
                raise Unavailable("down")
            ledger.execute("create table if not exists log (customer text)")
            ledger.execute("insert into log values (?)", key)
            return ledger.query("select count(*) as n from log")[0]
    """
    url = {"Database Connection URL": f"jdbc:sqlite:{tmp_path}/ledger.db"}
    more = {"ledger": ControllerService("DBCPConnectionPool", url), "flag": write("down", "")}
    runner = windowed("save", more | {"Script": textwrap.dedent(script)})
    order(runner, 1)
    order(runner, 1, "bob")
    assert [len(closed(runner).queued) for _ in range(2)] == [2, 2]
    more["flag"].unlink()
    assert totals(runner.run()) == [("00:00", 1), ("00:00", 2)]


KEYED = """
from itertools import islice
from nifi_udf import reduce_udf

@reduce_udf(key=lambda member: member.json())
def by_content(members, key):
    return [key, len(list(members))]

@reduce_udf(key="shop")
def by_attribute(members, key: int):
    return [key, len(list(members))]

def twice(members):
    return [len(list(members)), sum(each.size for each in members)]

def sliced(members):
    sizes = []
    while some := list(islice(members, 2)):
        sizes.append(len(some))
    return sizes
"""


def reduced(function, values, window):
    runner = Runner("ReduceUDF", {"Script": KEYED, "Function": function, "Window": window})
    members = [FlowFile(json.dumps(each).encode(), {"shop": str(each)}) for each in values]
    return chain(members, *([runner] if window else [merge, runner]))[0]


@pytest.mark.parametrize("window", ["1 min", None])
def test_one_result_for_each_key_attribute(window):
    by_content = reduced("by_content", [1, "1", 2], window)["success"]
    by_attribute = reduced("by_attribute", [1, "01", 2], window)["success"]

    assert [each.json() for each in by_content + by_attribute] == [[1, 2], [2, 1]] * 2


def test_a_key_that_is_empty_or_of_another_type_fails_alone():
    (from_function,) = reduced("by_content", [1, ""], "1 min")["failure"]
    empty, text = reduced("by_attribute", [1, "", "x"], "1 min")["failure"]

    assert "the key function gave ''" in from_function.attributes["udf.error.message"]
    assert "its attribute 'shop' is empty" in empty.attributes["udf.error.message"]
    assert "'shop' is not a valid int" in text.attributes["udf.error.message"]


@pytest.mark.parametrize("window", ["1 min", None])
def test_a_second_pass_over_the_members_fails_and_slices_do_not(window):
    failed = reduced("twice", [1, 2, 3], window)["failure"]

    assert "have been read already" in failed[0].attributes["udf.error.message"]
    assert reduced("sliced", [1, 2, 3], window)["success"][0].json() == [2, 1]
