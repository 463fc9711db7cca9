"""Generated processors: on the shim, and from a NAR on a NiFi that can install nothing."""

import contextlib
import os
from pathlib import Path

import pytest

from nifi_udf.cli.packages import missing_packages
from nifi_udf.core.flowfile_stream import member_header
from nifiapi_shim import FlowFile, Runner
from nifiapi_shim.live import LiveRunner, Server
from tests.packaging.udfs import AWKWARD
from tests.support import error_of, fanned_out, texts

ORDER = (Path(__file__).parents[2] / "examples/steps/order.json").read_text()


@pytest.fixture(scope="module")
def air_gapped(command, generated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("air-gapped")
    command("nar", generated, "--out", folder)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
            patch.delenv(name)
        patch.setenv("PIP_CONFIG_FILE", os.devnull)
        patch.setenv("PIP_NO_INDEX", "1")
        server = Server(folder / "nifi")
    try:
        server.start()
        assert not {"MapUDF", "StepGroup", "IsLarge"} & server.api.processor_types()
        server.api.upload_nar(folder / "team-steps-0.1.0.nar")
        yield server
    finally:
        server.kill()


@pytest.fixture
def named(request, backend, generated):
    def make(name, properties=None):
        if backend == "shim":
            return stack.enter_context(Runner(generated / f"{name}.py", properties))
        server = request.getfixturevalue("air_gapped")
        return stack.enter_context(LiveRunner(server, name, properties))

    with contextlib.ExitStack() as stack:
        yield make


def run(runner, *inputs):
    for each in inputs:
        runner.enqueue(*each if isinstance(each, tuple) else [each])
    return runner.run()


def merged(flowfiles):
    return b"".join(member_header(e.attributes, e.size) + e.content for e in flowfiles)


def test_a_branch_routes_the_flowfile_unchanged(named):
    runner = named("BranchFunction")
    assert runner.validate() == ["'test' is invalid because test is required"]
    assert runner.relationships == {"true", "false", "failure", "original"}
    for taken in ("true", "false"):
        runner.properties["test"] = taken
        result = run(runner, "as it was")
        assert (result.counts, texts(result[taken])) == ({taken: 1, "original": 1}, ["as it was"])


def test_a_result_that_was_not_declared_goes_to_failure(named, transport):
    runner = named("ByGlobal", {"name": "tone", "Transport": transport})
    result = run(runner, *((tone, {"tone": tone}) for tone in ("loud", "shrill", "soft")))
    assert [texts(result[each]) for each in ("soft", "loud", "failure")] == [
        ["soft"],
        ["loud"],
        ["shrill"],
    ]
    assert "gave 'shrill', which is not one of its results" in error_of(result["failure"][0])[1]


def test_a_fork_fans_out_and_a_join_takes_the_results_in_order(named, transport):
    lines = fanned_out(run(named("EachLine", {"Transport": transport}), ORDER))
    assert [(each.json()["sku"], each.attributes["fragment.index"]) for each in lines] == [
        ("bolt", "0"),
        ("wrench", "1"),
    ]
    pricing = named("PriceLine", {"discount": "${fragment.index}0"})
    prices = run(pricing, *((each.content, each.attributes) for each in lines))["success"]
    prices.append(FlowFile(b"1", prices[0].attributes | {"fragment.index": "10"}))
    stranger = FlowFile(b"1", {"fragment.identifier": "another"})
    joining = named("AddUp", {"currency": "USD", "Transport": transport})
    result = run(joining, merged(reversed(prices)), merged([*prices, stranger]), "250")
    (invoice,) = result["success"]
    assert invoice.json() == {"prices": [250, 1080, 1], "total": 1331, "currency": "USD"}
    assert invoice.attributes["invoice.total"] == "1331"
    mixed, unmerged = (error_of(each)[1] for each in result["failure"])
    assert "more than one fork" in mixed
    assert "put MergeContent before" in unmerged


def test_a_script_parameter_never_evaluates_attributes(named):
    result = run(named("ProcessScript", {"script": "print('${filename}')"}), "x")
    assert texts(result["success"]) == ["print('${filename}')"]


def test_a_map_function_has_typed_properties(named):
    runner = named("GreetAll", {"key": "k${x}", "times": "twice"})
    assert "not a valid Long" in runner.validate()[0]
    runner.properties |= {"times": "${n}", "Script File": "/elsewhere.py"}
    result = run(runner, *((text, {"n": "2"}) for text in ("Ann", "", "leak")))
    assert texts(result["success"]) == ["Hello Ann ${filename} k${x};" * 2]
    assert len(result["empty"]) == 1
    assert error_of(result["failure"][0])[:2] == ("ValueError", "********")


def test_a_reduce_function(named):
    scores = [FlowFile(score, {"team": "red"}) for score in (b"1", b"2")]
    result = run(named("SumScores", {"bonus": "10"}), merged(scores))
    assert texts(result["success"]) == ['{"red":13}']


def test_a_table_function(named):
    runner = named("TopRows", {"count": "2", "skip": "1", "Output Format": "CSV"})
    (table,) = run(runner, ("n\n1\n2\n3\n4\n", {"filename": "n.csv"}))["success"]
    assert table.text.split()[1:] == ["2", "3"]


@pytest.mark.nifi
def test_the_canvas_shows_names_tags_and_properties(air_gapped):
    types = {e["type"]: e for e in air_gapped.api.get("flow/processor-types")["processorTypes"]}
    assert types.keys() >= {"ReadFromPath", "CreateClient", "SomeFunction", "IsLarge"}
    assert types["ByGlobal"]["description"] == AWKWARD
    assert "Decision" in types["BranchFunction"]["tags"]
    with air_gapped.api.root.add_group("canvas") as group:
        shown = group.add_processor("GreetAll").describe()["config"]["descriptors"]
    assert list(shown)[:6] == ["key", "greeting", "tone", "times", "literal", "Config"]
    assert not {"Script", "Script File", "Function", "job_id"} & shown.keys()
    assert (shown["key"]["required"], shown["key"]["sensitive"]) == (True, True)
    expected = {"description": AWKWARD, "defaultValue": "Hello", "supportsEl": True}
    assert shown["greeting"].items() >= expected.items()
    assert shown["times"]["description"] == "How often."
    choices = [each["allowableValue"]["value"] for each in shown["tone"]["allowableValues"]]
    assert choices == ["soft", "loud"]
    assert not list(air_gapped.work_dir.glob("work/python/extensions/*/*/pyvenv.cfg"))


@pytest.mark.nifi
@pytest.mark.slow
def test_the_folder_works_when_dropped_into_nifi(generated, tmp_path):
    with Server(tmp_path, [generated]) as server, LiveRunner(server, "IsLarge") as runner:
        assert texts(run(runner, ORDER)["true"]) == [ORDER]


def test_no_warning_names_the_packages_of_the_library_beside_it(generated):
    assert missing_packages(generated / "IsLarge.py", {}) == []
