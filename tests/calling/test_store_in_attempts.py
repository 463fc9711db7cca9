"""No result rests on a write that was undone."""

import json
import textwrap
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nifi_udf.calling.batch import InProcess
from nifi_udf.core.errors import Unavailable
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Span, Spool
from nifi_udf.core.udf import Input
from nifi_udf.kinds.map import MAP
from nifiapi_shim import Runner
from tests.support import texts


def run(processor, script, inputs, properties=()):
    runner = Runner(processor, {"Script": textwrap.dedent(script), **dict(properties)})
    for content in inputs:
        runner.enqueue(content, {"filename": "in.jsonl"})
    return runner.run()


NUMBER = """
    import asyncio, time

    {} def number(text: str):
        taken = store.increment("invoice")
        {}(0.01)
        if text == "bad":
            raise ValueError(text)
        return str(taken)
"""


@pytest.mark.parametrize(
    ("words", "properties"),
    [
        (("async", "await asyncio.sleep"), {}),
        (("async", "await asyncio.sleep"), {"Workers": "2", "Concurrent Calls": "4"}),
        (("", "time.sleep"), {"Workers": "2"}),
    ],
)
def test_overlapping_calls_take_each_number_once(words, properties):
    script = NUMBER.format(*words).replace("     def", "    def")
    result = run("MapUDF", script, ["ok", "bad", "ok", "ok"] * 12, properties)
    assert sorted(map(int, texts(result["success"]))) == list(range(1, 37))
    assert texts(result["failure"]) == ["bad"] * 12


def test_a_copy_takes_the_place_of_an_original_that_fails():
    script = """
        import asyncio

        async def first(order: dict):
            if store.insert_if_absent(order["id"]):
                await asyncio.sleep(0.01)
                return order["note"]
    """
    orders = [{"id": 1}, {"id": 1, "note": "a"}, {"id": 1, "note": "b"}, {"id": 2, "note": "c"}]
    result = run("MapUDF", script, map(json.dumps, orders))
    assert texts(result["success"]) == ["a", "c"]
    assert (len(result["failure"]), len(result["filtered"])) == (1, 1)


def test_a_list_of_keys_misses_none_that_a_failed_call_had_deleted():
    script = """
        import asyncio

        store.insert("open 7", True)
        deleted, listed = asyncio.Event(), asyncio.Event()

        async def f(text: str):
            if text == "bad":
                store.delete("open 7")
                deleted.set()
                await listed.wait()
                raise ValueError(text)
            if text == "list":
                await deleted.wait()
                listed.set()
            return store.keys("open")
    """
    result = run("MapUDF", script, ["first", "bad", "list"])
    assert [each.json() for each in result["success"]] == [["open 7"]] * 2


def test_the_copy_of_an_input_that_kills_its_worker_passes():
    script = """
        import os

        def first(text: str):
            if store.insert_if_absent("order"):
                return os._exit(1) if text == "fatal" else text
    """
    result = run("MapUDF", script, ["fatal", "copy"], {"Isolation": "Worker"})
    assert (texts(result["failure"]), texts(result["success"])) == (["fatal"], ["copy"])


APPEND = """
import asyncio
from nifi_udf import Retry, map_udf

tries = set()

@map_udf(on_error=Retry(OSError, delay=0))
async def append(plan: dict):
    before = store.get("list", [])
    store.insert("list", [*before, plan["name"]])
    taken = store.increment("count")
    for _ in range(plan["waits"]):
        await asyncio.sleep(0)
    store.insert(f"done {plan['name']}", True)
    if plan["end"] == "fail":
        raise ValueError
    if plan["end"] == "retry" and plan["name"] not in tries:
        tries.add(plan["name"])
        raise OSError
    return [plan["name"], taken, before]
"""


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from(["ok", "fail", "retry"]), st.integers(0, 40)), min_size=1)
)
def test_overlapping_calls_give_what_some_order_of_single_calls_would(tmp_path_factory, plans):
    folder = tmp_path_factory.mktemp("store")
    properties = Settings({"Script": APPEND, "Store URL": f"sqlite://{folder}"})
    contents = [{"name": n, "end": end, "waits": waits} for n, (end, waits) in enumerate(plans)]
    contents.append({"name": len(plans), "end": "ok", "waits": 0})
    inputs = [Input(FlowFile(json.dumps(each), {"uuid": str(each)}), {}) for each in contents]
    with (
        mock.patch("nifi_udf.calling.batch.BATCH_SECONDS", 1e9),
        MAP.load(properties, {}) as udf,
        Spool((folder / "out").open("w+b")) as spool,
    ):
        executor = InProcess(udf, properties)
        outcomes = [*executor.run(inputs[:-1], spool).values(), executor.run(inputs[-1:], spool)[0]]
        executor.close()
        spool.flush()
        emissions = [each for outcome in outcomes for each in outcome.emissions]
        results = [json.loads(Span(spool.file, e.offset, e.size).read()) for e in emissions]
        done = [n for n in range(len(inputs)) if udf.stores.outside_calls.read(f"done {n}")]
    assert [name for name, _, _ in results] == done
    assert done == [each["name"] for each in contents if each["end"] != "fail"]
    results.sort(key=lambda result: result[1])
    order = [name for name, _, _ in results]
    assert [each[1:] for each in results] == [[n + 1, order[:n]] for n in range(len(order))]


