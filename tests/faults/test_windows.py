"""100,000 events in windows, with Python and NiFi killed while they wait and while they reduce."""

import os
import signal

import pytest

from nifiapi_shim.live import wait_for
from nifiapi_shim.live.log import LogTail
from tests.faults.flow import PATIENCE
from tests.faults.machine import hosts_of
from tests.support import assert_all_end, await_saved
from tests.windows import WindowFlow

pytestmark = [pytest.mark.faults, pytest.mark.timeout(1200)]

KEYS = 1_000


def test_totals_are_exact_after_kills(server, tmp_path):
    others = hosts_of(server)

    def kill_python(pid):
        assert pid in {each.pid for each in hosts_of(server)}
        os.kill(pid, signal.SIGKILL)
        assert_all_end([pid])

    def hold_in_mid_reduce(key):
        (tmp_path / "held").write_text("")
        (tmp_path / f"hold {key}").touch()

    def wait_until_held():
        return int(wait_for((tmp_path / "held").read_text, "a held call", PATIENCE))

    with server.api.root.add_group("windows") as group:
        flow = WindowFlow(group, tmp_path, 10, [{}, {}], concurrent_tasks=2)
        flow.set_grace("1 hour")  # so that every window is still open when the kills come
        flow.send(30_000, KEYS)
        (python,) = hosts_of(server) - others
        kill_python(python.pid)
        flow.send(35_000, KEYS)  # which takes both queues past a swap file
        server.kill()
        server.start()
        flow.wait_for_count(65_000)
        flow.send(20_000, KEYS)

        hold_in_mid_reduce(500)
        flow.set_grace("20 sec")
        kill_python(wait_until_held())
        (tmp_path / "hold 500").unlink()
        hold_in_mid_reduce(700)
        wait_until_held()
        flow.wait_for_count(85_000)
        server.kill()
        (tmp_path / "hold 700").unlink()
        server.start()
        flow.send(15_000, KEYS)

        results = flow.account(2 * PATIENCE)
        assert sum(int(each.attributes["reduce.members"]) for each in results) == 100_000
        assert not [each for each in results if "window.late" in each.attributes]
        assert flow.others["failure"].queued == 0


def test_members_that_were_swapped_out_just_before_a_kill_outlast_the_next(server, tmp_path):
    def await_checkpoint():
        log = LogTail(server.log_path)
        wait_for(lambda: "checkpointed FlowFile Repository" in log.text(), "a checkpoint")

    def restart():
        server.kill()
        log = LogTail(server.log_path)
        server.start()
        wait_for(lambda: f"{flow.processor.id}] to run with" in log.text(), "the start", PATIENCE)

    with server.api.root.add_group("swapped") as group:
        flow = WindowFlow(group, tmp_path, 10, [{}])
        flow.set_grace("1 hour")
        flow.send(25_000, KEYS)
        await_saved(server, group)
        await_checkpoint()
        flow.send(10_000, KEYS)  # whose swap file is only in NiFi's journal
        restart()
        flow.send(1, KEYS)  # or the checkpoint would have nothing to write
        await_checkpoint()
        restart()
        flow.wait_for_count(35_001)
