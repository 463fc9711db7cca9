"""`@map_udf(batch=True)`: many inputs in a call, and each with its own result."""

import textwrap
from pathlib import Path

import pytest

from nifiapi_shim import Runner
from tests.support import error_of, texts

HEAD = "import os, time\nfrom nifi_udf import *\nCALLS = []\n"


def script(text):
    return HEAD + textwrap.dedent(text)


def run(text, inputs, properties=(), runner_type=Runner):
    runner = runner_type("MapUDF", {"Script": script(text), **dict(properties)})
    for each in inputs:
        runner.enqueue(*each if isinstance(each, tuple) else [str(each)])
    return runner.run()


def test_each_input_gets_its_own_result_and_a_bad_one_fails_alone(new_runner):
    text = """
        @map_udf(batch=True, batch_size=4, relationships=["odd"])
        def f(numbers: list[int], unit: str):
            assert len(numbers) <= 4
            inverses = [60 // each for each in numbers]
            for n, inverse in zip(numbers, inverses):
                if n == 4:
                    yield Output(relationship="failure", attributes={"why": "four"})
                else:
                    to = "odd" if n == 3 else "success"
                    yield None if n == 5 else Output(f"{inverse}{unit}", relationship=to)
    """
    contents = ["1", "2", "x", "0", "3", "4", "5", "6", "10"]
    inputs = [(n, {"filename": n, "unit": "ab"[at % 2]}) for at, n in enumerate(contents)]
    result = run(text, inputs, {"unit": "${unit}"}, new_runner)
    assert [(e.attributes["filename"], e.text) for e in result["success"]] == [
        ("1", "60a"),
        ("2", "30b"),
        ("6", "10b"),
        ("10", "6a"),
    ]
    assert [(each.text, error_of(each)[0]) for each in result["failure"]] == [
        ("x", "ContentError"),
        ("0", "ZeroDivisionError"),
        ("4", "Rejected"),
    ]
    assert result["failure"][2].attributes["why"] == "four"
    assert (texts(result["odd"]), texts(result["filtered"])) == (["20a"], ["5"])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("numpy.array(numbers) / 2", ["0.5", "1.0"]),
        ("pandas.Series(numbers) > 1", ["false", "true"]),
        ("numpy.array([[1, 2], [3, 4]])", ["[1,2]", "[3,4]"]),
        ("[{'n': each} for each in numpy.array(numbers)]", ['{"n":1}', '{"n":2}']),
        ("numpy.array(numbers, 'datetime64[ns]').astype('M8[D]')", ["1970-01-01"] * 2),
    ],
)
def test_an_array_will_do(expression, expected):
    text = "import numpy, pandas\n@map_udf(batch=True)\ndef f(numbers: list[int]): return "
    text += expression
    assert texts(run(text, [1, 2])["success"]) == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("[n for n in numbers if n > 1]", "gave 1 results for 2 inputs"),
        ("(n for n in numbers + numbers)", "gave 4 results for 2 inputs"),
        ("{'a': 1, 'b': 2}", "gave dict, and not a list"),
        ("__import__('pandas').DataFrame({'a': numbers, 'b': numbers})", "gave DataFrame"),
    ],
)
def test_a_wrong_count_fails_the_whole_call(expression, message):
    result = run(f"@map_udf(batch=True)\ndef f(numbers: list[int]): return {expression}", [1, 2])
    assert [message in error_of(each)[1] for each in result["failure"]] == [True, True]


@pytest.mark.parametrize(("bad", "most_calls"), [("n == 500", 50), ("True", 1_020)])
def test_finding_the_inputs_at_fault_takes_few_calls(bad, most_calls):
    text = f"""
        @map_udf(batch=True)
        def f(numbers: list[int]):
            CALLS.append(1)
            if any({bad} for n in numbers):
                raise ValueError(len(CALLS))
            return [len(CALLS)] * len(numbers)
    """
    result = run(text, range(1000))
    counts = [each.json() for each in result["success"]]
    counts += [int(error_of(each)[1]) for each in result["failure"]]
    assert len(counts) == 1000
    assert max(counts) <= most_calls
    assert len(result["failure"]) == (1000 if bad == "True" else 1)


