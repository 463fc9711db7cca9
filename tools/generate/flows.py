"""nifi-conf/flows/*.json: the layouts, filled with the scripts and samples in examples/."""

import base64
import gzip
import json
from pathlib import Path

from tools.generate.canvas import RESULT, Canvas, Json, Point
from tools.generate.project import ROOT

EXAMPLES = ROOT / "examples"
STANDARD = "org.apache.nifi.processors.standard"
LOOK = "Right-click the canvas to Start or Refresh, and a queue to list what is in it."


def files() -> dict[Path, str]:
    return {
        ROOT / f"nifi-conf/flows/{draw.__name__}.json": draw().definition()
        for draw in (mail, enrich, windows, sales, feed, steps, messages, invoices)
    }


def mail() -> Canvas:
    flow = Canvas("Split an e-mail", "MapUDF makes a FlowFile of each attachment.")
    source = _sample(flow, (0, 0), "An e-mail", "mail/samples/invoice.eml", "message/rfc822")
    split = flow.processor((0, 1), "Split the e-mail", "MapUDF", _script("mail/mail.py"))
    flow.connect(source, split)
    _result(flow, split, (0.8, 1), "success", "Each attachment, with its name and type")
    _result(flow, split, (0.8, 1.6), "body", "The text, on a route that the function declares")
    _failures(flow, (0, 1.85), split)
    _note(
        flow,
        "One Python function turns an e-mail into a FlowFile for each part. They commit together; "
        "if it raises, the e-mail goes to failure unchanged. Double-click the MapUDF to read it.",
    )
    return flow


def enrich() -> Canvas:
    flow = Canvas("Enrich from a database", "MapUDF queries SQLite through a connection pool.")
    pool = {
        "Database Connection URL": "jdbc:sqlite:crm.db",
        "Database Driver Class Name": "org.sqlite.JDBC",
    }
    crm = flow.service(
        "CRM", "org.apache.nifi.dbcp.DBCPConnectionPool", "nifi-dbcp-service-nar", pool
    )
    # NiFi imports the flow before Python has said that this property names a service.
    listed = {"crm": {"name": "crm", "identifiesControllerService": True}}
    properties = _script("enrich/enrich.py") | {"crm": crm}
    add = flow.processor(
        (0, 1), "Add the customer", "MapUDF", properties, propertyDescriptors=listed
    )
    for row, name, file in (0, "A customer's event", "known"), (2, "A stranger's event", "unknown"):
        flow.connect(
            _sample(flow, (0, row), name, f"enrich/samples/{file}.json", "application/json"), add
        )
    _result(flow, add, (0.8, 1), "success", "The event, with its customer's name and tier")
    _result(flow, add, (0.8, 1.5), "unknown", "The event of no customer")
    _failures(flow, (0.8, 2), add)
    _note(
        flow,
        "The function's parameter crm is a Database, so the processor has a property crm that "
        "names a connection pool. If that is disabled, right-click the canvas and choose Enable "
        "All Controller Services.",
    )
    return flow


def windows() -> Canvas:
    flow = Canvas("Total by the clock", "ReduceUDF totals each customer's orders in each window.")
    properties = _script("windows/totals.py") | {"Window": "10 sec"}
    total = flow.processor((0, 1), "Total each customer", "ReduceUDF", properties)
    order = '{"customer": "shop-${nextInt():mod(3)}", "cents": ${random():mod(5000)}}'
    for row, name, text, every in (0, "Orders", order, 500), (2, "A torn order", "{", 7000):
        source = flow.processor(
            (0, row),
            name,
            f"{STANDARD}.GenerateFlowFile",
            {"generate-ff-custom-text": text},
            ends=(),
            schedulingPeriod=f"{every} ms",
        )
        flow.connect(source, total, limit=0)
    _result(flow, total, (0.8, 1), "success", "A total for each customer and window")
    _failures(flow, (0.8, 1.6), total)
    _note(
        flow,
        "Orders wait in the queues until their ten seconds of the clock are over. Then the "
        "function is called for each customer. A torn order goes to failure alone. The queues "
        "have no back pressure, since each must hold a whole window.",
    )
    return flow


def sales() -> Canvas:
    flow = Canvas("Deduplicate and aggregate a table", "Two TableUDFs total a CSV file by shop.")
    source = _sample(flow, (0, 0), "A day's sales", "sales/samples/sales.csv", "text/csv")
    latest = flow.processor((0, 1), "Deduplicate", "TableUDF", _script("sales/sales.py", "latest"))
    as_json = _script("sales/sales.py", "totals") | {"Output Format": "JSON"}
    totals = flow.processor((0, 2), "Aggregate", "TableUDF", as_json)
    flow.chain(source, latest, totals)
    _result(flow, totals, (0.8, 2), "success", "A total for each shop")
    _failures(flow, (0.8, 1), latest, totals, also=("skipped",))
    _note(
        flow,
        "Of eight rows of CSV, two are sales that a till sent again. Deduplicate keeps the newest "
        "row of each sale. Aggregate calls its function for each shop's rows, and writes JSON.",
    )
    return flow


