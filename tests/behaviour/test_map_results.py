"""What a map function's results become."""

from tests.support import fanned_out, texts


def test_an_output_inherits_attributes_and_names_its_function(run_map):
    given = {"filename": "a.txt", "fragment.index": "7", "colour": "red"}
    result = run_map("def shout(text: str): return text.upper()", ("a", given), ("b", given))
    assert result.counts == {"success": 2, "original": 2}
    for output in result["success"]:
        assert output.attributes.keys() - given.keys() == {
            "uuid",
            "path",
            "udf.name",
            "udf.version",
        }
        assert output.attributes.items() >= (given | {"udf.name": "shout"}).items()
    assert texts(result["original"]) == ["a", "b"]
    assert all("udf.name" not in each.attributes for each in result["original"])


def test_dicts_lists_and_models_are_json(run_map):
    script = """
        import dataclasses, datetime, pydantic

        class Model(pydantic.BaseModel):
            day: datetime.date

        @dataclasses.dataclass
        class Point:
            x: float

        def f(text: str):
            model = Model(day="2024-01-02")
            return [{}, [model, "é"], model, Point(float("nan"))][int(text)]
    """
    outputs = run_map(script, *"0123")["success"]
    day = {"day": "2024-01-02"}
    assert [each.json() for each in outputs] == [{}, [day, "é"], day, {"x": None}]
    assert {each.attributes["mime.type"] for each in outputs} == {"application/json"}
    assert [each.attributes["record.count"] for each in outputs] == ["1", "2", "1", "1"]


def test_infinity_is_not_lost_as_null(run_map):
    script = "def f(given: list): return [*given, given[0] * 10, given[0] * -10, float('nan')]"
    given = r'[1e308,1e999,"NaN \" Infinity\\",{"NaN":"-Infinity"}'
    (output,) = run_map(script, given + "]")["success"]
    assert output.text == given.replace("1e308", "1e+308") + ',"Infinity","-Infinity",null]'


def test_none_is_no_output_but_empty_content_is_one(run_map):
    result = run_map(
        "def f(text: str): return None if text == 'drop' else ''", "drop", "keep", "drop"
    )
    assert (texts(result["filtered"]), texts(result["success"])) == (["drop"] * 2, [""])
    assert texts(result["original"]) == ["drop", "keep", "drop"]


def test_output_without_content_keeps_the_inputs(run_map, transport):
    script = """
        from nifi_udf import Output

        def f(flowfile):
            values = {"n": 1, "on": True, "tags": ["a"], "ü": "\\n😀", "old": None, "never": None}
            return Output(attributes={**flowfile.attributes, **values}, filename="new.txt")
    """
    outputs = run_map(script, *[(text, {"old": "x"}) for text in "abc"])["success"]
    assert texts(outputs) == ["a", "b", "c"]
    expected = {"n": "1", "on": "true", "tags": '["a"]', "ü": "\n😀", "filename": "new.txt"}
    for output in outputs:
        assert output.attributes.items() >= expected.items()
        assert output.attributes.get("old") == (None if transport == "Direct" else "")
        assert "never" not in output.attributes


def test_content_can_be_a_stream_or_chunks(run_map):
    script = """
        import io
        from nifi_udf import Output

        def f(flowfile):
            if flowfile.filename == "chunks":
                return Output(line.upper() + ";" for line in flowfile.lines())
            return io.BytesIO(b"file") if flowfile.filename == "file" else flowfile
    """
    inputs = [("a\nb", {"filename": name}) for name in ("chunks", "file", "itself")]
    assert texts(run_map(script, *inputs)["success"]) == ["A;B;", "file", "a\nb"]


def test_a_generator_fans_out_with_fragment_attributes(run_map, transport):
    script = """
        from nifi_udf import Output

        def split(text: str):
            for word in text.split():
                yield Output(None if word == "keep" else word, {word: "1"})
    """
    inputs = [
        (text, {"filename": f"{n}.txt"}) for n, text in enumerate(["a b keep", "", "c", "d e"])
    ]
    result = run_map(script, *inputs)
    outputs = fanned_out(result)
    assert texts(outputs) == ["a", "b", "a b keep", "c", "d", "e"]
    fragments = [
        [
            each.attributes[name]
            for name in ("segment.original.filename", "fragment.index", "fragment.count")
        ]
        for each in outputs
    ]
    assert ["/".join(each) for each in fragments] == [
        *["0.txt/0/3", "0.txt/1/3", "0.txt/2/3", "2.txt/0/1", "3.txt/0/2", "3.txt/1/2"]
    ]
    assert len({each.attributes["fragment.identifier"] for each in outputs}) == 3
    assert ["a" in each.attributes for each in outputs[:3]] == [True, False, False]
    assert len(result["packaged"]) == (3 if transport == "Portable" else 0)
    assert (len(result["filtered"]), len(result["original"])) == (1, 4)


def test_a_function_declares_relationships(map_runner, transport):
    script = """
        from nifi_udf import Output, map_udf

        @map_udf(relationships=["large"], version="2.1")
        def route(text: str):
            if text == "both":
                return iter([Output("x"), Output("y", relationship="large")])
            return Output(relationship="large" if len(text) > 1 else "success")
    """
    runner = map_runner(script, "a", "bb", "both")
    packaged = {"packaged"} if transport == "Portable" else set()
    assert (
        runner.relationships == {"success", "failure", "original", "filtered", "large"} | packaged
    )
    result = runner.run()
    assert texts(fanned_out(result)) == ["a", "x"]
    assert texts(fanned_out(result, "large")) == ["bb", "y"]
    assert result["success"][0].attributes["udf.version"] == "2.1"


def test_a_long_queue_keeps_its_order(run_map, transport):
    numbers = [str(n) for n in range(2500 if transport == "Direct" else 30)]
    result = run_map("def f(text: str): return text + '!'", *numbers)
    assert texts(result["success"]) == [f"{n}!" for n in numbers]
    assert texts(result["original"]) == numbers


def test_concurrent_tasks_lose_and_repeat_nothing(run_map, transport):
    numbers = [str(n) for n in range(2500 if transport == "Direct" else 60)]
    script = "def f(text: str): yield text + 'a'; yield text + 'b'"
    result = run_map(script, *numbers, concurrent_tasks=4)
    assert sorted(texts(fanned_out(result))) == sorted(n + end for n in numbers for end in "ab")


def test_print_and_logging_reach_the_log(run_map):
    script = """
        import logging

        def f(text: str) -> None:
            print("printed", text)
            logging.getLogger(__name__).warning("logged %s", text)
    """
    logs = run_map(script, "here").logs
    assert any("printed here" in each.message for each in logs)
    assert any("logged here" in each.message and each.level == "WARN" for each in logs)
