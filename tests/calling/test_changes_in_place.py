"""A function may change its arguments, or what it has given, with no effect on other results."""

import json
import threading
from collections import Counter, namedtuple
from dataclasses import dataclass

import pydantic
import pytest

from nifi_udf.core.copies import as_yielded, copied
from nifiapi_shim import Runner

PRELUDE = """
from typing import Annotated
import numpy as np, pandas as pd, pyarrow as pa
from nifi_udf import *

AGAIN, CALLS = [Retry(ConnectionError, max_attempts=2)], []
N, LISTS = pa.schema({"n": pa.float64()}), pa.schema({"n": pa.list_(pa.int64())})

def down_once():
    CALLS.append(None)
    if len(CALLS) == 1:
        raise ConnectionError
"""
TABLES = {
    "a row's retry": (
        """
@udf(on_error=AGAIN)
def n(items: list) -> int:
    items.append(0); down_once(); return len(items)
""",
        [2, 2],
    ),
    "a scalar function's retry": (
        """
@scalar_udtf(output_schema=N, on_error=AGAIN)
def n(items):
    items.append(0); down_once(); yield {"n": len(items)}
""",
        [2, 2],
    ),
    "one list for all rows": (
        """
SO_FAR = []
@udf
def n(a: int) -> list[int]:
    SO_FAR.append(a); return SO_FAR
""",
        [[1], [1, 2]],
    ),
    "one dict for all children": (
        """
@scalar_udtf(output_schema=N)
def n(a: int):
    row = {}
    for row["n"] in a, -a:
        yield row
""",
        [1, -1, 2, -2],
    ),
    "one list in all children": (
        """
@scalar_udtf(output_schema=LISTS)
def n(a: int):
    so_far = []
    for each in a, -a:
        so_far.append(each); yield (so_far,)
""",
        [[1], [1, -1], [2], [2, -2]],
    ),
    "one array for all batches": (
        """
OUT = np.zeros(1)
@udf(batch_size=1)
def n(a: pa.Array):
    return pa.array(np.multiply(a.to_numpy(), 10, out=OUT))
""",
        [10, 20],
    ),
    "one frame for all partitions": (
        """
FRAME = pd.DataFrame({"n": [0.0]})
@udtf(partition_by="a", output_schema=N)
def n(rows: pa.Table):
    FRAME.loc[0, "n"] = rows["a"][0].as_py()
    return FRAME
""",
        [1, 2],
    ),
    "one frame for all results": (
        """
@udtf
def n(rows: pa.Table):
    frame = pd.DataFrame({"n": [0.0], "note": [None]})
    for _ in range(3):
        frame.loc[0, "n"] += 1
        yield frame
""",
        [1, 2, 3],
    ),
    "one frame for all of a scalar function's results": (
        """
@scalar_udtf(output_schema=N, batch=True)
def n(a, __source_row_id):
    frame = pd.DataFrame({"__source_row_id": [0], "n": [0.0]})
    for _ in range(3):
        frame.loc[0, "n"] += 1
        yield frame
""",
        [1, 2, 3],
    ),
}
STEPS = """
Order = Annotated[dict, StepParameter(content=True)]

@step_object
class Steps:
    @step_function("00000001-0000-0000-0000-00000000000a")
    def read(order: Order): return order
    @step_function("00000002-0000-0000-0000-00000000000a")
    def fee(order: Order):
        order["total"] += 5
        down_once()
    @step_function("00000003-0000-0000-0000-00000000000a")
    @on_error(*AGAIN)
    def retried_fee(order: Order): Steps.fee(order)
    @step_function("00000004-0000-0000-0000-00000000000a", type="fork")
    def halves(order: Order):
        for _ in range(2):
            order["total"] //= 2
            yield order
    @step_function("00000005-0000-0000-0000-00000000000a")
    def counted_fee(order: Order):
        store.increment("fees")
        Steps.fee(order)
"""


