"""Pipelines below the processor: a definition and an input in, an Output out."""

import json
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nifi_udf import ContentError, FlowFile
from nifi_udf.core.errors import LimitError, PropertyError, ResultError
from nifi_udf.core.masked_output import masked_output
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input
from nifi_udf.kinds.steps import group
from nifi_udf.kinds.steps.engine import ForkError

STEPS = """
    import decimal, threading
    SEEN, TOGETHER = [], threading.Barrier(3, timeout=10)

    @dataclasses.dataclass
    class Box:
        size: int
        def secret(self): ...

    class Handle: ...

    @step_object
    class Steps:
        @step_function(GUID(1))
        def echo(value=None, named=None):
            return PipelineStepResponse(value, named)
        @step_function(GUID(2), type="branch")
        @branch_results("true", "false", "other")
        def decide(value): return value
        @step_function(GUID(3))
        def invert(n: int):
            SEEN.append(n)
            return 12 // n
        @step_function(GUID(4))
        def pack(box: Box): return box
        @step_function(GUID(5))
        def shout(text: Annotated[str, StepParameter(content=True)], end: str = "!x"):
            return text.upper() + end
        @step_function(GUID(6))
        def code(text: Annotated[str, StepParameter("script")]): return text
        @step_function(GUID(7))
        def flaky(failures: int):
            SEEN.append(None)
            if len(SEEN) <= failures:
                raise OSError("not yet")
            return len(SEEN)
        @step_function(GUID(8))
        def meet(value): return TOGETHER.wait() >= 0 and value
        @step_function(GUID(9))
        def grow(items: list):
            items.append(0)
            return items
        @step_function(GUID(10))
        def open_handle(): return PipelineStepResponse(Handle(), {"handle": Handle()})
        @step_function(GUID(11))
        async def look(handle: Handle, context: PipelineContext):
            same = handle is context.results["A"].primary_return
            return [same, context.flowfile.text, context.globals["who"]]
        @step_function(GUID(12))
        def count_up(n: int): yield from range(n)
        @step_function(GUID(13), type="join")
        def total(numbers: list[int]): return sum(numbers)
        @step_function(GUID(14))
        def encode(text: str): return text.encode()
        @step_function(GUID(15))
        def unpack(box: Annotated[Box, StepParameter(content=True)]): return box.size
        @step_function(GUID(16))
        def brief(text: Annotated[str, StepParameter(content=True), pydantic.Field(max_length=3)]):
            return text
        @step_function(GUID(17))
        def page(size: Annotated[int, StepParameter(default_value="!n || 5")] = 1, tag: Any = 0):
            return [size, tag]
        @step_function(GUID(18))
        def log_in(key: pydantic.SecretStr): raise OSError(f"401 for {key.get_secret_value()}")
        @step_function(GUID(19))
        def price(): return PipelineStepResponse(None, {"total": decimal.Decimal("1.50")})
"""


def step(id, function="", then="", keys=None, **params):
    listed = [
        {"name": name, **(value if isinstance(value, Typed) else {"value": value})}
        for name, value in params.items()
    ]
    structural = function in ("fork", "join", "step-group")
    what = {"type" if structural else "stepId": function}
    return {"id": id, **what, "nextStepId": then, "params": listed, **(keys or {})}


class Typed(dict):
    """A param with more than a value."""


@pytest.fixture
def script(load):
    return load(STEPS)


@pytest.fixture
def build(script):
    def build_pipeline(*steps, others=(), properties=None, **keys):
        pipelines = [{"id": "main", "steps": steps, **keys}, *others]
        values = {"Pipeline": json.dumps(pipelines)} | (properties or {})
        dynamic = tuple(name for name in values if name.islower())
        udf = group.build(script, Settings(values, dynamic))
        return lambda content="", attributes=None: udf.call(
            Input(FlowFile(content, attributes), {})
        )

    return build_pipeline


