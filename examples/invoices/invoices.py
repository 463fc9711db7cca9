"""A folder of invoices as one job: read each, list them, check them, and deliver a summary."""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path

from instabase.ocr.client.libs.ibocr import ParsedIBOCRBuilder, RefinedPhrase

from nifi_udf import FlowFile, Output, map_udf, reduce_udf


def unwrap(pair):
    value, error = pair
    if error:
        raise ValueError(error)
    return value


def fields_of(content):
    (record,) = unwrap(ParsedIBOCRBuilder.load_from_str("invoice", content)).get_ibocr_records()
    phrases = unwrap(record.get_refined_phrases())
    return {each.get_column_name(): each.get_column_value() for each in phrases}


def begin(trigger: FlowFile, clients, input_folder):
    """The trigger may bring files for the folder, as JSON of their names and base64."""
    if not clients.ibfile.is_dir(input_folder):
        raise FileNotFoundError(f"There is no folder {input_folder}")
    for name, encoded in json.loads(trigger.content or "{}").items():
        path = f"{input_folder}/{Path(name).name}"
        unwrap(clients.ibfile.write_file(path, base64.b64decode(encoded)))


@map_udf
def read(file: FlowFile, clients):
    ibocr = unwrap(clients.conversion_client.to_ibocr(file.filename, file.content))
    document = unwrap(ParsedIBOCRBuilder.load_from_str(file.filename, ibocr))
    (record,) = document.get_ibocr_records()
    total = re.search(r"Total: (\d+\.\d\d)", record.get_text())
    phrase = RefinedPhrase({"label": "total", "word": total[1] if total else "ERROR"})
    record.as_builder().add_refined_phrases([phrase])
    return Output(document.serialize_to_string(), filename=f"{file.filename}.ibocr")


@reduce_udf
def index(invoices: Iterator[FlowFile], clients, root_output_folder):
    with clients.ibfile.open(f"{root_output_folder}/index.txt", "w") as listing:
        for invoice in invoices:
            print(invoice.attributes["job.file"], file=listing)
            yield invoice


def check(invoice: bytes):
    if fields_of(invoice)["total"] == "ERROR":
        return "No total was found"
    return None


@map_udf
def correct(stopped_job: FlowFile, root_output_folder, total: str = "75.00"):
    """Does what a person would: edits the held files, and has the job resume."""
    for held in Path(root_output_folder, "held").iterdir():
        held.write_text(held.read_text().replace("ERROR", total))
    return Output(attributes={"job.resume": True})


def deliver(clients, root_output_folder):
    read_file = clients.ibfile.read_file
    batch = json.loads(unwrap(read_file(f"{root_output_folder}/batch.ibflowresults")))
    if batch["can_resume"]:
        return
    summary = {
        name: fields_of(unwrap(read_file(record["ibocr_full_path"])))
        for name, result in batch["results"].items()
        for record in result["records"]
        if record["status"] == "OK"
    }
    unwrap(clients.ibfile.write_file(f"{root_output_folder}/summary.json", json.dumps(summary)))
