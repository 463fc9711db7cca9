import json
from pathlib import Path

import pytest

from nifiapi_shim import FlowFile
from nifiapi_shim.chaining import feed
from nifiapi_shim.merging import merge
from tests.support import error_of

REPORT = """
def report(job_id, input_folder, config, root_output_folder):
    with open(root_output_folder + "/calls", "a") as file:
        print(job_id, input_folder, config, file=file)
    return "reported"
"""
HELD = {"checkpoint.reasons": '["why"]'}


@pytest.fixture
def hook(new_runner, transport, tmp_path):
    settings = {"Script": REPORT, "Transport": transport, "Output Folder": tmp_path / "out"}
    return lambda name, more=(), **options: new_runner(name, settings | dict(more), **options)


def member(name, job, attributes=(), content=b"x"):
    return FlowFile(content, {"filename": name, "job.id": job} | dict(attributes))


def statuses(output):
    results = output.json()["results"]
    return {name: [each["status"] for each in results[name]["records"]] for name in results}


def test_a_trigger_starts_a_job_that_later_steps_know(hook, tmp_path):
    properties = {"Config": '{"a": 1}', "who": "${who}", "token": "hush", "Input Folder": "/in"}
    triggers = [{"job.id": "one", "who": "me"}, {}, {"job.id": "../up"}, {"job.resume": "true"}]
    runner = hook("PreFlowUDF", properties, sensitive=["token"])
    result = feed(runner, [FlowFile(b"", each) for each in triggers])
    named, unnamed = result["success"]
    assert len(unnamed.attributes["job.id"]) == 36
    assert "hush" not in f"{named.attributes}{(tmp_path / 'out/one/job.json').read_text()}"
    escaping, resuming = (error_of(each)[1] for each in result["failure"])
    assert "job.id names a folder" in escaping
    assert "can't resume" in resuming

    feed(hook("MapUDF", {"Config": '{"a": 2}', "Output Folder": None}), [named])
    assert (tmp_path / "out/one/calls").read_text().splitlines() == [
        "one /in {'a': 1, 'who': 'me', 'token': 'hush'}",
        "one /in {'a': 2, 'who': 'me'}",
    ]


def test_a_checkpoint_holds_with_reasons(hook):
    script = "async def judge(record: dict):\n    return record['verdict']"
    verdicts = [None, True, [], "no date", ["a", "b"], False, 0]
    records = [FlowFile(json.dumps({"verdict": each}).encode(), HELD) for each in verdicts]
    result = feed(hook("CheckpointUDF", {"Script": script}), records)
    assert [each.attributes.get("checkpoint.reasons", "") for each in result["success"]] == [""] * 3
    assert [json.loads(each.attributes["checkpoint.reasons"]) for each in result["held"]] == [
        ["no date"],
        ["a", "b"],
        ["The function returned False"],
    ]
    assert result["held"][0].content == records[3].content
    assert "it gave the type int" in error_of(result["failure"][0])[1]


def test_results_add_up_over_runs_and_repeats(hook, tmp_path):
    failed = {"udf.error.type": "KeyError"}
    first = merge([member("a", "j"), member("b", "j", HELD), member("c", "j", failed)])
    released = merge([member("b", "j", content=b"mended")])
    result = feed(hook("PostFlowUDF"), [first, first, released, released])
    stopped = {"a": ["OK"], "b": ["HELD"], "c": ["ERROR"]}
    complete = stopped | {"b": ["OK"]}
    assert list(map(statuses, result["success"])) == [stopped, stopped, complete, complete]
    assert [each.json()["can_resume"] for each in result["success"]] == [True, True, False, False]
    (record,) = result["success"][-1].json()["results"]["b"]["records"]
    assert Path(record["ibocr_full_path"]).read_text() == "mended"
    assert not list((tmp_path / "out/j/held").iterdir())
    assert len((tmp_path / "out/j/calls").read_text().splitlines()) == 4


def test_what_post_flow_refuses_and_where_it_writes(hook, tmp_path):
    (tmp_path / "out/new").mkdir(parents=True)
    (tmp_path / "out/new/batch.ibflowresults").write_text('{"format_version": 2}')
    bad = {
        "several jobs": [member("a", "one"), member("b", "two")],
        "Only 1 of the job's 2": [member("a", "one", {"job.count": "2"})],
        "job.id names a folder": [member("a", "..")],
        "format_version 1": [member("a", "new")],
    }
    names = [member("../../up", "j"), member("same", "j"), member("same", "j", content=b"y")]
    result = feed(hook("PostFlowUDF"), map(merge, [names, *bad.values()]))
    for cause, failed in zip(bad, result["failure"], strict=True):
        assert cause in error_of(failed)[1]
    written = [file.parent.relative_to(tmp_path) for file in tmp_path.rglob("*") if file.is_file()]
    assert sorted(map(str, written)) == [*["out/j"] * 3, *["out/j/records"] * 3, "out/new"]
