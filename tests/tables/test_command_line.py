from pathlib import Path

from typer.testing import CliRunner

from nifi_udf.cli import app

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
