"""A udtf with frames and Outputs, as a processor. A real NiFi has neither pandas nor Polars."""

import gzip

import pytest

from nifi_udf.scripts.metadata import frame_requirements
from tests.support import error_of, fanned_out, texts

SCRIPT = """
import polars as pl
from nifi_udf import Output, udtf

@udtf(relationships=["rejected"], partition_by="shop")
def clean(sales: pl.LazyFrame, key: str):
    sales = sales.sort(key)
    yield Output(sales.filter(pl.col("qty") > 0), filename="sales.csv.gz")
    yield Output(sales.filter(pl.col("qty") <= 0), {"why": "no quantity"}, relationship="rejected")
"""
SALES = "shop,qty,day\na,2,03/04/2024\nb,0,05/04/2024\na,1,06/04/2024\n"


@pytest.mark.parametrize(
    "placement", [{}, pytest.param({"Workers": "2"}, marks=pytest.mark.slow)], ids=["one", "two"]
)
def test_a_frame_s_outputs_leave_on_their_relationships(new_runner, placement):
    runner = new_runner("TableUDF", {"Script": SCRIPT, "key": "${key}", **placement})
    for key in ("qty", "day"):
        runner.enqueue(SALES, {"filename": "in.csv", "key": key})
    result = runner.run()

    (good,), (bad,), (failed,) = (fanned_out(result, r) for r in ("success", "rejected", "failure"))
    assert gzip.decompress(good.content) == b"shop,qty,day\na,1,06/04/2024\na,2,03/04/2024\n"
    assert good.attributes.items() >= {"mime.type": "application/gzip", "record.count": "2"}.items()
    assert texts([bad, failed]) == ["shop,qty,day\nb,0,05/04/2024\n", SALES]
    assert bad.attributes["why"] == "no quantity"
    assert error_of(failed)[1].startswith("The column 'day' has '03/04/2024' in line 2")


DAILY = {
    "pandas": """
import pandas as pd
from nifi_udf import udtf

@udtf
def daily(sales: pd.DataFrame):
    amount = pd.to_numeric(sales.amount, errors="coerce")
    return amount.groupby(sales.seen.dt.day.to_numpy()).sum()
""",
    "duckdb": """
import duckdb
from nifi_udf import udtf

@udtf
def daily(sales: duckdb.DuckDBPyRelation):
    total = "day(seen) AS index, sum(try_cast(amount AS DOUBLE)) AS amount"
    return sales.aggregate(total).order("index")
""",
    "where": """
import pyarrow as pa
from nifi_udf import udtf

@udtf
def daily(sales):
    for day in 1, 2:
        rows = sales.where(f"day(seen) = {day} AND try_cast(amount AS DOUBLE) > 0").to_list()
        yield pa.table({"index": [day], "amount": [sum(number(row["amount"]) for row in rows)]})

def number(text):
    return int(text) if text.isdigit() else float(text)
""",
}


@pytest.mark.parametrize("library", DAILY)
def test_a_dirty_feed_is_summed_by_its_own_days(new_runner, library):
    as_text = {} if library == "pandas" else {"Input Schema": '{"amount": "string"}'}
    runner = new_runner("TableUDF", {"Script": DAILY[library]} | as_text)
    runner.enqueue(
        "seen,amount\n2024-03-01T00:30:00+01:00,10\n2024-03-02T00:30:00+01:00,tbd\n"
        "2024-07-02T00:30:00+02:00,2.5\n",
        {"filename": "in.csv"},
    )
    assert texts(runner.run()["success"]) == ["index,amount\n1,10\n2,2.5\n"]


@pytest.mark.parametrize(
    ("code", "packages"),
    [
        ("import os, pandas as pd\nfrom numpy.linalg import norm", ["numpy", "pandas"]),
        ("@udtf\ndef f(rows: 'pd.DataFrame'): ...", ["pandas"]),
        ("@udtf\ndef f(source):\n    return source.to_polars()", ["polars"]),
        ("try:\n    import polars\nexcept ImportError:\n    pass", []),
        ("import requests  # import pandas", []),
        ("import pandas (", []),
    ],
)
def test_a_script_implies_the_frames_that_it_uses(code, packages):
    assert frame_requirements(code) == packages
