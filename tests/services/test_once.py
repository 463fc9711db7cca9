"""A call that has committed a write is not made again, and an outage fails no input."""

import json

import pytest
from typer.testing import CliRunner

from nifi_udf.cli import app
from nifiapi_shim import ControllerService, Runner
from nifiapi_shim.merging import merge
from nifiapi_shim.results import FlowFile

SAVE = "crm.execute('insert into log values (?)', n)"
OUTAGE = """
class Down(Unavailable):
    pass

def check(n, flag):
    if n == 5 and Path(flag).exists():
        raise Down("the partner's API is down")
"""
FUNCTIONS = {
    "plain": f"def f(n: int, crm: Database, flag):\n {SAVE}\n check(n, flag)\n return str(n)",
    "async": "async def f(n: int, crm: Database, flag):\n await asyncio.sleep(0.05 * (n == 5))\n"
    f" check(n, flag)\n {SAVE}\n return str(n)",
    "lists": "@map_udf(batch=True, batch_size=2, on_error=Skip())\n"
    f"def f(ns: list[int], crm: Database, flag):\n for n in ns:\n  {SAVE}\n  check(n, flag)\n"
    " return ns",
}


@pytest.mark.parametrize(
    ("function", "properties"),
    [("plain", {}), ("async", {}), ("lists", {}), ("plain", {"Workers": "2"})],
)
def test_an_outage_in_mid_batch_and_then_a_stop(runner_of, sqlite, write, function, properties):
    flag, script = write("down", ""), OUTAGE + FUNCTIONS[function]
    given = {"crm": sqlite.service, "flag": flag, "Function": "f", **properties}
    runner = runner_of(Runner, script, range(12), **given)

    first = runner.run()
    assert "5" in [each.text for each in first.queued]
    assert any("the partner's API is down" in each.message for each in first.bulletins)
    flag.unlink()
    second = runner.run()

    assert sorted(int(each.text) for each in first["success"] + second["success"]) == [*range(12)]
    assert sqlite.numbers() == [*range(12)]


def test_an_outage_that_the_function_catches_still_keeps_the_input(runner_of, tmp_path):
    script = """
        def f(n: int, crm: Database):
            try:
                return crm.query("select 1 as n")
            except Exception:
                return str(1 / n)
    """
    url = f"jdbc:sqlite:{tmp_path}/no/folder.db"
    missing = ControllerService("DBCPConnectionPool", {"Database Connection URL": url})

    result = runner_of(Runner, script, [0, 1], crm=missing).run()

    assert len(result.queued) == 2
    assert {"crm can't be used now" in each.message for each in result.bulletins} == {True}
    assert not any("Traceback" in each.message for each in result.bulletins)


def test_a_commit_that_is_refused_undoes_the_store_and_the_cache(runner_of, sqlite):
    sqlite.run("create table orders (id references customers deferrable initially deferred)")
    url = f"jdbc:sqlite:{sqlite.path}?foreign_keys=on"
    crm = ControllerService("DBCPConnectionPool", {"Database Connection URL": url})
    script = """
        def f(n: int, crm: Database, seen: Cache):
            crm.execute("insert into orders values (?)", n)
            seen.put(n, "1")
            return str(store.increment("orders"))
    """
    seen = ControllerService("MapCacheClientService")

    result = runner_of(Runner, script, [9, 1], crm=crm, seen=seen).run()

    assert [each.text for each in result["failure"] + result["success"]] == ["9", "1"]
    assert (sqlite.numbers("select id from orders"), list(seen.entries)) == ([1], [b"1"])


@pytest.mark.parametrize("properties", [{}, {"Isolation": "Worker"}])
def test_no_call_commits_what_it_read_from_one_that_fails(
    new_runner, runner_of, sqlite, properties
):
    script = """
        async def f(n: int, crm: Database):
            number = store.increment("calls")
            await asyncio.sleep(0.2 * (n == 1))  # the first batch may have only one input
            assert n != 1
            crm.execute("insert into log values (?)", number)
            return str(number)
    """

    result = runner_of(new_runner, script, range(4), crm=sqlite.service, **properties).run()

    assert [int(each.text) for each in result["success"]] == sqlite.numbers() == [1, 2, 3]
    assert [each.level for each in result.bulletins] == ["ERROR"]


