import os
import pty
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from nifi_udf.cli import app
from nifiapi_shim import FlowFile
from nifiapi_shim.flowfile_stream import pack

EXAMPLE = Path(__file__).parents[2] / "examples/orders"


@pytest.fixture
def run(tmp_path):
    def invoke(*arguments):
        return CliRunner().invoke(
            app, ["run", *map(str, arguments), "--out", str(tmp_path / "out")]
        )

    return invoke


def written(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def test_outputs_are_written_by_relationship_and_summed_up(run, tmp_path):
    done = run(EXAMPLE / "orders.py", EXAMPLE / "samples", "-p", "review_above=100", "--show")
    assert done.exit_code == 0
    assert sorted(written(tmp_path / "out")) == [
        "filtered/order-1043.json",
        "review/1041-GRD-110.json",
        "review/1042-ESP-900.json",
        "success/1041-FLT-200.json",
        "success/1042-BNS-1KG.json",
    ]
    assert "total=1249.00" in done.stdout
    summary = [line.split()[:2] for line in done.stdout.splitlines()[-4:]]
    assert summary == [["success", "2"], ["filtered", "1"], ["review", "2"], ["failure", "0"]]


def test_a_failure_exits_with_1_and_says_why(run, write, tmp_path):
    script = write(
        "udf.py", "def other(): ...\ndef f(text: str, n): raise OSError('[bold]\\x1b' + n)"
    )
    done = run(script, write("a.txt", "kept"), "--function", "f", "-a", "x=y", "-p", "n=${x}")
    assert done.exit_code == 1
    assert "failure/a.txt: udf.py:2: OSError: [bold]\\x1by" in done.stderr
    assert written(tmp_path / "out") == {"failure/a.txt": "kept"}


def test_no_name_leads_outside_or_over_another(run, write, tmp_path):
    names = [
        "../../up",
        str(tmp_path / "absolute"),
        "..",
        "",
        "x" * 999,
        "a.txt",
        "A.txt",
        "a.txt",
        "link",
    ]
    script = f"""
        from nifi_udf import Output
        def f(flowfile):
            for number, name in enumerate({names!r}):
                yield Output(str(number), filename=name)
    """
    source, outside = write("out/success/a.txt", "input"), write("outside", "safe")
    (tmp_path / "out/success/link").symlink_to(outside)
    assert run(write("udf.py", script), source).exit_code == 0
    assert sorted(written(tmp_path / "out/success").values()) == [*"012345678", "input"]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["out", "outside", "udf.py"]
    assert (source.read_text(), outside.read_text()) == ("input", "safe")


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["udf.py", "missing.txt"], "missing.txt"),
        (["udf.py", "udf.py", "--function", "g"], "it offers: f (udf.py:1)"),
        (["udf.py", "udf.py", "--processor", "Nope"], "MapUDF"),
        (["udf.py", "udf.py", "-p", "region"], "Expected NAME=VALUE"),
        (["udf.py"], "name input files"),
    ],
)
def test_a_wrong_call_exits_with_2(run, write, tmp_path, monkeypatch, arguments, hint):
    write("udf.py", "def f(text): return text")
    monkeypatch.chdir(tmp_path)
    done = run(*arguments)
    assert (done.exit_code, hint in done.stderr) == (2, True)


def test_a_terminal_shows_progress(tmp_path):
    screen, terminal = pty.openpty()
    program = Path(sys.executable).with_name("nifi-udf")
    command = [program, "run", EXAMPLE / "orders.py", EXAMPLE / "samples", "--out", tmp_path]
    subprocess.run(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    assert b"3/3" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)


def test_a_source_gives_a_message_per_trigger_and_tells_of_the_rest(run, write, tmp_path):
    script = write("poll.py", "def process():\n    for n in range(5): yield {'n': n}")
    done = run(script, "--processor", "MessageSource", "--triggers", "3")
    assert len(written(tmp_path / "out/success")) == 3
    assert "2 more are kept" in done.stderr


def test_one_archive_is_the_group_to_reduce(write, tmp_path):
    script = write("sum.py", "import nifi_udf\n@nifi_udf.reduce_udf\ndef f(n: list[int]): return n")
    with zipfile.ZipFile(archive := tmp_path / "numbers.zip", "w") as numbers:
        for number in "12":
            numbers.writestr(number, number)
    arguments = ["run", script, archive, "--out", tmp_path / "out"]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    assert [each.read_text() for each in (tmp_path / "out/success").glob("numbers.zip")] == [
        "[1,2]"
    ]


def test_a_package_gives_a_map_its_flowfiles(run, write, tmp_path):
    script = write("udf.py", "def f(flowfile): return f'{flowfile.size} {flowfile.attributes[K]}'")
    script.write_text("K = 'team'\n" + script.read_text())
    members = [
        FlowFile(b"one", {"filename": "a", "team": "red"}),
        FlowFile(bytes(20_000_000), {"filename": "b", "team": "blue"}),
    ]
    (package := tmp_path / "any-name").write_bytes(pack(members))
    assert run(script, package).exit_code == 0
    assert written(tmp_path / "out") == {"success/a": "3 red", "success/b": "20000000 blue"}
    package.write_bytes(pack(members)[:-1])
    done = run(script, package)
    assert (done.exit_code, "any-name: The archive is corrupt" in done.stderr) == (2, True)


def test_packages_that_nifi_lacks_are_named(run, write):
    write("helper.py", "def later(): import yaml, never_installed")
    script = """
        import json, typing, helper, iniconfig, pydantic, pydantic_core, annotated_types
        import nifi_udf, workflow
        if typing.TYPE_CHECKING:
            import polars
        try:
            import pluggy
        except ImportError:
            pass
        def f(text: str): return text
    """
    done = run(script := write("udf.py", script), script, "--processor", "MapUDF")
    assert done.exit_code == 0
    assert "imports from: PyYAML iniconfig never_installed. Add that to Requirements" in done.stderr
    declared = run(script, script, "--processor", "MapUDF", "-p", "Requirements=iniconfig")
    assert "imports from: PyYAML never_installed." in declared.stderr


def test_a_window_takes_all_the_inputs(run, tmp_path):
    example = EXAMPLE.with_name("windows")
    (tmp_path / "torn.json").write_text("{")
    inputs = example / "samples", tmp_path / "torn.json"
    done = run(example / "totals.py", *inputs, "-p", "Window=1 day")
    found = written(tmp_path / "out")
    assert (done.exit_code, found.pop("failure/torn.json")) == (1, "{")
    assert sorted(found.values()) == [
        '{"customer":"ada","from":"2030-01-01T00:00:00Z","cents":2240}',
        '{"customer":"bob","from":"2030-01-01T00:00:00Z","cents":480}',
    ]


def test_a_hand_written_processor_is_told_of_packages_too(run, write):
    processor = """
        import iniconfig, pluggy
        from nifiapi.flowfiletransform import FlowFileTransform, FlowFileTransformResult

        class Mine(FlowFileTransform):
            class Java:
                implements = ["org.apache.nifi.python.processor.FlowFileTransform"]
            class ProcessorDetails:
                version = "1"
                dependencies = ["pluggy>=1"]
                author = "not a literal".title()
            def __init__(self, **kwargs): pass
            def transform(self, context, flowfile): return FlowFileTransformResult("success")
    """
    done = run("--processor", write("Mine.py", processor), write("in/a.txt", "a"))
    assert done.exit_code == 0, done.output
    assert "from: iniconfig. Add that to ProcessorDetails.dependencies" in done.stderr
