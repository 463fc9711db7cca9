"""Every kind of function reads text and JSON's numbers in the same way."""

import json

import pytest

from nifiapi_shim import FlowFile
from nifiapi_shim.merging import merge
from tests.support import error_of

TEXT = '{"name": "crème €"}'
TABLE = """
import pyarrow as pa
from nifi_udf import udtf
@udtf(output_schema=pa.schema({"name": "string"}))
def f(source): return source.to_arrow()
"""
KINDS = {
    "text": ("MapUDF", "def f(text: str): return text"),
    "dict": ("MapUDF", "def f(order: dict): return order"),
    "lines": ("MapUDF", "def f(file): return ''.join(file.lines())"),
    "reduce": ("ReduceUDF", "def f(orders: list[dict]): return orders[0]"),
    "message": ("MessageTransform", "def process(msg): return msg"),
    "table": ("TableUDF", TABLE),
}


def run(runner, kind, contents, properties=None):
    processor, script = KINDS[kind]
    started = runner(processor, {"Script": script, **(properties or {})})
    for content in contents:
        file = FlowFile(content, {"filename": "a.json"})
        started.enqueue(merge([file]).content if kind == "reduce" else content, file.attributes)
    return started.run()


@pytest.mark.parametrize("kind", KINDS)
def test_a_byte_order_mark_wins_over_character_set(new_runner, kind):
    contents = [TEXT.encode(each) for each in ("cp1252", "utf-8-sig", "utf-16")]
    result = run(new_runner, kind, contents, {"Character Set": "windows-1252"})
    assert [json.loads(each.content) for each in result["success"]] == [json.loads(TEXT)] * 3


@pytest.mark.parametrize("kind", KINDS)
def test_text_in_another_encoding_fails_and_names_the_property(new_runner, kind):
    (failed,) = run(new_runner, kind, [TEXT.encode("cp1252")])["failure"]
    assert "not UTF-8 text (byte 0xe8" in error_of(failed)[1]
    assert "set Character Set" in error_of(failed)[1]


@pytest.mark.parametrize("kind", ["dict", "reduce", "message"])
def test_a_long_number_keeps_its_digits(new_runner, kind):
    content = b'{"total":12345678901234567.89,"rates":[0.10000000000000000001,0.5]}'
    (output,) = run(new_runner, kind, [content])["success"]
    assert output.content == content