def test_calls_that_keep_being_postponed_stop_overlapping(runner_of, sqlite, monkeypatch):
    monkeypatch.setattr("nifi_udf.calling.sessions._SPARE_CALLS", 10)
    script = f"""
        async def f(n: int, crm: Database):
            store.increment("calls")
            await asyncio.sleep(0.2 * (n == 0))
            {SAVE}
            return str(store.get("calls"))
    """

    result = runner_of(Runner, script, range(5), crm=sqlite.service).run()

    assert [int(each.text) for each in result["success"]] == [1, 2, 3, 4, 5]
    assert sqlite.numbers() == [*range(5)]
    assert "calls run one at a time" in result.bulletins[0].message


def test_a_slow_batch_among_workers_leaves_no_committed_call_waiting(
    runner_of, sqlite, monkeypatch
):
    monkeypatch.setattr("nifi_udf.workers.pool.BATCH_SECONDS", 0)
    script = f"def f(n: int, crm: Database):\n {SAVE}\n return str(n)"

    result = runner_of(Runner, script, range(30), crm=sqlite.service, Workers="2").run()

    assert [int(each.text) for each in result["success"]] == sqlite.numbers() == [*range(30)]


STEPS = """
@step_object
class Steps:
    @step_function("00000000-0000-0000-0000-000000000001")
    def f(crm: Database):
        work(crm)
"""
TABLE = "import pyarrow as pa\n@udtf(output_schema=pa.schema({'n': 'int64'}))\n"
KINDS = [
    ("ReduceUDF", "@reduce_udf\ndef f(members, crm: Database): return work(crm)", {}),
    ("TableUDF", TABLE + "async def f(source, crm: Database): work(crm)", {}),
    ("MessageTransform", "def f(msg, crm: Database): return work(crm)", {}),
    ("MessageAction", "def f(msg, crm: Database): work(crm)", {}),
    ("MessageSource", "def f(crm: Database): return work(crm)", {}),
    ("CheckpointUDF", "def f(text: str, crm: Database): return bool(work(crm))", {}),
    ("StepGroup", STEPS, {}),
    ("StepGroup", STEPS, {"Function": "", "Pipeline": '{"steps": [{"id": "a", "stepId": "f"}]}'}),
]


@pytest.mark.parametrize(("processor", "function", "properties"), KINDS, ids=[k[0] for k in KINDS])
def test_every_kind_commits_a_success_and_no_failure(
    runner_of, sqlite, processor, function, properties
):
    work = (
        f"calls = iter([0, 1])\ndef work(crm):\n n = next(calls)\n {SAVE}\n return {{'n': 1 / n}}\n"
    )
    content = {"ReduceUDF": merge([FlowFile(b"1", {})]).content, "TableUDF": b"k\n1\n"}
    inputs = [] if processor == "MessageSource" else [content.get(processor, b"1")] * 2
    given = {"Function": "f", "crm": sqlite.service, **properties}

    runner_of(Runner, work + function, inputs, processor, **given).run(triggers=2)

    assert sqlite.numbers() == [1]


def test_a_forks_item_that_fails_leaves_the_others_writes_and_not_its_own(runner_of, sqlite):
    script = f"""
        @step_object
        class Steps:
            @step_function("00000000-0000-0000-0000-000000000001")
            def save(n: int, crm: Database):
                time.sleep(0.05 * n)
                {SAVE}
                time.sleep(0.2 * (n == 0))
                crm.query("select 1")
                assert n

            @step_function("00000000-0000-0000-0000-000000000002")
            def go_on(): ...
    """
    fork = {"forkByValues": [0, 1, 2], "forkMethod": "parallel", "forkLimit": "3"}
    steps = [
        {"id": "F", "type": "fork", "nextStepId": "S", "params": params(fork)},
        {"id": "S", "stepId": "save", "nextStepOnError": "E", "params": params({"n": "@F"})},
        {"id": "E", "stepId": "go_on"},
    ]
    pipeline = json.dumps({"steps": steps})

    result = runner_of(
        Runner, script, [1], "StepGroup", Pipeline=pipeline, crm=sqlite.service
    ).run()

    assert (len(result["success"]), sqlite.numbers()) == (1, [1, 2])


