"""The shipped flow definition, from its upload to the last hook."""

import json
import shutil
from pathlib import Path

import pytest

from nifiapi_shim.live.components import Connection

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/invoices"
DEFINITION = json.loads((ROOT / "nifi-conf/flows/invoices.json").read_text())


def test_the_flow_holds_the_example_script():
    outer = DEFINITION["flowContents"]
    processors = outer["processors"] + outer["processGroups"][0]["processors"]
    scripts = {
        each["properties"]["Script"] for each in processors if each["properties"].get("Function")
    }
    assert scripts == {(EXAMPLE / "invoices.py").read_text()}


@pytest.mark.nifi
def test_the_hook_fires_at_every_kind_of_stop(nifi_server, tmp_path):
    shutil.copytree(EXAMPLE / "samples", tmp_path / "mixed")
    (tmp_path / "empty").mkdir()
    for folder in ("mixed", "broken"):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "torn.pdf").write_bytes(b"%PDF-")
    out = tmp_path / "out"

    def outcome(job):
        batch = json.loads((out / job / "batch.ibflowresults").read_text())
        records = [record for each in batch["results"].values() for record in each["records"]]
        summary = out / job / "summary.json"
        delivered = json.loads(summary.read_text()) if summary.exists() else None
        return batch["can_resume"], sorted(each["status"] for each in records), delivered

    with nifi_server.api.root.upload(DEFINITION, "Invoices") as flow:
        flow.start()
        processors = flow.processors()
        (delivered,) = (
            Connection(flow.rest, each["id"], flow.id)
            for each in flow.rest.get(f"{flow.path}/connections")["connections"]
            if each["sourceId"] == processors["Deliver"].id
            and each["component"]["selectedRelationships"] == ["success"]
        )
        start, resume = processors["Start a job"], processors["Resume a job"]
        start.enable()
        for count, job in enumerate(("mixed", "empty", "broken"), 1):
            folders = {"input.folder": str(tmp_path / job), "output.folder": str(out)}
            start.configure({"job.id": job} | folders)
            start.run_once()
            delivered.wait_for_count(count)
        assert outcome("mixed") == (True, ["ERROR", "HELD", "OK", "OK"], None)
        assert outcome("empty") == (False, [], {})
        assert outcome("broken") == (False, ["ERROR"], {})

        (held,) = (out / "mixed/held").iterdir()
        held.write_text(held.read_text().replace("ERROR", "75.00"))
        resume.enable()
        resume.configure({"job.id": "mixed", "output.folder": str(out)})
        resume.run_once()
        delivered.wait_for_count(4)
    totals = {"bakery.pdf": "12.50", "garage.pdf": "310.00", "smudged.pdf": "75.00"}
    summary = {name: {"total": total} for name, total in totals.items()}
    assert outcome("mixed") == (False, ["ERROR", "OK", "OK", "OK"], summary)
