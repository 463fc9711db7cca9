import json

import pytest

from nifiapi_shim.live import LiveRunner, NiFiError
from nifiapi_shim.results import FlowFile

pytestmark = pytest.mark.nifi


@pytest.fixture
def group(nifi_server, request):
    with nifi_server.api.root.add_group(request.node.name) as group:
        yield group


def test_merged_flowfiles_unpack_again(nifi_server):
    merging = {"Merge Format": "ZIP", "Minimum Number of Entries": 2}
    with LiveRunner(nifi_server, "MergeContent", merging) as merge:
        merge.enqueue("1", {"filename": "a"})
        merge.enqueue("2", {"filename": "b"})
        [merged] = merge.run()["merged"]
    with LiveRunner(nifi_server, "UnpackContent", {"Packaging Format": "zip"}) as unpack:
        unpack.enqueue(merged.content)
        members = unpack.run()["success"]

    assert {each.attributes["filename"]: each.text for each in members} == {"a": "1", "b": "2"}


def test_a_batch_output_group_counts_its_outputs(nifi_server, group):
    inner = group.add_group(
        "batch", concurrency="SINGLE_FLOWFILE_PER_NODE", outbound="BATCH_OUTPUT"
    )
    inner_in, inner_out = inner.add_input_port("in"), inner.add_output_port("done")
    replace = inner.add_processor(
        "ReplaceText", {"Replacement Value": "new"}, auto_terminate=["failure"]
    )
    inner.connect(inner_in, replace)
    inner.connect(replace, inner_out)
    entrance = group.add_input_port("batch in", remote=True)
    way_out = group.add_output_port("batch out", remote=True)
    group.connect(entrance, inner_in)
    done = group.connect(inner_out, way_out)
    group.start()

    nifi_server.api.send(entrance, [FlowFile(b"old", {})])
    done.wait_for_count(1)

    [output] = nifi_server.api.receive(way_out)
    assert (output.text, output.attributes["batch.output.done"]) == ("new", "1")
    assert nifi_server.api.receive(way_out) == []


def test_back_pressure_holds_a_source_and_a_queue_can_be_emptied(group):
    source = group.add_processor("GenerateFlowFile")
    queue = group.connect(source, group.add_funnel(), max_count=7)
    source.start()
    queue.wait_for_count(7)
    source.stop()
    assert group.activity().queued == {queue.id: 7}

    queue.empty()
    assert queue.queued == 0


def test_starting_names_an_invalid_processor(group):
    group.add_processor("PutFile", name="writer")

    with pytest.raises(NiFiError, match=r"writer is invalid: .*Directory is required"):
        group.start()


def test_a_downloaded_flow_uploads_again_without_its_secrets(group):
    original = group.add_group("original")
    original.add_service("CSVReader")
    properties = {"Copies": "2", "token": "hunter2"}
    original.add_processor("LiveProbe", properties, sensitive=["token"], concurrent_tasks=3)
    definition = original.download()

    copy = group.upload(definition, "copy")
    copy.enable_services()

    assert "hunter2" not in json.dumps(definition)
    config = copy.processors()["LiveProbe"].describe()["config"]
    assert (config["properties"]["Copies"], config["concurrentlySchedulableTaskCount"]) == ("2", 3)


def test_a_running_group_with_data_and_services_is_removed(nifi_server):
    with nifi_server.api.root.add_group("doomed") as group:
        group.add_service("JsonTreeReader")
        queue = group.connect(
            group.add_processor("GenerateFlowFile", every="1 hour"), group.add_funnel()
        )
        group.start()
        queue.wait_for_count(1)

    with pytest.raises(NiFiError, match="404"):
        group.describe()
