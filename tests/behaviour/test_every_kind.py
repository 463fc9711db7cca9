"""Every kind of function has the same rules for errors, retries, the store and `async`."""

import json
from typing import NamedTuple

import pytest

from nifiapi_shim import FlowFile
from nifiapi_shim.merging import merge
from tests.support import error_of

# Each call takes a number from the store, writes it down, and then does the next thing in PLAN.
SCRIPT = """
import asyncio
from nifi_udf import *

PLAN = iter({plan})
POLICY = [Retry(OSError, delay=0), Skip(KeyError)]
_active = set()

def _work():
    with open({log!r}, "a") as log:
        print(store.increment({log!r}), len(_active), file=log)
    if error := next(PLAN, None):
        raise error("on purpose")

async def _work_async():
    _active.add(task := asyncio.current_task())
    try:
        await asyncio.sleep(0.05)
        _work()
    finally:
        _active.remove(task)

{function}
"""
ARROW = (
    'import pyarrow as pa\nOUT = dict(output_schema=pa.schema({"n": "int64"}), on_error=POLICY)\n'
)
STEP = """
@step_object
class Steps:
    @on_error(*POLICY)
    @step_function("00000000-0000-0000-0000-000000000001")
    DEF f():
        WORK
"""
GROUP = merge([FlowFile(b"1", {"k": "a", "filename": "a"})]).content


class Kind(NamedTuple):
    processor: str
    function: str
    content: bytes = b"1"
    properties: tuple = ()


KINDS = {
    "map": Kind("MapUDF", "@map_udf(on_error=POLICY)\nDEF f(n: int):\n WORK\n return 'x'"),
    "generator": Kind("MapUDF", "@map_udf(on_error=POLICY)\nDEF f(n: int):\n yield 'x'\n WORK"),
    "reduce": Kind(
        "ReduceUDF", "@reduce_udf(on_error=POLICY)\nDEF f(m):\n WORK\n return 'x'", GROUP
    ),
    "reduce by key": Kind(
        "ReduceUDF", "@reduce_udf(key='k', on_error=POLICY)\nDEF f(m):\n WORK\n yield 'x'", GROUP
    ),
    "row": Kind(
        "TableUDF", f"{ARROW}@scalar_udtf(**OUT)\nDEF f(k):\n yield (1,)\n WORK", b"k\n1\n"
    ),
    "batch of rows": Kind(
        "TableUDF", f"{ARROW}@scalar_udtf(batch=True, **OUT)\nDEF f(k):\n WORK", b"k\n1\n"
    ),
    "partition": Kind(
        "TableUDF", f"{ARROW}@udtf(partition_by='k', **OUT)\nDEF f(source):\n WORK", b"k\n1\n"
    ),
    "table": Kind("TableUDF", f"{ARROW}@udtf(**OUT)\nDEF f(source):\n WORK", b"k\n1\n"),
    "transform": Kind(
        "MessageTransform", "@on_error(*POLICY)\nDEF process(msg):\n WORK\n yield msg"
    ),
    "action": Kind("MessageAction", "@on_error(*POLICY)\nDEF process(msg):\n WORK"),
    "pre-flow": Kind("PreFlowUDF", "@on_error(*POLICY)\nDEF f():\n WORK"),
    "checkpoint": Kind("CheckpointUDF", "@on_error(*POLICY)\nDEF f(n: int):\n yield ''\n WORK"),
    "post-flow": Kind("PostFlowUDF", "@on_error(*POLICY)\nDEF f():\n WORK", b""),
    "step": Kind("StepGroup", STEP, properties=(("Function", "f"),)),
    "pipeline": Kind(
        "StepGroup",
        STEP,
        properties=(("Pipeline", json.dumps({"steps": [{"id": "a", "stepId": "f"}]})),),
    ),
}
SOURCE = Kind("MessageSource", "@on_error(*POLICY)\nDEF process():\n yield {}\n WORK")


@pytest.fixture
def start(new_runner, tmp_path):
    """Gives a kind's runner with its inputs queued, and a function that reads its log."""
    log = tmp_path / "log"

    def make(kind, is_async, plan, inputs, properties=()):
        function = kind.function.replace("DEF", "async def" if is_async else "def")
        function = function.replace("WORK", "await _work_async()" if is_async else "_work()")
        script = SCRIPT.format(plan=plan, log=str(log), function=function)
        properties = dict([*kind.properties, *properties], Script=script)
        if kind.processor.endswith("FlowUDF"):
            properties["Output Folder"] = str(tmp_path / "jobs")
        runner = new_runner(kind.processor, properties)
        for _ in range(inputs):
            runner.enqueue(kind.content, {"filename": "in.csv"})
        return runner, lambda: [tuple(map(int, n.split())) for n in log.read_text().splitlines()]

    return make


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize(
    ("backend", "is_async"),
    [("shim", False), ("shim", True), pytest.param("nifi", True, marks=pytest.mark.nifi)],
)
def test_a_failed_attempt_leaves_nothing_and_the_policy_decides(start, name, is_async):
    kind = KINDS[name]
    is_table = kind.processor == "TableUDF"
    one_at_a_time = [] if is_table else [("Concurrent Calls", "1")]
    runner, log = start(kind, is_async, "[OSError, None, KeyError, ValueError]", 4, one_at_a_time)
    result = runner.run()
    assert [number for number, _ in log()] == [1, 1, 2, 2, 2]
    # A merged FlowFile isn't skipped for one of its keys, so both are on failure.
    skipped, failed = *result["skipped" if is_table else "filtered"], *result["failure"]
    assert len(result["failure"]) == 1 + (name == "reduce by key")
    assert error_of(skipped)[::2] == ("KeyError", "Script:13")
    place = " (in line 2)" if name == "row" else ""
    assert error_of(failed) == ("ValueError", f"on purpose{place}", "Script:13")
    assert failed.content == kind.content
    assert len(result["success"]) == 2 + is_table  # a table leaves without its skipped rows


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("backend", ["shim"])
def test_a_poll_is_an_attempt_too(start, is_async):
    runner, log = start(SOURCE, is_async, "[OSError, None, KeyError, ValueError]", 0)
    result = runner.run(triggers=4)
    assert [number for number, _ in log()] == [1, 1, 2, 2, 2]
    assert len(result["success"]) == 2
    assert [(each.level, each.message.count("on purpose") > 0) for each in result.bulletins] == [
        ("WARN", True),
        ("ERROR", True),
    ]


@pytest.mark.parametrize("name", [n for n, kind in KINDS.items() if kind.processor != "TableUDF"])
@pytest.mark.parametrize("backend", ["shim"])
def test_async_calls_overlap(start, name):
    runner, log = start(KINDS[name], True, "[]", 4)
    assert len(runner.run()["success"]) == 4
    assert max(active for _, active in log()) > 1


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("backend", ["shim"])
def test_failing_on_purpose_undoes_the_call_whatever_the_policy(start, name):
    kind = KINDS[name]
    give = "yield" if "yield" in kind.function else "return"
    indent = kind.function.split("WORK")[0].rpartition("\n")[2]
    reject = f"WORK\n{indent}{give} Output(relationship='failure', attributes={{'why': 'late'}})"
    function = kind.function.replace("WORK", reject).replace("POLICY)", "[Retry(), Skip()])")
    runner, log = start(kind._replace(function=function), False, "[]", 2)
    result = runner.run()
    assert [number for number, _ in log()] == [1, 1]
    failed = [(each.content, each.attributes["why"]) for each in result["failure"]]
    assert (failed, result.bulletins) == ([(kind.content, "late")] * 2, [])
