"""How a map function's parameters are bound."""

import codecs

import pytest

from tests.support import error_of, texts

BOM = codecs.BOM_UTF8


def test_bytes_cross_unchanged(run_map):
    contents = [bytes(range(256)), b"", BOM + b"x", b"\xff\xfe\xfd" * 500_000]
    result = run_map("def reverse(data: bytes): return data[::-1]", *contents)
    assert [each.content for each in result["success"]] == [each[::-1] for each in contents]


def test_text_is_utf8_unless_it_has_a_byte_order_mark(run_map):
    script = "def shout(text: str): return text.upper()"
    result = run_map(
        script, "café\r\n", BOM + "café\r\n".encode(), b"caf\xe9", "café\r\n".encode("utf-16")
    )
    assert texts(result["success"]) == ["CAFÉ\r\n"] * 3
    assert [error_of(each)[0] for each in result["failure"]] == ["ContentError"]
    assert "not UTF-8 text (byte 0xe9" in error_of(result["failure"][0])[1]


def test_a_dict_is_a_json_object(run_map):
    good = b'{"n": 12345678901234567890123}'
    bad = [
        "[1]",
        "{'n': 1}",
        "",
        '{"n": 1}\n{"n": 2}',
        '{"n": "é"}'.encode("cp1252"),
        "[" * 100_000,
    ]
    result = run_map("def f(doc: dict): return [doc['n'] + 1]", good, BOM + good, *bad)
    assert [each.json() for each in result["success"]] == [[12345678901234567890124]] * 2
    hints = ["an object", "line 1 column 2", "empty", "JSON Lines", "not UTF-8", "recursion limit"]
    for flowfile, hint in zip(result["failure"], hints, strict=True):
        assert hint in error_of(flowfile)[1]


def test_models_are_validated(run_map):
    script = """
        from __future__ import annotations
        from pydantic import BaseModel

        class Line(BaseModel):
            quantity: int

        def total(lines: list[Line]):
            return str(sum(line.quantity for line in lines))
    """
    result = run_map(script, '[{"quantity": 2}, {"quantity": "3"}]', '[{"quantity": "private"}]')
    assert texts(result["success"]) == ["5"]
    kind, message, location = error_of(result["failure"][0])
    assert (kind, location) == ("ContentError", "Script:7")
    assert "0.quantity: Input should be a valid integer" in message
    assert "private" not in message


def test_the_default_is_a_flowfile(run_map):
    script = """
        def inspect(flowfile):
            with flowfile.open() as stream:
                stream.seek(-3, 2)
                tail = stream.read().decode()
            reader = flowfile.getContentsAsReader()
            return {
                "lines": list(flowfile.lines()),
                "java lines": [reader.readLine() for _ in range(4)],
                "tail": tail,
                "json": flowfile.json(),
                "same": flowfile.content == flowfile.getContentsAsBytes() == flowfile.text.encode(),
                "sizes": [flowfile.size, flowfile.getSize()],
                "names": [flowfile.filename, dict(flowfile.getAttributes())["filename"]],
                "odd": [flowfile.attributes["ü"], flowfile.getAttribute("missing")],
            }
    """
    given = ("[1,\r\n\n2]\n", {"filename": "a.json", "ü": "x\n\0😀"})
    result = run_map(script, given, given, given)
    assert [each.json() for each in result["success"]] == 3 * [
        {
            "lines": ["[1,", "", "2]"],
            "java lines": ["[1,", "", "2]", None],
            "tail": "2]\n",
            "json": [1, 2],
            "same": True,
            "sizes": [9, 9],
            "names": ["a.json", "a.json"],
            "odd": ["x\n\0😀", None],
        }
    ]


def test_properties_are_converted_to_the_annotated_types(run_map):
    script = """
        import datetime, enum
        from nifi_udf import FlowFile

        class Mode(enum.Enum):
            FAST = "fast"

        def f(text: str, flowfile: FlowFile, count: int, on: bool, day: datetime.date, mode: Mode,
              tags: list[str], code: str, scale: float, limit: int | None, retries=1, region="eu"):
            return repr([flowfile.size, count, on, day.day, mode.name, tags, code, scale, limit,
                         retries, region])
    """
    properties = {
        "Config": '{"count": 0, "scale": 2}',
        "count": "3",
        "on": "False",
        "day": "2024-02-29",
        "mode": "fast",
        "tags": '["a"]',
        "code": "007",
        "limit": "${missing}",
        "retries": "4",
    }
    result = run_map(script, "ab", properties=properties)
    assert texts(result["success"]) == [
        "[2, 3, False, 29, 'FAST', ['a'], '007', 2.0, None, 4, 'eu']"
    ]


def test_expression_language_is_evaluated_for_each_input(run_map):
    script = """
        def f(flowfile, name, twice: int, year: int, plain):
            return [name, twice, year > 2000, plain]
    """
    properties = {
        "name": "${filename}.json",
        "twice": "${n:multiply(2)}",
        "year": "${now():format('yyyy')}",
        "plain": "$${n}",
    }
    inputs = [
        ("", {"filename": name, "n": n}) for name, n in [("a", "1"), ("${n}", "2"), ("c", "3")]
    ]
    result = run_map(script, *inputs, properties=properties)
    assert [each.json() for each in result["success"]] == [
        ["a.json", 2, True, "${n}"],
        ["${n}.json", 4, True, "${n}"],
        ["c.json", 6, True, "${n}"],
    ]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("${n}", "'n' is not a valid int"),
        ("${n:prepend(${literal(0):divide(${n:length():minus(1)})})}", "Language in 'n'"),
    ],
)
def test_a_property_that_fails_for_one_input_fails_only_that_one(run_map, expression, message):
    inputs = [("", {"n": n}) for n in ("2001", "2002", "x", "2003")]
    result = run_map(
        "def f(flowfile, n: int): return str(n)", *inputs, properties={"n": expression}
    )
    assert texts(result["success"]) == ["2001", "2002", "2003"]
    (failed,) = result["failure"]
    assert error_of(failed)[0] == "PropertyError"
    assert message in error_of(failed)[1]


def test_code_bearing_properties_never_evaluate_attributes(run_map):
    script = "def f(flowfile, given): return '${x}' + given"
    result = run_map(script, ("", {"x": "no"}), properties={"Config": '{"given": "${x}"}'})
    assert texts(result["success"]) == ["${x}${x}"]
