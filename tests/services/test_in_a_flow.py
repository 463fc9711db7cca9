"""What only a real NiFi can show: outages, kills, imports, restarts and Java's own processors."""

import uuid

import pytest

from nifiapi_shim import ControllerService, FlowFile
from nifiapi_shim.live import LiveRunner, wait_for
from nifiapi_shim.live.components import Service
from nifiapi_shim.live.group import FIFO
from nifiapi_shim.live.services import CacheServer
from tests.host.canvas import queue_before

pytestmark = pytest.mark.nifi

SAVE = """
def save(n: int, crm: Database, gate: Path):
    crm.execute("insert into log values (?)", n)
    if n == 5 and gate.exists():
        gate.with_name("reached").touch()
        while gate.exists():
            time.sleep(0.01)
    return crm.query_one("select tier, ? as n from customers where id = 1", n)
"""


class Flow:
    """One MapUDF, whose outputs wait in queues."""

    def __init__(self, group):
        self.group, self.api = group, group.rest
        self.processor = group.processors()["MapUDF"]
        self.success = group.queue(self.processor)
        self.failure = group.queue(self.processor, "failure")
        self._port = group.add_input_port(f"in {uuid.uuid4()}", remote=True)
        self.waiting = group.connect(self._port, self.processor, prioritizers=[FIFO])
        self._port.start()

    def send(self, numbers):
        self.api.send(self._port, [FlowFile(str(n).encode(), {}) for n in numbers])

    def wait_for_bulletin(self, words):
        def is_shown():
            return any(
                words in each.message for each in self.api.bulletins(self.processor, after=0)
            )

        wait_for(is_shown, f"a bulletin with {words!r}")

    def service(self):
        (found,) = self.api.get(f"flow/{self.group.path}/controller-services")["controllerServices"]
        return Service(self.api, found["id"], self.group.id)

    def assert_saved_once(self, database, count):
        self.success.wait_for_count(count)
        assert sorted(each.json()["n"] for each in self.success.peek()) == [*range(count)]
        assert (database.numbers(), self.failure.queued) == ([*range(count)], 0)


@pytest.fixture
def group(nifi_server):
    with nifi_server.api.root.add_group("services") as made:
        yield made


def draw(group, properties):
    ends = "original", "filtered"
    processor = group.add_processor(
        "MapUDF", properties, auto_terminate=ends, penaltyDuration="1 sec"
    )
    for name in ("success", "failure"):
        group.connect(processor, group.add_funnel(), name)
    return processor


def test_postgresql_stops_in_mid_batch_and_then_the_service_is_disabled(
    group, postgres, script, write
):
    """In an imported flow, as only there does NiFi let a running processor's service go."""
    gate, original = write("gate", ""), group.add_group("original")
    pool = original.add_service("DBCPConnectionPool", postgres.properties)
    processor = draw(original, {"Script": script(SAVE), "crm": pool, "gate": str(gate)})
    processor.obstacles()
    listed = processor.describe()["config"]["descriptors"]["crm"]
    assert [each["allowableValue"]["value"] for each in listed["allowableValues"]] == [pool.id]
    imported = group.upload(original.download(), "imported")
    original.remove()
    flow = Flow(imported)
    flow.service().enable()
    flow.send(range(12))
    flow.waiting.wait_for_count(12)
    flow.processor.start()

    wait_for(gate.with_name("reached").exists, "the sixth call")
    postgres.stop()
    gate.unlink()
    flow.wait_for_bulletin("crm can't be used now")
    assert (flow.success.queued, flow.waiting.queued) == (5, 7)
    postgres.start()
    flow.assert_saved_once(postgres, 12)

    flow.service().disable()
    flow.send(range(12, 15))
    flow.wait_for_bulletin("The controller service of crm is disabled")
    flow.service().enable()
    flow.assert_saved_once(postgres, 15)


@pytest.mark.slow
def test_a_flow_goes_on_after_a_restart(nifi_server, group, sqlite, script):
    pool = group.add_service(
        "DBCPConnectionPool", sqlite.properties | {"Database Driver Class Name": "org.sqlite.JDBC"}
    )
    draw(group, {"Script": script(SAVE), "crm": pool, "gate": "/no/gate"})
    flow = Flow(group)
    flow.processor.start()
    flow.send(range(3))
    flow.assert_saved_once(sqlite, 3)

    nifi_server.restart()

    flow.send(range(3, 6))
    flow.assert_saved_once(sqlite, 6)


