"""The example flow and the source's schedule, which only a real NiFi has."""

import json

import pytest

from nifiapi_shim.live import wait_for
from tests.conftest import ROOT

pytestmark = pytest.mark.nifi


def test_the_flow_survives_a_killed_nifi_with_its_store(nifi_server):
    ledger = nifi_server.temp_dir / "nifi-udf-orders.txt"

    def recorded():
        """An action may be repeated after a crash, but only with the same message."""
        lines = ledger.read_text().splitlines() if ledger.exists() else []
        return sorted(int(line.split()[0]) for line in set(lines))

    definition = json.loads((ROOT / "nifi-conf/flows/messages.json").read_text())
    with nifi_server.api.root.upload(definition, "Messages") as group:
        group.start()
        wait_for(lambda: len(recorded()) > 9, "orders")
        nifi_server.kill()
        before = len(recorded())
        nifi_server.start()
        wait_for(lambda: len(recorded()) > before + 6, "orders after the restart")
        group.processors()["Poll orders"].stop()
        wait_for(lambda: not any(group.activity().queued.values()), "empty queues")
    assert recorded() == list(range(len(recorded())))


def test_a_source_explains_a_slow_schedule_and_heeds_back_pressure(nifi_server, tmp_path):
    script = f"""
import itertools, pathlib
def process():
    for n in itertools.count(1):
        pathlib.Path({str(tmp_path)!r}, str(n)).touch()
        yield Message(n)
"""
    api = nifi_server.api
    with api.root.add_group("back pressure") as group:
        source = group.add_processor("MessageSource", {"Script": script}, every="1 min")
        queue = group.connect(source, group.add_funnel(), max_count=1)
        source.start()
        (bulletin,) = wait_for(lambda: api.bulletins(source), "a bulletin")
        assert "at a Run Schedule of 1 min" in bulletin.message
        wait_for((tmp_path / "1001").exists, "a full outbox")
        assert (queue.queued, len(list(tmp_path.iterdir()))) == (1, 1001)
