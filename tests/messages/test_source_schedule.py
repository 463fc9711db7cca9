"""The source's schedule, which only a real NiFi has."""

import pytest

from nifiapi_shim.live import wait_for

pytestmark = pytest.mark.nifi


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
