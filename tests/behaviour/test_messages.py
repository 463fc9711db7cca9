"""MessageTransform and MessageAction: `process`, the explicit loop, the store and the Reader."""

import json
import os
import textwrap
import time
from uuid import uuid4

import pytest

from nifi_udf.workers import landlock
from nifiapi_shim import Runner
from tests.support import error_of, fanned_out, texts


@pytest.fixture
def brick(new_runner):
    def make(script, *payloads, processor="MessageTransform", properties=None, **options):
        # A live runner's processor has served others before, so its own store may not be empty.
        settings = {"Script": textwrap.dedent(script).lstrip("\n"), "Store Name": str(uuid4())}
        settings |= properties or {}
        return feed(new_runner(processor, settings, **options), *payloads)

    return make


def feed(runner, *payloads):
    for each in payloads:
        content = each if isinstance(each, bytes) else json.dumps(each)
        runner.enqueue(content, {"colour": "red", "stale": "yes"})
    return runner


def payloads(flowfiles):
    return [each.json() for each in flowfiles]


def said(result):
    return "\n".join(each.message for each in result.bulletins)


def test_what_process_gives(brick, transport):
    script = """
        from nifi_udf import SUBSCRIPTION

        def helper(): ...

        def several(then):
            yield Message({"part": 0}, {"kind": "part"})
            yield Message([1, 2])
            return then()

        def process(msg):
            match msg.payload:
                case "change":
                    msg.payload = [msg.message_id, msg.ack_id, msg.timestamp, NAME == SUBSCRIPTION]
                    msg.attributes["colour"] += "der"
                    del msg.attributes["stale"]
                    return msg
                case "null": return Message(None)
                case "drop": return None
                case "many": return several(lambda: None)
                case "many, raise": return several(lambda: 1 / 0)
                case "many, return": return several(lambda: msg)
                case "object": return Message({"a": object()})
                case "list": return [msg]
    """
    cases = "change", "null", "drop", "many", "many, raise", "many, return", "object", "list"
    result = brick(script, *cases, b"{", properties={"Transport": transport}).run()
    changed, null, *parts = fanned_out(result)
    identity, ack, timestamp, named = changed.json()
    assert (len(identity), ack, named) == (36, identity, True)
    assert abs(timestamp - time.time()) < 300
    assert (changed.attributes["colour"], changed.attributes.get("stale", "")) == ("redder", "")
    assert (null.text, null.attributes["mime.type"]) == ("null", "application/json")
    assert payloads(parts) == [{"part": 0}, [1, 2]]
    assert parts[0].attributes.items() >= {"kind": "part", "colour": "red"}.items()
    assert payloads(result["filtered"]) == ["drop"]
    assert texts(result["failure"]) == [*map(json.dumps, cases[4:]), "{"]
    causes = "by zero", "can't also return", "as JSON", "yield each message", "is not JSON"
    for failed, cause in zip(result["failure"], causes, strict=True):
        assert cause in error_of(failed)[1]


def test_raw_payloads_and_an_async_generator_with_a_parameter(brick):
    script = """
        import asyncio
        async def process(msg, config_key: int):
            store.insert(msg.payload.hex(), 1)
            await asyncio.sleep(0.01)
            yield Message(msg.payload * config_key)
            assert msg.payload != b"no"
    """
    properties = {"Payload Format": "Raw", "Config": '{"config_key": 2}'}
    runner = brick(script, b"\xff", b"no", properties=properties)
    assert [each.content for each in runner.run()["success"]] == [b"\xff\xff"]
    runner.properties["Script"] = (
        "def process(msg): return Message(str(msg.payload.hex() in store))"
    )
    assert texts(feed(runner, b"\xff", b"no").run()["success"]) == ["True", "False"]


def test_an_action_passes_its_input_on_whatever_it_returns(brick, tmp_path):
    script = f"""
        def process(msg):
            with open({str(tmp_path / "sent")!r}, "a") as file:
                file.write(str(6 // msg.payload))
            return object()
    """
    result = brick(script, b" 2", 0, 3, processor="MessageAction").run()
    assert (texts(result["success"]), texts(result["failure"])) == ([" 2", "3"], ["0"])
    assert (tmp_path / "sent").read_text() == "32"


