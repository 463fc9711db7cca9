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