def feed() -> Canvas:
    flow = Canvas("Clean a partner's feed", "TableUDF and pandas make three files of one.")
    text = gzip.decompress((EXAMPLES / "feed/samples/sales.csv.gz").read_bytes()).decode("cp1252")
    sample = {"filename": "sales.csv", "character-set": "windows-1252"}
    source = _text(flow, (0, 0), "A partner's feed", text, sample)
    gzipped = {"Mode": "compress", "Compression Format": "gzip", "Update Filename": "true"}
    pack = flow.processor((0, 1), "Gzip it", f"{STANDARD}.CompressContent", gzipped, ends=())
    properties = _script("feed/feed.py") | {"Character Set": "windows-1252"}
    clean = flow.processor((0, 2), "Clean", "TableUDF", properties)
    flow.chain(source, pack, clean)
    _result(flow, clean, (0.8, 1.4), "success", "Four sales, as Parquet")
    _result(flow, clean, (0.8, 2), "rejected", "Two rows, with their reasons")
    _result(flow, clean, (0.8, 2.6), "report", "The totals, for Excel")
    _failures(flow, (-0.7, 2), clean, also=("skipped",))
    _failures(flow, (-0.7, 1), pack)
    _note(
        flow,
        "The feed is gzipped CSV in Windows-1252, with a title line, semicolons and decimal "
        "commas. Clean installs pandas when it first loads its script, so the first start "
        "takes a while.",
    )
    return flow


def steps() -> Canvas:
    flow = Canvas("Branch in a step pipeline", "StepGroup prices large and small orders.")
    properties = _script("steps/order_steps.py") | {"Pipeline": _read("steps/pipeline.json")}
    price = flow.processor((0, 1), "Price the order", "StepGroup", properties)
    for row, name, file in (0, "A large order", "order"), (2, "A small order", "small"):
        flow.connect(_sample(flow, (0, row), name, f"steps/{file}.json", "application/json"), price)
    _result(flow, price, (0.8, 1), "success", "Two invoices, one of them 20% off")
    _failures(flow, (0.8, 1.6), price)
    _note(
        flow,
        "The property Pipeline runs four steps in one transaction:\n"
        "1. is_large branches: ten items earn a discount\n"
        "2. each_line forks the order\n"
        "3. price_line prices each line\n"
        "4. add_up joins the prices",
    )
    return flow


def messages() -> Canvas:
    flow = Canvas("Stream messages with a store", "Polls for orders, and drops those seen before.")
    polling = _script("messages/poll.py") | {"Poll Interval": "1 sec"}
    poll = flow.processor((0, 0), "Poll orders", "MessageSource", polling, ends=())
    script = _script("messages/deduplicate.py")
    drop = flow.processor((0, 1), "Drop duplicates", "MessageTransform", script, ends=("original",))
    record = flow.processor((0, 2), "Record orders", "MessageAction", _script("messages/record.py"))
    flow.chain(poll, drop, record)
    _result(flow, drop, (0.8, 1), "filtered", "The repeats")
    _result(flow, record, (0.8, 2), "success", "Each order, once")
    _failures(flow, (0.8, 1.5), drop, record)
    _note(
        flow,
        "Each second brings a page of orders, and the pages overlap. The page number and the "
        "orders seen are in the store, so they outlive a restart. New orders are appended to "
        "nifi-udf-orders.txt in NiFi's temporary folder.",
    )
    return flow


def invoices() -> Canvas:
    flow = Canvas("Run a document job", "Reads invoices, and holds one at a checkpoint.")
    upload = {
        file.name: base64.b64encode(file.read_bytes()).decode()
        for file in sorted(EXAMPLES.glob("invoices/samples/*.pdf"))
    }
    start = _text(flow, (0, 0), "Upload invoices", json.dumps(upload), {})
    begin = _invoice_step(flow, (0, 1), "Begin", "PreFlowUDF")
    job, trigger, done = _one_job()
    flow.group((0, 2.1), job)
    count = flow.processor((0, 3.2), "Count results", "MapUDF", _stock("job_results"))
    merge = _merge(flow, (1, 3.2), "Merge results")
    deliver = _invoice_step(flow, (2, 3.2), "Deliver", "PostFlowUDF")
    routes = {"stopped": "${job.can_resume:equals('true')}"}
    route = flow.processor(
        (2, 2.1), "Is one held?", f"{STANDARD}.RouteOnAttribute", routes, ends=()
    )
    correct = _invoice_step(flow, (1, 1), "Correct", "MapUDF", scheduledState="DISABLED")
    flow.chain(start, begin, trigger)
    flow.chain(done, count, merge, limit=0)
    flow.connect(merge, deliver, "merged")
    flow.connect(deliver, route)
    flow.connect(route, correct, "stopped")
    flow.connect(correct, begin)
    _result(flow, route, (2, 1.2), "unmatched", "Complete jobs")
    _failures(flow, (1, 2.1), begin, count, merge, deliver, correct)
    flow.label(
        (1.25, 0.1),
        "A job reads three PDF invoices. One has no legible total, so a checkpoint inside the "
        "group holds it, and the job waits in the queue 'stopped'.\n\n"
        "Correct stands for a person who fills in the total. Enable it and start it: the job "
        f"resumes, and Deliver writes summary.json.\n\n{LOOK}",
        700,
    )
    files = "A job keeps its files in the folder that its attribute job.output.folder names."
    flow.label((-0.62, 3.2), files, 340)
    return flow


