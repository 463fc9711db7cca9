import contextlib
import functools
import os
import signal
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nifi_udf.core.errors import Unavailable
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Spool
from nifi_udf.core.udf import Input
from nifi_udf.kinds.map import MAP
from nifi_udf.workers.child import Sandbox
from nifi_udf.workers.pool import Pool, shares_of
from nifiapi_shim import Runner
from tests.support import assert_all_end, error_of, texts


@given(st.integers(1, 2000), st.integers(1, 16), st.integers(1, 5000))
def test_shares_cover_a_batch_in_order_and_shrink(count, workers, least):
    shares = shares_of(count, min(workers, count), least)
    assert [index for share in shares for index in share] == list(range(count))
    sizes = list(map(len, shares))
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[0] <= -(-count // min(workers, count))


def run(script, inputs, properties):
    runner = Runner("MapUDF", {"Script": script} | properties)
    for text in inputs:
        runner.enqueue(text)
    return runner.run()


@pytest.fixture
def start():
    """Starts a pool. Gives it, and what runs one input on it."""

    def start_pool(script):
        settings = Settings({"Script": script})
        pool = Pool(functools.partial(MAP.load, settings), settings, Sandbox())
        stack.callback(pool.close)
        return pool, lambda text, *check: pool.run(
            [Input(FlowFile(text, {"uuid": "1"}), {})], Spool(outputs), *check
        )

    with contextlib.ExitStack() as stack, tempfile.TemporaryFile() as outputs:
        yield start_pool


def test_terminate_kills_a_worker_in_mid_call(start, tmp_path):
    script = """
import os, time

def hang(mark: str):
    os.symlink(str(os.getpid()), mark)
    time.sleep(600)
    return mark
"""
    _, call = start(script)
    mark = tmp_path / "pid"
    with pytest.raises(Unavailable, match="terminated"):
        call(str(mark), mark.is_symlink)
    assert_all_end([int(mark.readlink().name)])


@pytest.mark.parametrize("method", ["undo", "committed"])
def test_a_worker_lost_outside_a_call_fails_no_input(start, method):
    pool, call = start(
        "import os\nfrom nifi_udf import Output\n"
        "def f(text: str):\n store.increment('n')\n return Output(attributes={'pid': os.getpid()})"
    )
    (outcome,) = call("a").values()
    os.kill(int(outcome.emissions[0].attributes["pid"]), signal.SIGKILL)
    with pytest.raises(Unavailable, match="lost while it updated the store"):
        getattr(pool, method)([outcome.store_use if method == "undo" else outcome])
    assert not call("a")[0].failure


NUMBER = """
import asyncio, os, time

%s def number(text: str):
    taken = store.increment("invoice")
    store.insert("last", text)
    %s(0.05 if text == "fatal" else 0.005)
    return os._exit(1) if text == "fatal" else str(taken)
"""


@pytest.mark.parametrize(
    ("words", "workers"),
    [
        (("", "time.sleep"), "1"),
        (("", "time.sleep"), "2"),
        (("async", "await asyncio.sleep"), "1"),
        (("async", "await asyncio.sleep"), "2"),
    ],
)
def test_no_result_rests_on_a_write_of_a_call_that_killed_its_worker(words, workers):
    script = (NUMBER % words).replace("\n def", "\ndef")
    result = run(script, ["ok", "fatal", *["ok"] * 19], {"Workers": workers})
    assert sorted(map(int, texts(result["success"]))) == list(range(1, 21))
    assert texts(result["failure"]) == ["fatal"]


def test_a_worker_that_has_only_undone_writes_counts_as_fresh():
    script = """
async def f(text: str):
    store.increment("n")
    hoard = []
    while text == "hoard":
        hoard.append(b"x" * 2**20)
    return text
"""
    result = run(script, ["a", "hoard", "b"], {"Memory Limit": "100 MB"})
    assert [error_of(each)[0] for each in result["failure"]] == ["MemoryError"]


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_batch_that_kills_its_worker_leaves_no_write(workers):
    script = """
import os, time
from nifi_udf import map_udf

@map_udf(batch=True, batch_size=4)
def number(texts: list[str]):
    taken = [str(store.increment("invoice")) for _ in texts]
    time.sleep(0.3 if "fatal" in texts else 0.1)
    return os._exit(1) if "fatal" in texts else taken
"""
    result = run(script, ["ok", "fatal", *["ok"] * 19], {"Workers": workers})
    assert sorted(map(int, texts(result["success"]))) == list(range(1, 21))
    assert texts(result["failure"]) == ["fatal"]
