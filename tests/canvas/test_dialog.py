"""A function's parameters are properties, and the dialog shows only what applies."""

import pytest

from nifiapi_shim import Runner
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.internals import Internals
from nifiapi_shim.live import wait_for
from tests.canvas.dialog import Row, dialog_of, rows_of

CODE = ["Script", "Script File", "Script URL", "Function"]
REST = ["Config", "Advanced Properties"]
SCORE = '''
import enum
from typing import Literal
from pydantic import SecretStr

class Unit(enum.Enum):
    KG = "kg"
    LB = "lb"

def score(
    text: str,
    limit: int,
    key: SecretStr | None = None,
    rate: float = 0.8,
    strict: bool = False,
    mode: Literal["fast", "exact"] = "fast",
    unit: Unit = Unit.KG,
):
    """Score a text.

    Args:
        limit: The most points.
        rate: Points for each word.
    """
    return [limit, key and key.get_secret_value(), rate, strict, mode, unit.value]
'''


def result_of(runner, **attributes):
    runner.enqueue("", attributes)
    (output,) = runner.run()["success"]
    return output.json()


def test_each_parameter_is_a_property(new_runner):
    runner = new_runner("MapUDF", {"Script": SCORE})
    assert "no value for 'limit'" in " ".join(runner.validate())
    parameters = {
        "limit": Row("The most points.", True, False, None, []),
        "key": Row("The parameter key.", False, True, None, []),
        "rate": Row("Points for each word.", False, False, "0.8", []),
        "strict": Row("The parameter strict.", False, False, "false", ["true", "false"]),
        "mode": Row("The parameter mode.", False, False, "fast", ["fast", "exact"]),
        "unit": Row("The parameter unit.", False, False, "kg", ["kg", "lb"]),
    }
    dialog = dialog_of(runner)
    assert list(dialog) == [*CODE, *parameters, *REST]
    assert {name: dialog[name] for name in parameters} == parameters

    # Config stands in for a required value and wins over a default. A list takes an expression.
    runner.properties |= {"Config": '{"limit": 3, "rate": 0.5}', "key": "k", "strict": "${strict}"}
    assert result_of(runner, strict="true") == [3, "k", 0.5, True, "fast", "kg"]
    assert dialog_of(runner)["rate"].default is None


def test_an_edit_is_noticed_while_a_required_property_is_unset(new_runner, write):
    script = write("f.py", "def f(text: str, limit: int): return text")
    runner = new_runner("MapUDF", {"Script File": script})
    wait_for(lambda: "limit is required" in " ".join(runner.validate()), "limit to be listed", 60)
    script.write_text("def f(text: str, limit: int): return (")
    (problem,) = runner.validate()
    assert "SyntaxError" in problem
    assert "limit" in dialog_of(runner)
    script.write_text("def f(text: str): return text")
    assert runner.validate() == []
    assert list(dialog_of(runner)) == [*CODE, *REST]


def test_one_of_ours_that_is_set_is_shown_and_acts(new_runner):
    runner = new_runner("MapUDF", {"Script": "def f(text: str): yield from 'ab'"})
    assert runner.validate() == []
    runner.properties |= {"Max Outputs": "1", "Batch Size": "5"}
    runner.enqueue()
    assert runner.run()["failure"]
    assert list(dialog_of(runner)) == [*CODE, *REST, "Batch Size", "Max Outputs"]
    runner.properties["Advanced Properties"] = "Shown"
    runner.validate()
    assert {"Transport", "Input Folder", "Timeout", "Store URL"} < set(dialog_of(runner))


WORKER = {"Isolation", "Workers", "Timeout", "Memory Limit", "Writable Folders", "Requirements"}


@pytest.mark.parametrize(
    ("properties", "more"),
    [
        ({"Script": "async def f(text: str) -> None: ..."}, {"Concurrent Calls"}),
        ({"Script": "def f(text: str): return store.get(text)"}, {"Store URL", "Store Name"}),
        (
            {"Script": "def f(text: str, step_folder) -> None: ..."},
            {"Input Folder", "Output Folder"},
        ),
        (
            {"Script": "def f(text: str) -> None: ...", "Timeout": "9 sec"},
            WORKER | {"Wheel Folders"},
        ),
    ],
)
def test_ours_appear_when_the_script_calls_for_them(properties, more):
    runner = Runner("MapUDF", properties)
    assert runner.validate() == []
    assert set(dialog_of(runner)) == {*CODE, *REST, *more}


STEP = """
from nifi_udf import PipelineContext, StepParameter, step_function, step_object, step_parameters

@step_object
class Steps:
    @step_function("00000000-0000-0000-0000-000000000001", "Take", "Takes.", "Pipeline", "Test")
    @step_parameters({"count": StepParameter(default_value="3")})
    def take(count: int%s): return [count]
"""
TABLE = """
from collections.abc import Iterator
from typing import NamedTuple
from nifi_udf import scalar_udtf

class Word(NamedTuple):
    word: str

@scalar_udtf
def words(text: str, count: int = 3) -> Iterator[Word]: yield Word(text)
"""


