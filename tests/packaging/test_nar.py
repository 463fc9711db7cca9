import os
import shutil
import zipfile

import pytest


def test_a_nar_for_another_platform_is_the_same_from_anywhere(command, generated, tmp_path):
    options = "--platform", "aarch64-manylinux_2_28", "--python-version", "3.10", "--name", "team"
    command("nar", generated, "--only", "IsLarge", "--out", tmp_path / "a", *options)
    with zipfile.ZipFile(tmp_path / "a/team-0.1.0.nar") as nar:
        names = nar.namelist()
        assert names[:2] == ["META-INF/", "META-INF/MANIFEST.MF"]
        assert b"Nar-Id: team\r\nNar-Version: 0.1.0\r\n" in nar.read(names[1])
        lock = nar.extract("META-INF/requirements.lock", tmp_path)
    assert [name for name in names if "/" not in name] == ["IsLarge.py"]
    assert "udf_scripts/team/team/order_steps.py" in names
    assert "NAR-INF/bundled-dependencies/tomli/" in names  # needed only before Python 3.11
    assert any(name.endswith("_pydantic_core.cpython-310-aarch64-linux-gnu.so") for name in names)

    copy = shutil.copytree(generated, tmp_path / "elsewhere")
    os.utime(copy / "IsLarge.py", (0, 0))
    (copy / "nifi_udf/__pycache__").mkdir(exist_ok=True)
    command("nar", copy, "--only=IsLarge", f"--constraints={lock}", f"--out={copy}/b.nar", *options)
    assert (copy / "b.nar").read_bytes() == (tmp_path / "a/team-0.1.0.nar").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["."], "is not from `nifi-udf generate`"),
        (["--only", "Map"], "There is no processor Map; there are:"),
        (["--python-version", "3.9"], "NiFi runs Python 3.10 to 3.12"),
        (["--version", "1\nNar-Id: x"], "use up to 56 letters"),
        (["--wheels", "."], "The requirements can't be installed"),
    ],
)
def test_a_wrong_call_builds_nothing(command, tmp_path, monkeypatch, arguments, expected):
    monkeypatch.chdir(tmp_path)
    assert expected in command("nar", *arguments, exit_code=2)
    assert not list(tmp_path.iterdir())
