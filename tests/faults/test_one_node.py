"""Each fault strikes every lane at once, while each has a call in progress."""

import os
import signal

import psutil
import pytest

from nifiapi_shim.live import wait_for
from nifiapi_shim.live.log import LogTail
from tests.faults.flow import PATIENCE
from tests.faults.lanes import LANES, SOURCE
from tests.faults.load import Load
from tests.faults.machine import fill, hosts_of, processes_of
from tests.faults.places import CONTENT
from tests.support import assert_all_end

pytestmark = [pytest.mark.faults, pytest.mark.timeout(1200)]

DIRECT = [lane for lane in LANES if lane.transport == "Direct"]
WRITERS = [lane for lane in LANES if lane.outputs("a.b.0") != ["a.b.0"]]  # of new content


def started(flow, isolation, **options):
    load = Load(flow, **options)
    flow.start(isolation)
    return load


def kill(server, calls):
    pids = {call.pid for call in calls}
    assert pids <= {each.pid for each in processes_of(server)}
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    assert_all_end(pids)


def assert_batches_ran_again(load, held):
    """The proof that the fault struck in mid-batch: calls that had finished were made again."""
    for lane in DIRECT:
        numbers = [call.number for call in load.calls(lane)]
        earlier = [number for number in numbers if number < held[lane.name].number]
        assert len(earlier) > len(set(earlier)), lane.name


def test_stop_and_start(flow):
    load = started(flow, "In Process", count=150)
    load.hold_in_mid_batch()
    flow.ask_to_stop()
    load.let_through()
    flow.stop()
    assert any(flow.queued(flow.inputs).values())
    for _ in range(3):  # and at whatever moment each happens to be in
        load.add(50)
        flow.start()
        flow.stop()
    flow.start()
    load.finish()
    assert load.account() == {}
    assert {len(load.calls(lane)) for lane in LANES if lane is not SOURCE} == {load.count}


def test_full_back_pressure(flow):
    threshold = 10
    flow.limit_outputs(threshold)

    try:
        load = started(flow, "In Process", count=20, gate=1_000)
        wait_for(lambda: min(flow.queued(flow.outputs).values()) >= threshold, "full queues")
        full = flow.queued(flow.outputs)
        load.add(40)
        flow.stop()
        assert flow.queued(flow.outputs) == full
        assert min(flow.queued(flow.inputs).values()) >= 40
        flow.start()
        load.finish()
    finally:
        flow.limit_outputs(0)
    assert load.account() == {}


def test_python_is_killed(flow, server):
    load = started(flow, "In Process")
    held = load.hold_in_mid_batch()
    assert {call.pid for call in held.values()} <= {each.pid for each in hosts_of(server)}
    kill(server, held.values())
    load.finish()
    assert load.account(repeats=1) == {}
    assert_batches_ran_again(load, held)


def test_the_content_repository_is_full(flow, server):
    """Here it is NiFi's commit that fails, after Python has done its part."""
    load = started(flow, "In Process", count=250)  # more than fits in a block that is begun
    run_on_a_full_disk(load, server, server.work_dir / CONTENT, WRITERS)


@pytest.mark.parametrize("isolation", ["In Process", "Worker"])
def test_the_hand_over_disk_is_full(flow, server, isolation):
    users = [lane for lane in LANES if lane in DIRECT + WRITERS and lane is not SOURCE]
    run_on_a_full_disk(started(flow, isolation), server, server.temp_dir, users)


def run_on_a_full_disk(load, server, disk, users):
    flow, ballast = load.flow, disk / "ballast"
    load.hold_in_mid_batch()
    hosts, log = hosts_of(server), LogTail(server.log_path)
    unaware = {lane.name for lane in users}

    def all_have_met_it():
        fill(ballast)  # again, as a batch that rolls back frees its blocks
        errors = [each.message for each in log.records() if "No space left" in each.message]
        ids = " ".join(each.partition("\n")[0] for each in errors)
        unaware.difference_update([name for name in unaware if flow.processors[name].id in ids])
        queued = flow.queued(flow.inputs)
        if any(queued.get(name) == 0 for name in unaware):  # a lane found room for all it had
            load.add(20)
        return not unaware

    try:
        fill(ballast)
        load.let_through()
        wait_for(all_have_met_it, "a bulletin from each processor", PATIENCE)
    finally:
        ballast.unlink()
    load.finish()
    assert load.account() == {}
    assert hosts_of(server) == hosts


def test_a_worker_is_killed(flow, server):
    load = started(flow, "Worker")
    held = load.hold_in_mid_batch()
    assert {psutil.Process(call.pid).parent() for call in held.values()} <= hosts_of(server)
    kill(server, held.values())
    load.finish()
    failed = {
        name: [(each.attributes["key"], each.attributes["udf.error.type"]) for each in inputs]
        for name, inputs in load.account().items()
    }
    assert failed == {
        lane.name: [(load.key(lane, held[lane.name].number), "WorkerCrash")]
        for lane in LANES
        if lane is not SOURCE
    }
    assert_batches_ran_again(load, held)


def test_a_script_is_edited(flow, server):
    """The edit waits for the next start, even when it is half saved and a worker is replaced."""
    load = started(flow, "Worker")
    held = load.hold_in_mid_batch()
    texts = {file: file.read_text() for file in flow.scripts.glob("*.py")}
    try:
        for file in texts:
            file.write_text("def half_saved(")
        kill(server, held.values())
        load.finish()
    finally:
        for file, text in texts.items():
            file.write_text(text.replace("EDITION = 1", "EDITION = 2"))
    assert {len(each) for each in load.account().values()} == {1}
    flow.stop()
    later = started(flow, "Worker", count=3)
    later.finish()
    assert later.account() == {}
    for each, edition in (load, 1), (later, 2):
        assert {call.edition for lane in LANES for call in each.calls(lane)} == {edition}


def test_nifi_is_killed(flow, server):
    load = started(flow, "Worker")
    held = load.hold_in_mid_batch()
    workers = {psutil.Process(call.pid) for call in held.values()}
    ours = workers | {worker.parent() for worker in workers}
    flow.await_saved()
    os.kill(server.pid, signal.SIGKILL)  # the JVM alone, as the kernel does when memory runs out
    assert_all_end([each.pid for each in ours])
    assert len(processes_of(server)) <= 1  # NiFi's own Python process, which runs none of our code
    load.let_through()
    server.start()
    load.finish()
    assert load.account(repeats=1) == {}
    assert_batches_ran_again(load, held)
