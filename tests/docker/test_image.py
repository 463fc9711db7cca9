"""The image's install step, on the test server's layout, from only the files that Docker gets."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nifi_udf.host.bundle import processor_files
from nifiapi_shim import FlowFile
from nifiapi_shim.live import LiveRunner, Server
from nifiapi_shim.live.assembly import nifi_home
from nifiapi_shim.merging import merge

pytestmark = [pytest.mark.nifi, pytest.mark.slow]

ROOT = Path(__file__).parents[2]

MAP = """
import iniconfig, pypdfium2
def f(text: str): return iniconfig.IniConfig("", text)["a"]["b"] * 2
"""
TABLE = """
import pyarrow as pa
from nifi_udf import udtf
@udtf(output_schema=pa.schema({"n": pa.int64()}))
def large(source): return source.where("n > 1").to_arrow()
"""
STEP = """
from nifi_udf import FlowFile, step_function, step_object
@step_object
class Steps:
    @step_function("3f0c9a7e-51d4-4b86-a2c3-7e9d18b640f5")
    def shout(self, flowfile: FlowFile): return flowfile.text.upper()
"""
MERGED = merge([FlowFile(b"one", {"filename": "a", "job.id": "j"})]).content
# A script, an input, and what its output holds.
CASES = {
    "CheckpointUDF": ("def f(text: str): return text == 'fine'", "fine", "fine"),
    "MapUDF": (MAP, "[a]\nb=c", "cc"),
    "MessageAction": ("def process(msg): return msg", "[1]", "[1]"),
    "MessageSource": ("def process(): yield Message([7])", None, "[7]"),
    "MessageTransform": ("def process(msg): return Message(store.increment('n', 5))", "1", "5"),
    "PostFlowUDF": ("def f(): pass", MERGED, '"OK"'),
    "PreFlowUDF": ("def f(): pass", "go", "go"),
    "ReduceUDF": ("def f(members: list[str]): return members", MERGED, '["one"]'),
    "StepGroup": (STEP, "hi", "HI"),
    "TableUDF": (TABLE, "n\n1\n2\n", "n\n2\n"),
}


def copy_build_context(target):
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            source, copy = ROOT / line[1:], target / line[1:]
            copy.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, copy)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    home, context = folder / "home", folder / "context"
    shutil.copytree(nifi_home() / "lib", home / "lib", copy_function=os.symlink)
    (home / "python").symlink_to(nifi_home() / "python")
    copy_build_context(context)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        subprocess.run(["sh", context / "docker/install.sh", home, "iniconfig>=2"], check=True)
    shutil.rmtree(context)

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
            patch.delenv(name)
        patch.setenv("PIP_CONFIG_FILE", os.devnull)
        patch.setenv("PIP_NO_INDEX", "1")
        patch.setenv("NIFI_HOME", str(home))
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        server = Server(folder / "nifi")
        server.start()
    yield server
    server.kill()


@pytest.mark.parametrize("name", [file.stem for file in processor_files()])
def test_every_processor_runs_with_no_package_index(image, name, tmp_path):
    script, content, expected = CASES[name]
    properties = {"Script": script}
    if "Flow" in name:
        properties["Output Folder"] = tmp_path
    elif name == "MapUDF":
        properties["Isolation"] = "Worker"
    elif name == "StepGroup":
        properties["Function"] = "shout"
    with LiveRunner(image, name, properties) as runner:
        if content:
            runner.enqueue(content, {"filename": "n.csv"})
        assert expected in runner.run()["success"][0].text
    assert not list(image.work_dir.glob("work/python/extensions/*/*/pyvenv.cfg"))
