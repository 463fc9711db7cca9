"""Windows against NiFi's own queues: prioritizers, tasks, back pressure, penalties and swapping."""

from collections import Counter
from datetime import datetime

import pytest

from nifiapi_shim import FlowFile
from nifiapi_shim.live import wait_for
from tests.windows import NEWEST_FIRST, WindowFlow

pytestmark = pytest.mark.nifi


@pytest.fixture
def group(nifi_server):
    with nifi_server.api.root.add_group("windows") as group:
        yield group


def bulletins(flow):
    return [each.message for each in flow.api.bulletins(flow.processor)]


def triggers(flow):
    status = flow.api.get(f"flow/{flow.processor.path}/status")["processorStatus"]
    return status["aggregateSnapshot"]["taskCount"]


def test_two_connections_and_three_tasks_give_one_result_for_each_key_and_window(group, tmp_path):
    inputs = [{}, {"prioritizers": [NEWEST_FIRST]}]
    flow, began = (
        WindowFlow(group, tmp_path, 1, inputs, ends=(), concurrent_tasks=3),
        datetime.now(),
    )
    flow.set_grace("1 hour")
    flow.send(40, 4, more=[FlowFile(b"not JSON", {"customer": "0"})])
    waiting = flow.queues[0].peek()
    flow.send(40, 4)
    flow.send(40, 4)
    wait_for(lambda: triggers(flow) > 2, "triggers")
    flow.processor.stop()
    still = flow.queues[0].peek()
    assert all(each in still for each in waiting)
    assert (bulletins(flow), flow.api.provenance(flow.processor, began)) == ([], [])

    flow.set_grace("3 sec")
    flow.send(40, 4)
    results = flow.account()
    assert not [each for each in results if "window.late" in each.attributes]
    assert sum(int(each.attributes["reduce.members"]) for each in results) == 160
    assert results[0].attributes["customer"] == results[0].attributes["reduce.key"]
    assert (flow.others["original"].queued, flow.others["failure"].queued) == (160, 1)
    assert flow.others["failure"].peek()[0].content == b"not JSON"
    events = Counter(each.type for each in flow.api.provenance(flow.processor, began))
    assert events == {"JOIN": len(results), "ATTRIBUTES_MODIFIED": 1}


@pytest.mark.slow
def test_back_pressure_is_named_and_a_retried_key_comes_whole_and_late(group, tmp_path):
    retry = {"retriedRelationships": ["failure"], "retryCount": 1}
    flow = WindowFlow(group, tmp_path, 1, [{"max_count": 30}], **retry)
    (tmp_path / "fail 1").touch()
    flow.send(30, 3)
    flow.processor.start()
    wait_for(lambda: not (tmp_path / "fail 1").exists(), "the failure")
    wait_for(lambda: flow.queued() < 30, "room in the connection")
    flow.send(6, 3)
    late = [each for each in flow.account() if "window.late" in each.attributes]
    assert [each.attributes["reduce.key"] for each in late] == ["1"]
    assert any("Back Pressure Object Threshold" in each for each in bulletins(flow))


@pytest.mark.slow
def test_the_oldest_window_is_found_behind_a_swapped_backlog(group, tmp_path):
    flow = WindowFlow(group, tmp_path, 2, [{"prioritizers": [NEWEST_FIRST]}], concurrent_tasks=2)
    for count in (100, 21_000, 100, 12_000, 100, 9_000):
        flow.send(count, 5)
    flow.processor.start()
    results = flow.account()
    assert not [each for each in results if "window.late" in each.attributes]
    assert bulletins(flow) == []


@pytest.mark.slow
def test_many_outputs_no_output_and_too_many_members(group):
    script = """
from nifi_udf import reduce_udf

@reduce_udf(key="k")
def f(members, key, label):
    yield from (label + each.text for each in members if key != "quiet")
"""
    properties = {"Script": script, "Window": "1 sec", "Max Members": "5", "label": "${k}"}
    processor = group.add_processor("ReduceUDF", properties)
    source = group.add_processor("GenerateFlowFile", {"generate-ff-custom-text": "x"})
    group.connect(source, processor)
    queues = {
        name: group.connect(processor, group.add_funnel(), name)
        for name in ("success", "filtered", "original", "failure")
    }
    processor.start()
    # A batch is transferred at once, so it has one queue date.
    for key, count, relationship in (
        ("a", 3, "success"),
        ("quiet", 2, "filtered"),
        ("b", 14, "failure"),
    ):
        source.configure({"k": key, "Batch Size": str(count)})
        source.run_once()
        queues[relationship].wait_for_count(count, 60)
    assert [each.text for each in queues["success"].peek()] == ["ax"] * 3
    assert queues["original"].queued == 5
    assert "Max Members" in queues["failure"].peek()[0].attributes["udf.error.message"]
