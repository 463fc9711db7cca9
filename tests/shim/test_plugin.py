import os
import subprocess
import sys
from pathlib import Path

import pytest

STRANGERS_CONFTEST = """
def pytest_addoption(parser): parser.addoption("--nifi", default="none")
def pytest_configure(config): config.addinivalue_line("markers", "nifi: theirs")
"""
STRANGERS_TESTS = """
import importlib.util, os, sys
import pytest

@pytest.mark.nifi
def test_their_option(pytestconfig): assert pytestconfig.getoption("nifi") == "theirs"

def test_nothing_of_ours(request):
    assert not any(map(importlib.util.find_spec, ["workflow", "geneva", "instabase", "nifiapi"]))
    assert not [name for name in sys.modules if name.startswith("nifi")]
    assert not [name for name in os.environ if name.startswith("NIFI_UDF")]
    assert request.fixturenames == ["request"]
"""
COUNTING = """
import counter
def test_one(): assert counter.count() == 1
def test_two(): assert counter.count() == 1
"""
USERS = {
    "imports a dialect before us": {
        "test_it.py": "import geneva, nifiapi.relationship, nifiapi_shim\n"
        "def test_one(): assert geneva.udtf\n"
        "def test_two(): assert nifiapi.relationship.Relationship"
    },
    "imports only its script": {
        "counter.py": "from nifi_udf import store\ndef count(): return store.increment('n')",
        "test_it.py": COUNTING,
    },
    "has the fixture in its conftest": {
        "conftest.py": "import pytest\n@pytest.fixture\ndef runner(nifi_runner):\n"
        "    return nifi_runner('MapUDF')",
        "test_it.py": "import pytest\ndef test_one(runner): assert runner.takes_input\n"
        "@pytest.mark.nifi\ndef test_with_their_mark(runner): assert runner.takes_input",
    },
}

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


def test_a_project_that_does_not_use_us_sees_no_change(write, tmp_path):
    write("conftest.py", STRANGERS_CONFTEST)
    write("test_it.py", STRANGERS_TESTS)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NIFI_UDF")}
    finished = python("-m", "pytest", "--nifi", "theirs", cwd=tmp_path, env=environment)
    assert "= 2 passed in" in finished.stdout, finished.stdout + finished.stderr


@pytest.mark.parametrize("project", USERS)
def test_a_project_that_uses_us_needs_no_setting(write, tmp_path, project):
    for name, text in USERS[project].items():
        write(name, text)
    assert "= 2 passed in" in python("-m", "pytest", "--strict-markers", cwd=tmp_path).stdout


def test_the_option_adds_a_marked_run_of_each_test(write, tmp_path):
    write("test_it.py", FAILING)
    output = python("-m", "pytest", "--nifi", "-m", "nifi", "--co", "-q", cwd=tmp_path).stdout
    assert "test_it[nifi]" in output
    assert "(1 deselected)" in output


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
def test_the_option_runs_a_users_tests_on_a_real_server_too(tmp_path):
    (tmp_path / "test_it.py").write_text(PORTABLE)

    output = python("-m", "pytest", "--nifi", "-v", cwd=tmp_path).stdout

    assert "test_a_file[nifi] PASSED" in output
    assert "3 passed, 1 skipped" in output


def test_mypy_sees_nifiapi(tmp_path):
    code = "import nifiapi.properties as p; p.PropertyDescriptor('a', 'b', requierd=True)"
    output = python("-m", "mypy", "-c", code, cwd=tmp_path).stdout
    assert 'Unexpected keyword argument "requierd"' in output