@pytest.mark.parametrize(("script", "expected"), TABLES.values(), ids=TABLES)
def test_in_a_table(script, expected):
    runner = Runner("TableUDF", {"Script": PRELUDE + script, "Function": "n"})
    runner.enqueue('[{"a": 1, "items": [7]}, {"a": 2, "items": [8]}]', {"filename": "in.json"})
    assert [row["n"] for row in runner.run()["success"][0].json()] == expected


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"stepId": "fee", "retryLimit": 1}, {"total": 105}),
        ({"stepId": "retried_fee"}, {"total": 105}),
        ({"stepId": "fee", "nextStepOnError": "SORRY"}, {"total": 100}),
        ({"stepId": "halves"}, [{"total": 50}, {"total": 25}]),
    ],
)
def test_in_a_pipeline(second, expected):
    steps = [
        {"id": "A", "stepId": "read", "nextStepId": "B"},
        {"id": "B", **second},
        {"id": "SORRY", "stepId": "read", "params": [{"name": "order", "value": "@A"}]},
    ]
    pipeline = json.dumps({"steps": steps})
    runner = Runner("StepGroup", {"Script": PRELUDE + STEPS, "Pipeline": pipeline})
    runner.enqueue('{"total": 100}')
    assert runner.run()["success"][0].json() == expected


@pytest.mark.parametrize("method", ["serial", "parallel"])
def test_a_forks_items_are_changed_once_in_the_result_that_holds_them(method):
    params = [
        {"name": "forkByValues", "value": "@A.lines"},
        {"name": "forkMethod", "value": method},
    ]
    steps = [
        {"id": "A", "stepId": "read", "nextStepId": "FORK"},
        {"id": "FORK", "type": "fork", "params": params, "nextStepId": "B"},
        {"id": "B", "stepId": "counted_fee", "retryLimit": 1},
    ]
    pipeline = json.dumps({"steps": steps, "stepGroupResult": "@A.lines"})
    runner = Runner("StepGroup", {"Script": PRELUDE + STEPS, "Pipeline": pipeline})
    runner.enqueue('{"lines": [{"total": 10}, {"total": 20}]}')
    assert runner.run()["success"][0].json() == [{"total": 15}, {"total": 25}]


@pytest.mark.parametrize(
    ("make", "take"),
    [
        ("Cart()", "it.items.pop()"),
        ("SimpleNamespace(items=[1, 2])", "it.items.pop()"),
        ("deque([1, 2])", "it.pop()"),
        ("io.BytesIO(b'2')", "int(it.read())"),
        ("np.array([1])", "int(np.add(it, 1, out=it)[0])"),
        ("iter([1, 2])", "sum(it) - 1"),
        ("0", "given.update(n=given.get('n', 1) + 1) or given['n']"),
    ],
)
def test_a_second_try_finds_a_named_result_as_the_first_did(make, take):
    script = f"""
import io
from collections import deque
from types import SimpleNamespace

class Cart:
    def __init__(self): self.items = [1, 2]

@step_object
class Steps:
    @step_function("00000001-0000-0000-0000-00000000000a")
    def make(): return PipelineStepResponse(None, {{"it": {make}}})
    @step_function("00000002-0000-0000-0000-00000000000a")
    def take(it, context: PipelineContext):
        given = context.globals
        taken = {take}
        down_once()
        return taken
"""
    steps = [
        {"id": "A", "stepId": "make", "nextStepId": "B"},
        {
            "id": "B",
            "stepId": "take",
            "params": [{"name": "it", "value": "#A.it"}],
            "retryLimit": 1,
        },
    ]
    pipeline = json.dumps({"steps": steps})
    runner = Runner("StepGroup", {"Script": PRELUDE + script, "Pipeline": pipeline})
    runner.enqueue("")
    assert runner.run()["success"][0].text == "2"


def test_a_copy_keeps_types_and_cycles_and_shares_what_is_no_data():
    @dataclass(frozen=True, slots=True)
    class Box:
        items: list

    class Model(pydantic.BaseModel):
        items: list

    items, lock = [1], threading.Lock()
    value = [Box(items), Model(items=[1]), namedtuple("Pair", "a b")(items, lock), Counter("a")]
    value.append(value)
    box, model, pair, counter, cycle = copy = copied(value)
    items.append(2), value[1].items.append(2), value[3].update("a")
    assert (box, model, counter.most_common()) == (Box([1]), Model(items=[1]), [("a", 1)])
    assert (pair.a is box.items, pair.b is lock, cycle is copy) == (True, True, True)


def test_items_that_stay_as_they_were_yielded_are_the_very_objects():
    @dataclass(eq=False)
    class Line:
        sku: str

    lines = [{"sku": "A"}, {"line": Line("B")}]
    assert list(map(id, as_yielded(iter(lines)))) == list(map(id, lines))
