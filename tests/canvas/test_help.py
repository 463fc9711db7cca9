"""What the processors declare to NiFi."""

import re

import pytest
from playwright.sync_api import expect

from nifi_udf.host.bundle import processor_files
from nifiapi_shim import Runner
from nifiapi_shim.live import Server
from tests.canvas.browser import photograph
from tools.generate import generated_files
from tools.generate.project import ROOT, VERSION, parse_toml

BUNDLE = f"org.apache.nifi/python-extensions/{VERSION}"
NAMES = [file.stem for file in processor_files()]
ENTRIES = parse_toml((ROOT / "tools/generate/processors.toml").read_text())
USE_CASES = [(name, each) for name in NAMES for each in ENTRIES[name]["use_cases"]]


def test_the_generated_files_are_current():
    files = generated_files()
    assert [path for path, text in files.items() if path.read_text() != text] == [], "make generate"
    assert set(files) == {*processor_files(), *ROOT.glob("nifi-conf/flows/*")}


@pytest.fixture(scope="module")
def bundle_server(tmp_path_factory):
    """NiFi has help for only one version's Python processors, and the shared server has several."""
    with Server(tmp_path_factory.mktemp("nifi"), [ROOT / "processors"]) as server:
        yield server


@pytest.mark.nifi
def test_the_browser_shows_the_help(bundle_server, page):
    page.goto(f"{bundle_server.url}/nifi/#/documentation/Processor/{BUNDLE}/MapUDF")
    shown = page.locator("processor-definition")
    shown.get_by_role("button", name="Script SHA-256").click()
    expect(shown.get_by_role("region", name="Script SHA-256")).to_contain_text("Dependencies")
    shown.get_by_role("button", name="Split a FlowFile into many").click()
    expect(shown.get_by_text("def split_log")).to_be_visible()
    shown.get_by_text("Calls a plain Python function").scroll_into_view_if_needed()
    photograph(page, "help")


@pytest.mark.nifi
@pytest.mark.parametrize("name", NAMES)
def test_the_help_tells_what_the_processor_has(bundle_server, name):
    shown = bundle_server.api.get(f"flow/processor-definition/{BUNDLE}/{name}")
    assert shown["typeDescription"] == ENTRIES[name]["description"]
    assert set(shown["tags"]) == set(ENTRIES[name]["tags"])
    assert [each["configuration"] for each in shown["useCases"]] == [
        each["configuration"] for each in ENTRIES[name]["use_cases"]
    ]
    assert [
        (
            each["name"],
            each["description"],
            each.get("defaultValue"),
            each["sensitive"],
            each["expressionLanguageScope"],
            [choice["value"] for choice in each.get("allowableValues", ())],
            [
                (need["propertyName"], need.get("dependentValues", []))
                for need in each.get("dependencies", ())
            ],
        )
        for each in shown["propertyDescriptors"].values()
    ] == [
        (
            each.name,
            each.description,
            each.defaultValue,
            each.sensitive,
            each.expressionLanguageScope.name,
            each.allowableValues or [],
            [
                (need.property_descriptor.name, list(need.dependent_values))
                for need in each.dependencies or ()
            ],
        )
        for each in Runner(name).processor.getPropertyDescriptors()
    ]


@pytest.mark.parametrize(("name", "case"), USE_CASES, ids=[name for name, _ in USE_CASES])
def test_a_use_case_s_script_is_valid(name, case):
    advice, _, rest = case["configuration"].partition("Script to:\n\n")
    script = re.sub(r"\n\n[A-Z].*", "", rest)  # a sentence may follow
    pipeline = {"Pipeline": found[0]} if (found := re.search("{.*}", advice)) else {}
    assert Runner(name, {"Script": script} | pipeline).validate() == []
