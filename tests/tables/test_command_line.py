from pathlib import Path

import pytest
from typer.testing import CliRunner

from nifi_udf.cli import app
from nifiapi_shim import Runner

EXAMPLE = Path(__file__).parents[2] / "examples/tables"


def test_run_infers_the_processor_and_shows_the_first_rows(tmp_path):
    arguments = [EXAMPLE / "media.py", EXAMPLE / "samples", "--out", tmp_path]
    result = CliRunner().invoke(app, ["run", *map(str, arguments), "--function", "compute_scores"])
    assert result.exit_code == 0
    assert [line.split() for line in result.output.splitlines()[:3]] == [
        ["success/videos.csv", "(rows:", "3)"],
        ["row_id", "score", "model"],
        ["1", "3", "default"],
    ]
    assert (tmp_path / "success/videos.csv").read_text().endswith("3,2,default\n")


PRICES = '''
from nifi_udf import udf

@udf
def vat(amount: int, percent: int = 20) -> int:
    return amount * percent // 100

@udf
def gross(amount: int, vat: int) -> int:
    """Adds the price with VAT."""
    return amount + vat
'''


@pytest.mark.parametrize("options", [[], ["--function", "vat,gross"]])
def test_run_applies_column_functions(write, tmp_path, options):
    arguments = [
        write("prices.py", PRICES),
        write("in.csv", "id,amount\n1,10\n"),
        "--out",
        tmp_path,
    ]
    assert CliRunner().invoke(app, ["run", *map(str, arguments), *options]).exit_code == 0
    assert (tmp_path / "success/in.csv").read_text() == "id,amount,vat,gross\n1,10,2,12\n"


def test_a_column_function_gets_a_named_processor(write, tmp_path):
    arguments = [write("prices.py", PRICES), "--out", tmp_path / "named"]
    assert CliRunner().invoke(app, ["generate", *map(str, arguments)]).exit_code == 0
    with Runner(tmp_path / "named/Gross.py", {"percent": "50"}) as runner:
        runner.enqueue("id,amount\n1,10\n", {"filename": "in.csv"})
        assert runner.run()["success"][0].text == "id,amount,gross\n1,10,15\n"
