import ast
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nifi_udf.host.bundle import details_of
from nifi_udf.packaging.blueprints import Blueprint, Descriptor
from nifi_udf.packaging.rendering import render
from nifiapi_shim import Runner

MAP = "from nifi_udf import map_udf\n@map_udf\ndef {}(text: str): ...\n"


def names(folder):
    return sorted(each.name for each in folder.iterdir())


@given(st.text(st.characters() | st.sampled_from("\"'\\{}\n\r ")), st.integers(1, 30))
def test_any_text_stays_text(piece, times):
    text = "x" + piece * times
    descriptor = Descriptor("größe", text, True, False, text, [text], None, True)
    blueprint = Blueprint("Name", "MapUDF", "f", text, [text], [descriptor], [text])
    code = render(blueprint, f"udf_scripts/{text}", "1", [])
    constants = [n.value for n in ast.walk(ast.parse(code)) if isinstance(n, ast.Constant)]
    assert code.isascii()
    assert constants.count(text) == 6


def test_a_generated_file_is_short_and_formatted(generated):
    file = generated / "IsLarge.py"
    dependencies = details_of(file)["dependencies"]  # a line each, and as many as the script needs
    assert len(file.read_text().splitlines()) - len(dependencies) < 45
    ruff = [sys.executable, "-m", "ruff", "format", "--line-length=100", "--diff", "--no-cache"]
    assert subprocess.run([*ruff, file], capture_output=True, text=True).stdout == ""


def test_a_script_brings_the_modules_that_it_imports_and_nothing_else(command, write, tmp_path):
    script = """
        # /// script
        # dependencies = ["nifi-udf", "idna>=3"]
        # ///
        from nifi_udf import map_udf

        @map_udf
        def greet(text: str):
            from words import HELLO
            return HELLO + text
    """
    write("words.py", "from deep.inner import HELLO")
    write("deep/__init__.py", "")
    write("deep/inner.py", "HELLO = 'hi '")
    write("deep/.env", "PASSWORD=1")
    write("unrelated.py", "")
    command("generate", write("main.py", script), "--out", tmp_path / "out", "--version", "2.0")
    home = tmp_path / "out/udf_scripts/main"
    assert (names(home), names(home / "deep")) == (
        ["deep", "main.py", "words.py"],
        ["__init__.py", "inner.py"],
    )
    details = details_of(tmp_path / "out/Greet.py")
    assert (details["version"], "idna>=3" in details["dependencies"]) == ("2.0", True)
    assert "/// script" not in (home / "main.py").read_text()
    runner = Runner(tmp_path / "out/Greet.py")
    runner.enqueue("Ann")
    assert runner.run()["success"][0].text == "hi Ann"


def test_generating_again_replaces_only_that_scripts_files(command, write, tmp_path):
    out = write("out/notes.txt", "mine").parent
    command("generate", write("a.py", MAP.format("old")), "--out", out)
    command("generate", write("b.py", MAP.format("other")), "--out", out)
    command("generate", write("a.py", MAP.format("new")), "--out", out)
    expected = ["New.py", "Other.py", "__init__.py", "nifi_udf", "notes.txt", "udf_scripts"]
    assert names(out) == expected
    said = command("generate", write("c.py", MAP.format("other")), "--out", out, exit_code=2)
    assert "Other.py was not generated from c.py" in said
    assert names(out / "udf_scripts") == ["a", "b"]


def test_functions_that_cannot_become_processors_are_reported_together(command, write, tmp_path):
    script = """
        from nifi_udf import map_udf, step_function, step_object

        @step_object
        class Steps:
            @step_function("00000001-0000-0000-0000-00000000000a", type="branch")
            def undecided(): ...
            @step_function("00000002-0000-0000-0000-00000000000a")
            def isLarge(Transport: str): ...

        @map_udf
        def is_large(text): ...
        @map_udf
        def step_group(text): ...
        @map_udf
        def none(text): ...
    """
    said = command("generate", write("s.py", script), "--out", tmp_path / "out", exit_code=2)
    for expected in (
        "s.py:5: undecided: a branch needs results",
        "s.py:7: isLarge: every processor has the property Transport",
        "s.py:10: is_large: the name IsLarge is taken by s.py:7: isLarge",
        "s.py:12: step_group: the name StepGroup is taken by a bundled processor",
        "s.py:14: none: 'None' can't name a processor",
    ):
        assert expected in said
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("def plain(text): ...", "has nothing to generate"),
        (
            "class Client: ...\n" + MAP.format("f").replace("str", "str, client: Client"),
            "f gets no processor: its parameter 'client' can't be written as text or JSON",
        ),
    ],
)
def test_nothing_to_generate(command, write, tmp_path, script, expected):
    assert expected in command("generate", write("s.py", script), "--out", tmp_path, exit_code=2)
