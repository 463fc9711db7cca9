"""Only a job that our processors made sets a step's folders and config."""

import json

import fsspec
import pytest

from nifiapi_shim import FlowFile, Runner
from nifiapi_shim.chaining import feed
from nifiapi_shim.merging import merge
from tests.support import error_of

WHERE = """
def where(text: str, root_output_folder, input_folder, config):
    return [root_output_folder, input_folder, config]
"""


def started(output_folder, script="def begin(): pass"):
    runner = Runner("PreFlowUDF", {"Script": script, "Output Folder": output_folder, "rate": "7"})
    return feed(runner, [FlowFile(b"", {"job.id": "may"})])


def step(attributes, **properties):
    return feed(Runner("MapUDF", {"Script": WHERE, **properties}), [FlowFile(b"", attributes)])


@pytest.mark.parametrize("name", ["job.id", "job.output.folder", "job.input.folder", "job.config"])
def test_a_changed_attribute_fails_every_reader(tmp_path, name):
    (trigger,) = started(tmp_path)["success"]
    folder = str(tmp_path / "may")
    assert step(trigger.attributes)["success"][0].json() == [
        folder,
        f"{folder}/input",
        {"rate": "7"},
    ]

    changed = FlowFile(b"", trigger.attributes | {name: str(tmp_path / "other")})
    before = sorted(tmp_path.rglob("*"))
    for processor, script, given in [
        ("MapUDF", WHERE, changed),
        ("MapUDF", "from nifi_udf import job_files", changed),
        ("PostFlowUDF", "def end(): pass", merge([changed])),
    ]:
        (failed,) = feed(Runner(processor, {"Script": script}), [given])["failure"]
        cause = "there is no job.json" if name == "job.output.folder" else f"has another {name}"
        assert cause in error_of(failed)[1]
    assert sorted(tmp_path.rglob("*")) == before


def test_attributes_that_name_no_folder_mean_nothing(tmp_path):
    outside = {"job.input.folder": "/other", "job.config": '{"dry_run": true}'}
    folders = {"Output Folder": tmp_path, "Input Folder": "/in"}
    assert step(outside, **folders)["success"][0].json() == [str(tmp_path), "/in", {}]

    runner = Runner("PostFlowUDF", {"Script": "def end(config): assert not config", **folders})
    (ended,) = feed(runner, [merge([FlowFile(b"", outside | {"job.id": "j"})])])["success"]
    assert step(ended.attributes)["success"][0].json() == [str(tmp_path / "j"), "", {}]


def test_a_copy_of_a_jobs_file_proves_nothing(tmp_path):
    (trigger,) = started(tmp_path)["success"]
    copy = (tmp_path / "may").rename(tmp_path / "copy")
    (failed,) = step(trigger.attributes | {"job.output.folder": str(copy)})["failure"]
    assert "has another job.output.folder" in error_of(failed)[1]


def test_a_url_counts_only_where_this_node_or_the_step_knows_it(tmp_path, monkeypatch):
    url = f"memory://{tmp_path.name}"
    (trigger,) = started(url)["success"]
    assert step(trigger.attributes)["success"][0].json()[0] == f"{url}/may"

    monkeypatch.setenv("NIFI_UDF_STATE_DIR", str(tmp_path / "another node"))
    later = trigger.attributes | {"job.run": "another"}
    assert "no job was started there" in error_of(step(later)["failure"][0])[1]
    assert step(later, **{"Output Folder": url})["success"][0].json()[2] == {"rate": "7"}
    fsspec.filesystem("memory").rm(url, recursive=True)


def test_results_are_cleared_only_once_the_hook_has_agreed(tmp_path):
    (trigger,) = started(tmp_path)["success"]
    record = FlowFile(b"result", trigger.attributes | {"job.file": "a"})
    feed(Runner("PostFlowUDF", {"Script": "def end(): pass"}), [merge([record])])

    def files():
        return {each: each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()}

    finished = files()
    assert list(json.loads(finished[tmp_path / "may/batch.ibflowresults"])["results"]) == ["a"]
    assert started(tmp_path, "def refuse(): raise ValueError").counts == {"failure": 1}
    assert files() == finished
    assert started(tmp_path)["success"]
    assert [each.name for each in files()] == ["job.json"]
