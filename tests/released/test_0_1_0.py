"""What release 0.1.0 stored opens whole, and work goes on from it. write.py made the files."""

import gzip
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from nifiapi_shim import Runner
from tests.released.write import ROOT_MARK, VALUES, copy_replacing, count, poll, run_job

STORED = Path(__file__).with_name("0.1.0")
FLOWS = "invoices", "mail", "messages", "sales", "steps"


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("NIFI_UDF_STATE_DIR", str(shutil.copytree(STORED / "state", tmp_path / "s")))


def payloads(result):
    return [each.json() for each in result["success"]]


def definition(name):
    return json.loads(zipfile.Path(STORED / "flows.zip", f"{name}.json").read_bytes())


def processors_in(group):
    yield from (
        each for each in group["processors"] if each["bundle"]["artifact"] == "python-extensions"
    )
    for inner in group.get("processGroups", ()):
        yield from processors_in(inner)


def test_a_store_keeps_its_entries(state):
    keys = [*VALUES, "expiring", "a", "b", "count"]
    script = f"def read(text: str): return repr([store.get(key) for key in {keys}])"
    (read,) = count("reader", script=script)["success"]
    assert read.text == repr([*VALUES.values(), 1, True, True, 2])


def test_an_input_that_comes_again_finds_its_undo_notes(state):
    assert payloads(count("b", "c")) == [[True, 2], [True, 3]]


def test_an_input_that_comes_again_and_fails_is_undone(state):
    script = "def fail(text: str): return store.increment('count') / 0"
    assert count("b", script=script).counts == {"failure": 1}
    script = "def read(text: str): return [store.get(key) for key in ('a', 'b', 'count')]"
    assert payloads(count("reader", script=script)) == [[True, None, 1]]


def test_a_retained_topic_can_be_read(state):
    script = """
from nifi_udf import Reader
def read(text: str):
    return repr([(each.payload, each.attributes) for each in Reader.connect(topic="numbers")])
"""
    (read,) = count("reader", script=script)["success"]
    assert read.text == repr([(n, {"from": "poll"}) for n in (1, 2, 3)])


def test_an_outboxs_messages_leave_before_the_next_polls(state):
    result = poll(triggers=5)
    assert payloads(result) == [2, 3, 4, 5, 6]
    assert {each.attributes["from"] for each in result["success"]} == {"poll"}


def test_a_job_resumes_from_its_checkpoint(tmp_path):
    copy_replacing(STORED / "jobs", tmp_path / "jobs", ROOT_MARK, str(tmp_path))
    (tmp_path / "in").mkdir()

    def resume_with(corrected):
        (held,) = tmp_path.glob(f"jobs/may/held/*-{corrected}.txt")
        held.write_text(f"{corrected}, corrected")
        results = run_job(tmp_path, {"job.resume": "true"})["results"]
        return {name: record for name in results for record in results[name]["records"]}

    assert resume_with("bad")["worse.txt"]["reasons"] == ["rate 7"]
    assert {
        name: (record["status"], Path(record["ibocr_full_path"]).read_text())
        for name, record in resume_with("worse").items()
    } == {
        "good.txt": ("OK", "fine"),
        "bad.txt": ("OK", "bad, corrected"),
        "worse.txt": ("OK", "worse, corrected"),
    }


@pytest.mark.parametrize("name", FLOWS)
def test_a_flows_processors_are_valid_on_the_shim(name):
    for each in processors_in(definition(name)["flowContents"]):
        assert Runner(each["type"], each["properties"]).validate() == [], each["name"]


@pytest.mark.nifi
def test_the_flows_upload_and_are_valid(nifi_server):
    for name in FLOWS:
        with nifi_server.api.root.upload(definition(name), name) as flow:
            problems = {n: p.obstacles() for n, p in flow.processors().items() if not p.disabled}
            assert problems
            assert not any(problems.values()), problems


@pytest.mark.nifi
@pytest.mark.slow
def test_the_invoices_flow_runs_its_job(nifi_server):
    with nifi_server.api.root.upload(definition("invoices"), "invoices") as flow:
        flow.start()
        stopped = flow.queue(flow.processors()["Is one held?"], "stopped")
        stopped.wait_for_count(1)
        results = stopped.peek()[0].json()["results"]
    statuses = {name: record["status"] for name in results for record in results[name]["records"]}
    assert statuses == {"bakery.pdf": "OK", "garage.pdf": "OK", "smudged.pdf": "HELD"}


@pytest.mark.nifi
@pytest.mark.slow
def test_nifi_restarts_with_a_flow_that_names_the_old_version(nifi_server):
    def aged(part):
        return part | {"version": "0.1.0"} if part.get("artifact") == "python-extensions" else part

    with nifi_server.api.root.upload(definition("steps"), "steps") as flow:
        processor = flow.processors()["Price the order"]
        assert not processor.obstacles()
        processor.start()
        nifi_server.stop()
        file = nifi_server.work_dir / "flow/flow.json.gz"
        saved = json.loads(gzip.decompress(file.read_bytes()), object_hook=aged)
        assert '"version": "0.1.0"' in json.dumps(saved)
        file.write_bytes(gzip.compress(json.dumps(saved).encode()))
        nifi_server.start()
        for name, each in flow.processors().items():
            if name != "Price the order":
                each.start()
        flow.queue(processor).wait_for_count(2)
