"""A table function gives the same results wherever its parts run."""

import functools
import importlib.util
import json
import os
import shutil
import sys
import uuid
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest

from nifiapi_shim import ControllerService, Runner
from tests.servers import Ray
from tests.support import assert_all_end, error_of, texts
from tests.tables import vectors

SCRIPT = """
import enum, os
import pyarrow as pa
from nifi_udf import FlowFile, Skip, scalar_udtf, udtf

class Unlucky(Exception):
    def __init__(self, *, number):
        super().__init__(f"unlucky {number}")

class Sign(enum.Enum):
    PLUS = "plus"

def checked(n):
    from lazy import LIMIT
    if n == 13:
        raise Unlucky(number=n)
    return {}["missing"] if n > LIMIT else n

OPTIONS = dict(output_schema=pa.schema({"out": "string"}), on_error=[Skip(Unlucky)], num_cpus=0.5)

@udtf(partition_by="key", **OPTIONS)
def groups(source, sign: Sign, flowfile: FlowFile):
    rows = [(checked(row["n"]), row["_rowid"]) for row in source.with_row_id().to_list()]
    return pa.table({"out": [f"{sign} {flowfile.size} {rows}"]})

@scalar_udtf(**OPTIONS)
def rows(n: int, sign: Sign):
    yield from [(f"{sign} {n}",)] * (checked(n) % 3)
"""
GOOD = "key,n\n" + "".join(f"{n % 7},{n}\n" for n in range(40))
FAULTY = """
import ctypes, os, time
import pyarrow as pa
import nifi_udf

@nifi_udf.udtf(output_schema=pa.schema({"at": "string"}), partition_by="do", num_cpus=%s)
def f(source):
    (do,) = {row["do"] for row in source.to_list()}
    if do == "crash":
        ctypes.string_at(0)
    time.sleep(do.startswith("nap") * 2)
    place = os.getpid(), os.getppid(), nifi_udf.__file__, os.environ["HOME"]
    return pa.table({"at": [" ".join(map(str, place))]})
"""
SHOWS_WHAT_IT_GOT = """
import gc, pickle, re
import pyarrow as pa
from nifi_udf import udtf

@udtf(output_schema=pa.schema({"text": "string"}))
def f(source, %s):
    from nifi_udf.kinds.tables.parallel.tasks import RemoteTaskRunner, Task

    sent = pickle.dumps([e for e in gc.get_objects() if type(e) in (RemoteTaskRunner, Task)])
    found = {each.decode() for each in re.findall(rb"<(\\w+)>", sent)} & {"token", "other", "db"}
    return pa.table({"text": [" ".join(["got", *sorted(found)])]})
"""


def run_table(make, properties, *contents):
    runner = make("TableUDF", properties)
    for content in contents:
        runner.enqueue(content, {"filename": "in.csv", "sign": "plus"})
    return runner.run()


def places(result):
    return [line.split() for each in texts(result["success"]) for line in each.splitlines()[1:]]


@pytest.fixture
def assert_as_in_process(write):
    def compare(make, function, properties):
        write("lazy.py", "LIMIT = 100")
        given = {"Script File": str(write("udf.py", SCRIPT)), "Function": function}
        inputs = GOOD + "0,101\n" + GOOD[6:], GOOD
        here, there = (
            {
                name: [(f.text, *map(f.attributes.get, shown)) for f in result[name]]
                for name in ("success", "skipped", "failure")
            }
            for shown in [[f"udf.error.{each}" for each in ("type", "message", "location")]]
            for result in (
                run_table(Runner, given | {"sign": "${sign}"}, *inputs),
                run_table(make, given | {"sign": "${sign}"} | properties, *inputs),
            )
        )
        assert there == here
        assert [len(each) for each in here.values()] == [1, 1, 1]
        assert here["skipped"][0][1:] == ("Unlucky", "unlucky 13", "udf.py:15")

    return compare


@pytest.mark.parametrize(("function", "workers"), [("groups", ""), ("groups", "2"), ("rows", "2")])
def test_workers_give_what_the_process_gives(new_runner, assert_as_in_process, function, workers):
    spread = {"Workers": workers} if workers else {"Isolation": "Worker"}
    assert_as_in_process(new_runner, function, spread)


def test_a_partition_that_keeps_crashing_costs_its_input(new_runner):
    inputs = "do\na\ncrash\nb\n", "do\nnap\na\nb\n"
    result = run_table(new_runner, {"Script": FAULTY % 0.5, "Workers": "2"}, *inputs)
    assert [error_of(each)[::2] for each in result["failure"]] == [("WorkerCrash", "Script:10")]
    pids = {int(pid) for place in places(result) for pid in place[:2]}
    assert len(pids) == 3  # two share the partitions, and one leads them
    assert_all_end(pids)


def test_the_machine_bounds_the_workers():
    cores = len(psutil.Process().cpu_affinity())
    result = run_table(Runner, {"Script": FAULTY % cores, "Workers": "3"}, "do\na\nb\nc\n")
    assert len({place[0] for place in places(result)}) == 1
    result = run_table(Runner, {"Script": FAULTY % (cores + 1), "Workers": "3"}, "do\na\n")
    assert "which no machine has" in error_of(result["failure"][0])[1]


def test_a_spread_script_may_import_every_name():
    script = "from nifi_udf import *\n" + FAULTY % 1
    result = run_table(Runner, {"Script": script, "Workers": "2"}, "do\na\nb\n")
    assert len(places(result)) == 2


