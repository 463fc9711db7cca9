"""The flow in nifi-conf/flows/invoices.json, with no NiFi."""

import json
from pathlib import Path

from nifiapi_shim import FlowFile, Runner
from nifiapi_shim.chaining import chain, feed
from nifiapi_shim.merging import batch_output, defragment

HERE = Path(__file__).parent


def step(processor, function, properties=()):
    script = {"Script File": HERE / "invoices.py", "Function": function}
    return Runner(processor, script | dict(properties))


def stock(function):
    return Runner("MapUDF", {"Script": f"from nifi_udf import {function}"})


def test_a_held_invoice_is_corrected_and_released(tmp_path):
    folders = {"Input Folder": HERE / "samples", "Output Folder": tmp_path}
    begin, files = step("PreFlowUDF", "begin", folders), stock("job_files")
    index = step("ReduceUDF", "index", {"Failed Members": "Skip"})
    reading = step("MapUDF", "read"), defragment, index
    check = step("CheckpointUDF", "check")
    ending = stock("job_results"), defragment, step("PostFlowUDF", "deliver")

    def run(trigger):
        _, listed = chain([FlowFile(b"", trigger)], begin, files)
        _, indexed = chain(listed["success"], *reading)
        checked = feed(check, indexed["success"] + listed["released"])
        done = batch_output(listed["original"] + checked["success"] + checked["held"])
        return chain(done, *ending)[-1]["success"][0].json()

    assert run({"job.id": "may"})["can_resume"]
    (held,) = (tmp_path / "may/held").iterdir()
    held.write_text(held.read_text().replace("ERROR", "75.00"))

    assert not run({"job.id": "may", "job.resume": "true"})["can_resume"]
    assert json.loads((tmp_path / "may/summary.json").read_text()) == {
        "bakery.pdf": {"total": "12.50"},
        "garage.pdf": {"total": "310.00"},
        "smudged.pdf": {"total": "75.00"},
    }
