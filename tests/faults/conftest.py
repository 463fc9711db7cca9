"""`make test-faults` runs these in namespaces of their own, where they may mount a disk."""

import pytest

from nifiapi_shim.live import Server
from tests.faults.flow import Flow
from tests.faults.lanes import LANES
from tests.faults.machine import assert_nothing_is_left, own_disk
from tests.faults.places import CONTENT, EXTENSIONS, SETTINGS, SINGLE


@pytest.fixture(scope="session")
def control(tmp_path_factory):
    """The folder through which tests and scripts talk. Servers made after it find it."""
    folder = tmp_path_factory.mktemp("control")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAULTS_CONTROL", str(folder))
        patch.setenv("NIFI_UDF_STATE_DIR", "repositories/udf")  # in each node's own folder
        # Or three of four full collections leave garbage, which the soak would count.
        exact = "-XX:MarkSweepAlwaysCompactCount=1"
        patch.setenv("JAVA_TOOL_OPTIONS", exact, prepend=" ")
        yield folder


@pytest.fixture(scope="session")
def server(control):
    server = Server(SINGLE, EXTENSIONS, fresh=True, settings=SETTINGS)
    SINGLE.mkdir(parents=True, exist_ok=True)
    (SINGLE / "nifi.pid").touch()  # or the mount point would make it somebody else's folder
    # At a first run, pip unpacks pyarrow and DuckDB in the temporary folder.
    with own_disk(server.temp_dir, "768m"), own_disk(SINGLE / CONTENT, "256m"), server:
        yield server


@pytest.fixture(scope="session")
def shared_flow(server, control):
    return Flow([server], control, LANES)


@pytest.fixture
def flow(shared_flow):
    """Stopped and empty, before the test and after it."""
    yield shared_flow
    shared_flow.reset()
    assert_nothing_is_left(shared_flow)
