import os
import subprocess
import sys
import zipfile
from pathlib import Path

from typer.testing import CliRunner

from nifi_udf.cli import app

ROOT = Path(__file__).parents[2]


def files_in(folder):
    paths = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}


def test_install_replaces_an_earlier_copy_but_no_other_folder(tmp_path, write):
    write("nifi-udf/mine.py", "")
    assert CliRunner().invoke(app, ["install", str(tmp_path)]).exit_code == 2
    write("nifi-udf/nifi_udf/outdated.py", "")
    assert CliRunner().invoke(app, ["install", str(tmp_path)]).exit_code == 0
    assert [each.name for each in tmp_path.iterdir()] == ["nifi-udf"]
    assert files_in(tmp_path / "nifi-udf") == files_in(ROOT / "processors")


def test_the_wheel_runs_and_installs_by_itself(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert {each.name for each in site.iterdir() if "dist-info" not in each.name} == {
        "nifi_udf",
        "nifiapi-stubs",
        "nifiapi_shim",
        "pytest_nifi_udf",
    }

    def command(*arguments):
        program = f"import nifi_udf.cli as c; assert c.__file__.startswith({str(site)!r}); c.app()"
        env = os.environ | {"PYTHONPATH": str(site)}
        subprocess.run(
            [sys.executable, "-c", program, *arguments], cwd=tmp_path, env=env, check=True
        )

    command(
        "run", ROOT / "examples/orders/orders.py", ROOT / "examples/orders/samples", "--out", "out"
    )
    assert len(files_in(tmp_path / "out/success")) == 3
    command("install", "extensions")
    assert files_in(tmp_path / "extensions/nifi-udf") == files_in(ROOT / "processors")
