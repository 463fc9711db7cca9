"""Every kind that takes a merged FlowFile treats failed, held and filtered members alike."""

import json

import pytest

from nifiapi_shim import FlowFile
from nifiapi_shim.chaining import feed
from nifiapi_shim.merging import merge
from tests.core.test_members import tarred, zipped
from tests.support import error_of

REDUCE = "def numbers(members: list[dict]): return [each['n'] for each in members]"
TABLE = """
import pyarrow as pa
from nifi_udf import udtf
@udtf(output_schema=pa.schema({"n": pa.int64()}))
def same(source): return source.to_arrow()
"""
JOIN = """
from nifi_udf import step_function, step_object
@step_object
class Steps:
    @step_function("3f0c9a7e-51d4-4b86-a2c3-7e9d18b640f5", type="join")
    def numbers(self, results: list[dict]): return [each["n"] for each in results if each]
"""
KINDS = {
    "ReduceUDF": {"Script": REDUCE},
    "TableUDF": {"Script": TABLE, "Output Format": "JSON"},
    "StepGroup": {"Script": JOIN, "Function": "numbers"},
}
FAILED = {"udf.error.type": "KeyError", "udf.error.message": "no such key"}
HELD = {"checkpoint.reasons": '["why"]', "checkpoint.name": "Check"}
FILTERED = {"udf.filtered": "true"}


def group(*statuses):
    return merge(
        FlowFile(json.dumps({"n": n}).encode(), {"filename": f"{n}.json"} | status)
        for n, status in enumerate(statuses)
    )


def summary(output):
    numbers = [each["n"] if isinstance(each, dict) else each for each in output.json()]
    return numbers, *(output.attributes.get(f"udf.{n}.members") for n in ("skipped", "held"))


@pytest.mark.parametrize("kind", KINDS)
def test_no_result_is_partial_in_silence(new_runner, kind):
    counted_before = {"udf.skipped.members": "7", "udf.held.members": "7"}
    groups = [
        group({}, FILTERED, {}),
        group(HELD, {}, {}),
        group(counted_before, counted_before),
        group({}, FAILED),
        group(HELD, FILTERED),
    ]
    result = feed(new_runner(kind, KINDS[kind]), groups)
    assert list(map(summary, result["success"])) == [
        ([0, 2], None, None),
        ([1, 2], None, "1"),
        ([0, 1], None, None),
    ]
    failed, none_left = (error_of(each)[1] for each in result["failure"])
    assert failed.startswith("The member '1.json' had failed: no such key")
    assert ("set Failed Members to Skip" in failed) == (kind != "StepGroup")
    assert none_left == "No member is left: 0 had failed, and 1 are held"


@pytest.mark.parametrize("kind", ["ReduceUDF", "TableUDF"])
def test_skipped_members_are_counted(new_runner, kind):
    runner = new_runner(kind, KINDS[kind] | {"Failed Members": "Skip"})
    result = feed(runner, [group(FAILED, {}, FAILED, {}), group({}, {}), group(FAILED)])
    assert list(map(summary, result["success"])) == [([1, 3], "2", None), ([0, 1], "0", None)]
    assert "No member is left: 1 had failed" in error_of(result["failure"][0])[1]


@pytest.mark.parametrize("kind", KINDS)
def test_an_archives_own_status_is_not_its_members(new_runner, kind):
    entries = ("a.json", b'{"n": 1}'), ("b.json", b'{"n": 2}')
    archives = [
        FlowFile(make(*entries), status)
        for make in (zipped, tarred)
        for status in (FAILED, HELD, FILTERED)
    ]
    result = feed(new_runner(kind, KINDS[kind]), archives)
    assert list(map(summary, result["success"])) == [([1, 2], None, None)] * 6


def test_a_jobs_zip_that_failed_once_keeps_its_records(new_runner, tmp_path):
    runner = new_runner("PostFlowUDF", {"Script": "def end(): pass", "Output Folder": tmp_path})
    (ended,) = feed(runner, [FlowFile(zipped(("a", b"1")), FAILED)])["success"]
    assert ended.json()["results"]["a"]["records"][0]["status"] == "OK"


def test_a_record_is_held_until_it_passes_a_function(map_runner):
    runner = map_runner("def mend(text: str): return str(int(text))")
    result = feed(runner, [FlowFile(b"1", HELD), FlowFile(b"?", HELD)])
    assert not any(map(result["success"][0].attributes.get, HELD))
    assert result["failure"][0].attributes.items() >= HELD.items()
