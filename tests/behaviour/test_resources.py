"""A resource opens once for each start, and closes at the stop."""

import json
import textwrap

import pytest

from nifiapi_shim import FlowFile, Runner
from nifiapi_shim.merging import merge

SCRIPT = """
import os, pathlib
from nifi_udf import *

def _note(diary, text):
    with open(diary, "a") as file:
        print(text, file=file)

@resource
def pool(diary: str):
    _note(diary, "open pool")
    yield object()
    _note(diary, "close pool")

@resource
async def client(pool, diary: str, broken: str = ""):
    if pathlib.Path(diary).with_name("down").exists():
        raise OSError("no route")
    _note(diary, "open client")
    yield [pool]
    _note(diary, "close client")
    if broken:
        raise OSError("can't say goodbye")

@resource
def unused():
    raise AssertionError
"""
MAP = "def f(text: str, client, pool):\n if text == 'die': os._exit(1)\n return [client[0] is pool]"
ONE_START = ["open pool", "open client", "close client", "close pool"]
TABLE = "import pyarrow as pa\nOUT = pa.schema({'same': 'bool'})\n"
STEP = """
@step_object
class Steps:
    @step_function("00000000-0000-0000-0000-000000000001")
    def f(client, pool):
        assert client[0] is pool
"""
KINDS = {
    "reduce": ("ReduceUDF", "def f(members, client, pool): assert client[0] is pool; return 'x'"),
    "row": (
        "TableUDF",
        f"{TABLE}@scalar_udtf(output_schema=OUT)\n"
        "def f(k, client, pool): assert client[0] is pool; yield (True,)",
    ),
    "partition": (
        "TableUDF",
        f"{TABLE}@udtf(output_schema=OUT, partition_by='k')\n"
        "def f(source, client, pool): assert client[0] is pool; yield pa.table({'same': [True]})",
    ),
    "action": ("MessageAction", "def process(msg, client, pool): assert client[0] is pool"),
    "source": ("MessageSource", "def process(client, pool): assert client[0] is pool; return {}"),
    "checkpoint": ("CheckpointUDF", "def f(flowfile, client, pool): return client[0] is pool"),
    "step": ("StepGroup", STEP),
    "pipeline": ("StepGroup", STEP),
}


@pytest.fixture
def diary(tmp_path):
    (path := tmp_path / "diary").touch()
    return path


@pytest.fixture
def mapper(new_runner, diary):
    def make(*inputs, **properties):
        runner = new_runner("MapUDF", {"Script": SCRIPT + MAP, "diary": str(diary), **properties})
        for each in inputs:
            runner.enqueue(each)
        return runner

    return make


@pytest.mark.parametrize(
    ("isolation", "starts"),
    [("In Process", 2), ("Worker", 2), pytest.param("In Process", 20, marks=pytest.mark.slow)],
)
def test_each_start_opens_once_and_each_stop_closes_in_reverse(mapper, diary, isolation, starts):
    runner = mapper(Isolation=isolation)
    assert (runner.validate(), diary.read_text()) == ([], "")
    for _ in range(starts):
        runner.enqueue("a")
        runner.enqueue("b")
        assert [each.json() for each in runner.run()["success"]] == [[True]] * 2
    assert diary.read_text().splitlines() == ONE_START * starts


def test_one_that_fails_to_close_leaves_no_other_open(mapper, diary):
    result = mapper("a", broken="yes").run()
    assert diary.read_text().splitlines() == ONE_START
    assert "client can't close: Script:23: OSError" in result.bulletins[0].message


def test_inputs_stay_queued_while_one_cant_open(mapper, diary):
    (down := diary.with_name("down")).touch()
    runner = mapper("a")
    runner.patience = 2
    result = runner.run()
    assert (len(result["failure"]), len(result.queued)) == (0, 1)
    assert any("client can't open: Script:18: OSError" in e.message for e in result.bulletins)
    assert diary.read_text().splitlines() == ["open pool", "close pool"]
    down.unlink()
    assert runner.run().counts["success"] == 1


def test_a_killed_worker_leaves_nothing_open(new_runner, tmp_path):
    script = """
        import fcntl, os
        from nifi_udf import resource

        @resource
        def lock(path: str):
            with open(path, "w") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                yield file

        def f(text: str, lock):
            return os._exit(1) if text == "die" else text
    """
    settings = {"Script": textwrap.dedent(script), "path": str(tmp_path / "lock")}
    runner = new_runner("MapUDF", settings | {"Isolation": "Worker"})
    for _ in range(2):  # each worker can take the lock only if the one before has let it go
        for text in ("a", "die", "b"):
            runner.enqueue(text)
        result = runner.run()
        assert [each.text for each in result["success"]] == ["a", "b"]


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_takes_resources(name, diary):
    processor, function = KINDS[name]
    properties = {"Script": SCRIPT + function, "diary": diary}
    if processor == "StepGroup":
        pipeline = json.dumps({"steps": [{"id": "a", "stepId": "f"}]})
        properties |= {"Function": "f"} if name == "step" else {"Pipeline": pipeline}
    runner = Runner(processor, properties)
    contents = {"TableUDF": "k\n1\n2\n", "ReduceUDF": merge([FlowFile(b"1", {})]).content}
    if runner.takes_input:
        runner.enqueue(contents.get(processor, "1"), {"filename": "a.csv"})
    assert runner.run().counts["success"] == 1
    assert diary.read_text().splitlines() == ONE_START


def test_a_runner_replaces_one_by_name():
    script = SCRIPT + "def f(text: str, client): return client(text)"
    runner = Runner("MapUDF", {"Script": script}, resources={"client": lambda text: text * 2})
    runner.enqueue("a")
    assert runner.run()["success"][0].text == "aa"
    mistyped = Runner("MapUDF", {"Script": script, "diary": "d"}, resources={"clint": 1})
    assert "no resource 'clint'" in mistyped.validate()[0]


@pytest.mark.parametrize(
    ("resources", "properties", "problem"),
    [
        ("def a(b): pass\n@resource\ndef b(a): pass", {}, "a → b → a"),
        ("def a(url): pass", {}, "a: no value for 'url'"),
        ("def a(job_id): pass", {}, "a: no value for 'job_id'"),
        ("def a(url): pass", {"url": "${host}"}, "can't hold Expression Language"),
    ],
)
def test_what_a_resource_cant_get_makes_the_processor_invalid(resources, properties, problem):
    script = f"from nifi_udf import resource\n@resource\n{resources}\ndef f(m, a): return m"
    assert problem in Runner("MapUDF", {"Script": script, **properties}).validate()[0]


def test_a_parameter_with_its_resources_own_name_is_a_property():
    script = "import nifi_udf\n@nifi_udf.resource\ndef n(n: int): return [n]\ndef f(m, n): return n"
    runner = Runner("MapUDF", {"Script": script, "n": "7"})
    runner.enqueue("")
    assert runner.run()["success"][0].json() == [7]


def test_only_the_workers_that_compute_partitions_open_them(diary):
    processor, function = KINDS["partition"]
    runner = Runner(processor, {"Script": SCRIPT + function, "diary": diary, "Workers": "2"})
    runner.enqueue("k\n1\n", {"filename": "a.csv"})
    assert runner.run().counts["success"] == 1
    assert diary.read_text().splitlines() == ONE_START
