"""MapUDF among NiFi's own processors."""

import os
import signal
import time
from datetime import datetime

import pytest

from nifiapi_shim import FlowFile
from nifiapi_shim.live import wait_for
from tests.support import assert_all_end, await_saved

pytestmark = pytest.mark.nifi

SPLIT = """
from nifi_udf import Output, map_udf

@map_udf(relationships=["long"])
def split(text: str):
    for word in text.split():
        if word == "bad":
            raise ValueError(word)
        yield Output(word, filename=word, relationship="long" if len(word) > 5 else "success")
"""


def contents(folder):
    return {file.name: file.read_text() for file in folder.glob("[!.]*")}


def test_files_flow_through_two_instances_and_again_after_a_stop(nifi_server, group, tmp_path):
    (inbox := tmp_path / "in").mkdir()
    get = group.add_processor("GetFile", {"Input Directory": str(inbox), "Batch Size": "100"})
    split = group.add_processor("MapUDF", {"Script": SPLIT}, concurrent_tasks=4)
    shout_script = "def f(text: str, end=''): return None if text == 'um' else text.upper() + end"
    shout = group.add_processor("MapUDF", {"Script": shout_script})
    group.connect(get, split)
    group.connect(split, shout, "success", "long")
    shout.configure({}, autoTerminatedRelationships=["failure"])  # and the others by default
    for source, relationship in [(shout, "success"), (split, "filtered"), (split, "failure")]:
        directory = {"Directory": str(tmp_path / relationship)}
        put = group.add_processor("PutFile", directory, auto_terminate=["success", "failure"])
        group.connect(source, put, relationship)

    began, leftovers = datetime.now(), set(nifi_server.temp_dir.glob("nifi-udf-*"))
    expected = {"success": {}, "filtered": {}, "failure": {}}
    for end in ["", "!"]:
        shout.configure({"end": end or None})  # NiFi alone refuses a new property after a run
        for n in range(40):
            (inbox / f"{n}{end}").write_text(f"um a{n}{end} second{n}{end}")
            words = f"a{n}{end}", f"second{n}{end}"
            expected["success"] |= {word: word.upper() + end for word in words}
        for relationship, text in [("filtered", " "), ("failure", "fine bad")]:
            (inbox / f"{relationship}{end}").write_text(text)
            expected[relationship][f"{relationship}{end}"] = text
        group.start()
        wait_for(
            lambda: {name: contents(tmp_path / name) for name in expected} == expected, "files"
        )
        group.stop()

    def forks():
        found = [each for each in nifi_server.api.provenance(split, began) if each.type == "FORK"]
        return len(found) >= 80 and found

    assert [len(each.children) for each in wait_for(forks, "provenance")] == [2] * 80
    assert set(nifi_server.temp_dir.glob("nifi-udf-*")) <= leftovers


def feed(server, group, processor, count, **limits):
    """Queue inputs before the processor, and give the queues before and behind it."""
    port = group.add_input_port(f"in {group.id}", remote=True)
    processor.configure({}, autoTerminatedRelationships=["failure", "filtered", "original"])
    queues = group.connect(port, processor), group.connect(processor, group.add_funnel(), **limits)
    port.start()
    server.api.send(port, [FlowFile(b"%d" % n, {}) for n in range(count)])
    queues[0].wait_for_count(count)
    return queues


def test_back_pressure_is_overshot_by_one_batch_at_most(nifi_server, group):
    udf = group.add_processor(
        "MapUDF", {"Script": "def f(data: bytes): return data", "Batch Size": "50"}
    )
    before, behind = feed(nifi_server, group, udf, 2000, max_count=100)
    udf.configure({}, runDurationMillis=2000)  # which the start takes back
    udf.start()
    wait_for(lambda: behind.queued >= 100, "back pressure")
    time.sleep(0.5)
    udf.stop()
    assert udf.describe()["config"]["runDurationMillis"] == 0
    assert behind.queued < 150
    assert before.queued + behind.queued == 2000


def test_a_killed_nifi_leaves_no_worker_and_resumes_its_routes(nifi_server, group, tmp_path):
    script = f"""
import os, pathlib
from nifi_udf import Output, map_udf

@map_udf(relationships=["own"])
def f(text: str):
    if not (pids := pathlib.Path({str(tmp_path / "pids")!r})).exists():
        pids.write_text(f"{{os.getpid()}} {{os.getppid()}}")
        sum(range(10**15))
    return Output(relationship="own")
"""
    udf = group.add_processor("MapUDF", {"Script": script, "Isolation": "Worker"})
    feed(nifi_server, group, udf, 3)
    own = group.connect(udf, group.add_funnel(), "own")
    udf.start()
    pids = wait_for(lambda: contents(tmp_path).get("pids"), "the call")
    await_saved(nifi_server, group)
    os.kill(nifi_server.pid, signal.SIGKILL)
    assert_all_end([int(pid) for pid in pids.split()])
    nifi_server.restart()
    own.wait_for_count(3)
