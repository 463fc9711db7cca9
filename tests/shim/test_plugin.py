import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest
from nifiapi.relationship import Relationship

def test_anywhere(): assert Relationship("a", "").name == "a"

@pytest.mark.nifi
def test_on_a_server(): assert Relationship("b", "").name == "b"
"""

BREAKING = """
from nifiapi.flowfiletransform import FlowFileTransform

class Halve(FlowFileTransform):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    def __init__(self, **kwargs):
        pass

    def transform(self, context, flowFile):
        size = flowFile.getSize()
        breakpoint()
        return size / 0
"""
FAILING = """
def test_it(nifi_runner):
    runner = nifi_runner("Halve.py")
    runner.enqueue("four", {"filename": "a.txt"})
    assert runner.run()["success"]
"""
PORTABLE = """
def test_a_file(nifi_runner):
    file = "{folder}/Configured.py"
    for _ in range(2):
        with nifi_runner(file, {{"count": "#{{n}}"}}, parameters={{"n": 5}}) as runner:
            assert runner.run()["success"][0].json()["count"][0] == "5"
            assert runner.state["LOCAL"] == {{"calls": "1"}}

def test_an_object(nifi_runner):
    assert nifi_runner("{folder}/Configured.py", {{"Reader": object()}}).validate() == []
""".format(folder=Path(__file__).parent / "differential/extensions")


def python(*arguments, cwd, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, **options)


@pytest.mark.parametrize(
    ("options", "summary"), [([], "1 passed, 1 deselected"), (["--nifi"], "2 passed")]
)
def test_marked_tests_run_only_with_the_option(tmp_path, options, summary):
    (tmp_path / "test_it.py").write_text(TESTS)
    assert summary in python("-m", "pytest", "--strict-markers", *options, cwd=tmp_path).stdout


def test_another_nifiapi_is_not_shadowed_and_the_runner_says_so(tmp_path):
    (tmp_path / "nifiapi.py").write_text("print('the other one')")
    code = "import nifiapi_shim, nifiapi; nifiapi_shim.Runner('Any')"

    finished = python("-c", code, cwd=tmp_path)

    assert finished.stdout == "the other one\n"
    assert "another comes first" in finished.stderr


def test_a_breakpoint_stops_in_the_processor_and_a_failure_shows_the_run(tmp_path):
    (tmp_path / "Halve.py").write_text(BREAKING)
    (tmp_path / "test_it.py").write_text(FAILING)

    output = python("-m", "pytest", cwd=tmp_path, input="p size * 111\nc\n").stdout

    assert "444" in output
    run = output.partition(" NiFi run ")[2]
    assert "failure: 1\n  b'four' {'filename': 'a.txt'" in run
    assert "return size / 0" in run


@pytest.mark.nifi
@pytest.mark.slow
def test_the_option_runs_a_users_tests_on_a_real_server_too(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")  # starts sooner
    (tmp_path / "test_it.py").write_text(PORTABLE)

    output = python("-m", "pytest", "--nifi", "-v", cwd=tmp_path).stdout

    assert "test_a_file[nifi] PASSED" in output
    assert "3 passed, 1 skipped" in output


def test_mypy_sees_nifiapi(tmp_path):
    code = "import nifiapi.properties as p; p.PropertyDescriptor('a', 'b', requierd=True)"
    output = python("-m", "mypy", "-c", code, cwd=tmp_path).stdout
    assert 'Unexpected keyword argument "requierd"' in output
