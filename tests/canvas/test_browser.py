"""The canvas in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from nifiapi_shim.live import wait_for
from tests.canvas.browser import Canvas, photograph

pytestmark = pytest.mark.nifi

SCRIPT = '''\
from typing import Literal
from pydantic import SecretStr

def add_total(
    order: dict,
    tax: float,
    api_key: SecretStr,
    currency: Literal["EUR", "USD"] = "EUR",
    digits: int = 2,
):
    """Add up an order.

    Args:
        tax: The rate, such as 0.2.
    """
    total = round(sum(order["prices"]) * (1 + tax), digits)
    return order | {"total": total, "currency": currency, "key": len(api_key)}
'''
MISTAKE = """\
def add_total(order: dict):
    total = sum(order["prices"]
    return order | {"total": total}
"""


@pytest.fixture
def canvas(page, nifi_server):
    return Canvas(page, nifi_server.url)


@pytest.fixture
def group(nifi_server):
    with nifi_server.api.root.add_group("My first function") as group:
        yield group


def test_a_function_is_pasted_mended_given_its_parameters_and_run(group, canvas):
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
    expect(canvas.dialog.locator("td.mat-column-property")).to_have_count(6)
    canvas.pick("Advanced Properties", "Shown")
    expect(canvas.property_row("Batch Size")).to_be_visible()
    for hidden in ("Script SHA-256", "Store Password"):
        expect(canvas.property_row(hidden)).to_have_count(0)
    canvas.pick("Advanced Properties", "Hidden")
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
    wait_for(lambda: "tax" in udf.describe()["config"]["descriptors"], "the script to load")

    canvas.configure(udf, "Properties")
    expect(canvas.property_row("digits")).to_contain_text("2")
    canvas.paste("tax", "0.5")
    canvas.paste("api_key", "hunter2")
    canvas.pick("currency", "USD")
    canvas.property_row("tax").locator(".fa-info-circle").hover()
    expect(page.locator("property-tip")).to_contain_text("The rate, such as 0.2.")
    canvas.finish("Apply")
    both = source, udf
    wait_for(lambda: all(e.describe()["validationStatus"] == "VALID" for e in both), "validity")
    canvas.refresh()

    canvas.configure(udf, "Properties")
    expect(canvas.property_row("api_key")).to_contain_text("Sensitive value set")
    assert "hunter2" not in page.content()
    photograph(canvas.page, "parameters", clip=canvas.dialog.bounding_box())
    canvas.finish("Cancel")
    canvas.choose_for_group("Start")
    queue = group.queue(udf)
    queue.wait_for_count(1)
    canvas.choose(canvas.part(queue).locator(".connection-label-container"), "List Queue")

    row = page.get_by_role("row").filter(has_text="order-7.json")
    row.get_by_role("button").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="Download content").click()
    added = {"total": 7.5, "currency": "USD", "key": len("hunter2")}
    assert json.loads(download.value.path().read_text()) == order | added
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
