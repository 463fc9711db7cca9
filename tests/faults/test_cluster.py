"""Two nodes, in a network namespace that has only loopback."""

import subprocess

import pytest

from nifiapi_shim.live import wait_for
from nifiapi_shim.live.cluster import Cluster
from tests.faults.flow import PATIENCE, Flow
from tests.faults.lanes import LANES
from tests.faults.load import Load
from tests.faults.machine import hosts_of, processes_of
from tests.faults.places import CLUSTER, EXTENSIONS, SETTINGS, SINGLE

pytestmark = [pytest.mark.faults, pytest.mark.timeout(1200)]

CHOSEN = {"map-Direct", "map-Portable", "loop-Direct", "table-Direct"}


@pytest.fixture(scope="module")
def cluster(control):
    cluster = Cluster(CLUSTER, EXTENSIONS, settings=SETTINGS)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    environments = SINGLE / "work/python"
    assert environments.exists(), "No package index is in reach here: run test_one_node.py first"
    for node in cluster.nodes:
        if not (link := node.work_dir / "work/python").exists():
            link.parent.mkdir(parents=True)
            link.symlink_to(environments)
            (node.work_dir / "nifi.pid").touch()
    with cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared_flow(cluster, control):
    lanes = [lane for lane in LANES if lane.name in CHOSEN]
    flow = Flow(cluster.nodes, control, lanes)
    cluster.complete()
    return flow


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_node_restarts_under_load(cluster, flow, ending):
    second = cluster.nodes[1]
    load = Load(flow, count=200, gate=60)  # all enter at the first node
    flow.start()

    def numbers_called(node, lane):
        pids = {each.pid for each in hosts_of(node)}
        return [call.number for call in load.calls(lane) if call.pid in pids]

    def each_lane_holds_a_call(node):
        return all(max(numbers_called(node, lane), default=0) >= 60 for lane in flow.lanes)

    wait_for(lambda: all(map(each_lane_holds_a_call, cluster.nodes)), "held calls", PATIENCE)
    # NiFi's own transfers are at least once, so none may be under way.
    wait_for(lambda: not any(flow.queued(flow.balancers).values()), "the inputs to be spread")
    flow.await_saved()
    held = {lane.name: numbers_called(second, lane)[-1] for lane in flow.lanes}
    getattr(second, ending)()
    wait_for(lambda: not processes_of(second), "the node's processes to end")
    load.add(100)
    load.let_through()
    cluster.complete()
    load.finish()
    assert load.account() == {}
    for lane in flow.lanes:  # the input waited on its node, and was called again there
        assert held[lane.name] in numbers_called(second, lane)