@pytest.mark.slow
@pytest.mark.parametrize("isolation", ["In Process", "Worker"])
def test_python_is_killed_while_it_waits_for_the_pools_one_connection(
    group, postgres, script, write, isolation
):
    text = """
        import threading

        def save(n: int, crm: Database, seen: Cache, gate: Path):
            assert seen.put_if_absent(n, "1")
            crm.execute("insert into log values (?)", n)
            if gate.exists():
                gate.unlink()
                threading.Timer(0.5, os.kill, [os.getpid(), 9]).start()
                crm.query("select pg_sleep(1000)")
            return {"n": n}
    """
    cache = CacheServer(entries := {})
    address = {"Server Hostname": "127.0.0.1", "Server Port": str(cache.port)}
    services = {
        "crm": group.add_service(
            "DBCPConnectionPool", postgres.properties | {"Max Total Connections": "1"}
        ),
        "seen": group.add_service("MapCacheClientService", address),
    }
    draw(
        group,
        {
            "Script": script(text),
            "gate": str(write("gate", "")),
            "Isolation": isolation,
            **services,
        },
    )
    flow = Flow(group)
    flow.send(range(3))
    flow.waiting.wait_for_count(3)
    flow.processor.start()

    kept = [1, 2] if isolation == "Worker" else [0, 1, 2]  # a worker's death fails its input
    flow.success.wait_for_count(len(kept))
    assert postgres.numbers() == sorted(map(int, entries)) == kept
    cache.stop()


@pytest.mark.slow
def test_a_write_to_a_cache_that_then_goes_down_is_undone_when_it_is_back(group, script, write):
    text = """
        def first(n: int, seen: Cache, gate: Path):
            if seen.put_if_absent(n, "1"):
                while gate.exists():
                    time.sleep(0.01)
                return seen.get(n)
    """
    cache, gate = CacheServer(entries := {}), write("gate", "")
    address = {"Server Hostname": "127.0.0.1", "Server Port": str(cache.port)}
    seen = group.add_service("MapCacheClientService", address | {"Communications Timeout": "1 sec"})
    draw(group, {"Script": script(text), "seen": seen, "gate": str(gate)})
    flow = Flow(group)
    flow.send([7])
    flow.processor.start()

    wait_for(lambda: entries, "the write")
    cache.stop()
    gate.unlink()
    flow.wait_for_bulletin("seen can't be used now")
    cache = CacheServer(entries, cache.port)

    flow.success.wait_for_count(1)
    cache.stop()


@pytest.mark.slow
def test_javas_processors_share_the_cache_and_a_record_comes_as_a_dict(
    nifi_server, postgres, runner_of
):
    postgres.run(
        "create table items (id int, day date, price numeric(5, 2), data bytea);"
        r"insert into items values (1, '2024-02-29', 1.10, '\x00ff')"
    )
    items = ControllerService(
        "DatabaseRecordLookupService",
        {
            "dbrecord-lookup-dbcp-service": postgres.service,
            "dbrecord-lookup-table-name": "items",
            "dbrecord-lookup-key-column": "id",
        },
    )
    seen = ControllerService("MapCacheClientService")
    text = r"""
        def f(n: int, items: Lookup, seen: Cache):
            row = dict(id=1, day=dt.date(2024, 2, 29), price=Decimal("1.10"), data=b"\0\xff")
            assert (found := items.get(n)) == row, found
            seen.put("für Java", seen.get("für Python") + b"!")
            return "done"
    """

    def in_java(processor, key, content):
        properties = {"Distributed Cache Service": seen, "Cache Entry Identifier": key}
        with LiveRunner(nifi_server, processor, properties) as runner:
            runner.enqueue(content)
            return runner.run()["success"][0].content

    in_java("PutDistributedMapCache", "für Python", b"\xff\0")
    with runner_of(
        lambda *given: LiveRunner(nifi_server, *given), text, [1], items=items, seen=seen
    ) as runner:
        assert runner.run()["success"]
    assert in_java("FetchDistributedMapCache", "für Java", b"") == b"\xff\0!"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "properties"),
    [
        ("MapUDF", {}),
        ("MapUDF", {"Transport": "Portable"}),
        ("ReduceUDF", {"Window": "1 sec", "Window Grace": "0 sec"}),
    ],
)
def test_an_outage_pauses_with_no_bulletin_but_its_own(
    nifi_server, group, script, write, kind, properties
):
    text = """
        def f(given, down: Path):
            if down.exists():
                with down.open("a") as tries:
                    print(time.time(), file=tries)
                raise Unavailable("the partner is down")
            return given.text if isinstance(given, FlowFile) else " ".join(e.text for e in given)
    """
    down, contents = write("down", ""), ["1", "2", "3"]
    processor = group.add_processor(
        kind,
        {"Script": script(text), "down": str(down), **properties},
        auto_terminate=["original"],
        penaltyDuration="1 sec",
    )
    waiting = queue_before(nifi_server, group, processor, contents, {})
    done = group.connect(processor, group.add_funnel())
    others = processor.relationships - {"success", "original"}
    failed = group.connect(processor, group.add_funnel(), *others)
    processor.start()

    wait_for(lambda: len(down.read_text().split()) >= 4, "four tries")
    tries = list(map(float, down.read_text().split()))
    assert tries[-1] - tries[0] > 2  # NiFi paused between them
    assert (waiting.queued, done.queued, failed.queued) == (3, 0, 0)
    messages = [each.message for each in nifi_server.api.bulletins(processor)]
    assert {each.endswith("Unavailable: the partner is down") for each in messages} == {True}
    down.unlink()
    wait_for(lambda: not waiting.queued, "the inputs")
    assert sorted(" ".join(each.text for each in done.peek()).split()) == contents