def test_an_action_succeeds_only_if_its_work_ran(brick):
    script = """
        async def send():
            raise OSError

        def process(msg):
            return send() if msg.payload == "coroutine" else map(int, [msg.payload])
    """
    result = brick(script, "coroutine", "x", "1", processor="MessageAction").run()
    assert texts(result["success"]) == ['"1"']
    assert [error_of(each)[0] for each in result["failure"]] == ["OSError", "ValueError"]
    script = "async def process(msg): return (1 / n for n in [msg.payload])"
    assert texts(brick(script, 0, 1, processor="MessageAction").run()["failure"]) == ["0"]


LOOP = """
    from workflow import Consumer, Producer

    def note(text):
        with open({log!r}, "a") as file:
            print(text, file=file)

    note("start")
    consumer = Consumer.connect(host=RAVEN_URL, subscription=SUBSCRIPTION, topic=TOPIC_IN)
    producer = Producer.connect(host=RAVEN_URL, topic=TOPIC_OUT, name=NAME)
    try:
        for msg in consumer:
            order = msg.payload
            producer.produce(Message([order, store.increment("n")]))
            if order == "twice":
                msg.payload = "again"
                producer.produce(msg)
            if order == "caught":
                producer.produce(Message(object()))
            if order == "die":
                raise KeyError(order)
            if order != "skip":
                consumer.ack(msg)
            if order == "leave":
                break
    except TypeError:
        note("caught")
    consumer.close()
    producer.close()
    note("closed")
"""


@pytest.mark.parametrize(
    "properties", [{}, {"Transport": "Portable"}, {"Isolation": "Worker"}], ids=str
)
def test_the_explicit_loop(brick, tmp_path, properties):
    log = tmp_path / "log"
    orders = "a", "skip", b"{", "die", "caught", "leave", "b", "twice"
    runner = brick(LOOP.format(log=str(log)), *orders, properties=properties)
    assert (runner.validate(), log.exists()) == ([], False)
    result = runner.run()
    assert payloads(fanned_out(result)) == [["a", 1], ["leave", 2], ["b", 3], ["twice", 4], "again"]
    assert texts(result["failure"]) == ['"skip"', "{", '"die"', '"caught"']
    errors = [error_of(each) for each in result["failure"]]
    kinds = ["NotAcknowledged", "ContentError", "KeyError", "ResultError"]
    assert ([kind for kind, _, _ in errors], errors[2][2]) == (kinds, "Script:20")
    assert log.read_text().split() == [
        "start",
        "start",
        "caught",
        "closed",
        "start",
        "closed",
        "start",
        "closed",
    ]
    assert "The loop ended, and starts again" in "".join(each.message for each in result.logs)


def test_an_ack_in_finally_does_not_drop_what_could_not_be_produced(brick):
    script = """
        from workflow import Consumer, Producer
        consumer, producer = Consumer.connect(), Producer.connect()
        for msg in consumer:
            try:
                producer.produce(Message(msg.payload or b"not JSON"))
            finally:
                consumer.ack(msg)
    """
    result = brick(script, 0, 1).run()
    assert (texts(result["failure"]), texts(result["success"])) == (["0"], ["1"])


def test_a_loop_that_dies_at_once_leaves_its_inputs_queued(brick):
    script = "from workflow import Consumer\nfor msg in Consumer.connect(topic='other'): ..."
    runner = brick(script, 1)
    runner.patience = 1
    result = runner.run()
    assert texts(result.queued) == ["1"]
    assert "Script:2: UdfError: The topic 'other' is not TOPIC_IN" in said(result)


DEDUPLICATE = """
    import os

    def process(msg):
        if not store.insert_if_absent(msg.payload["id"]):
            return None
        if msg.payload.get("then") == "exit":
            os._exit(1)
        assert "then" not in msg.payload
        return msg
"""


@pytest.mark.parametrize("where", ["Direct", "Portable", "Redis"])
def test_a_failure_does_not_make_its_retry_a_duplicate(brick, request, where):
    properties = {"Transport": where}
    if where == "Redis":
        properties = {"Store URL": request.getfixturevalue("redis_server").url}
    inputs = {"id": 1}, {"id": 1}, {"id": 2, "then": "raise"}, {"id": 2}
    runner = brick(DEDUPLICATE, *inputs, properties=properties)
    assert payloads(runner.run()["success"]) == [{"id": 1}, {"id": 2}]
    assert payloads(feed(runner, {"id": 2}, {"id": 3}).run()["success"]) == [{"id": 3}]


