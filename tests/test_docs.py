"""Runs the Python in the README and the manual.

A block that starts with `# name.py` becomes that file. Those named `test_*.py` go to pytest. Every
other block is run as a program, unless another block of its page names it.
"""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from nifi_udf.host.bundle import processor_folder
from nifi_udf.replay.folder import Pulled, Saved
from nifiapi_shim import Runner
from tools import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```py(?:thon)?\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@pytest.fixture
def failed(write):
    """The folder that replay.md has pulled."""
    folder = write("failed/flowfiles/001-order.json", '{"id": 7}').parents[1]
    saved = [Saved(file="001-order.json", attributes={"filename": "order.json"})]
    pulled = Pulled(url="", processor="MapUDF", version="", relationship="failure", flowfiles=saved)
    pulled.write(folder)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_the_examples_run(page, write, tmp_path, failed, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    blocks = [textwrap.dedent(each) for each in BLOCK.findall(page.read_text())]
    files, code = [], "".join(each.partition("\n")[2] for each in blocks)
    for number, block in enumerate(blocks):
        named = re.match(r"# ([\w/]+\.py)\n", block)
        files.append(write(named[1] if named else f"block_{number}.py", block))
    tests = [file for file in files if file.name.startswith("test_")]
    used = set(re.findall(r"(\w+)\.py\b", code) + re.findall(r"(?:import|from) \.?(\w+)", code))
    commands = [[file] for file in files if file not in tests and file.stem not in used]
    for command in commands + ([["-m", "pytest", "-q", *tests]] if tests else []):
        done = subprocess.run(
            [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "make generate"


def test_the_headline_figures_are_the_benchmarks():
    figures = re.findall(r"\*\*(\d[^*]*)\*\*", (ROOT / "README.md").read_text())
    measured = (ROOT / "docs/benchmarks.md").read_text()
    assert figures
    assert [each for each in figures if f" {each} " not in measured] == []


@pytest.mark.parametrize("name", sorted(file.stem for file in processor_folder().glob("[A-Z]*.py")))
def test_every_property_is_in_the_manual(name):
    manual = "".join(page.read_text() for page in PAGES if page != reference.PAGE)
    declared = [each.name for each in Runner(name).processor.getPropertyDescriptors()]
    assert [each for each in declared if f"`{each}`" not in manual] == []
