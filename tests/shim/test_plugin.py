import subprocess
import sys

import pytest

TESTS = """
import pytest
from nifiapi.relationship import Relationship

def test_anywhere(): assert Relationship("a", "").name == "a"

@pytest.mark.nifi
def test_on_a_server(): assert Relationship("b", "").name == "b"
"""


def python(*arguments, cwd):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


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
