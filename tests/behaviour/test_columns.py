"""Column functions in a processor: its dialog, a batch of small FlowFiles, and workers."""

import pytest

from tests.canvas.dialog import dialog_of
from tests.support import error_of, texts

PRICES = """
from decimal import Decimal
import pyarrow as pa, pyarrow.compute as pc
from nifi_udf import FlowFile, Skip, resource, udf

@resource
def prefix(shop: str):
    return shop.upper()

@udf
def vat(amount: Decimal, rate: Decimal = Decimal("0.2")) -> Decimal:
    return amount * rate

@udf(on_error=[Skip(ZeroDivisionError)])
async def each(vat: Decimal, count: int) -> Decimal:
    return vat / count

@udf
def double(count: pa.Array) -> int:
    return pc.multiply(count, 2)

@udf
def label(id: str, prefix, flowfile: FlowFile) -> str:
    return f"{prefix}/{flowfile.filename}/{id}"
"""
HEADER = "id,amount,count"


@pytest.mark.parametrize(
    "place", [{}, pytest.param({"Workers": "2"}, marks=pytest.mark.slow)], ids=["here", "workers"]
)
def test_each_flowfile_of_a_batch_gets_its_own_columns_and_errors(new_runner, place):
    runner = new_runner("TableUDF", {"Script": PRICES, "shop": "x", "rate": "${rate}", **place})
    rows = [f"0{n},10.0,2" for n in range(8)] + ["08,10.0,2\n09,5,0", "10,10.0,2\n11,ten,1"]
    for n, each in enumerate(rows):
        runner.enqueue(f"{HEADER}\n{each}\n", {"filename": f"{n}.csv", "rate": f"0.{n}"})
    runner.enqueue('{"id":"j","amount":1.50,"count":1}', {"filename": "a.json", "rate": "2"})
    result = runner.run()

    assert texts(result["success"]) == [
        *(
            f"{HEADER},vat,each,double,label\n0{n},10.0,2,{n}.00,{n / 2:.2f},4,X/{n}.csv/0{n}\n"
            for n in range(9)
        ),
        '{"id":"j","amount":1.50,"count":1,"vat":3.00,"each":3.00,"double":2,"label":"X/a.json/j"}',
    ]
    assert {each.attributes["record.count"] for each in result["success"]} == {"1"}
    assert result["success"][0].attributes["udf.name"] == "vat,each,double,label"
    (skipped,), (failed,) = result["skipped"], result["failure"]
    assert skipped.text.splitlines()[1].startswith("09,5,0,1,DivisionByZero")
    assert error_of(failed)[0] == "ContentError"
    assert error_of(failed)[1].endswith("(in line 3)")


def test_the_dialog_lists_what_may_be_no_column_and_a_circle_is_invalid(new_runner):
    runner = new_runner("TableUDF", {"Script": PRICES})
    assert "no value for 'shop'" in " ".join(runner.validate())
    dialog = dialog_of(runner)
    assert (dialog["rate"].default, dialog["shop"].required) == ("0.2", True)
    assert not dialog.keys() & {"amount", "count", "vat", "prefix", "flowfile"}

    runner.properties |= {"Script": PRICES.replace("amount: Decimal", "each"), "shop": "x"}
    assert "take each other: vat → each → vat" in " ".join(runner.validate())