@pytest.mark.parametrize(
    ("processor", "properties"),
    [
        ("ReduceUDF", {"Script": "def f(members, count: int = 3) -> None: ..."}),
        ("MessageTransform", {"Script": "def process(msg, count: int = 3) -> None: ..."}),
        ("MessageSource", {"Script": "def process(count: int = 3) -> None: ..."}),
        ("PostFlowUDF", {"Script": "def f(job_id, count: int = 3) -> None: ..."}),
        ("StepGroup", {"Script": STEP % "", "Function": "take"}),
        ("TableUDF", {"Script": TABLE}),
    ],
)
def test_every_kind_lists_its_parameters_and_refuses_other_properties(processor, properties):
    runner = Runner(processor, properties)
    assert runner.validate() == []
    dialog = dialog_of(runner)
    assert [name for name in dialog if name.islower()] == ["count"]
    assert dialog["count"].default == "3"
    runner.properties |= {"count": 4, "Mount": 5}
    (problem,) = runner.validate()
    assert "can't receive the property 'Mount' (did you mean 'count'?); delete it" in problem


@pytest.mark.parametrize(
    ("processor", "properties"),
    [
        ("MapUDF", {"Script": "def f(text: str, **more) -> None: ..."}),
        ("MapUDF", {"Script": "def f(text: str, config) -> None: ..."}),
        ("PreFlowUDF", {"Script": "def f() -> None: ..."}),
        ("StepGroup", {"Script": STEP % ", context: PipelineContext", "Function": "take"}),
    ],
)
def test_any_property_is_valid_for_a_function_that_can_read_it(processor, properties):
    assert Runner(processor, properties | {"any name": "x"}).validate() == []


def test_a_resources_parameters_are_properties_too():
    script = """
from nifi_udf import resource
from pydantic import SecretStr

@resource
def client(token: SecretStr, tries: int = 3):
    ":param token: For the service."
    return [token.get_secret_value(), tries]

def f(text: str, client, limit: int): return [*client, limit]
"""
    runner = Runner("MapUDF", {"Script": script})
    runner.validate()
    dialog = dialog_of(runner)
    assert list(dialog) == [*CODE, "token", "tries", "limit", *REST]
    assert dialog["token"] == Row("For the service.", True, True, None, [])
    runner.properties |= {"token": "t", "limit": 1}
    assert result_of(runner) == ["t", 3, 1]


def test_an_unset_parameter_is_not_in_config():
    script = "def f(text: str, config, rate: float = 0.8): return config"
    runner = Runner("MapUDF", {"Script": script})
    assert runner.validate() == []
    assert result_of(runner) == {}
    runner.properties["rate"] = 0.8
    assert result_of(runner) == {"rate": "0.8"}


def test_a_default_is_shown_only_if_it_stands_in_the_script(monkeypatch):
    monkeypatch.setenv("API_KEY", "hunter2")
    script = """
import os
from pydantic import SecretStr
def f(
    text: str,
    key: str = os.environ["API_KEY"],
    word: SecretStr = SecretStr("open"),
    price: str = "$" "{cost}",
    hosts: list[str] = ["a.example"],
    odd: "Unknown" = None,
): return [key, price]
"""
    runner = Runner("MapUDF", {"Script": script})
    assert result_of(runner) == ["hunter2", "${cost}"]
    defaults = {name: row.default for name, row in dialog_of(runner).items() if name.islower()}
    assert defaults == {"key": None, "word": None, "price": None, "hosts": '["a.example"]'}


def test_a_secret_may_refer_only_to_a_sensitive_nifi_parameter():
    properties = {"Script": SCORE, "limit": 1, "key": "#{key}"}
    (problem,) = Runner("MapUDF", properties, parameters={"key": "k"}).validate()
    assert "'key' is a secret, but refers to a plain NiFi parameter" in problem
    runner = Runner("MapUDF", properties, sensitive=["key"], sensitive_parameters={"key": "k"})
    assert result_of(runner)[1] == "k"


@pytest.mark.parametrize("value", ["pass#{word", "pass##{word}"])
def test_a_secret_that_only_looks_like_a_reference_is_sensitive(value):
    runner = Runner("MapUDF", {"Script": SCORE, "limit": 1, "key": value})
    assert runner.validate() == []
    assert dialog_of(runner)["key"].sensitive


def test_a_cluster_lists_only_the_parameters_that_are_set():
    runner = Runner("MapUDF", {"Script": SCORE, "limit": 1, "key": "k"}, clustered=True)
    assert runner.validate() == []
    dialog = dialog_of(runner)
    assert list(dialog) == [*CODE, "limit", "key", *REST]
    assert dialog["key"].sensitive


def test_without_nifis_private_parts_parameters_stay_dynamic_and_nothing_is_hidden(mocker):
    mocker.patch.object(Internals, "configured", side_effect=JavaError("NoSuchField", "gone"))
    runner = Runner("MapUDF", {"Script": SCORE, "limit": 1})
    assert result_of(runner) == [1, None, 0.8, False, "fast", "kg"]
    dialog = dialog_of(runner)
    assert "Timeout" in dialog
    assert "rate" not in dialog


@pytest.mark.nifi
def test_a_saved_default_stays_a_default(nifi_server, write):
    script = write("f.py", "def f(text: str, rate=0.8, size=1, pinned=2) -> None: ...")
    with nifi_server.api.root.add_group("Defaults") as group:
        processor = group.add_processor("MapUDF", {"Script File": str(script), "pinned": "2"})
        processor.validation_errors()
        definition = group.download()
        processor.remove()
        (saved,) = definition["flowContents"]["processors"]
        assert saved["properties"]["rate"] == "0.8"

        script.write_text("def f(text: str, rate=0.9, pinned=3) -> None: ...")
        (processor,) = group.upload(definition, "Imported").processors().values()
        assert not [each for each in processor.validation_errors() if "UDF" in each]
        values = processor.describe()["config"]["properties"]
        assert (values["rate"], values["pinned"]) == ("0.9", "2")
        assert list(rows_of(processor)) == [*CODE, "rate", "pinned", *REST]