def test_the_policy_applies_and_a_failed_call_has_changed_nothing():
    text = """
        @map_udf(batch=True, on_error=[Retry(OSError, delay=0), Skip(KeyError)])
        async def f(events: list[dict]):
            for event in events:
                event["count"] = store.increment("count")
                event["seen"] = event.get("seen", 0) + 1
            CALLS.append(1)
            if len(CALLS) == 1:
                raise OSError
            return [[each["id"], each["count"], each["seen"]] for each in events]
    """
    result = run(text, ['{"id": 1}', "{}", '{"id": 3}'])
    assert [each.json() for each in result["success"]] == [[1, 1, 1], [3, 2, 1]]
    assert error_of(result["filtered"][0])[0] == "KeyError"


def test_the_writes_for_an_input_that_fails_are_undone():
    text = """
        @map_udf(batch=True)
        def f(words: list[str]):
            for word in words:
                is_new = store.insert_if_absent(word.lower())
                yield Output(relationship="failure") if word.isupper() else [word, is_new]
    """
    result = run(text, ["a", "B", "b", "a"])
    assert [each.json() for each in result["success"]] == [["a", True], ["b", True], ["a", False]]


def test_inputs_that_come_again_in_other_company_count_once(new_runner, tmp_path):
    """The worker dies after its writes, and the inputs are then called one at a time."""
    text = f"""
        KEY = {str(tmp_path)!r}

        @map_udf(batch=True)
        def f(words: list[str]):
            results = [[store.insert_if_absent(KEY + w), store.increment(KEY)] for w in words]
            if "die" in words:
                os._exit(1)
            return results
    """
    result = run(text, ["a", "b", "die", "a"], {"Isolation": "Worker"}, new_runner)
    assert [each.json() for each in result["success"]] == [[True, 1], [True, 2], [False, 3]]
    assert texts(result["failure"]) == ["die"]


@pytest.mark.parametrize(
    ("parameters", "problem"),
    [("text: str", "make it list[...]"), ("texts: list, one: FlowFile", "can't be one FlowFile")],
)
def test_a_signature_for_one_input_is_refused(parameters, problem):
    runner = Runner("MapUDF", {"Script": f"{HEAD}@map_udf(batch=True)\ndef f({parameters}): yield"})
    assert problem in runner.validate()[0]


def test_the_scoring_example(new_runner):
    folder = Path(__file__).parents[2] / "examples/scoring"
    runner = new_runner("MapUDF", {"Script File": str(folder / "scoring.py")})
    for content in (folder / "samples/lunch.json", '{"id": 3}', folder / "samples/night.json"):
        runner.enqueue(content)
    result = runner.run()
    ids = {
        to: [each.json()["id"] for each in result[to]] for to in ("success", "review", "failure")
    }
    assert ids == {"success": [1], "review": [2], "failure": [3]}
    assert result["success"][0].json()["risk"] < 0.1


def test_a_failure_on_purpose_takes_numpys_values_and_shows_no_secret():
    text = """
        import numpy

        @map_udf(batch=True)
        def f(numbers: list[int], token: str):
            for is_odd in numpy.array(numbers) % 2 == 1:
                yield Output(relationship="failure", attributes={"odd": is_odd, "why": token})
    """
    runner = Runner("MapUDF", {"Script": script(text), "token": "hush-hush"}, sensitive=["token"])
    runner.enqueue("1")
    attributes = runner.run()["failure"][0].attributes
    assert (attributes["odd"], attributes["why"]) == ("true", "********")


def test_character_set_applies():
    text = "@map_udf(batch=True)\ndef f(words: list[str]): return words"
    result = run(text, [("Köln".encode("cp1252"), {})], {"Character Set": "windows-1252"})
    assert texts(result["success"]) == ["Köln"]


def test_a_crashed_calls_write_does_not_come_back_from_under_another_workers(tmp_path):
    text = f"""
        def turn(mine, after=""):
            while not os.path.exists(f"{tmp_path}/{{after}}"):
                time.sleep(0.01)
            os.makedirs(f"{tmp_path}/{{mine}}", exist_ok=True)

        @map_udf(batch=True)
        def f(words: list[str]):
            if words == ["die"]:
                store.insert("key", "of the crashed call")
                turn("written")
                turn("dying", after="overwritten")
                os._exit(1)
            turn("reading", after="written")
            seen = store.get("key")
            store.insert("key", "of the other")
            turn("overwritten")
            return [[seen]]
    """
    result = run(text, ["die", "live"], {"Workers": "2"})
    assert (texts(result["failure"]), texts(result["success"])) == (["die"], ["[null]"])
