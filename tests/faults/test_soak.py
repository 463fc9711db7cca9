"""A million FlowFiles through MapUDF, and a steady trickle through every other lane."""

import re

import psutil
import pytest

from nifiapi_shim import FlowFile
from nifiapi_shim.live import wait_for
from tests.faults.flow import PATIENCE
from tests.faults.load import Load
from tests.faults.machine import processes_of
from tests.support import live_objects

pytestmark = [pytest.mark.faults, pytest.mark.timeout(3600)]

UPPER = "import os\ndef f(text: str): return text.upper() or str(os.getpid())"
ROUNDS, PER_ROUND, PER_LANE = 20, 50_000, 40
# In rounds. NiFi caches 10M characters of swapped attributes, and eight rounds fill that.
WARM_UP, SAMPLE = 8, 2
# Over the 500,000 FlowFiles between the samples, 5 MB is 10 bytes for each.
MOST_GROWTH = {"heap MB": 5, "MapUDF MB": 8, "other Python MB": 32, "open files": 16}


def test_a_million_flowfiles(flow, server):
    with server.api.root.add_group("soak") as group:
        entrance = group.add_input_port("soak in", remote=True)
        exit_port = group.add_output_port("soak out", remote=True)
        upper = group.add_processor("MapUDF", {"Script": UPPER})
        group.connect(entrance, upper)
        group.connect(upper, exit_port, "success", "failure", max_count=0)
        group.start()
        server.api.send(entrance, [FlowFile(b"", {})])
        (pid,) = wait_for(lambda: server.api.receive(exit_port), "the process id", PATIENCE)
        host = psutil.Process(int(pid.text))
        flow.start("In Process")
        samples = []
        for first in range(0, ROUNDS * PER_ROUND, PER_ROUND):
            load = Load(flow, count=PER_LANE, gate=PER_LANE)
            _pass_through(server.api, entrance, exit_port, range(first, first + PER_ROUND))
            load.finish()
            assert load.account() == {}
            samples.append(_sample(server, host))
    for name, most in MOST_GROWTH.items():
        values = [sample[name] for sample in samples]
        print(f"{name}:", *map(round, values))
        early, late = values[WARM_UP : WARM_UP + SAMPLE], values[-SAMPLE:]
        # The least, because a sample may catch a call in progress.
        assert min(late) - min(early) <= most, name


def _pass_through(api, entrance, exit_port, numbers):
    api.send(entrance, (FlowFile(b"number %d" % n, {"n": str(n)}) for n in numbers))
    received = []
    wait_for(
        lambda: received.extend(api.receive(exit_port)) or len(received) >= len(numbers),
        "a round's outputs",
        PATIENCE,
    )
    found = sorted((int(each.attributes["n"]), each.content) for each in received)
    assert found == [(n, b"NUMBER %d" % n) for n in numbers]


def _sample(server, host):
    processes = processes_of(server)
    others = processes - {host, psutil.Process(server.pid)}
    return {
        "heap MB": int(re.search(r"Total +\d+ +(\d+)", live_objects(server))[1]) / 1e6,
        "MapUDF MB": host.memory_info().rss / 1e6,
        "other Python MB": sum(each.memory_info().rss for each in others) / 1e6,
        "open files": sum(each.num_fds() for each in processes),
    }
