"""One node of a cluster, on the shim. tests/faults/test_cluster.py has two real ones."""

import pytest

from nifiapi_shim import Runner
from nifiapi_shim.java.internals import Internals

COUNT = "def count(text: str): return [store.increment('n')]"
USES = {
    "a write": ("MapUDF", COUNT),
    "a read whose error is swallowed": (
        "MapUDF",
        "def f(text: str):\n  try: store.get('n')\n  except Exception: return text",
    ),
    "a list": (
        "MapUDF",
        "from nifi_udf import map_udf\n@map_udf(batch=True)\n"
        "def f(texts: list[str]): return [store.increment('n') for _ in texts]",
    ),
    "a Reader": (
        "MessageTransform",
        "from workflow import Reader\ndef process(msg): return Message(list(Reader.connect()))",
    ),
}


def run(processor, properties, *, clustered=True):
    runner = Runner(processor, properties, clustered=clustered)
    runner.enqueue("1")
    return runner.run()


@pytest.mark.parametrize(("processor", "script"), USES.values(), ids=USES)
def test_a_use_of_the_default_store_keeps_the_input_queued(processor, script):
    result = run(processor, {"Script": script})
    assert (result.counts, len(result.queued)) == ({}, 1)
    assert "Set Store URL to a Redis that they share" in result.bulletins[0].message


def test_a_worker_refuses_the_default_store_too():
    result = run("MapUDF", {"Script": COUNT, "Isolation": "Worker"})
    assert (result.counts, len(result.queued)) == ({}, 1)


@pytest.mark.parametrize(
    "properties",
    [
        {"Script": "store.get('n')\ndef process(msg): return msg"},
        {"Script": "def process(msg): return msg", "Retain Topic": "all"},
    ],
)
def test_a_use_that_validation_can_see_makes_the_processor_invalid(properties):
    (problem,) = Runner("MessageTransform", properties, clustered=True).validate()
    assert "Set Store URL" in problem


def test_a_function_that_has_no_use_for_the_store_runs():
    result = run("MapUDF", {"Script": "def f(store: str): return store.upper()"})
    assert (len(result["success"]), result.bulletins) == (1, [])


def test_local_opens_what_the_default_has_stored():
    properties = {"Script": COUNT, "Store Name": "counts"}
    assert run("MapUDF", properties, clustered=False)["success"][0].json() == [1]
    assert run("MapUDF", properties | {"Store URL": "local"})["success"][0].json() == [2]


def test_a_cursor_needs_a_store_url_as_another_node_may_take_over():
    script = "def process(): return Message(store.increment('n'))"
    result = Runner("MessageSource", {"Script": script}, clustered=True).run()
    assert not result.counts
    assert "Set Store URL" in result.bulletins[0].message


@pytest.mark.parametrize(("properties", "count"), [({}, 0), ({"Poll On": "All Nodes"}, 2)])
def test_another_node_than_the_primary_polls_only_if_told_to(mocker, properties, count):
    mocker.patch.object(Internals, "isPrimary", return_value=False)
    properties = properties | {"Script": "def process(): return Message(1)"}
    result = Runner("MessageSource", properties, clustered=True).run(triggers=2)
    assert (len(result["success"]), result.bulletins) == (count, [])


def test_a_former_primary_ends_its_poll_sends_what_it_holds_and_can_take_over_again(mocker):
    mocker.patch("nifi_udf.kinds.messages.outbox.ROOM", 3)
    mocker.patch.object(Internals, "isPrimary", side_effect=[True, *[False] * 9, True, True])
    script = "import itertools\ndef process(): yield from map(Message, itertools.count())"
    mocker.patch("nifi_udf.kinds.messages.source.MOST_AFTER_STOP", 1)
    result = Runner("MessageSource", {"Script": script}, clustered=True).run(triggers=12)
    *first, zero, one = (each.json() for each in result["success"])
    assert first in ([0, 1, 2], [0, 1, 2, 3])
    assert (zero, one) == (0, 1)
