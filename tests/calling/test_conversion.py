"""A long number keeps its digits wherever a model can hold them."""

from decimal import Decimal
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from nifi_udf import FlowFile
from nifi_udf.calling.conversion import content_reader
from nifiapi_shim import Runner

LONG = "0.12345678901234567890123"


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class Lenient(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    n: str


class OwnInit(BaseModel):
    n: str

    def __init__(self, n):
        super().__init__(n=str(n))


class Tree(BaseModel):
    children: list["Tree"] = []
    n: Decimal


def holding(annotation):
    return create_model("Model", n=(annotation, ...), type=(str, "int"), ratio=(float, 0.5))


@pytest.mark.parametrize(
    "annotation",
    [
        *(dict, dict[str, Decimal], Open, Lenient, OwnInit, Tree),
        *map(holding, [Decimal, Any, Decimal | None, int | Decimal]),
        holding(Annotated[str, BeforeValidator(str)]),
        holding(Annotated[str, Field(coerce_numbers_to_str=True)]),
    ],
)
def test_digits_are_kept(annotation):
    content = f'{{"n": {LONG}}}'
    assert LONG in repr(content_reader(annotation)(FlowFile(content)))
    assert LONG in repr(content_reader(list[annotation])(FlowFile(f"[{content}]")))


def test_a_model_of_plain_fields_is_not_searched_for_long_numbers(mocker):
    search = mocker.patch("nifi_udf.core.json.would_round")
    assert content_reader(holding(float))(FlowFile(f'{{"n": {LONG}}}')).n == float(LONG)
    search.assert_not_called()


@pytest.mark.parametrize(
    ("function", "properties"),
    [
        ("def f(x: dict, a: Decimal): return str(a)", {"Config": f'{{"a": {LONG}}}'}),
        ("def f(x: dict, a: list[Decimal]): return str(a[0])", {"a": f"[{LONG}]"}),
        ("def f(x: dict): store.insert('k', x); return store.get('k')", {}),
        ("def f(x: dict): return Output(b'', x)", {}),
        ("class M(BaseModel, extra='allow'): ...\ndef f(x: M): return x.model_dump()", {}),
    ],
    ids=["Config", "a property", "the store", "an attribute", "model_dump"],
)
def test_a_long_number_keeps_its_digits_through(function, properties):
    imports = "from decimal import Decimal\nfrom pydantic import BaseModel\nfrom nifi_udf import *"
    runner = Runner("MapUDF", {"Script": f"{imports}\n{function}", "Function": "f"} | properties)
    runner.enqueue(f'{{"a": {LONG}}}')
    (output,) = runner.run()["success"]
    assert LONG in output.attributes.get("a", output.text)
