"""One step as a processor, below the processor."""

import pytest

from nifi_udf import ContentError, FlowFile
from nifi_udf.core.errors import ResultError
from nifi_udf.core.flowfile_stream import member_header
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input
from nifi_udf.kinds.steps import single

STEPS = """
    @step_object
    class Steps:
        @step_function(GUID(1))
        def give(context: PipelineContext, limit: Annotated[int, StepParameter(default_value="3")]):
            results = {"none": None, "number": limit, "tuple": (1, "a"), "output": Output()}
            return PipelineStepResponse(results[context.flowfile.text], {"$globals.seen": True})
        @step_function(GUID(2), type="fork")
        def split(): return ["a", None, PipelineStepResponse({}, {"last": 1})]
        @step_function(GUID(3), type="join")
        def gather(): ...
"""
JSON = {"mime.type": "application/json"}


@pytest.fixture
def call(load):
    script = load(STEPS)
    return lambda name, content="": single.build(script, Settings({"Function": name})).call(
        Input(FlowFile(content), {})
    )


def test_the_primary_result_is_the_content_and_named_ones_are_attributes(call):
    outputs = [call("give", name) for name in ("none", "number", "tuple")]
    assert [each.content for each in outputs] == [None, "3", [1, "a"]]
    assert outputs[1].attributes == JSON | {"seen": True}
    with pytest.raises(ResultError, match="not an Output"):
        call("give", "output")


def test_each_item_of_a_fork_says_what_it_is(call):
    assert [(each.content, each.attributes) for each in call("split")] == [
        ("a", {"mime.type": "text/plain"}),
        ("null", JSON),
        ({}, {"last": 1}),
    ]


def test_a_join_never_takes_an_unprocessed_member_for_a_result(call):
    def merged(*attributes):
        return b"".join(member_header(each, 1) + b"7" for each in attributes)

    assert call("gather", merged(JSON, {"udf.filtered": "true"}, {})).content == [7, None, "7"]
    failed = {"udf.error.type": "ValueError", "udf.error.message": "too big"}
    with pytest.raises(ContentError, match=r"\(fragment 1\) had failed: too big"):
        call("gather", merged(JSON, failed | {"fragment.index": "1"}))
    with pytest.raises(ContentError, match="Only 2 of the fork's 3 items"):
        call("gather", merged(*({"fragment.index": n, "fragment.count": "3"} for n in "02")))
