"""Each example flow, from its upload to its results."""

import base64
import io
import json
from datetime import date
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

from nifiapi_shim.live import wait_for
from nifiapi_shim.live.__main__ import load_once
from nifiapi_shim.live.group import Group
from tests.conftest import ROOT

pytestmark = pytest.mark.nifi

PDF = ROOT / "examples/invoices/samples/bakery.pdf"


def results(flow, processor, count, relationship="success"):
    queue = flow.queue(flow.processors()[processor], relationship)
    queue.wait_for_count(count)
    return queue.peek()


def test_an_e_mail_is_split(upload):
    flow = upload("mail")
    flow.start()
    attachments = results(flow, "Split the e-mail", 3)
    assert {each.attributes["filename"]: each.content for each in attachments} == {
        "invoice.pdf": PDF.read_bytes(),
        "items.csv": b"item,amount\nrye bread,8.00\ncroissants,4.50\n",
        "conditions générales.txt": b"Payable within 30 days.\n",
    }
    (body,) = results(flow, "Split the e-mail", 1, "body")
    assert body.text.startswith("Hello,")
    assert body.attributes["email.subject"] == "Your March invoice"


def test_an_event_gets_its_customer(upload):
    flow = upload("enrich")
    flow.enable_services()
    flow.start()
    (event,) = results(flow, "Add the customer", 1)
    assert (event.json()["name"], event.json()["tier"]) == ("Harbour Bakery", "gold")
    assert results(flow, "Add the customer", 1, "unknown")[0].json()["id"] == "e-2"


def test_orders_are_totalled_by_the_clock(upload):
    flow = upload("windows")
    flow.start()
    total = flow.processors()["Total each customer"]
    wait_for(lambda: flow.queue(total).queued > 3, "two windows")
    totals = flow.queue(total).peek()
    groups = {(each.json()["customer"], each.json()["from"]) for each in totals}
    assert len(groups) == len(totals)
    assert {customer for customer, _ in groups} == {"shop-0", "shop-1", "shop-2"}
    assert all(start.endswith("0Z") for _, start in groups)
    assert {each.text for each in flow.queue(total, "failure").peek()} == {"{"}


def test_sales_are_deduplicated_and_totalled(upload):
    flow = upload("sales")
    flow.start()
    (totals,) = results(flow, "Aggregate", 1)
    assert totals.json() == [
        {"shop": "Harbour", "sales": 2, "cents": 1250 + 990},
        {"shop": "Market", "sales": 2, "cents": 480 + 2200},
        {"shop": "Station", "sales": 2, "cents": 310 + 1575},
    ]


def test_a_feed_is_cleaned_with_a_pandas_that_nobody_has_installed(upload):
    flow = upload("feed")
    flow.start()
    (good,), (rejected,), (report,) = (
        results(flow, "Clean", 1, each) for each in ("success", "rejected", "report")
    )
    rows = pq.read_table(io.BytesIO(good.content))
    assert rows.select(["shop", "units", "amount"]).to_pylist()[1:3] == [
        {"shop": "Zürich", "units": None, "amount": 4.8},
        {"shop": "Köln", "units": 40, "amount": 1250},
    ]
    assert [line.split(",")[-1] for line in rejected.text.splitlines()[1:]] == [
        "no amount",
        "sent twice",
    ]
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(report.content)).get_sheet_by_index(0)
    assert sheet.to_python()[1] == [date(2024, 3, 14), "Köln", 1262.5]
    assert report.attributes["filename"] == "report.xlsx"


def test_only_the_large_order_gets_a_discount(upload):
    flow = upload("steps")
    flow.start()
    invoices = results(flow, "Price the order", 2)
    prices = {each.attributes["filename"]: each.json()["prices"] for each in invoices}
    assert prices == {"order.json": [200, 960], "small.json": [50, 1200]}


def test_the_stream_survives_a_killed_nifi_with_its_store(nifi_server, upload):
    ledger = nifi_server.temp_dir / "nifi-udf-orders.txt"

    def recorded():
        """An action may be repeated after a crash, but only with the same message."""
        lines = ledger.read_text().splitlines() if ledger.exists() else []
        return sorted(int(line.split()[0]) for line in set(lines))

    flow = upload("messages")
    flow.start()
    wait_for(lambda: len(recorded()) > 9, "orders")
    nifi_server.kill()
    before = len(recorded())
    nifi_server.start()
    wait_for(lambda: len(recorded()) > before + 6, "orders after the restart")
    poll, drop = (flow.processors()[name] for name in ("Poll orders", "Drop duplicates"))
    poll.stop()
    for source in (poll, drop):
        flow.queue(source).wait_for_count(0)
    assert recorded() == list(range(len(recorded())))
    assert flow.queue(drop, "filtered").queued


def outcome(job):
    records = [record for each in job.json()["results"].values() for record in each["records"]]
    summary = Path(job.attributes["job.output.folder"], "summary.json")
    delivered = json.loads(summary.read_text()) if summary.exists() else None
    return sorted(each["status"] for each in records), delivered


def test_a_job_stops_at_its_checkpoint_and_resumes(upload):
    flow = upload("invoices")
    flow.start()
    (stopped,) = results(flow, "Is one held?", 1, "stopped")
    assert outcome(stopped) == (["HELD", "OK", "OK"], None)

    processors = flow.processors()
    processors["Correct"].enable()
    processors["Correct"].start()
    (complete,) = results(flow, "Is one held?", 1, "unmatched")
    totals = {"bakery.pdf": "12.50", "garage.pdf": "310.00", "smudged.pdf": "75.00"}
    assert outcome(complete) == (["OK"] * 3, {name: {"total": t} for name, t in totals.items()})

    # The last hook also fires for a job with no file, and with failures.
    torn = {"torn.pdf": b"%PDF-"}
    start = flow.add_processor("GenerateFlowFile", every="1 day")
    flow.connect(start, processors["Begin"])
    for count, files in enumerate([{}, torn, torn | {PDF.name: PDF.read_bytes()}], 2):
        encoded = {name: base64.b64encode(content).decode() for name, content in files.items()}
        start.configure({"generate-ff-custom-text": json.dumps(encoded), "job.id": str(count)})
        start.run_once()
        jobs = results(flow, "Is one held?", count, "unmatched")
    by_id = {each.attributes["job.id"]: outcome(each) for each in jobs}
    assert [by_id[each] for each in "234"] == [
        ([], {}),
        (["ERROR", "ERROR"], {}),  # the file, and the group of which Index had no member left
        (["ERROR", "OK"], {PDF.name: {"total": "12.50"}}),
    ]


def test_a_start_loads_a_flow_once_and_ready_to_run(nifi_server):
    api, root, flows = nifi_server.api, nifi_server.api.root, [ROOT / "nifi-conf/flows/mail.json"]

    def loaded():
        groups = api.get(f"{root.path}/process-groups")["processGroups"]
        return [each["id"] for each in groups if each["component"]["name"] == "Split an e-mail"]

    load_once(nifi_server, flows)
    (found,) = loaded()
    with Group(api, found, root.id) as flow:
        # As the canvas starts a group: it doesn't wait for a processor to load.
        api.put(f"flow/{flow.path}", {"id": flow.id, "state": "RUNNING"})
        results(flow, "Split the e-mail", 3)
    load_once(nifi_server, flows)
    assert loaded() == []