@pytest.mark.parametrize(
    ("mapping", "expected"),
    [
        ("!who", "ann"),
        ("!mime.type", "text/csv"),
        ("!limits.sizes[1]", 2),
        ("!limits.sizes[2] || none", "none"),
        ("!both", "from Config"),
        ("!blank || !missing || !zero || 1", 0),
        ("@A.size", 3),
        ("@main.A.size", 3),
        ("@A.secret || @A.__class__ || hidden", "hidden"),
        ("#B.order.id", 7),
        ("$B.namedReturns.flag", True),
        ("@LastStepId", "b"),
        ("!set", "by B"),
        ("%token", "t0k"),
        ("$json.lines[0]", "first"),
        ("$text", '{"lines": ["first"]}'),
        ("!{who}-@{A.size}-#{B.flag}", "ann-3-true"),
        ("order-!{missing}.json || order-!{who}.json", "order-ann.json"),
        ("sizes: !{limits.sizes}", "sizes: [1,2]"),
        ("!{limits.sizes}", [1, 2]),
        (r"\!who", "!who"),
        (r"\!{who} \|| !{who}", "!{who} || ann"),
        ("a@b.c costs 5$!", "a@b.c costs 5$!"),
        ({"k": ["!who", "!missing", 1]}, {"k": ["ann", 1]}),
        (Typed(type="string", value="@A.size"), "3"),
        (Typed(type="integer", value="5"), 5),
        (Typed(type="script", value="!who || x"), "!who || x"),
        (Typed(defaultValue="!who"), "ann"),
    ],
)
def test_mappings(build, mapping, expected):
    config = {"limits": {"sizes": [1, 2]}, "both": "from Config", "zero": 0}
    run = build(
        step("A", "pack", "B", box={"className": "x.Box", "object": {"size": "3"}}),
        step(
            "B", "echo", "C", value="b", named={"order.id": 7, "flag": True, "$globals.set": "by B"}
        ),
        step("C", "echo", value=mapping),
        stepGroupResult={"it": "@C"},
        properties={"Config": json.dumps(config), "token": "t0k"},
    )
    attributes = {"who": "ann", "mime.type": "text/csv", "blank": "", "both": "from upstream"}
    assert run('{"lines": ["first"]}', attributes).content == {"it": expected}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*"!@#$%&?{}\\ ", "||", "A", "token"]), min_size=1).map("".join))
def test_a_mapped_value_is_never_mapped_again(build, text):
    child = {"id": "child", "steps": [step("C", "echo", value=["!v", "<!{v}>"])]}
    run = build(
        step("A", "echo", "G", value="!given"),
        step("G", "step-group", pipelineId="child", pipelineMappings={"v": "@A"}),
        others=[child],
        properties={"token": "secret"},
    )
    assert run("", {"given": text}).content == [text, f"<{text}>"]


@pytest.mark.parametrize("mapping", ["order-!{id}.json", ["!name || order-!{id}.json"]])
def test_a_text_with_a_missing_value_fails(build, mapping):
    with pytest.raises(PropertyError, match="'A': 'id' has no value to put into 'order-"):
        build(step("A", "echo", value=mapping))()


def test_long_numbers_keep_their_digits_between_steps(build):
    content = '{"7":0.12345678901234567890123}'
    as_text = build(step("A", "echo", "B", value="$json"), step("B", "shout", end="."))
    assert as_text(content).content == f"{content}."
    for mapping in "$json.7", "${json.7}":
        assert build(step("A", "echo", value=mapping))(content).content == content[5:-1]


def test_a_declared_script_is_not_mapped_whatever_the_pipeline_says(build):
    assert build(step("A", "code", text="!who"))("", {"who": "os.abort()"}).content == "!who"


def test_content_passes_from_step_to_step_as_on_the_canvas(build):
    copied_default = Typed(defaultValue="!x")
    run = build(
        step("A", "shout", "B", end="-a"),
        step("B", "decide", value=True, true="C"),
        step("C", "echo", "D", named={"early": 1, "private": [1]}),
        step("D", "shout", "E", end=copied_default),
        step("E", "echo", named={"late": [1]}),
    )
    output = run("hi", {"x": "not this"})
    assert (output.content, output.attributes) == ("HI-A!x", {"early": 1, "late": [1]})


def test_steps_hand_each_other_the_very_objects(build):
    run = build(step("A", "open_handle", "B"), step("B", "look", handle="@A"))
    assert run("body", {"who": "ann"}).content == [True, "body", "ann"]


