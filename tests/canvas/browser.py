"""NiFi's canvas, worked as a person does."""

import os
from pathlib import Path

from playwright.sync_api import expect

from nifiapi_shim.live import wait_for


class Canvas:
    def __init__(self, page, url):
        self.page, self._url = page, url
        self.dialog = page.get_by_role("dialog")

    def open(self, group):
        self.page.goto(f"{self._url}/nifi/#/process-groups/{group.id}")
        expect(self.page.locator("g.processor").first).to_be_visible()
        for palette in ("navigation", "operation"):  # they cover the canvas
            self.page.locator(f".{palette}-control-header").click()

    def part(self, component):
        return self.page.locator(f"#id-{component.id}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def drag(self, handle, x, y):
        handle.hover()
        self.page.mouse.down()
        self.page.mouse.move(x, y, steps=5)
        self.page.mouse.move(x + 1, y)
        self.page.mouse.up()

    def add_processor(self, type_name, x, y):
        self.drag(self.page.locator("new-canvas-item:has(.icon-processor) button"), x, y)
        self.dialog.get_by_label("Filter types").press_sequentially(type_name)
        self.dialog.get_by_role("cell", name=type_name, exact=True).click()
        self.finish("Add")

    def connect(self, source, destination, *relationships):
        box = self.part(destination).bounding_box()
        self.part(source).hover(position={"x": 30, "y": 100})
        handle = self.part(source).locator(".add-connect")
        self.drag(handle, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        for name in relationships:
            self.dialog.get_by_role("checkbox", name=name).check()
        self.finish("Add")

    def choose(self, locator, action, **click):
        locator.click(button="right", **click)
        self.page.locator(".context-menu").get_by_title(action, exact=True).click()

    def choose_for_group(self, action):
        """By a right-click on an empty corner."""
        size = self.page.viewport_size
        corner = {"x": size["width"] - 20, "y": 20}
        self.choose(self.page.locator("#canvas-container"), action, position=corner)

    def refresh(self):
        """Left alone, the canvas would look again only after half a minute."""
        with self.page.expect_response("**/flow/process-groups/*") as response:
            self.choose_for_group("Refresh")
        response.value.finished()

    def wait_for_text(self, read, text):
        wait_for(lambda: self.refresh() or text in read(), f"{text!r} on the canvas")

    def configure(self, processor, tab):
        self.choose(self.part(processor), "Configure", position={"x": 30, "y": 100})
        self.dialog.get_by_role("tab", name=tab).click()

    def property_row(self, name):
        return self.dialog.get_by_role("row").filter(has=self.page.get_by_title(name, exact=True))

    def paste(self, name, text):
        self.property_row(name).locator(".pointer").click()
        self.page.locator(".CodeMirror").click()
        self.page.keyboard.press("ControlOrMeta+A")
        self.page.keyboard.insert_text(text)
        self.button("Ok").click()

    def pick(self, name, choice):
        self.property_row(name).locator(".pointer").click()
        self.page.locator("combo-editor").get_by_role("combobox").click()
        self.page.get_by_role("option", name=choice, exact=True).click()
        self.button("Ok").click()

    def finish(self, button):
        self.dialog.get_by_role("button", name=button, exact=True).click()
        expect(self.dialog).to_be_hidden()

    def problems(self, processor):
        """What hovering over the warning sign says."""
        self.part(processor).locator(".run-status-icon").hover()
        return self.page.locator("validation-errors-tip").inner_text()


def photograph(page, name, **options):
    """Only for `make screenshots`."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(1000)  # for the animations
        page.screenshot(path=Path(folder, f"{name}.png"), **options)
