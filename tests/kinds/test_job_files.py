"""A job's way in and out, on the shim; the flow's test has it on a server."""

from nifiapi_shim import FlowFile, Runner
from nifiapi_shim.chaining import chain, feed
from nifiapi_shim.merging import batch_output, defragment, merge
from tests.support import error_of

FETCH = """
from pathlib import Path

def fetch(input_folder, job_id):
    if job_id == "full":
        for name in ("a.txt", "sub/a.txt", ".DS_Store", "Thumbs.db", "~$a.docx"):
            (path := Path(input_folder, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(name)
"""


def stock(name):
    return Runner("MapUDF", {"Script": f"from nifi_udf import {name}"})


def test_a_hook_fills_the_folder_and_an_empty_job_ends_too(tmp_path):
    begin = Runner("PreFlowUDF", {"Script": FETCH, "Output Folder": tmp_path})
    triggers = [FlowFile(b"", {"job.id": name}) for name in ("full", "empty")]
    _, listed = chain(triggers, begin, stock("job_files"))
    assert [(each.attributes["job.file"], each.text) for each in listed["success"]] == [
        ("a.txt", "a.txt"),
        ("sub/a.txt", "sub/a.txt"),
    ]
    full, empty = listed["original"]
    done = batch_output([full, *listed["success"]]) + batch_output([empty])
    deliver = Runner("PostFlowUDF", {"Script": "def deliver(): pass"})
    _, ended = chain(done, stock("job_results"), defragment, deliver)
    assert [list(each.json()["results"]) for each in ended["success"]] == [
        ["a.txt", "sub/a.txt"],
        [],
    ]


def test_results_may_not_lie_among_the_inputs(tmp_path):
    folders = {"Input Folder": tmp_path, "Output Folder": tmp_path / "out"}
    result = feed(Runner("PreFlowUDF", {"Script": FETCH} | folders), [FlowFile(b"", {})])
    assert "Output Folder lies in Input Folder" in error_of(result["failure"][0])[1]


def test_a_slip_in_resuming_drops_no_record(tmp_path):
    settings = {"Script": "def hook(): pass", "Output Folder": tmp_path}
    record = FlowFile(b"", {"filename": "a", "job.id": "j", "checkpoint.reasons": '["why"]'})
    feed(Runner("PostFlowUDF", settings), [merge([record])])
    (held,) = (tmp_path / "j/held").iterdir()
    renamed = held.rename(held.with_name("mended"))
    begin = Runner("PreFlowUDF", settings)
    triggers = [FlowFile(b"", {"job.id": "j", "job.resume": each}) for each in ("true", "yes")]
    stray, misspelt = (error_of(each)[1] for each in feed(begin, triggers)["failure"])
    assert "has 'mended', which was never held" in stray
    assert "must be true or false, not 'yes'" in misspelt
    renamed.unlink()
    assert len(feed(begin, triggers[:1])["success"]) == 1


def test_a_checkpoint_takes_numpy_s_booleans():
    script = "import numpy\ndef judge(record: list): return numpy.all(record)"
    result = feed(
        Runner("CheckpointUDF", {"Script": script}), [FlowFile(b"[1]", {}), FlowFile(b"[0]", {})]
    )
    assert (result["success"][0].text, result["held"][0].text) == ("[1]", "[0]")


def test_a_filtered_record_that_is_no_fragment_is_not_a_result(tmp_path):
    begin = Runner("PreFlowUDF", {"Script": "def begin(): pass", "Output Folder": tmp_path})
    (trigger,) = feed(begin, [FlowFile(b"", {})])["success"]
    record = FlowFile(b"summary", trigger.attributes | {"job.file": "a"})
    drop = Runner("MapUDF", {"Script": "def drop(text: str) -> None: pass"})
    done = batch_output(feed(drop, [record])["filtered"])
    end = Runner("PostFlowUDF", {"Script": "def end(): pass"})
    _, ended = chain(done, stock("job_results"), defragment, end)
    assert ended["success"][0].json()["results"]["a"]["records"][0]["status"] == "FILTERED"


def test_a_trigger_that_failed_once_is_no_error_in_the_results(new_runner, tmp_path):
    folders = {"Input Folder": tmp_path / "late", "Output Folder": tmp_path / "out"}
    begin = Runner("PreFlowUDF", {"Script": "def hook(): pass"} | folders)
    started = feed(begin, [FlowFile(b"", {})] * 3)["success"]
    files = new_runner("MapUDF", {"Script": "from nifi_udf import job_files"})
    failed = feed(files, started)["failure"]
    (tmp_path / "late").mkdir()
    ended = [batch_output([each])[0] for each in feed(files, failed)["original"]]
    deliver = Runner("PostFlowUDF", {"Script": "def deliver(): pass"})
    _, delivered = chain(ended, stock("job_results"), defragment, deliver)
    assert [each.json()["results"] for each in delivered["success"]] == [{}] * 3


def test_original_keeps_the_error_of_another_function():
    (failed,) = feed(Runner("MapUDF", {"Script": "def f(a): return 1 / 0"}), [FlowFile(b"", {})])[
        "failure"
    ]
    result = feed(Runner("MapUDF", {"Script": "def notify(a): return a"}), [failed])
    assert error_of(result["original"][0]) == error_of(failed)