def test_no_input_sees_what_a_step_did_to_a_literal_or_to_config(build):
    run = build(
        step("A", "grow", "B", items=[1]),
        step("B", "grow", items="!items"),
        stepGroupResult=["@A", "@B"],
        properties={"Config": '{"items": [2]}'},
    )
    assert [run().content, run().content] == [[[1, 0], [2, 0]]] * 2


def test_a_step_is_found_by_its_id_or_by_its_engine_meta(build):
    run = build(
        step("A", "00000001-0000-0000-0000-00000000000A", "B", value="x"),
        step("B", "old-id", keys={"engineMeta": {"spark": "Steps.shout"}, "displayName": "Shout"}),
    )
    assert run().content == "X!x"


def test_a_branch_follows_its_result(build):
    run = build(
        step("B", "decide", value="$json", true=Typed(type="result", value="YES"), false="NO"),
        step("YES", "echo", value="yes"),
        step("NO", "echo", value="no"),
    )
    assert [run(each).content for each in ("true", '"false"')] == ["yes", "no"]
    assert run('"other"').content.text == '"other"'  # declared, and leads nowhere
    with pytest.raises(ResultError, match=r"gave 'maybe', which is not one of its results"):
        run('"maybe"')
    with pytest.raises(ContentError, match="not JSON"):
        run("{")


def test_a_join_gives_lists_in_order_with_gaps(build):
    run = build(
        step("F", "fork", "B", forkByValues="$json", forkMethod="serial"),
        step("B", "decide", value="@F.keep", true="E"),
        step("E", "echo", "J", value="@F.n", named={"n": "@F.n"}),
        step("J", "join"),
        stepGroupResult={"E": "@E", "named": "#E.n", "B": "@B", "J": "@J"},
    )
    items = [{"keep": n != 2, "n": n} for n in (1, 2, 3)]
    gapped = [1, None, 3]
    expected = {"E": gapped, "named": gapped, "B": [True, False, True], "J": gapped}
    assert run(json.dumps(items)).content == expected
    assert run("[]").content == {"E": [], "named": None, "B": [], "J": []}
    with pytest.raises(ResultError, match="A fork needs a list of items, but got a str"):
        run('"abc"')


def test_forks_nest_and_the_last_needs_no_join(build):
    run = build(
        step("OUTER", "fork", "INNER", forkByValues=[2, 4]),
        step("INNER", "count_up", "E", keys={"type": "fork"}, n="@OUTER"),
        step("E", "echo", "SUM", value="@INNER"),
        step("SUM", "total"),
    )
    assert run().content == [1, 6]


def test_parallel_items_overlap_and_keep_their_order(build):
    run = build(
        step("F", "fork", "M", forkByValues=[1, 2, 3], forkMethod="parallel", forkLimit="3"),
        step("M", "meet", value="@F"),
    )
    assert run().content == [1, 2, 3]


def test_every_item_is_tried_and_the_failures_come_together(build, script):
    run = build(step("F", "fork", "I", forkByValues=[0, 1, "x", 2]), step("I", "invert", n="@F"))
    pattern = r"2 of the 4 items of 'F' failed: \[0\] steps.py:\d+: ZeroDiv.*\[2\] .*'I'.*'n'"
    with pytest.raises(ForkError, match=pattern):
        run()
    assert script.modules[0].SEEN == [0, 1, 2]


def test_a_step_group_has_its_own_globals_and_hands_updates_back(build):
    child = {"steps": [step("C", "echo", value=["!who", "!own"], named={"$globals.back": "yes"})]}
    run = build(
        step("G", "step-group", "H", pipeline=child, pipelineMappings={"own": "1"}),
        step("H", "step-group", pipeline="&child", useParentGlobals="true") | {"nextStepId": "I"},
        step("I", "step-group", pipelineId="!which", output=Typed(type="result", value="#C")),
        others=[child | {"id": "child", "stepGroupResult": "@C[0]"}],
        stepGroupResult=["@G.C.primaryReturn", "@H", "#H.C.primaryReturn", "@I", "!back"],
    )
    output = run("", {"who": "ann", "which": "child"})
    assert output.content == [["1"], "ann", ["ann"], {"$globals.back": "yes"}, "yes"]
    assert output.attributes == {"back": "yes"}
    with pytest.raises(PropertyError, match="'I' was given no known pipeline"):
        run("", {"who": "ann", "which": json.dumps(child)})


