"""TableUDF as a processor: relationships, attributes and fragments."""

import io

import pyarrow.parquet as pq
import pytest

from tests.support import error_of, fanned_out, texts

TOTALS = """
import pyarrow as pa, pyarrow.compute as pc
from geneva import Skip, udtf

@udtf(output_schema=pa.schema({"total": pa.int64()}), partition_by="shop", on_error=[Skip(OSError)])
def totals(source, least: int):
    amounts = source.where(f"amount >= {least}").to_arrow()["amount"]
    yield pa.record_batch({"total": [pc.sum(amounts).as_py()]})
    if 13 in amounts.to_pylist():
        raise OSError("unlucky")
"""
CLEAN = "shop,amount\na,1\nb,2\na,3\n,4\n"
SPLIT = {"fragment.identifier": "outer", "fragment.index": "7", "fragment.count": "9"}


def test_one_output_for_an_input_is_no_fragment(new_runner, transport):
    properties = {"Script": TOTALS, "Transport": transport, "least": "${least}"}
    runner = new_runner("TableUDF", properties | {"Input Schema": "${schema}"})
    unfit = "shop,amount\na,2\nb,2.5\n"
    inputs = [CLEAN, CLEAN + "c,13\n", CLEAN + "c", unfit]
    for content in inputs:
        runner.enqueue(content, SPLIT | {"mime.type": "text/csv; charset=UTF-8", "least": "2"})
    result = runner.run()

    assert len(result["success"]) == (2 if transport == "Direct" else 1)
    outputs, (skipped,) = fanned_out(result), fanned_out(result, "skipped")
    assert texts(outputs) == ["total\n3\n2\n4\n"] * 2
    assert [each.attributes["udf.skipped.count"] for each in outputs] == ["0", "1"]
    assert skipped.text.splitlines()[1] == "c,13,4,OSError,unlucky,Script:10"
    for each in (*outputs, skipped):
        assert each.attributes.items() >= (SPLIT | {"mime.type": "text/csv"}).items()
    assert texts(result["failure"]) == inputs[2:]
    assert "cut short" in error_of(result["failure"][0])[1]
    assert "'total' can't be int64" in error_of(result["failure"][1])[1]


EXPORTED = """
import pyarrow as pa, pyarrow.compute as pc
from nifi_udf import ContentError, Skip, udtf

SCHEMA = pa.schema({"link": "string", "total": "float64"})

@udtf(output_schema=SCHEMA, partition_by="shop", on_error=[Skip(ContentError, match="^Line")])
def totals(source, column: str):
    return pa.table({"link": ["=A1"], "total": [pc.sum(source.to_arrow()[column]).as_py()]})
"""


@pytest.mark.parametrize("workers", [{}, {"Workers": "2"}], ids=["in process", "in workers"])
def test_a_spreadsheet_s_export(new_runner, workers):
    runner = new_runner("TableUDF", {"Script": EXPORTED, "column": "${column}", **workers})
    content = "Stock\r\n\r\nshop;price;qty\r\na;1.200,5;1.250\r\ncut\r\na;NA;900\r\na;,5;1\r\n"
    for column in ("price", "qty"):
        runner.enqueue(content, {"filename": "stock.csv", "column": column})
    result = runner.run()

    (output,), (skipped,), (failed,) = result["success"], result["skipped"], result["failure"]
    assert output.text == "link,total\n'=A1,1201\n"
    assert output.attributes["udf.escaped.count"] == output.attributes["udf.skipped.count"] == "1"
    assert error_of(skipped)[1].startswith("Line 5 of 'stock.csv', 'cut', has 1 values")
    assert "'qty' has '1.250' in line 4, which may be 1.250 or 1250" in error_of(failed)[1]


def test_partitions_are_fragments_and_skipped_rows_are_not(new_runner, transport):
    properties = {"Script": TOTALS, "Transport": transport, "least": "0"}
    properties |= {"Output FlowFiles": "Per Partition", "Output Format": "Parquet"}
    runner = new_runner("TableUDF", properties)
    runner.enqueue(CLEAN + "c,13\nc,1\n", {"filename": "sales.csv"})
    result = runner.run()

    names = "partition.shop", "fragment.index", "fragment.count", "udf.skipped.count", "filename"
    assert [
        (pq.read_table(io.BytesIO(each.content))[0].to_pylist(), *map(each.attributes.get, names))
        for each in fanned_out(result)
    ] == [
        ([4], "a", "0", "3", "2", "sales.parquet"),
        ([2], "b", "1", "3", "2", "sales.parquet"),
        ([4], None, "2", "3", "2", "sales.parquet"),
    ]
    (skipped,) = fanned_out(result, "skipped")
    assert pq.read_table(io.BytesIO(skipped.content))["amount"].to_pylist() == [13, 1]
    assert skipped.attributes["udf.skipped.partitions"] == "1"
    assert "fragment.index" not in skipped.attributes
