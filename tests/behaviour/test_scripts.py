"""Loading and reloading, and what makes a processor invalid. No transport is involved."""

import pytest

from tests.support import texts


def output_of(runner, content="x"):
    runner.enqueue(content)
    result = runner.run()
    assert result["failure"] == []
    return result["success"][0]


def test_an_edit_to_any_file_of_a_package_takes_effect_at_the_next_start(new_runner, write):
    write("pack/__init__.py", "from .main import greet")
    write("pack/main.py", "from .deep.words import WORD\ndef greet(text: str): return WORD + text")
    write("pack/deep/__init__.py", "")
    write("pack/test_main.py", "raise RuntimeError('tests are not loaded')")
    words = write("pack/deep/words.py", "WORD = 'a'")
    runner = new_runner("MapUDF", {"Script File": str(words.parents[1])})
    before = output_of(runner)
    words.write_text("WORD = 'b'")
    after = output_of(runner)
    assert (before.text, after.text) == ("ax", "bx")
    assert before.attributes["udf.version"] != after.attributes["udf.version"]


def test_modules_of_the_same_name_do_not_collide(new_runner, write):
    script = """
        import helpers
        from .config import NAME

        def f(text: str):
            from helpers import NAME as late
            return helpers.NAME + NAME + late
    """
    runners = []
    for name in "ab":
        write(f"{name}/helpers.py", f"NAME = {name!r}")
        write(f"{name}/config.py", f"NAME = {name.upper()!r}")
        runners.append(new_runner("MapUDF", {"Script File": str(write(f"{name}/udf.py", script))}))
    assert [output_of(each).text for each in runners * 2] == ["aAa", "bBb"] * 2


TWO = "def first(text): ...\n\ndef second(text, limit: int): ..."


@pytest.mark.parametrize(
    ("script", "properties", "expected"),
    [
        ("x = 1\ndef f(:", {}, "udf.py:2: SyntaxError"),
        ("\nimport no_such_package", {}, "ModuleNotFoundError: No module named 'no_such_package'"),
        ("x = 1\nraise SystemExit", {}, "udf.py:2: SystemExit"),
        ("import os\nos.abort()", {}, "udf.py:2: the script's top-level code ended Python"),
        ("x = 1", {}, "udf.py defines no function"),
        (TWO, {}, "set Function to one of: first (udf.py:1), second (udf.py:3)"),
        (TWO, {"Function": "third"}, "no function 'third'; it offers: first (udf.py:1), second"),
        (TWO, {"Function": "second"}, "udf.py:3: second: no value for 'limit'"),
        (TWO, {"Function": "second", "limit": "many"}, "'limit' is not a valid int"),
        (TWO, {"Function": "first", "Config": "[]"}, "Config must be a JSON object"),
        (
            TWO,
            {"Function": "first", "Batch Size": "0"},
            "Batch Size must be a whole number above 0",
        ),
        (TWO, {"Script": "x = 1"}, "Script and Script File are both set"),
        (TWO, {"Script File": "/no/such.py"}, "/no/such.py does not exist"),
    ],
)
def test_a_mistake_makes_the_processor_invalid(new_runner, write, script, properties, expected):
    runner = new_runner("MapUDF", {"Script File": str(write("udf.py", script))} | properties)
    (problem,) = runner.validate()
    assert expected in problem


def test_mending_the_file_makes_it_valid(new_runner, write):
    runner = new_runner("MapUDF", {"Script File": str(write("udf.py", "def f(:"))})
    assert runner.validate()
    write("udf.py", "def f(text: str): return 'mended'")
    assert output_of(runner).text == "mended"


def test_a_script_that_fails_only_at_the_start_leaves_its_inputs_queued(new_runner, write):
    script = """
        import pathlib
        marker = pathlib.Path(__file__).with_suffix(".loaded")
        marker.mkdir()
        def f(text: str): return text
    """
    runner = new_runner("MapUDF", {"Script File": str(write("udf.py", script))})
    runner.patience = 1
    runner.enqueue("kept")
    result = runner.run()
    assert (result.counts, texts(result.queued)) == ({}, ["kept"])
    assert any("udf.py:3: FileExistsError" in each.message for each in result.bulletins)