def test_execute_if_empty_skips_the_call(build, script):
    run = build(step("A", "invert", keys={"executeIfEmpty": "!cached"}, n=4))
    assert [run("", {"cached": "old"}).content, run().content] == ["old", "3"]
    assert script.modules[0].SEEN == [4]


def test_retries_come_first_and_then_the_step_for_errors(build, script, mocker):
    sleep = mocker.patch("time.sleep")
    keys = {"retryLimit": 3, "nextStepOnError": "SORRY"}
    run = build(
        step("A", "flaky", keys=keys, failures="$json"),
        step("SORRY", "shout", text="@A", end=", @{A}"),
    )
    assert run("9").content == "NOT YET, not yet"
    assert [call.args[0] for call in sleep.call_args_list] == [0, 1, 2]
    assert run("5").content == "6"


@pytest.mark.parametrize("mapping", ["HUSH-HUSH", "!key", "Bearer !{key}"])
def test_a_secret_comes_from_neither_the_pipeline_nor_config(build, problems, mapping):
    config = {"Config": '{"key": "HUSH-HUSH"}'}
    (problem,) = problems(build, step("A", "log_in", key=mapping), properties=config)
    assert "map 'key' to a sensitive property, as %key" in problem


@pytest.mark.parametrize("mapping", ["@A", "@A.message", "@{A}"])
def test_the_message_that_a_step_for_errors_gets_is_masked(build, mapping):
    run = build(
        step("A", "log_in", keys={"nextStepOnError": "SORRY"}, key="%key"),
        step("SORRY", "encode", text=mapping),
        properties={"key": "HUSH-HUSH"},
    )
    with masked_output(["HUSH-HUSH"]):
        assert run().content == b"401 for ********"


def test_a_global_hands_a_secret_on_but_doesnt_show_it_in_an_attribute(build):
    run = build(
        step("A", "echo", "B", named={"$globals.auth": "Bearer %{key}"}),
        step("B", "echo", value="!auth"),
        properties={"key": "HUSH-HUSH"},
    )
    with masked_output(["HUSH-HUSH"]):
        output = run()
    assert (output.content, output.attributes) == ("Bearer HUSH-HUSH", {"auth": "Bearer ********"})


def test_an_earlier_steps_decimal_becomes_an_attribute(build):
    run = build(step("A", "price", "B"), step("B", "echo"))
    assert run("", {"total": "old"}).attributes["total"] == Decimal("1.50")


def test_a_missing_value_fails_the_input(build):
    with pytest.raises(PropertyError, match="In the step 'A': The mapping of 'n' gave no value"):
        build(step("A", "invert", n="!missing"))()


