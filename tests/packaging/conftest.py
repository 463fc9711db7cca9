import shutil
import zlib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from nifi_udf.cli import app

ROOT = Path(__file__).parents[2]
SCRIPTS = (
    "examples/steps/order_steps.py",
    "tests/steps/reference_steps.py",
    "tests/packaging/udfs.py",
)


@pytest.fixture(scope="session")
def command():
    def run(*arguments, exit_code=0):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(zlib, "Z_DEFAULT_COMPRESSION", 1)  # zips a NAR in a third of the time
            done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == exit_code, done.output
        return done.output

    return run


@pytest.fixture(scope="session")
def generated(command, tmp_path_factory):
    """The processors of all the sample scripts. Neither those nor the folder stay in place."""
    folder = tmp_path_factory.mktemp("generated")
    (folder / "team").mkdir()
    for script in SCRIPTS:
        shutil.copy(ROOT / script, folder / "team")
    command("generate", folder / "team", "--out", folder / "first")
    shutil.rmtree(folder / "team")
    return (folder / "first").rename(folder / "team-steps")