def test_a_dead_worker_loses_no_message_and_leaves_no_write(brick):
    inputs = [{"id": n} for n in range(6)] + [{"id": 6, "then": "exit"}]
    runner = brick(DEDUPLICATE, *inputs, properties={"Isolation": "Worker"})
    assert payloads(runner.run()["success"]) == inputs[:6]
    assert payloads(feed(runner, {"id": 5}, {"id": 6}).run()["success"]) == [{"id": 6}]


@pytest.mark.skipif(not landlock.version(), reason="needs Landlock")
def test_the_store_works_where_writes_are_confined(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))  # so that the store lies outside it
    properties = {"Script": textwrap.dedent(DEDUPLICATE), "Writable Folders": os.environ["TMPDIR"]}
    result = feed(Runner("MessageTransform", properties), {"id": 1}, {"id": 1}).run()
    assert (result.counts["success"], result.counts["filtered"]) == (1, 1)


def test_a_flowfile_that_loops_back_is_counted_again():
    runner = Runner(
        "MessageTransform", {"Script": "def process(msg) -> None: store.increment('n')"}
    )
    runner.enqueue("0", {"udf.store.visits": "4"})
    assert runner.run()["filtered"][0].attributes["udf.store.visits"] == "5"


def test_a_store_that_is_down_leaves_the_inputs_queued(brick, redis_server):
    runner = brick(DEDUPLICATE, {"id": 1}, properties={"Store URL": redis_server.url})
    runner.patience = 1
    redis_server.stop()
    result = runner.run()
    assert (result.counts, payloads(result.queued)) == ({}, [{"id": 1}])
    assert f"The store redis://{redis_server.address}/0 can't be used" in said(result)
    assert "hunter2" not in repr([result.bulletins, result.logs, result.queued])
    redis_server.start()
    assert payloads(runner.run()["success"]) == [{"id": 1}]


def test_a_map_function_shares_a_named_store_and_reads_a_retained_topic(brick):
    name = str(uuid4())
    shared = {"Store Name": name}
    keeping = shared | {"Retain Topic": name, "Retain Count": "3"}
    script = """
        store.increment("starts")
        def process(msg):
            yield msg
            assert msg.payload != 4
    """
    brick(script, *range(6), properties=keeping).run()
    script = f"""
        from workflow import Reader
        def report(text: str):
            with Reader.connect(timeout=1, topic={name!r}) as reader:
                reader.batch_get(-5, 0)
                return [store.get("starts"), *(msg.payload for msg in reader)]
    """
    result = brick(script, b"", processor="MapUDF", properties=shared).run()
    assert payloads(result["success"]) == [[1, 5, 3, 2]]


def test_script_url_is_fetched_at_each_start_and_outlives_its_host(new_runner, site):
    url = site.url.replace("//", "//ada@")
    site.body = b"def process(msg): return Message('first')"
    runner = new_runner("MessageTransform", {"Script URL": url, "Script Password": "swordfish"})
    assert payloads(feed(runner, 0).run()["success"]) == ["first"]
    site.body = site.body.replace(b"first", b"second")
    assert payloads(feed(runner, 0).run()["success"]) == ["second"]
    site.stop()
    result = feed(runner, 0).run()
    assert payloads(result["success"]) == ["second"]
    assert f"{site.url} can't be fetched, so the last good copy runs" in said(result)
    assert "swordfish" not in repr([result.bulletins, result.logs, result["success"]])
    runner.properties["Script URL"] = f"http://{site.address}/brick.py"
    assert "Script URL must look like https://" in runner.validate()[0]


def test_a_deletion_counts_in_a_new_message_with_the_inputs_attributes(new_runner):
    script = "def process(m):\n del m.attributes['card']\n return Message(m.payload, m.attributes)"
    runner = new_runner("MessageTransform", {"Script": script})
    runner.enqueue("{}", {"card": "4111", "shop": "a"})
    (output,) = runner.run()["success"]
    assert (output.attributes.get("card"), output.attributes["shop"]) == (None, "a")