def test_loops_and_recursion_stop_at_their_limits_and_nothing_handles_that(build):
    with pytest.raises(LimitError, match=r"10,000 steps.*raise Max Steps"):
        build(step("A", "echo", "A"))()
    keys = {"nextStepOnError": "A", "retryLimit": 5}
    with pytest.raises(LimitError, match="nested more than 32 deep"):
        build(step("G", "step-group", keys=keys, pipelineId="main"), step("A", "echo"))()


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([], "steps: List should have at least 1 item"),
        ([step("A", "ecco")], "step 'A': the step 'ecco' is unknown; steps.py has: Steps.echo"),
        ([step("A")], "it needs a stepId"),
        ([step("A", "echo", "Z")], "nextStepId is 'Z', but the steps are: A"),
        ([step("A", "echo", keys={"nextStepOnError": "Z"})], "nextStepOnError is 'Z'"),
        ([step("A", "echo", keys={"nextStepID": "A"})], "unknown; write 'nextStepId'"),
        ([step("A", "echo", keys={"type": "split"})], "the type 'split' is not one of"),
        ([step("A", "echo"), step("A", "echo")], "'A' is given more than once"),
        ([step("lastStepId", "echo")], "that id is reserved"),
        ([step("A", "invert")], "the required parameter 'n' is not mapped"),
        ([step("A", "invert", n="")], "the required parameter 'n' is not mapped"),
        ([step("A", "invert", n="many")], "'n' is not a valid int"),
        ([step("A", "pack", box={"size": "big"})], "'box' is not a valid Box"),
        ([step("A", "echo", valeu=1)], "echo has no parameter 'valeu'; it takes (value, named)"),
        ([step("A", "echo", value="@B")], "the mapping '@B' names no step"),
        ([step("A", "echo", value="?A")], "would map a value again"),
        ([step("A", "echo", value="%Y")], "names no dynamic property"),
        ([step("A", "echo", value="!a[")], "is not a name followed by"),
        ([step("A", "echo", value="a || b")], "only the last alternative can be text"),
        ([step("A", "echo", value=Typed(type="scalascript", value="1"))], "only Metalus can run"),
        ([step("A", "decide", value=1, true="Z")], "the step after 'true' is 'Z'"),
        ([step("A", "decide", value=1, yes=Typed(type="result"))], "'yes' is not one of true"),
        ([step("A", "fork")], "it needs a stepId or forkByValues"),
        ([step("A", "fork", forkByValues=[1], forkMethod="fast")], "'serial' or 'parallel'"),
        ([step("A", "fork", "A", forkByValues=[1])], "leads back to itself before any join"),
        ([step("A", "join")], "the join 'A' can be reached without a fork"),
        ([step("A", "join", keys={"stepId": "totl"})], "the step 'totl' is unknown"),
        ([step("A", "step-group", pipelineId="other")], "the pipeline 'other' is unknown"),
        ([step("A", "step-group", pipeline={"steps": [step("B", "x")]})], "step 'B': the step 'x'"),
        (
            [
                step("F", "fork", "B", forkByValues=[1]),
                step("B", "decide", value=1, true="J", false="K"),
                *(step(name, "join") for name in "JK"),
            ],
            "leads to several joins",
        ),
    ],
)
def test_a_mistake_is_found_before_any_input(build, problems, steps, expected):
    (problem,) = problems(build, *steps)
    assert expected in problem


def test_a_pipeline_file_as_editors_save_it(script, tmp_path, problems):
    file, text = tmp_path / "p.json", json.dumps({"name": "é", "steps": [step("A", "echo")]})
    given = Settings({"Pipeline File": str(file)})
    assert "can't be read: No such file" in problems(group.build, script, given)[0]
    file.write_text(text + "\r\n", encoding="utf-8-sig")
    assert group.build(script, given).name == "é"
    (wide := tmp_path / "wide.json").write_text(text, encoding="utf-16")
    assert "not UTF-8" in problems(group.build, script, Settings({"Pipeline File": str(wide)}))[0]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (step("A", "echo", "B", value={"k": True}), "shout", '{"K":TRUE}!x'),
        (step("A", "echo", "B", value=7), "shout", "7!x"),
        (step("A", "encode", "B", text="\ufeffa"), "shout", "A!x"),
        (step("A", "encode", "B", text='{"size": 3}'), "unpack", "3"),
    ],
)
def test_the_content_is_read_as_it_would_be_on_the_canvas(build, first, second, expected):
    assert build(first, step("B", second))().content == expected


def test_a_constraint_holds_for_the_input_and_for_a_result(build):
    assert build(step("A", "brief"))("abc").content == "abc"
    for steps in ([step("A", "brief")], [step("A", "shout", "B"), step("B", "brief")]):
        with pytest.raises(PropertyError, match="at most 3 characters"):
            build(*steps)("abcd")


def test_a_mapping_that_finds_nothing_gives_the_overriding_default(build):
    run = build(step("A", "page", size="!size"))
    assert [run("", each).content[0] for each in ({"size": "0"}, {"n": "2"}, {})] == [0, 2, 5]


def test_a_declared_type_casts_a_value_for_a_parameter_of_any_type(build):
    run = build(step("A", "page", tag=Typed(type="integer", value="!tag")))
    assert run("", {"tag": "7"}).content == [5, 7]
