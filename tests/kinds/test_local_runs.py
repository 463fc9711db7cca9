import pytest
from typer.testing import CliRunner

from nifi_udf.cli import app
from nifiapi_shim import FlowFile
from nifiapi_shim.merging import StalledBin, defragment


def test_the_command_line_gives_a_reduce_function_one_group(write, tmp_path):
    script = """
        from nifi_udf import reduce_udf

        @reduce_udf
        def total(numbers: list[int]):
            return str(sum(numbers))
    """
    paths = write("total.py", script), write("a", "1"), write("b", "2")
    result = CliRunner().invoke(app, ["run", *map(str, paths), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0, result.output
    assert [each.read_text() for each in (tmp_path / "out/success").iterdir()] == ["3"]


def test_a_bin_that_would_stall_is_an_error():
    attributes = {"fragment.identifier": "x", "fragment.index": "0", "fragment.count": "2"}
    with pytest.raises(StalledBin, match="merge failure and filtered too"):
        defragment([FlowFile(b"", attributes)])
    with pytest.raises(StalledBin, match="same fragment"):
        defragment([FlowFile(b"", attributes)] * 2)
