"""How inputs are taken from their queues: fairly, in order, in bounded batches, with penalties."""

import time
from collections import Counter

import pytest

from nifi_udf.host import order
from nifi_udf.host.direct import Direct
from nifiapi_shim import Runner
from nifiapi_shim.java.session import Session
from nifiapi_shim.live import wait_for
from nifiapi_shim.live.group import FIFO
from tests.host.canvas import queue_before
from tests.support import texts

ALL = ["success", "failure", "filtered", "original", "packaged"]

# Appends each input's text to the file `calls`, and then runs the lines that a test adds.
LOGGED = """
import time

def f(text: str, calls: str):
    with open(calls, "a") as file:
        file.write(text + "\\n")
"""


@pytest.fixture
def calls(tmp_path):
    (path := tmp_path / "calls").touch()
    return path


def logged(calls, *lines):
    return {"Script": LOGGED + "".join(f"    {line}\n" for line in lines), "calls": str(calls)}


@pytest.mark.nifi
def test_connections_are_served_in_turn(nifi_server, group, calls):
    udf = group.add_processor("MapUDF", logged(calls, "return text"), auto_terminate=ALL[:-1])
    queues = [queue_before(nifi_server, group, udf, name * 500) for name in "abc"]
    group.connect(group.add_funnel(), udf)  # an empty one must give no other its turn
    udf.start()
    for queue in queues:
        queue.wait_for_count(0)
    assert Counter(calls.read_text().split()[:600]) == dict.fromkeys("abc", 200)


@pytest.mark.parametrize("placement", [{}, {"Isolation": "Worker", "Workers": "2"}], ids=str)
def test_a_batch_that_turns_slow_keeps_the_order(new_runner, calls, placement):
    slow = "time.sleep(0.3 * (700 <= int(text) < 710))"
    runner = new_runner("MapUDF", logged(calls, slow, "return text + '!'") | placement)
    for number in range(2000):
        runner.enqueue(str(number))
    assert texts(runner.run()["success"]) == [f"{number}!" for number in range(2000)]
    called = list(map(int, calls.read_text().split()))
    assert (sorted(called) if placement else called) == list(range(2000))


@pytest.mark.nifi
@pytest.mark.slow
def test_so_does_one_from_a_swapped_queue_which_still_stops(nifi_server, group, calls):
    slow = "time.sleep(0.3 * (700 <= int(text) < 710) + 0.1 * (9000 <= int(text)))"
    udf = group.add_processor("MapUDF", logged(calls, slow, "return text"), auto_terminate=ALL[:-1])
    numbers = range(22_000)
    queue = queue_before(nifi_server, group, udf, numbers, max_count=0, prioritizers=[FIFO])
    udf.start()
    wait_for(lambda: len(calls.read_text().split()) > 9000, "the second slow batch")
    udf.stop()
    called = list(map(int, calls.read_text().split()))
    assert called == list(numbers[: len(called)])
    assert queue.queued == len(numbers) - len(called) > len(numbers) - 9200


@pytest.mark.parametrize(("keep_seconds", "is_called_once"), [(3600, True), (-1, False)])
def test_outcomes_that_are_ahead_wait_for_a_limited_time(
    calls, mocker, keep_seconds, is_called_once
):
    def skipping_the_second(executor, inputs, *rest):
        indexes = [index for index in range(len(inputs)) if index != 1]
        done = run(executor, [inputs[index] for index in indexes], *rest)
        return {indexes[at]: outcome for at, outcome in done.items()}

    run = order.Executor.run
    mocker.patch.object(order.Executor, "run", skipping_the_second)
    mocker.patch.object(order, "KEEP_SECONDS", keep_seconds)
    runner = Runner("MapUDF", logged(calls, "yield text", "yield text * 3", "1 / (text != '7')"))
    for number in range(20):
        runner.enqueue(str(number))
    result = runner.run()
    expected = [text for n in range(20) if n != 7 for text in (str(n), str(n) * 3)]
    assert (texts(result["success"]), texts(result["failure"])) == (expected, ["7"])
    assert (len(calls.read_text().split()) == 20) == is_called_once


