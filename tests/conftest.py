import contextlib
import functools
import os
import shutil
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

from nifiapi_shim import Runner
from nifiapi_shim.live import LiveRunner, Server

pytest_plugins = ["tests.forking", "tests.maps", "tests.servers"]

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")

# The optimizing compiler costs a short run more than it saves.
os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

# These go first, so that their own server doesn't run beside the shared one.
OWN_SERVER = {"test_discovery.py", "test_help.py", "test_named_processors.py"}
# These go next, while the shared server has few processors to start again.
RESTARTING = {"test_flows.py", "test_on_the_canvas.py"}
# On a real NiFi each test takes seconds, so `.ci/run` leaves these to `.ci/run faults`.
SLOW_ON_NIFI = {
    "test_commits.py",
    "test_every_kind.py",
    "test_members.py",
    "test_queues.py",
    "test_text.py",
}


def pytest_addoption(parser):
    parser.addoption("--nifi", action="store_true", help="also run the tests that need a real NiFi")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(config, items):
    if not config.getoption("nifi"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("nifi")])
        items[:] = [item for item in items if not item.get_closest_marker("nifi")]
    for item in items:
        if item.path.name in SLOW_ON_NIFI and item.get_closest_marker("nifi"):
            item.add_marker(pytest.mark.slow)
    if config.getoption("nifi"):
        items.sort(key=lambda i: (i.path.name not in OWN_SERVER, i.path.name not in RESTARTING))


@pytest.fixture(scope="session")
def nifi_server(authority, tmp_path_factory):
    work_dir = os.environ.get("NIFI_WORK_DIR", str(ROOT / ".nifi-test"))
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        work_dir += f"-{worker}"
    extensions = [ROOT / "processors", *sorted(ROOT.glob("tests/**/extensions"))]
    with pytest.MonkeyPatch.context() as patch:
        # As after an upgrade: the server finds what release 0.1.0 stored for its user.
        patch.delenv("NIFI_UDF_STATE_DIR", raising=False)
        patch.setenv("XDG_STATE_HOME", str(home := tmp_path_factory.mktemp("state")))
        shutil.copytree(ROOT / "tests/released/0.1.0/state", home / "nifi-udf")
        with Server(work_dir, extensions, fresh=True, preinstall=True) as server:
            if worker:  # the other workers have their servers too
                server._launch = server._launch  # it may still restart
                patch.setattr(Server, "_launch", refuse_a_further_server)
            yield server


def refuse_a_further_server(*_):
    pytest.fail("A test with its own NiFi must be in OWN_SERVER, or be marked slow and run alone.")


@pytest.fixture(params=["shim", pytest.param("nifi", marks=pytest.mark.nifi)])
def backend(request):
    return request.param


@pytest.fixture(params=["Direct", "Portable"])
def transport(request):
    return request.param


@pytest.fixture
def new_runner(request, backend):
    """Makes runners: on the shim and, with --nifi, again on a real server."""
    make = Runner
    if backend == "nifi":
        make = functools.partial(LiveRunner, request.getfixturevalue("nifi_server"))
    with contextlib.ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(make(*args, **options))


@pytest.fixture
def write(tmp_path):
    """Writes indented text to a file in the test's folder."""

    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    return write_file
