"""The canvas in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from nifiapi_shim.live import wait_for
from tests.canvas.browser import Canvas, photograph

pytestmark = pytest.mark.nifi

SCRIPT = """\
def add_total(order: dict):
    total = sum(order["prices"])
    return order | {"total": total}
"""
MISTAKE = SCRIPT.replace('"prices"])', '"prices"]')


@pytest.fixture
def canvas(page, nifi_server):
    return Canvas(page, nifi_server.url)


@pytest.fixture
def group(nifi_server):
    with nifi_server.api.root.add_group("My first function") as group:
        yield group


def test_a_function_is_pasted_mended_and_run(group, canvas):
    page, order = canvas.page, {"id": 7, "prices": [2, 3]}
    sample = {"generate-ff-custom-text": json.dumps(order), "filename": "order-7.json"}
    source = group.add_processor("GenerateFlowFile", sample, every="1 day")
    funnel = group.add_funnel()
    funnel.update(position={"x": 150, "y": 450})
    canvas.open(group)

    box = canvas.part(source).bounding_box()
    canvas.add_processor("MapUDF", box["x"], box["y"] + 230)
    udf = group.processors()["MapUDF"]
    wait_for(lambda: "Script" in udf.describe()["config"]["descriptors"], "MapUDF to load", 240)
    canvas.refresh()
    canvas.connect(source, udf)
    canvas.connect(udf, funnel, "success", "failure")

    canvas.configure(udf, "Properties")
    expect(canvas.property_row("Batch Size")).to_be_visible()
    for hidden in ("Script SHA-256", "Store Password"):
        expect(canvas.property_row(hidden)).to_have_count(0)
    canvas.paste("Script", MISTAKE)
    canvas.finish("Apply")
    explanation = "Script:2: SyntaxError: '(' was never closed"
    canvas.wait_for_text(lambda: canvas.problems(udf), explanation)
    corner = canvas.part(udf).bounding_box()
    around = {"x": corner["x"] - 20, "y": corner["y"] - 20, "width": 600, "height": 170}
    photograph(canvas.page, "mistake", clip=around)

    canvas.configure(udf, "Properties")
    canvas.paste("Script", SCRIPT)
    canvas.finish("Apply")
    both = source, udf
    wait_for(lambda: all(e.describe()["validationStatus"] == "VALID" for e in both), "validity")
    canvas.choose_for_group("Start")
    queue = group.queue(udf)
    queue.wait_for_count(1)
    canvas.choose(canvas.part(queue).locator(".connection-label-container"), "List Queue")

    row = page.get_by_role("row").filter(has_text="order-7.json")
    row.get_by_role("button").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="Download content").click()
    assert json.loads(download.value.path().read_text()) == order | {"total": 5}
    row.get_by_role("button").click()
    page.get_by_role("menuitem", name="View Details").click()
    canvas.dialog.get_by_role("tab", name="Attributes").click()
    expect(canvas.dialog).to_contain_text("add_total")
    photograph(canvas.page, "queue", clip=canvas.dialog.bounding_box())


def test_an_example_starts_with_a_right_click(upload, canvas):
    flow = upload("mail")
    processors = flow.processors()
    assert not any(each.obstacles() for each in processors.values())
    split = processors["Split the e-mail"]
    canvas.open(flow)
    canvas.choose_for_group("Start")
    flow.queue(split).wait_for_count(3)
    attachments = canvas.part(flow.queue(split)).locator(".queued")
    canvas.wait_for_text(attachments.text_content, "3 (")
    photograph(canvas.page, "canvas")
