import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from nifi_udf import step_object
from nifi_udf.cli import app
from nifi_udf.kinds.steps import templates
from nifi_udf.kinds.steps.library import Library


def steps_command(script):
    return CliRunner().invoke(app, ["steps", str(script)])


def param(type, name, required, **more):
    return {"type": type, "name": name, "required": required, **more}


def test_the_templates_of_the_reference_examples():
    done = steps_command(Path(__file__).with_name("reference_steps.py"))
    assert (done.exit_code, done.stderr) == (0, "")
    document = json.loads(done.stdout)
    assert list(document) == ["pkgs", "steps", "pkgObjs"]
    assert document["pkgs"] == ["reference_steps"]
    read, script, client, branch, results = document["steps"]
    options = "reference_steps.ReaderOptions"
    assert list(read.items()) == [
        ("id", "87db259d-606e-46eb-b723-82923349640f"),
        ("displayName", "Load a table"),
        ("description", "Reads a table from a path"),
        ("type", "Pipeline"),
        ("category", "InputOutput"),
        (
            "params",
            [
                param("text", "path", True, parameterType="str"),
                param("object", "options", False, defaultValue='{"format":"csv"}')
                | {"className": options, "parameterType": options},
            ],
        ),
        (
            "engineMeta",
            {
                "spark": "FileSteps.read_from_path",
                "pkg": "reference_steps",
                "results": {"primaryType": "list[str]"},
            },
        ),
        ("tags", ["batch", "reference_steps.py"]),
    ]
    assert script["params"] == [
        param("script", "script", True, language="python", parameterType="str")
    ]
    assert script["engineMeta"]["results"] == {"primaryType": "nifi_udf.PipelineStepResponse"}
    who = "reference_steps.Authorization"
    assert client["params"] == [
        param("text", "host_url", True, parameterType="str", description="With its port"),
        param("object", "authorization", False, className=who, parameterType=who)
        | {"description": "Who connects"},
        param("boolean", "self_signed", False, defaultValue="false", parameterType="bool")
        | {"description": "Trust any certificate"},
    ]
    assert branch["params"] == [
        param("boolean", "test", True, parameterType="bool"),
        param("result", "true", False),
        param("result", "false", False),
    ]
    assert results["engineMeta"]["results"] == {
        "primaryType": "pyarrow.Table",
        "secondaryTypes": {"schema": options},
    }
    schemas = {each["id"]: json.loads(each["schema"]) for each in document["pkgObjs"]}
    assert list(schemas) == [options, who]
    assert schemas[who]["required"] == ["user", "password"]
    assert schemas[who]["$schema"] == "http://json-schema.org/draft-07/schema#"


def test_what_is_not_overridden_is_derived(load):
    script = load('''
        class Point(pydantic.BaseModel):
            at: tuple[int, int]

        class Route(pydantic.BaseModel):
            points: list[Point]

        @step_object
        class Maps:
            @step_function(GUID(1), type="BRANCH")
            @step_parameters(zoom=StepParameter(description="loses"))
            def pick_way(
                self,
                routes: list[Route],
                zoom: "Annotated[Optional[int], StepParameter(description='wins')]",
                key: pydantic.SecretStr = pydantic.SecretStr("hunter2"),
                limit=3,
                **rest,
            ) -> Literal["near", "far"]:
                """Picks a way,
                near or far.

                :param routes: To pick from.
                """

            @step_function(GUID(2))
            def nothing(self) -> None: ...
    ''')
    document = templates.document(script)
    step, nothing = document["steps"]
    assert [step[key] for key in ("displayName", "description", "type", "category")] == [
        "Pick way",
        "Picks a way, near or far.",
        "BRANCH",
        "Maps",
    ]
    assert step["params"] == [
        param("list", "routes", True, className="steps.Route", parameterType="list[steps.Route]")
        | {"description": "To pick from."},
        param("integer", "zoom", False, parameterType="int", description="wins"),
        param("text", "key", False, parameterType="pydantic.types.SecretStr"),
        param("integer", "limit", False, defaultValue="3", parameterType="int"),
        param("result", "near", False),
        param("result", "far", False),
    ]
    assert "results" not in nothing["engineMeta"]
    schema = json.loads(document["pkgObjs"][0]["schema"])
    assert schema["properties"]["points"]["items"] == {"$ref": "#/definitions/Point"}
    assert schema["definitions"]["Point"]["properties"]["at"]["items"] == [{"type": "integer"}] * 2


def test_all_mistakes_are_reported_together_with_their_lines(load, problems):
    script = load("""
        @step_object
        class Broken:
            @step_function("1234")
            def a(): ...
            @step_function(GUID(1), type="loop")
            def b(): ...
            @step_function(GUID(1).upper())
            @step_parameters(sise=StepParameter())
            def c(size): ...
            @step_function(GUID(2), type="branch")
            @branch_results("failure")
            def d(n: Annotated[int, StepParameter(default_value="many")], m: "Nowhere"): ...
            @step_function(GUID(3))
            @branch_results("left")
            def e(n, /): ...
    """)
    expected = [
        "steps.py:4: a: the id '1234' is not a GUID",
        "steps.py:6: b: the type 'loop' is unknown",
        "steps.py:8: c: the id 00000001-0000-0000-0000-00000000000A is also that of b (steps.py:6)",
        "steps.py:8: c: step_parameters names 'sise', but the parameters are: size",
        "steps.py:11: d: default_value doesn't fit: The value of 'n' is not a valid",
        "steps.py:11: d: the annotation of 'm' is wrong",
        "steps.py:11: d: The relationship 'failure' is the processor's own",
        "steps.py:14: e: branch_results is for the type branch",
        "steps.py:14: e: 'n' is positional-only",
    ]
    found = problems(Library, script)
    assert [line[: len(start)] for line, start in zip(found, expected, strict=True)] == expected


def test_warnings_and_prints_stay_out_of_the_json(write):
    write("team/__init__.py", "")
    module = write(
        "team/terse.py",
        """
        from nifi_udf import step_function, step_object
        print("loading")

        @step_object
        class Terse:
            @step_function("00000001-0000-0000-0000-00000000000a", "Go", "Goes")
            def go(x): ...
        """,
    )
    done = steps_command(module.parent)
    assert (done.exit_code, json.loads(done.stdout)["pkgs"]) == (0, ["team.terse"])
    for warning in ("displayName should have", "description should have", "the name 'x' should"):
        assert f"Warning: Terse.go: {warning}" in done.stderr


def test_a_broken_script_is_a_wrong_call(write):
    done = steps_command(write("broken.py", "x = 1\nraise KeyError('HOME')"))
    assert (done.exit_code, done.stdout) == (2, "")
    assert "broken.py:2: KeyError" in done.stderr


def test_an_override_in_place_of_a_default_is_refused(load, problems):
    script = load("""
        @step_object
        class Steps:
            @step_function(GUID(1))
            def cut(size: int = pydantic.Field(8), end: str = StepParameter(required=False)): ...
    """)
    size, end = problems(Library, script)
    assert "'size' has a StepParameter or Field as its default" in size
    assert "'end' has a StepParameter or Field as its default" in end


def test_step_object_takes_no_parentheses():
    with pytest.raises(TypeError, match="with no parentheses"):
        step_object()


def test_a_name_in_camel_case_is_shown_as_words(load):
    script = load("""
        @step_object
        class Steps:
            @step_function(GUID(1))
            def readFromPath(): ...
    """)
    assert templates.document(script)["steps"][0]["displayName"] == "Read from path"
