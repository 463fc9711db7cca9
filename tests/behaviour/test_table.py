"""TableUDF as a processor: relationships, attributes and fragments."""

import io

import pyarrow.parquet as pq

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