def _one_job() -> tuple[Canvas, Json, Json]:
    """The group, and its two ports."""
    barrier = {
        "flowFileConcurrency": "SINGLE_FLOWFILE_PER_NODE",
        "flowFileOutboundPolicy": "BATCH_OUTPUT",
    }
    job = Canvas("One job at a time", "Reads, indexes and checks the invoices.", barrier)
    trigger, done = (
        job.port("inputPorts", (0, 0.2), "trigger"),
        job.port("outputPorts", (1, 2), "done"),
    )
    listing = job.processor((0, 1), "List files", "MapUDF", _stock("job_files"), ends=("filtered",))
    read = _invoice_step(job, (0, 2), "Read", "MapUDF", ends=("original",))
    merge = _merge(job, (0, 3), "Merge invoices")
    index = _invoice_step(job, (1, 3), "Index", "ReduceUDF", {"Failed Members": "Skip"})
    check = _invoice_step(job, (2, 3), "Check", "CheckpointUDF")
    job.chain(trigger, listing, read)
    job.connect(read, merge, "success", "filtered", "failure", limit=0)
    job.connect(merge, index, "merged")
    job.connect(index, check)
    job.connect(listing, check, "released", via=((2, 1),))
    job.connect(listing, done, "original", "failure", limit=0)
    job.connect(read, done, "filtered", "failure", limit=0)
    job.connect(merge, done, "failure", limit=0)
    job.connect(index, done, "failure", limit=0)
    job.connect(check, done, "success", "held", "failure", limit=0)
    job.label(
        (-0.62, 2.9),
        "This group takes one trigger, and releases nothing until all that came of it has reached "
        "the port 'done'. So every failure leads there too.",
        340,
    )
    job.label((1, 0.7), "When a job resumes, its corrected records go straight to Check.", 560)
    return job, trigger, done


def _read(name: str) -> str:
    return (EXAMPLES / name).read_text()


def _script(name: str, function: str = "") -> dict[str, str]:
    return {"Script": _read(name)} | ({"Function": function} if function else {})


def _stock(function: str) -> dict[str, str]:
    return {"Script": f"from nifi_udf import {function}"}


def _invoice_step(
    flow: Canvas, at: Point, name: str, type_name: str, more: Json | None = None, **settings: object
) -> Json:
    properties = _script("invoices/invoices.py", name.lower()) | (more or {})
    return flow.processor(at, name, type_name, properties, **settings)


def _merge(flow: Canvas, at: Point, name: str) -> Json:
    properties = {
        "Merge Strategy": "Defragment",
        "Merge Format": "FlowFile Stream, v3",
        "Maximum number of Bins": "1000",
    }
    return flow.processor(at, name, f"{STANDARD}.MergeContent", properties, ends=("original",))


def _sample(flow: Canvas, at: Point, name: str, file: str, mime_type: str) -> Json:
    return _text(flow, at, name, _read(file), {"filename": Path(file).name, "mime-type": mime_type})


def _text(flow: Canvas, at: Point, name: str, text: str, properties: dict[str, str]) -> Json:
    """Emits the text at each start, and then daily."""
    properties = {"generate-ff-custom-text": text} | properties
    type_name = f"{STANDARD}.GenerateFlowFile"
    return flow.processor(at, name, type_name, properties, ends=(), schedulingPeriod="1 day")


def _result(flow: Canvas, source: Json, at: Point, relationship: str, caption: str) -> None:
    flow.connect(source, flow.funnel(at), relationship)
    flow.label((at[0] + 0.21, at[1]), caption, 190, RESULT)


def _failures(flow: Canvas, at: Point, *sources: Json, also: tuple[str, ...] = ()) -> None:
    funnel = flow.funnel(at)
    for source in sources:
        flow.connect(source, funnel, "failure", *also)


def _note(flow: Canvas, text: str) -> None:
    """To the right, because NiFi's palettes cover the left."""
    flow.label((0.755, 0.1), f"{text}\n\n{LOOK}", 520)
