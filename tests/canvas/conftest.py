import contextlib
import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import ROOT

PATIENCE = 60_000


@pytest.fixture
def page():
    """Ends with its test: while Playwright runs, its event loop is in the way of asyncio.run."""
    chromium = shutil.which("chromium") or pytest.fail("Install chromium, and put it on the PATH")
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    arguments = [only_loopback, "--no-proxy-server", "--disable-gpu"]
    expect.set_options(timeout=PATIENCE)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=arguments) as browser,
    ):
        page = browser.new_page(viewport={"width": 1200, "height": 760})
        page.set_default_timeout(PATIENCE)
        yield page


@pytest.fixture
def upload(nifi_server):
    """Puts an example flow on the canvas, as if another version had saved it."""

    def upload_flow(name):
        definition = json.loads(
            (ROOT / f"nifi-conf/flows/{name}.json").read_text(), object_hook=age
        )
        name = definition["flowContents"]["name"]
        return stack.enter_context(nifi_server.api.root.upload(definition, name))

    def age(part):
        return part | {"version": "0.0.1"} if part.get("artifact") == "python-extensions" else part

    with contextlib.ExitStack() as stack:
        yield upload_flow
