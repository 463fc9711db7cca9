"""Nothing in a function's name or in its data changes how it is called."""

import pytest

from nifiapi_shim import FlowFile, Runner
from nifiapi_shim.merging import merge


def outputs(processor, script, content):
    runner = Runner(processor, {"Script": script})
    runner.enqueue(content)
    return [each.json() for each in runner.run()["success"]]


@pytest.mark.parametrize(
    "script",
    [
        "def register(user: dict): return {'id': user['id']}",
        "def register(user: dict):\n user.update(id=user['id'])\n return user",
        "def register(user: dict): return {'id': user.get('fn', user['id'])}",
    ],
)
def test_a_function_named_register_is_an_ordinary_one(script):
    assert outputs("MapUDF", script, '{"id": 7}') == [{"id": 7}]


def test_an_action_named_register_is_not_called_at_load():
    script = "def register(msg):\n    msg.payload.update(seen=True)"
    assert outputs("MessageAction", script, '{"id": 7}') == [{"id": 7}]


@pytest.mark.parametrize("give", ["return", "yield"])
@pytest.mark.parametrize("more", ["", ", job_id", ", **properties"])
def test_out_files_is_data(give, more):
    script = f"def same(record: dict{more}):\n    {give} record"
    content = '{"out_files": [{"filename": "a", "content": "b"}]}'
    assert outputs("MapUDF", script, content) == [FlowFile(content.encode(), {}).json()]


@pytest.mark.parametrize(("options", "expected"), [("key='shop'", "north"), ("", "all")])
def test_a_key_parameter_keeps_its_default_only_without_a_key(options, expected):
    script = f"import nifi_udf\n@nifi_udf.reduce_udf({options})\ndef f(m, key='all'): return [key]"
    group = merge([FlowFile(b"1", {"shop": "north"})])
    assert outputs("ReduceUDF", script, group.content) == [[expected]]


def test_a_decorator_that_hides_the_signature_is_named():
    script = "def _timed(f): return lambda *a, **k: f(*a, **k)\n@_timed\ndef f(x: dict): return x"
    runner = Runner("MapUDF", {"Script": script})
    runner.enqueue("{}")
    assert "@functools.wraps" in runner.run()["failure"][0].attributes["udf.error.message"]
