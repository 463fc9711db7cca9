"""Two nodes, in a network namespace that has only loopback."""

import contextlib
import dataclasses
import subprocess

import pytest

from nifiapi_shim import FlowFile
from nifiapi_shim.live import FIFO, wait_for
from nifiapi_shim.live.cluster import Cluster
from nifiapi_shim.live.errors import NiFiError
from tests.canvas.dialog import rows_of
from tests.faults.flow import PATIENCE, Flow
from tests.faults.lanes import LANES
from tests.faults.load import Load
from tests.faults.machine import hosts_of, processes_of
from tests.faults.places import CLUSTER, EXTENSIONS, SETTINGS, SINGLE
from tests.support import saved_flow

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
    lanes = [
        dataclasses.replace(lane, properties=lane.properties | {"Store URL": "local"})
        for lane in LANES
        if lane.name in CHOSEN
    ]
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


@pytest.fixture
def group(cluster):
    cluster.complete()
    with cluster.nodes[0].api.root.add_group("own") as group:
        yield group


def seen_from(node, component):
    return dataclasses.replace(component, rest=node.api)


def received_on_each(cluster, port):
    return [
        [each.json() for each in node.api.receive(seen_from(node, port))] for node in cluster.nodes
    ]


COUNT = """
from pydantic import SecretStr

def count(text: str, step: int, token: SecretStr, rate: float = 0.5):
    return [store.increment("count", step)]
"""


def test_both_nodes_list_the_same_properties(cluster, group):
    processor = group.add_processor("MapUDF", {"Script": COUNT})
    assert "no value for 'step', 'token'" in " ".join(processor.validation_errors())
    processor.configure({"step": "2", "token": "hunter2hunter2"})  # as plain, by an oversight
    first, second = (rows_of(seen_from(node, processor)) for node in cluster.nodes)
    assert first == second
    assert first.keys() & {"step", "token", "rate", "Store URL"} == {"step", "token", "Store URL"}
    assert first["token"].sensitive

    def saved(node):
        text = saved_flow(node)
        return '"token"' in text and text

    for node in cluster.nodes:
        assert "hunter2" not in str(seen_from(node, processor).describe())
        assert "hunter2" not in wait_for(lambda node=node: saved(node), "the flow to be saved")

    # The nodes validate at different moments, and NiFi must be able to show it all the while.
    processor.configure({"Script": "def f(text: str, other: bool = True, **rest): return text"})
    for _ in range(20):
        assert "step" in processor.describe()["config"]["descriptors"]
    first, second = (rows_of(seen_from(node, processor)) for node in cluster.nodes)
    assert first == second
    assert first["token"].sensitive


def test_inputs_wait_until_a_store_is_chosen(cluster, group):
    api = cluster.nodes[0].api
    properties = {"Script": COUNT, "step": "1", "token": "not a secret"}
    processor = group.add_processor(
        "MapUDF", properties, auto_terminate=["failure"], penaltyDuration="1 sec"
    )
    entrance = group.add_input_port("to count", remote=True)
    results = group.add_funnel()
    inputs, outputs = group.connect(entrance, processor), group.connect(processor, results)
    entrance.start()
    api.send(entrance, [FlowFile(b"", {})] * 3)
    processor.start()
    bulletin, *_ = wait_for(lambda: api.bulletins(processor), "a bulletin")
    assert "Set Store URL to a Redis" in bulletin.message
    processor.stop()
    assert (inputs.queued, outputs.queued) == (3, 0)
    processor.configure({"Store URL": "local"})
    processor.start()
    outputs.wait_for_count(3)


POLL = """
import time
from pathlib import Path

def process(folder: Path):
    if (number := store.get("cursor", 0) + 1) <= 6:
        store.insert("cursor", number)
        if number == 4 and not (folder / "held").exists():
            (folder / "held").touch()
            while not (folder / "go").exists():
                time.sleep(0.1)
        yield Message(number)
"""


def test_one_node_polls_and_the_other_takes_over_in_mid_poll(
    cluster, group, redis_server, tmp_path
):
    first, second = cluster.nodes
    properties = {"Script": POLL, "folder": str(tmp_path), "Store URL": redis_server.url}
    source = group.add_processor("MessageSource", properties)
    port = group.add_output_port("messages", remote=True)
    messages = group.connect(source, port, prioritizers=[FIFO])
    port.start()
    source.start()
    wait_for((tmp_path / "held").exists, "the fourth poll", PATIENCE)
    messages.wait_for_count(3)
    assert received_on_each(cluster, port) == [[1, 2, 3], []]

    (primary,) = (
        each["nodeId"]
        for each in first.api.get("controller/cluster")["cluster"]["nodes"]
        if "Primary Node" in each["roles"]
    )

    def change(status):
        body = {"node": {"nodeId": primary, "status": status}}
        second.api.put(f"controller/cluster/nodes/{primary}", body)

    def have_come():
        with contextlib.suppress(NiFiError):  # while there is no coordinator
            return seen_from(second, messages).queued == 3

    change("DISCONNECTING")
    wait_for(have_come, "the second node's messages", PATIENCE)
    (tmp_path / "go").touch()
    change("CONNECTING")
    cluster.complete()
    messages.wait_for_count(4)
    assert received_on_each(cluster, port) == [[4], [4, 5, 6]]


def test_windows_that_are_balanced_by_key_give_one_result_for_each(cluster, group):
    script = """
@reduce_udf(key="customer")
def count(members, key, window):
    return [key, window.start, sum(1 for _ in members)]
"""
    properties = {"Script": f"from nifi_udf import reduce_udf{script}", "Window": "2 sec"}
    processor = group.add_processor("ReduceUDF", properties, auto_terminate=["failure"])
    entrance, funnel = group.add_input_port("events", remote=True), group.add_funnel()
    group.connect(entrance, funnel).update(
        loadBalanceStrategy="PARTITION_BY_ATTRIBUTE", loadBalancePartitionAttribute="customer"
    )
    group.connect(funnel, processor)
    group.connect(processor, port := group.add_output_port("counts", remote=True))
    group.start()
    events = [FlowFile(b"", {"customer": str(number % 20)}) for number in range(200)]
    for node in cluster.nodes:
        node.api.send(seen_from(node, entrance), events)
    first, second = [], []

    def all_are_counted():
        for results, more in zip((first, second), received_on_each(cluster, port), strict=True):
            results += more
        return sum(count for _, _, count in first + second) >= 400

    wait_for(all_are_counted, "every window", PATIENCE)
    # Every key entered at both nodes. NiFi 2.3.0's hash never picks the last node, so one is idle.
    assert not {key for key, _, _ in first} & {key for key, _, _ in second}
    assert len({(key, start) for key, start, _ in first + second}) == len(first + second)
    for customer in map(str, range(20)):
        assert sum(count for key, _, count in first + second if key == customer) == 20