def test_a_terminated_call_neither_writes_nor_undoes(tmp_path):
    script = "def f(text: str):\n store.insert('a', 1)\n open(text, 'x').close()\n return 1 / 0"
    properties = Settings({"Script": script})
    for code in (script, script.replace("return", "store.insert('a', 2)\n return")):
        mark = tmp_path / str(len(code))
        item = Input(FlowFile(str(mark), {"uuid": mark.name}), {})
        with MAP.load(Settings({"Script": code}), {}) as udf:
            with pytest.raises(Unavailable, match="has stopped"):
                InProcess(udf, properties).run([item], Spool(None), mark.exists)
            assert udf.stores.outside_calls.read("a").value == b"j1"


TABLE = """
    import pyarrow as pa
    from nifi_udf import Retry, Skip, scalar_udtf

    SCHEMA = pa.schema({"n": pa.int64()})
"""


def test_a_skipped_row_is_undone_and_its_neighbours_are_not():
    script = f"""{TABLE}
    @scalar_udtf(output_schema=SCHEMA, on_error=Skip(KeyError))
    def count(id):
        yield (store.increment("rows"),)
        dict(a=1, b=2)[id]
    """
    result = run("TableUDF", script, ['{"id": "a"}\n{"id": "?"}\n{"id": "b"}\n'])
    assert [json.loads(row)["n"] for row in result["success"][0].text.splitlines()] == [1, 2]


def test_each_half_of_a_failed_batch_starts_clean():
    script = f"""{TABLE}
    @scalar_udtf(output_schema=SCHEMA, batch=True, on_error=Skip(ValueError))
    def count(id, __source_row_id):
        numbers = [store.increment("rows") for _ in id]
        if 0 in id.to_pylist():
            raise ValueError
        return pa.table({{"__source_row_id": __source_row_id, "n": numbers}})
    """
    rows = "".join(f'{{"id": {n % 4}}}\n' for n in range(1, 10))
    (output,) = run("TableUDF", script, [rows])["success"]
    assert [json.loads(row)["n"] for row in output.text.splitlines()] == list(range(1, 8))


STEPS = """
    import time
    from nifi_udf import step_function, step_object

    tried = set()

    @step_object
    class Steps:
        @step_function("00000000-0000-0000-0000-000000000001")
        def number(item: int = 0):
            taken = store.increment("n")
            time.sleep(0.02)
            if item not in tried and item % 2 == 0:
                tried.add(item)
                raise OSError
            return taken
"""
TAKE = {"id": "take", "stepId": "number", "retryLimit": 1}
FORK = {
    "id": "fork",
    "type": "fork",
    "nextStepId": "take",
    "params": [
        {"name": "forkByValues", "value": [0, 1, 2, 3]},
        {"name": "forkMethod", "value": "parallel"},
    ],
}
IN_FORK = TAKE | {"params": [{"name": "item", "value": "@fork"}], "nextStepId": "join"}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([TAKE], 1),
        ([{"id": "first", "stepId": "number", "nextStepOnError": "take"}, TAKE], 1),
        ([FORK, IN_FORK, {"id": "join", "type": "join"}], [1, 2, 3, 4]),
    ],
    ids=["retryLimit", "nextStepOnError", "parallel fork"],
)
def test_a_pipeline_goes_on_without_a_failed_step_s_writes(steps, expected):
    result = run("StepGroup", STEPS, [""], {"Pipeline": json.dumps({"steps": steps})})
    assert [each.json() for each in result["success"]] == [expected]


GATHER = """
import asyncio
from nifi_udf import *

DOWN = [True]

async def _amount(number):
    if number == 1 and DOWN and DOWN.pop():
        raise ConnectionError
    await asyncio.sleep(0.05)
    return number if store.insert_if_absent(number) else 0

async def _total():
    return [sum(await asyncio.gather(_amount(1), _amount(2)))]
"""
TOTALS = {
    "retry": "@map_udf(on_error=Retry(delay=0))\nasync def f(_): return await _total()",
    "next input": "async def f(_): return await _total()",
    "list": "@map_udf(batch=True, on_error=Retry(delay=0))\n"
    "async def f(all): return [await _total() for _ in all]",
}


@pytest.mark.parametrize("name", TOTALS)
def test_a_task_that_outlives_its_failed_attempt_cant_write(name):
    settings = {"Script": GATHER + TOTALS[name], "Concurrent Calls": "1"}
    runner = Runner("MapUDF", settings)
    for _ in range(2):
        runner.enqueue()
    assert runner.run()["success"][0].json() == [3]