def params(values):
    return [{"name": name, "value": value} for name, value in values.items()]


def test_a_poll_that_never_ends_commits_as_its_messages_leave(runner_of, sqlite):
    script = f"""
        def process(crm: Database):
            for n in range(10**6):
                {SAVE}
                yield {{"n": n}}
                time.sleep(0.3)
                assert n < 5
    """

    runner_of(Runner, script, [], "MessageSource", crm=sqlite.service).run(triggers=6)

    assert sqlite.numbers() == [*range(6)]


def test_a_named_processor_lists_services(write, tmp_path, script, sqlite):
    text = f"@map_udf\ndef save_it(n: int, crm: Database):\n {SAVE}\n return str(n)"
    command = ["generate", write("saving.py", script(text)), "--out", tmp_path / "named"]
    assert CliRunner().invoke(app, list(map(str, command))).exit_code == 0
    runner = Runner(tmp_path / "named/SaveIt.py", {"crm": sqlite.service})
    runner.enqueue("4")

    runner.run()

    assert sqlite.numbers() == [4]


DEDUPE = {
    "cache": "seen.put_if_absent(n % 10, '1')",
    "store": "store.insert_if_absent(n % 10)",
}


@pytest.mark.parametrize("is_new", DEDUPE)
def test_a_corrected_event_is_no_duplicate_of_an_overlapping_call_that_fails(
    new_runner, runner_of, sqlite, is_new
):
    script = f"""
        async def f(n: int, crm: Database, seen: Cache):
            if {DEDUPE[is_new]}:
                await asyncio.sleep(0.2)
                assert n != 11
                {SAVE}
                return str(n)
    """
    services = {"crm": sqlite.service, "seen": ControllerService("MapCacheClientService")}

    result = runner_of(new_runner, script, [3, 11, 1, 2, 12, 21], **services).run()

    passed = sorted(int(each.text) for each in result["success"])
    assert sorted(n % 10 for n in passed) == [1, 2, 3]
    assert passed == sqlite.numbers()


def test_a_reader_runs_again_beside_one_that_has_committed(runner_of, sqlite):
    script = f"""
        async def f(n: int, crm: Database):
            store.increment("calls")
            if store.insert_if_absent(n % 10):
                await asyncio.sleep(0.2)
                assert n != 11
                {SAVE}
                return str(n)
    """
    runner = runner_of(Runner, script, [11, 1, 2], crm=sqlite.service)

    result = runner.run()

    assert [each.text for each in result["success"]] == ["1", "2"]
    assert sqlite.numbers() == [1, 2]


def test_workers_that_want_each_others_cache_keys_both_end(runner_of, tmp_path):
    script = """
        def f(n: int, seen: Cache, folder):
            first = seen.put_if_absent(n, "1")
            Path(folder, f"has {n}").touch()
            while n < 2 and not Path(folder, f"has {1 - n}").exists():
                time.sleep(0.01)
            return {"new": first + seen.put_if_absent(1 - n, "1")}
    """
    seen = ControllerService("MapCacheClientService")
    given = {"seen": seen, "folder": tmp_path, "Workers": "2", "Timeout": "20 sec"}

    result = runner_of(Runner, script, [0, 1], **given).run()

    assert sorted(each.json()["new"] for each in result["success"]) == [0, 2]


def test_an_outage_in_a_window_raises_one_bulletin(runner_of):
    script = "def f(members): raise Unavailable('down')"
    runner = runner_of(Runner, script, [1, 2], "ReduceUDF", Window="1 min")
    runner.clock.advance(minutes=2)

    result = runner.run()

    assert [each.text for each in result.queued] == ["1", "2"]
    assert [each.message[-17:] for each in result.bulletins] == ["Unavailable: down"]
