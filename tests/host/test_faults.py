"""Faults of the machine and of NiFi, which the shim lets a test bring about."""

import errno
import stat
import tempfile
from pathlib import Path

import pytest

from nifi_udf.core.spool import Spool
from nifiapi_shim import Runner
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.library import Runtime
from nifiapi_shim.java.mover import Mover
from tests.support import error_of, texts

ECHO = "def f(text: str): return text"


def test_a_failed_probe_says_to_choose_portable():
    def broken():
        raise JavaError("java.lang.NoSuchFieldException", "session")

    runner = Runner("MapUDF", {"Script": ECHO}, java_classes={"nifiudf.Mover": broken})
    (problem,) = runner.validate()
    assert "NoSuchFieldException: session); set Transport to Portable" in problem
    runner.properties["Transport"] = "Portable"
    assert runner.validate() == []


def test_a_full_disk_leaves_the_inputs_queued(transport, mocker):
    def fill(spool, data):
        spool.file = mocker.Mock(**{"write.side_effect": OSError(errno.ENOSPC, "No space left")})
        write(spool, data)

    write = Spool.write
    runner = Runner("MapUDF", {"Script": ECHO, "Transport": transport})
    for text in "abc":
        runner.enqueue(text)
    patch = mocker.patch.object(Spool, "write", fill)
    result = runner.run()
    assert (result.counts, texts(result.queued)) == ({}, ["a", "b", "c"])
    assert "No space left" in result.bulletins[0].message
    mocker.stop(patch)
    assert texts(runner.run()["success"]) == ["a", "b", "c"]


def test_hand_over_files_are_private_and_have_no_name_during_a_call(tmp_path, monkeypatch):
    modes = []

    class Watching(Mover):
        def take(self, *arguments):
            modes.extend(stat.S_IMODE(Path(path).stat().st_mode) for path in arguments[-2:])
            return super().take(*arguments)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = f"import os\ndef f(flowfile): return os.listdir({str(tmp_path)!r})"
    runner = Runner("MapUDF", {"Script": script}, java_classes={"nifiudf.Mover": Watching})
    runner.enqueue("secret")
    assert (runner.run()["success"][0].json(), modes) == ([], [0o600, 0o600])


def test_portable_refuses_what_would_exhaust_the_heap(monkeypatch):
    monkeypatch.setattr(Runtime, "maxMemory", lambda self: 10_000)
    script = "def f(text: str): return iter([text] * 9) if text[0] == 'm' else text * 2"
    runner = Runner("MapUDF", {"Script": script, "Transport": "Portable"})
    inputs = ["i" * 1001, "o" * 501, "m" * 100, "fits"]
    for text in inputs:
        runner.enqueue(text)
    result = runner.run()
    assert (texts(result["failure"]), texts(result["success"])) == (inputs[:3], ["fitsfits"])
    assert all("set Transport to Direct" in error_of(each)[1] for each in result["failure"])


@pytest.mark.parametrize("endless", ["while True: pass", "sum(range(10**15))"])
def test_validation_does_not_wait_for_endless_top_level_code(monkeypatch, endless):
    monkeypatch.setenv("NIFI_UDF_LOAD_SECONDS", "2")
    runner = Runner("MapUDF", {"Script": f"x = 1\n{endless}"})
    (problem,) = runner.validate()
    assert "the script's top-level code is still running after 2 seconds" in problem
    monkeypatch.delenv("NIFI_UDF_LOAD_SECONDS")
    runner.properties["Script"] = ECHO
    assert runner.validate() == []


def test_a_function_that_turns_slow_commits_early(monkeypatch):
    monkeypatch.setattr("nifi_udf.calling.batch.BATCH_SECONDS", 0)
    runner = Runner("MapUDF", {"Script": ECHO})
    for text in "abcdef":
        runner.enqueue(text)
    commits = []
    assert texts(runner.run(commits.append)["success"]) == list("abcdef")
    assert commits == [1] * 6