def test_inputs_that_share_their_writes_count_once_across_a_stop(mocker, tmp_path):
    def as_two_workers(executor, inputs, *rest):
        if len(inputs) < 6:
            return run(executor, inputs, *rest)
        later = run(executor, inputs[2:], *rest)
        return run(executor, inputs[:1], *rest) | {at + 2: each for at, each in later.items()}

    def stop_after_two_batches(finished):
        commits.append(finished)
        if len(commits) == 2:
            raise KeyboardInterrupt

    script = """
from nifi_udf import map_udf

@map_udf(batch=True, batch_size=6)
def f(texts: list[str]): return [[store.increment("count")] for _ in texts]
"""
    run, commits = order.Executor.run, []
    runner = Runner("MapUDF", {"Script": script, "Store URL": f"sqlite://{tmp_path}"})
    for _ in range(6):
        runner.enqueue()
    patch = mocker.patch.object(order.Executor, "run", as_two_workers)
    mocker.patch.object(Direct, "_next_count", return_value=3)
    with pytest.raises(KeyboardInterrupt):
        runner.run(stop_after_two_batches)
    mocker.stop(patch)
    runner.enqueue()
    assert (commits, runner.run()["success"][-1].json()) == ([1, 3], [7])


@pytest.mark.nifi
def test_a_loop_from_failure_is_penalized(nifi_server, group, calls, transport):
    properties = logged(calls, "raise ValueError", "return text") | {"Transport": transport}
    udf = group.add_processor("MapUDF", properties, penaltyDuration="1 hour")
    udf.configure({}, autoTerminatedRelationships=list(udf.relationships - {"failure"}))
    queue_before(nifi_server, group, udf, range(20), prioritizers=[FIFO])
    loop = group.connect(udf, udf, "failure")
    udf.start()
    wait_for(lambda: len(calls.read_text().split()) >= 40, "the second tries")
    time.sleep(1)
    udf.stop()
    assert Counter(calls.read_text().split()) == {str(number): 2 for number in range(20)}
    assert loop.queued == 20


def test_only_a_second_failure_in_the_same_function_is_penalized(transport, mocker):
    def penalized(script, attributes):
        runner = Runner("MapUDF", {"Script": script, "Transport": transport})
        runner.enqueue("x", attributes)
        penalize = mocker.spy(Session, "penalize")
        (failed,) = runner.run()["failure"]
        count = penalize.call_count
        mocker.stop(penalize)
        return count, failed.attributes

    script = "def f(text: str): return [int(text)]"
    count, attributes = penalized(script, {})
    assert count == 0
    assert penalized(script, attributes)[0] == 1
    assert penalized(script.replace("f(", "other(", 1), attributes)[0] == 0


def test_attributes_count_towards_a_batchs_size(new_runner):
    # A batch's inputs all lie in one file, unless their contents are very small.
    script = """
import os
from nifi_udf import Output
def f(flowfile):
    size = os.fstat(flowfile.stored.file.fileno()).st_size
    return Output([size], attributes={"big": None})
"""
    runner = new_runner("MapUDF", {"Script": script})
    for _ in range(600):
        runner.enqueue("x" * 5000, {"big": "a" * 60_000})
    sizes = [each.json()[0] for each in runner.run()["success"]]
    assert len(sizes) == 600
    assert 8 << 20 < max(sizes) < 17 << 20


def test_every_failure_of_a_batch_loses_the_same_attributes(new_runner):
    runner = new_runner("MapUDF", {"Script": "def f(text: str): return [int(text)]"})
    for _ in range(12):
        runner.enqueue("x", {"udf.filtered": "true"})
    assert ["udf.filtered" in each.attributes for each in runner.run()["failure"]] == [False] * 12
