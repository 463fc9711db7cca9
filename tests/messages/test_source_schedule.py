"""The source's schedule and its state, which only a real NiFi has."""

import pytest

from nifiapi_shim.live import wait_for

pytestmark = pytest.mark.nifi


def test_a_source_explains_a_cron_schedule_and_heeds_back_pressure(nifi_server, tmp_path):
    script = f"""
import itertools, pathlib
def process():
    for n in itertools.count(1):
        pathlib.Path({str(tmp_path)!r}, str(n)).touch()
        yield Message(n)
"""
    api = nifi_server.api
    with api.root.add_group("back pressure") as group:
        cron = {"every": "* * * * * ?", "schedulingStrategy": "CRON_DRIVEN"}
        source = group.add_processor("MessageSource", {"Script": script}, **cron)
        queue = group.connect(source, group.add_funnel(), max_count=1)
        source.start()
        (bulletin,) = wait_for(lambda: api.bulletins(source), "a bulletin")
        assert "more wait for the CRON schedule" in bulletin.message
        wait_for((tmp_path / "1001").exists, "a full outbox")
        assert (queue.queued, len(list(tmp_path.iterdir()))) == (1, 1001)


def test_a_new_source_sends_a_whole_poll_and_shows_and_clears_its_cursor(nifi_server):
    script = "def process():\n  for _ in range(20): yield Message(store.increment('cursor'))"
    with nifi_server.api.root.add_group("as dropped") as group:
        source = group.add_processor("MessageSource", {"Script": script}, every=None)
        queue = group.connect(source, group.add_funnel())

        def poll():
            source.start()
            queue.wait_for_count(20)
            last = max(each.json() for each in queue.peek())
            wait_for(lambda: source.state().get("store: cursor") == str(last), "View State", 20)
            source.stop()
            assert queue.queued == 20  # the next poll is a minute away
            queue.empty()
            return last

        assert (poll(), poll()) == (20, 40)
        source.clear_state()
        assert poll() == 20
        assert source.describe()["config"]["schedulingPeriod"] == "1 min"
        assert nifi_server.api.bulletins(source) == []
