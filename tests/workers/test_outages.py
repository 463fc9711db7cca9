"""A server that ends in mid-run fails no input, and work goes on once it is back."""

import contextlib
import functools
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import pytest

from nifi_udf.core.errors import Unavailable
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Spool
from nifi_udf.core.udf import Input
from nifi_udf.kinds.tables.kind import TABLE
from nifi_udf.workers.placement import Placement
from nifiapi_shim.live import wait_for
from tests.host.canvas import queue_before
from tests.servers import Ray

# The call for 3 waits until the test has ended the server.
PAUSE = """
import os, time

def _pause(n, mark):
    if n == 3 and not os.path.exists(mark):
        open(mark, "w").close()
        while not os.path.exists(mark + ".ended"):
            time.sleep(0.05)
"""
COUNT = f"""{PAUSE}
def process(msg, mark):
    store.increment("begun")
    _pause(msg.payload, mark)
    store.increment("finished")
    return msg
"""
COPY = f"""{PAUSE}
import pyarrow as pa
from nifi_udf import udtf

@udtf(output_schema=pa.schema({{"n": "int64"}}), partition_by="n")
def copy(source, mark):
    _pause(source.to_list()[0]["n"], mark)
    return source.to_arrow()
"""


@pytest.fixture(params=["ray://", "host:port"])
def ray(request):
    if sys.version_info < (3, 11):
        pytest.skip("Ray needs Python 3.11")
    server = Ray(client=request.param == "ray://")
    server.start()
    yield server
    server.stop()


@pytest.fixture
def mark(tmp_path):
    return tmp_path / "paused"


def end_during_the_pause(server, mark):
    wait_for(mark.exists, "the call that pauses", 240)
    server.stop()
    mark.with_suffix(".ended").touch()


@pytest.fixture
def assert_survives(nifi_server, mark):
    def run(server, kind, properties, contents, reason):
        api = nifi_server.api
        with api.root.add_group("outage") as group:
            properties |= {"mark": str(mark)}
            processor = group.add_processor(kind, properties, penaltyDuration="1 sec")
            waiting = queue_before(nifi_server, group, processor, contents, {"filename": "in.csv"})
            done = group.connect(processor, group.add_funnel())
            others = processor.relationships - {"success", "original"}
            failed = group.connect(processor, group.add_funnel(), *others)
            processor.start()
            end_during_the_pause(server, mark)

            def has_reported():
                messages = [each.message for each in api.bulletins(processor)]
                return failed.queued or any("stay queued" in m and reason in m for m in messages)

            wait_for(has_reported, "a bulletin")
            assert (failed.queued, waiting.queued + done.queued) == (0, len(contents))
            server.start()
            wait_for(lambda: not waiting.queued, "the inputs")
            assert sorted(each.text for each in done.peek()) == contents

    return run


@pytest.mark.nifi
@pytest.mark.parametrize("isolation", ["In Process", "Worker"])
def test_redis_on_nifi(assert_survives, redis_server, isolation):
    properties = {"Script": COUNT, "Store URL": redis_server.url, "Isolation": isolation}
    assert_survives(redis_server, "MessageTransform", properties, list("12345"), "can't be used")


@pytest.mark.nifi
@pytest.mark.slow
@pytest.mark.timeout(900)
def test_ray_on_nifi(assert_survives, ray):
    packages = " ".join(f"{name}=={version(name)}" for name in ("ray", "grpcio", "pyarrow"))
    properties = {"Script": COPY, "Isolation": "Ray", "Ray Address": ray.address}
    contents = [f"n\n{n}\n" for n in range(1, 6)]
    assert_survives(ray, "TableUDF", properties | {"Requirements": packages}, contents, "Ray")


@pytest.mark.slow
def test_ray_that_is_back_before_the_loss_is_noticed(ray, mark):
    values = {"Script": COPY, "Isolation": "Ray", "Ray Address": ray.address, "mark": str(mark)}
    settings = Settings(values, dynamic=("mark",))
    inputs = [Input(FlowFile("n\n2\n3\n4\n", {"filename": "in.csv"}), {})]
    with (
        Placement(settings, []).start(functools.partial(TABLE.load, settings)) as executor,
        Spool(tempfile.TemporaryFile()) as spool,
        ThreadPoolExecutor() as threads,
    ):
        interrupted = threads.submit(executor.run, inputs, spool)
        end_during_the_pause(ray, mark)
        ray.start()
        with contextlib.suppress(Unavailable):
            assert interrupted.result()[0].failure is None

        def outcomes():
            with contextlib.suppress(Unavailable):
                return executor.run(inputs, spool)

        assert wait_for(outcomes, "a new worker")[0].failure is None
