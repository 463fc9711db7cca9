"""MessageSource. A run triggers it once, so each of these also stops it in mid-poll."""

import sys
import textwrap
import threading
import time
import types
from uuid import uuid4

import pytest

from nifiapi_shim import Runner
from nifiapi_shim.java import content
from nifiapi_shim.java.errors import JavaError


def payloads(result):
    return [each.json() for each in result["success"]]


def said(result):
    return "\n".join(each.message for each in result.bulletins)


def source(make, script, **properties):
    given = {name.replace("_", " "): value for name, value in properties.items()}
    script = textwrap.dedent(script).lstrip("\n")
    return make("MessageSource", {"Script": script, "Store Name": str(uuid4()), **given})


@pytest.mark.parametrize("isolation", ["In Process", "Worker"])
def test_a_polls_messages_outlast_a_stop(new_runner, isolation):
    script = """
        def process(msg):
            poll = store.increment("polls")
            for n in range(2):
                yield Message([poll, n], {"n": n})
    """
    runner = source(new_runner, script, Isolation=isolation)
    first, second = runner.run(), runner.run()
    assert payloads(first) + payloads(second) == [[1, 0], [1, 1]]
    assert "1 more are kept for the next start" in said(first)
    attributes = second["success"][0].attributes
    assert attributes.items() >= {"n": "1", "udf.name": "process"}.items()
    assert float(attributes["message.timestamp"]) > 1e9


def test_a_poll_that_raises_gives_nothing_and_leaves_no_write(new_runner, backend):
    script = "def process():\n yield Message(store.increment('n'))\n 1 / 0"
    runner = source(new_runner, script)
    result = runner.run()
    assert result.counts == {}
    assert "process failed: Script:3: ZeroDivisionError" in said(result)
    time.sleep(backend == "nifi")  # the processor has yielded for a second
    runner.properties["Script"] = script.replace("1 / 0", "")
    assert payloads(runner.run()) == [1]


def test_a_script_with_its_own_producer_never_runs_in_validation(new_runner, tmp_path):
    script = f"""
        import pathlib
        from workflow import Producer, RawSerializer
        pathlib.Path({str(tmp_path / "ran")!r}).mkdir()
        Producer.connect(serializer=RawSerializer).produce(Message("text"))
    """
    result = source(new_runner, script).run()
    assert [each.text for each in result["success"]] == ["text"]


def test_an_endless_source_is_paused_and_closed(tmp_path, monkeypatch):
    monkeypatch.setattr("nifi_udf.kinds.messages.outbox.ROOM", 10)
    monkeypatch.setattr("nifi_udf.kinds.messages.source.MOST_AFTER_STOP", 5)
    script = f"""
        import itertools, pathlib
        def process():
            try:
                for n in itertools.count():
                    yield Message(n)
            finally:
                pathlib.Path({str(tmp_path / "last")!r}).write_text(str(n))
    """
    runner = source(Runner, script)
    result = runner.run(triggers=25)
    last = int((tmp_path / "last").read_text())
    assert (payloads(result), last <= 25 + 10 + 5) == (list(range(25)), True)
    assert "cut short" in said(result)
    assert payloads(runner.run(triggers=last - 24)) == list(range(25, last + 1))


def test_poll_interval_and_an_async_function_with_a_property():
    script = "async def process(word): return Message([word, store.increment('n')])"
    runner = source(Runner, script, word="${literal('a'):toUpper()}")
    assert payloads(runner.run(triggers=2)) == [["A", 1], ["A", 2]]
    runner.properties["Poll Interval"] = "1 hour"
    assert payloads(runner.run(triggers=2)) == [["A", 3]]


@pytest.mark.parametrize("ending", ["time.sleep(0.3); 1 / 0", "time.sleep(2)"])
def test_a_message_that_left_keeps_its_writes_and_no_later_ones(monkeypatch, ending):
    monkeypatch.setattr("nifi_udf.kinds.messages.source.HOLD_SECONDS", 0.1)
    monkeypatch.setattr("nifi_udf.host.source.GRACE_SECONDS", 0.4)
    script = f"""
        import time
        def process():
            store.insert("sent", True)
            yield Message(store.increment("n"))
            store.insert("unsent", store.increment("n"))
            {ending}
    """
    runner = source(Runner, script)
    assert payloads(runner.run()) == [1]
    runner.properties["Script"] = "def process(): return {k: store.get(k) for k in KEYS}"
    runner.properties["Script"] += "\nKEYS = 'sent', 'unsent', 'n'"
    assert payloads(runner.run()) == [{"sent": True, "unsent": None, "n": 1}]


@pytest.mark.parametrize("late", ["pass", "1 / 0"])
def test_a_poll_that_outlives_a_stop_cannot_touch_the_next_runs_store(monkeypatch, late):
    monkeypatch.setattr("nifi_udf.host.source.FIRST_WAIT", 0.1)
    monkeypatch.setattr("nifi_udf.host.source.GRACE_SECONDS", 0.1)
    shared = types.SimpleNamespace(old=None, woken=threading.Event())
    monkeypatch.setitem(sys.modules, "shared", shared)
    script = f"""
        def process():
            import threading, shared
            store.increment("polls")
            if not shared.old:
                shared.old = threading.current_thread()
                shared.woken.wait()
                {late}
                store.increment("polls", 10)
                return None
            shared.woken.set()
            shared.old.join()
            return Message(store.get("polls"))
    """
    runner = source(Runner, script)
    assert payloads(runner.run()) == []
    monkeypatch.setattr("nifi_udf.host.source.FIRST_WAIT", 60)
    assert payloads(runner.run()) == [1]


def test_a_message_that_nifi_fails_to_write_is_offered_again(mocker):
    full = JavaError("java.io.IOException", "No space left on device")
    writes = [mocker.DEFAULT, full, *[mocker.DEFAULT] * 2]
    mocker.patch("nifiapi_shim.java.content.store", wraps=content.store, side_effect=writes)
    runner = source(Runner, "def process(): yield from map(Message, range(9))")
    assert payloads(runner.run(triggers=5)) == [0, 1, 2]
