"""An input whose call wrote to a service before a kill isn't then dropped as a duplicate."""

import contextlib
import os
import signal
import sqlite3
from uuid import uuid4

import pytest

from nifiapi_shim import FlowFile
from nifiapi_shim.live import FIFO, wait_for
from nifiapi_shim.live.services import CacheServer
from tests.faults.flow import PATIENCE, write_whole
from tests.faults.machine import hosts_of
from tests.support import assert_all_end, await_saved

pytestmark = [pytest.mark.faults, pytest.mark.timeout(1200)]

COUNT = 100
SCRIPT = """
import os
import time
from pathlib import Path

from nifi_udf import Cache, Database

def hold(n, folder):
    while n >= int((folder / "gate").read_text()):
        (folder / f"held {n}").write_text(str(os.getpid()))
        time.sleep(0.05)

def by_cache(n: int, seen: Cache, folder: Path):
    is_new = seen.put_if_absent(n // 2, "1")
    hold(n, folder)
    return str(n) if is_new else None

def by_row(n: int, crm: Database, folder: Path):
    is_new = crm.execute("insert or ignore into seen values (?)", n)
    hold(n, folder)
    return str(n) if is_new else None
"""


class Lane:
    """A function that drops duplicates, and queues for all that it gives."""

    def __init__(self, group, folder, function, services):
        self.folder = folder / function
        self.folder.mkdir()
        self.set_gate(0)
        properties = {"Script": SCRIPT, "Function": function, "folder": str(self.folder)}
        self.processor = group.add_processor(
            "MapUDF", properties | services, auto_terminate=["original"], penaltyDuration="1 sec"
        )
        self.queues = {
            name: group.connect(self.processor, group.add_funnel(), name)
            for name in ("success", "filtered", "failure")
        }
        port = group.add_input_port(f"in {uuid4()}", remote=True)
        waiting = group.connect(port, self.processor, prioritizers=[FIFO])
        port.start()
        group.rest.send(port, [FlowFile(b"%d" % n, {}) for n in range(COUNT)])
        waiting.wait_for_count(COUNT)

    def set_gate(self, number):
        write_whole(self.folder / "gate", str(number))

    def hold_in_mid_batch(self):
        """Gives the process of the held call. `unsettled` are the finished ones before it."""
        self.set_gate(20)
        self.processor.start()
        for number in range(20, COUNT, 4):
            self.set_gate(number)
            held = self.folder / f"held {number}"
            pid = wait_for(lambda h=held: h.exists() and h.read_text(), "a held call", PATIENCE)
            self.unsettled = range(self.committed(), number)
            if len(self.unsettled) > 1:
                return int(pid)
        raise AssertionError("No batch had several inputs")

    def committed(self):
        return sum(each.queued for each in self.queues.values())

    def account(self):
        wait_for(lambda: self.committed() == COUNT, "every input to come out", PATIENCE)
        return {
            name: sorted(int(each.content) for each in queue.peek())
            for name, queue in self.queues.items()
        }


@pytest.mark.parametrize("victim", ["Python", "NiFi"])
def test_no_input_is_dropped_as_its_own_duplicate(server, tmp_path, victim):
    with contextlib.ExitStack() as stack:
        cache = CacheServer({})
        stack.callback(cache.stop)
        with contextlib.closing(sqlite3.connect(tmp_path / "crm.db")) as database:
            database.execute("create table seen (n integer primary key)")
        group = stack.enter_context(server.api.root.add_group("services"))
        seen = group.add_service(
            "MapCacheClientService",
            {"Server Hostname": "127.0.0.1", "Server Port": str(cache.port)},
        )
        crm = group.add_service(
            "DBCPConnectionPool",
            {
                "Database Connection URL": f"jdbc:sqlite:{tmp_path}/crm.db",
                "Database Driver Class Name": "org.sqlite.JDBC",
            },
        )
        by_cache = Lane(group, tmp_path, "by_cache", {"seen": seen})
        by_row = Lane(group, tmp_path, "by_row", {"crm": crm})
        pids = [by_cache.hold_in_mid_batch(), by_row.hold_in_mid_batch()]

        assert set(pids) <= {each.pid for each in hosts_of(server)}
        if victim == "NiFi":
            await_saved(server, group)
            server.kill()
        else:
            for pid in pids:
                os.kill(pid, signal.SIGKILL)
        assert_all_end(pids)
        by_cache.set_gate(COUNT)
        by_row.set_gate(COUNT)
        if victim == "NiFi":
            server.start()

        # The held call's key may have been undone, and then its twin can overtake it.
        passed = by_cache.account()
        assert [n // 2 for n in passed["success"]] == [*range(COUNT // 2)]
        assert {n for n in by_cache.unsettled if n % 2 == 0} <= set(passed["success"])
        assert passed["failure"] == []
        assert by_row.account() == {
            "success": [n for n in range(COUNT) if n not in by_row.unsettled],
            "filtered": [],
            "failure": [*by_row.unsettled],
        }
        errors = {each.attributes["udf.error.type"] for each in by_row.queues["failure"].peek()}
        assert errors == {"RepeatedInput"}
