"""Instabase's scripts in the dialog, in a job and on a server."""

import pytest

from nifiapi_shim import FlowFile, Runner
from nifiapi_shim.chaining import chain
from nifiapi_shim.live import LiveRunner
from tests.canvas.dialog import dialog_of
from tests.instabase.pdfs import pdf


def test_the_dialog_lists_the_parameters_that_a_formula_leaves():
    script = "def f(a, count: int = 3) -> None: ..."
    runner = Runner("MapUDF", {"Script": script, "Function": "f(INPUT_RECORD)"})
    assert runner.validate() == []
    assert [name for name in dialog_of(runner) if name.islower()] == ["count"]
    runner.properties["Mount"] = 5
    assert "can't receive the property 'Mount'" in runner.validate()[0]


@pytest.mark.parametrize(
    "properties",
    [
        {"Script": "def f(a) -> None: ...", "Function": "f(CONFIG)"},
        {"Script": "def f(text: str, _FN_CONTEXT_KEY) -> None: ..."},
    ],
)
def test_any_property_is_valid_for_a_function_that_can_read_it(properties):
    assert Runner("MapUDF", properties | {"any name": "x"}).validate() == []


REPORT = """
def report(**kwargs):
    context = kwargs["_FN_CONTEXT_KEY"]
    names = "JOB_ID INPUT_FOLDER CONFIG ROOT_OUTPUT_FOLDER".split()
    *found, root = (context.get_by_col_name(name)[0] for name in names)
    with context.get_ibfile().open(root + "/calls", "a") as file:
        print(*found, file=file)
"""


def test_the_context_has_a_jobs_variables(tmp_path):
    job = {"Script": REPORT, "Output Folder": tmp_path, "Input Folder": "/in", "who": "me"}
    steps = Runner("PreFlowUDF", job), Runner("MapUDF", {"Script": REPORT})
    chain([FlowFile(b"", {"job.id": "one"})], *steps)
    assert (tmp_path / "one/calls").read_text() == "one /in {'who': 'me'}\n" * 2


CONVERTS = """
from instabase.ocr.client.libs.ibocr import ParsedIBOCRBuilder

def read(input_record, clients):
    name = input_record["input_filepath"]
    ibocr, error = clients.conversion_client.to_ibocr(name, input_record["content"])
    document, error = ParsedIBOCRBuilder.load_from_str(name, ibocr)
    text = document.get_ibocr_records()[0].get_text()
    return {"out_files": [{"filename": "text.txt", "content": text}]}

def register(name_to_fn):
    name_to_fn.update({"read": {"fn": read}})
"""


@pytest.mark.nifi
@pytest.mark.slow
def test_a_script_converts_a_pdf_without_naming_a_requirement(nifi_server):
    properties = {"Script": CONVERTS, "Function": "read(INPUT_RECORD, CLIENTS)"}
    with LiveRunner(nifi_server, "MapUDF", properties) as runner:
        runner.enqueue(pdf("Total: 12.50"), {"filename": "bakery.pdf"})
        assert [each.text for each in runner.run()["success"]] == ["Total: 12.50"]
