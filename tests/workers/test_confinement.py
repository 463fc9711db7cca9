import tempfile
from pathlib import Path

import pytest

from nifi_udf.workers import landlock
from nifiapi_shim import Runner
from tests.support import error_of, texts

SCRIPT = """
import os, pathlib, shutil, subprocess, tempfile

def f(text: str):
    action, path = text.split(" ", 1)
    with tempfile.NamedTemporaryFile() as scratch:
        match action:
            case "write": shutil.copy(scratch.name, path)
            case "remove": os.remove(path)
            case "mkdir": os.mkdir(path)
            case "spawn": subprocess.run(["touch", path], check=True, stderr=subprocess.DEVNULL)
            case "read": return pathlib.Path(path).read_text()
    return action
"""


@pytest.mark.skipif(not landlock.version(), reason="the kernel has no Landlock")
def test_writes_stay_in_the_listed_folders(new_runner):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:  # not in the temporary folder
        root = Path(name)
        (root / "listed").mkdir()
        (root / "kept").write_text("read")
        (root / "listed/link").symlink_to(root / "kept")
        runner = new_runner("MapUDF", {"Script": SCRIPT, "Writable Folders": f"{root}/listed"})
        allowed = ["write listed/a", "spawn listed/b", "read kept"]
        denied = ["write kept", "write listed/link", "remove kept", "mkdir new", "spawn new"]
        for each in allowed + denied:
            runner.enqueue(each.replace(" ", f" {root}/"))
        result = runner.run()
        assert texts(result["success"]) == ["write", "spawn", "read"]
        assert [error_of(each)[0] for each in result["failure"]] == [
            *["PermissionError"] * 4,
            "CalledProcessError",
        ]
        assert (sorted(p.name for p in root.iterdir()), (root / "kept").read_text()) == (
            ["kept", "listed"],
            "read",
        )


def test_without_landlock_the_processor_is_invalid(monkeypatch, tmp_path):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    (problem,) = Runner("MapUDF", {"Script": SCRIPT, "Writable Folders": tmp_path}).validate()
    assert "needs Linux 5.13 or later with Landlock" in problem