def test_a_spread_part_has_no_store():
    script = (FAULTY % 1).replace("time.sleep(", "store.get('key'); time.sleep(")
    result = run_table(Runner, {"Script": script, "Workers": "2"}, "do\na\n")
    assert "has no store" in error_of(result["failure"][0])[1]


@pytest.mark.parametrize("decorator", ["udtf(partition_by='id', ", "scalar_udtf("])
@pytest.mark.parametrize(
    ("write", "reason"),
    [("crm.execute('delete from t')", "set Workers to 1"), ("store.get('k')", "has no store")],
)
def test_skip_does_not_hide_what_a_spread_part_can_not_do(tmp_path, decorator, write, reason):
    script = (
        "import pyarrow as pa\nfrom nifi_udf import *\n"
        f"@{decorator}output_schema=pa.schema({{'n': 'int64'}}), on_error=[Skip()])\n"
        f"def f(id, crm: Database):\n    {write}\n    yield from ()"
    )
    url = {"Database Connection URL": f"jdbc:sqlite:{tmp_path}/crm.db"}
    properties = {"Script": script, "Workers": "2"}
    properties["crm"] = ControllerService("DBCPConnectionPool", url)
    result = run_table(Runner, properties, "id\n1\n2\n")
    assert reason in error_of(result["failure"][0])[1]
    assert not result["skipped"]


def test_only_tables_may_choose_ray(new_runner):
    runner = new_runner("MapUDF", {"Script": "def f(x): return x", "Isolation": "Ray"})
    assert "allowed set 'In Process, Worker'" in runner.validate()[0]


NEEDS_RAY = pytest.mark.skipif(sys.version_info < (3, 11), reason="Ray needs Python 3.11")


@pytest.fixture(scope="class")
def cluster():
    ray = Ray(nodes=2)
    ray.start()
    yield {"Isolation": "Ray", "Ray Address": ray.address}
    ray.stop()


@NEEDS_RAY
class TestRay:
    @pytest.mark.parametrize("function", ["groups", "rows"])
    def test_it_gives_what_the_process_gives(self, cluster, assert_as_in_process, function):
        assert_as_in_process(Runner, function, cluster)

    def test_both_nodes_work_with_a_shipped_library(self, cluster):
        result = run_table(Runner, cluster | {"Script": FAULTY % 1}, "do\nnap\nnap2\nnap3\n")
        assert len({place[1] for place in places(result)}) == 2
        assert all("py_modules" in place[2] for place in places(result))

    def test_inputs_wait_for_a_node_that_has_room(self, cluster):
        result = run_table(Runner, cluster | {"Script": FAULTY % 2}, "do\na\n")
        assert (result.counts, len(result.queued)) == ({}, 1)
        assert "num_cpus=2, num_gpus=0, memory=0, which no" in result.bulletins[0].message

    @pytest.mark.parametrize(
        ("parameters", "sent"),
        [("", ""), ("token", "token"), ("config", "other token"), ("**rest", "other token")],
    )
    def test_a_node_gets_only_the_secrets_that_the_function_takes(self, cluster, parameters, sent):
        secrets = {"token": "<token>", "other": "<${literal('other')}>"}
        taken = {name: secrets[name] for name in sent.split()} | {"Store Password": "<db>"}
        properties = cluster | taken | {"Script": SHOWS_WHAT_IT_GOT % parameters}
        make = functools.partial(Runner, sensitive=sent.split())
        assert places(run_table(make, properties, "n\n1\n")) == [["got", *sent.split()]]

    def test_a_search_survives_a_killed_worker(self, cluster, new_runner, backend, tmp_path):
        vectors.indexed_dataset(tmp_path / "photos.lance")
        properties = {"Script": vectors.NEAR_DUPLICATES, "kill_once": str(tmp_path / "killed")}
        properties |= {"Lance Dataset": "${dataset}", "Output Format": "JSON"}
        if backend == "nifi":
            names = "ray", "pylance", "pyarrow", "numpy"
            properties["Requirements"] = " ".join(f"{n}=={version(n)}" for n in names)
        runner = new_runner("TableUDF", cluster | properties)
        runner.patience = 200
        runner.enqueue("", {"dataset": str(tmp_path / "photos.lance")})
        (output,) = runner.run()["success"]
        assert [(row["a"], row["b"]) for row in json.loads(output.text)] == vectors.PAIRS
        assert_all_end([int((tmp_path / "killed").read_text())])


@NEEDS_RAY
def test_a_local_ray_from_a_nar_starts_and_ends_with_the_processor(monkeypatch, tmp_path):
    installed = importlib.util.find_spec("ray").submodule_search_locations[0]

    def without_mode(source, target):
        (shutil.copyfile if os.access(source, os.X_OK) else os.symlink)(source, target)

    unpacked = shutil.copytree(installed, tmp_path / "ray", copy_function=without_mode)
    assert not os.access(unpacked / "core/src/ray/raylet/raylet", os.X_OK)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES", "100000000")
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 1}')
    monkeypatch.setenv("STARTED_BY", mark := str(uuid.uuid4()))
    properties = {"Script": FAULTY % 1, "Isolation": "Ray"}
    result = run_table(Runner, properties, "do\ncrash\n", "do\na\n")
    assert error_of(result["failure"][0])[:2] == (
        "WorkerCrash",
        "The call ended its Ray worker 3 times",
    )
    ((pid, _, _, home),) = places(result)
    assert home == str(Path.home())
    processes = psutil.process_iter(["environ"], ad_value={})
    assert_all_end([int(pid), *(p.pid for p in processes if mark in p.info["environ"].values())])
