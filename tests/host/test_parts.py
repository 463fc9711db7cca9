"""A batch crosses in parts, so that Java and Python work at the same time."""

import pytest

from nifi_udf.core.errors import Unavailable
from nifi_udf.host import direct
from nifiapi_shim import Runner
from nifiapi_shim.java import mover
from nifiapi_shim.live.group import FIFO
from tests.host.canvas import queue_before
from tests.support import texts

ECHO = "def f(text: str): return text"
MIXED = """
def f(text: str):
    if int(text) % 7 == 3:
        raise ValueError
    if int(text) % 7 != 5:
        yield from [text + "!"] * (1 + int(text) % 2)
"""
NUMBERS = range(2500)
FAILED = [str(n) for n in NUMBERS if n % 7 == 3]
OUTPUTS = [f"{n}!" for n in NUMBERS if n % 7 not in (3, 5) for _ in range(1 + n % 2)]


def queued(runner, numbers):
    for number in numbers:
        runner.enqueue(str(number))
    return runner


def test_every_relationship_keeps_the_order(new_runner):
    result = queued(new_runner("MapUDF", {"Script": MIXED}), NUMBERS).run()
    assert (texts(result["success"]), texts(result["failure"])) == (OUTPUTS, FAILED)
    assert texts(result["original"]) == [str(n) for n in NUMBERS if n % 7 != 3]


@pytest.mark.nifi
def test_so_it_is_when_parts_are_imported_in_the_background(nifi_server, group):
    udf = group.add_processor("MapUDF", {"Script": MIXED}, auto_terminate=["filtered", "original"])
    queue_before(nifi_server, group, udf, NUMBERS, prioritizers=[FIFO])
    ports = {name: group.add_output_port(name, remote=True) for name in ("success", "failure")}
    queues = [group.connect(udf, port, name, prioritizers=[FIFO]) for name, port in ports.items()]
    udf.start()
    for queue, port, expected in zip(queues, ports.values(), (OUTPUTS, FAILED), strict=True):
        queue.wait_for_count(len(expected))
        port.start()
        assert texts(nifi_server.api.receive(port)) == expected


@pytest.fixture
def parts_of_three(monkeypatch):
    monkeypatch.setattr(direct, "PART_COUNT", 3)


def test_an_outage_in_a_later_part_commits_the_earlier_ones(parts_of_three, mocker):
    def write_manifest(spool, outcomes):
        if spy.call_count == 3:
            raise Unavailable("No space left")
        return write(spool, outcomes)

    write, commits = direct.write_manifest, []
    spy = mocker.patch.object(direct, "write_manifest", side_effect=write_manifest)
    script = "def f(text: str): return str(store.increment('count'))"
    result = queued(Runner("MapUDF", {"Script": script}), range(9)).run(commits.append)
    assert (texts(result["success"]), commits) == (list("123456789"), [1, 3, 5])


def test_no_part_begins_once_a_batch_is_slow(parts_of_three, monkeypatch):
    monkeypatch.setattr(direct, "LAST_PART_SECONDS", 0)
    commits = []
    result = queued(Runner("MapUDF", {"Script": ECHO}), range(9)).run(commits.append)
    assert (texts(result["success"]), commits) == (list("012345678"), [1, 3, 3, 2])


@pytest.mark.parametrize(("first", "copies"), [("read", 4), ("unread", 0)])
def test_large_content_is_exported_unasked_after_the_last_was_read(mocker, first, copies):
    exports = mocker.spy(mover, "_export_content")
    script = "def f(flowfile): return flowfile.content[:1] if flowfile.filename == 'read' else '-'"
    runner = Runner("MapUDF", {"Script": script})
    for name in (first, "b", "c", "d"):
        runner.enqueue("x" * (2 << 20), {"filename": name})
    assert texts(runner.run()["success"])[1:] == ["-"] * 3
    assert exports.call_count == copies
