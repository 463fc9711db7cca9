"""Frames in and out of a udtf, and tables in Outputs."""

import gzip
import io
import zipfile
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

from nifi_udf import Output, Retry, udtf
from nifi_udf.core.errors import LimitError, Rejected, ResultError
from nifi_udf.formats import overflow
from nifi_udf.kinds.tables import results

KINDS = [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.Table, duckdb.DuckDBPyRelation]
SALES = "shop,amount,qty\na,1.50,9007199254740993\nb,,\na,2.25,3\n"
IMPORTS = "import duckdb, pandas as pd, polars as pl\n"
ONE = pa.table({"x": [1]})
NOON = datetime(2024, 1, 1, 12)


def giving(expression, kind="pd.DataFrame", options=""):
    return f"{IMPORTS}@udtf({options})\ndef f(t: {kind}):\n    return {expression}"


def result(*pieces):
    return udtf(lambda source: list(pieces))(ONE).read_all()


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__module__)
def test_a_frame_gives_its_values_back_as_they_came(kind):
    row = {
        "int": 2**53 + 1,
        "float": 0.1,
        "flag": True,
        "text": "007",
        "bytes": b"\0",
        "day": date(2024, 2, 29),
        "at": datetime(2024, 1, 1, 12, 0, 0, 1),
        "zoned": datetime(2024, 1, 1, tzinfo=timezone.utc),
        "lap": timedelta(days=40, seconds=1),
        "price": Decimal("1.10"),
        "list": [2**53 + 1, None],
        "struct": {"n": 2**53 + 1, "s": "a"},
    }
    table = pa.Table.from_pylist([row, dict.fromkeys(row)])

    @udtf
    def same(rows: kind):
        assert isinstance(rows, kind)
        return rows

    assert same(table).read_all() == table


def test_pandas_keeps_the_types_that_it_lacks():
    columns = {
        "id": pa.array([UUID(int=1).bytes], pa.uuid()),
        "map": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
        "small": pa.array([1], pa.uint8()),
    }

    @udtf
    def same(rows: "pd.DataFrame | None"):
        return rows

    assert same(pa.table(columns)).read_all() == pa.table(columns)


def test_an_annotation_may_name_what_is_not_imported(run):
    (output,) = run("@udtf\ndef f(t: 'pd.DataFrame'): return t.tail(1)", SALES)
    assert output.text == "shop,amount,qty\na,2.25,3\n"


@pytest.mark.parametrize(
    ("expression", "kind"),
    [("t.reindex([0, 1, 9])[['qty']]", "pd.DataFrame"), ("t.to_pandas()[['qty']]", "object")],
)
def test_integers_with_nulls_stay_integers(run, expression, kind):
    (output,) = run(giving(expression, kind), SALES, properties={"Output Format": "JSON"})
    assert output.json()[:2] == [{"qty": 2**53 + 1}, {"qty": None}]


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("t.groupby('shop').amount.sum()", "shop,amount a,3.75 b,0"),
        ("t.groupby('shop').shop.count()", "shop,value a,2 b,1"),
        ("t.groupby('shop').size()", "shop,value a,2 b,1"),
        ("t.groupby('shop')[['amount']].agg(['count'])", "shop,amount_count a,2 b,0"),
        ("t.set_index('shop', drop=False)[['shop']]", "shop a b a"),
        ("t[['amount']].describe().head(1)", "index,amount count,2"),
        ("t[t.amount > 2][['shop']]", "shop a"),
        ("t.groupby(pd.cut(t.amount, [0, 9])).size()", 'amount,value "(0,_9]",2'),
    ],
)
def test_an_index_with_labels_becomes_columns(run, expression, text):
    (output,) = run(giving(expression), SALES)
    assert output.text.replace(" ", "_").split() == text.split()


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("t[t.day == '2024-03-25'].rename(columns=str.upper)", "DAY,N 2024-03-25,2"),
        ("t.groupby(pd.Grouper(key='day', freq='MS')).n.sum()", "day,n 2024-03-01,3"),
        ("t.groupby(t.day.dt.to_period('M')).n.sum()", "day,n 2024-03,3"),
        ("t.day[:1] + pd.Timedelta(hours=1)", "day 2024-03-04T01:00:00"),
    ],
)
def test_in_pandas_a_date_works_as_a_time_and_leaves_as_a_date(run, expression, text):
    (output,) = run(giving(expression), "day,n\n2024-03-04,1\n2024-03-25,2\n")
    assert output.text.split() == text.split()


def test_sql_finds_a_relation_by_its_name(run):
    query = "duckdb.sql('SELECT shop, count(*) AS n FROM t GROUP BY ALL')"
    (output,) = run(giving(query, "duckdb.DuckDBPyRelation", "partition_by='shop'"), SALES)
    assert output.text == "shop,n\na,2\nb,1\n"


def test_the_first_rows_give_the_schema():
    pieces = [pa.array([], "bool"), [None], [1.5], [2]]
    assert result(*(pa.table({"v": each}) for each in pieces)) == pa.table({"v": [None, 1.5, 2.0]})


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        ([1], [2.5], [1.0, 2.5]),
        (pa.array([1], "int8"), [300], [1, 300]),
        ([1], [Decimal("2.5")], [1, Decimal("2.5")]),
        ([Decimal("1.5")], [Decimal("20.25")], [Decimal("1.5"), Decimal("20.25")]),
        ([[1]], [[2.5]], [[1.0], [2.5]]),
        ([{"n": 1}], [{"n": 2.5}], [{"n": 1.0}, {"n": 2.5}]),
        ([date(2024, 1, 1)], [NOON], [datetime(2024, 1, 1), NOON]),
    ],
    ids=str,
)
def test_a_later_result_may_need_a_wider_type(first, later, expected):
    assert result(pa.table({"v": first}), pa.table({"v": later}))["v"].to_pylist() == expected


@pytest.mark.parametrize("memory", [0, 1 << 20])
def test_every_partition_has_a_say_in_the_types(monkeypatch, memory):
    monkeypatch.setattr(overflow, "MEMORY_BYTES", memory)

    @udtf(partition_by="k", output_schema=ONE.schema, relationships=["other"])
    def halves(rows: pa.Table):
        values = [0] * 20_000 if rows["k"][0].as_py() < 3 else [0.5]
        return Output(pa.table({"v": values}), relationship="other")

    other, _ = halves.outputs(pa.table({"k": [1, 2, 3]}))
    assert other.content["v"].to_pylist() == [0] * 40_000 + [0.5]


@pytest.mark.parametrize("later", [{"v": [1.5]}, {"v": ["007"]}, {"v": [1], "w": [1]}], ids=str)
def test_results_that_no_type_holds_are_refused(later):
    with pytest.raises(ResultError, match=r"first one for its output: '[vw]'.*output_schema"):
        result(pa.table({"v": [2**53 + 1]}), pa.table(later))


def test_a_column_of_unlike_objects_is_named():
    with pytest.raises(ResultError, match="'v' has values of unlike types"):
        result(pd.DataFrame({"v": [1, "a"]}))


ROUTED = f"""{IMPORTS}
@udtf(relationships=["rejected", "report"], partition_by=%r)
def clean(sales: pd.DataFrame):
    bad = sales.amount.isna()
    yield Output(sales[~bad], filename="sales.parquet")
    yield Output(sales[bad], {{"why": "no amount"}}, relationship="rejected")
    yield Output(sales.groupby("shop").amount.sum(), filename="by.xlsx", relationship="report")
"""


@pytest.mark.parametrize("key", [None, "shop"])
@pytest.mark.parametrize("memory", [0, 1 << 20])
def test_tables_for_one_place_make_one_output(run, monkeypatch, tmp_path, key, memory):
    monkeypatch.setattr(overflow, "MEMORY_BYTES", memory)
    cached = {"Result Cache Folder": str(tmp_path)}
    for properties in ({}, cached, cached):
        good, bad, report = run(ROUTED % key, SALES, properties=properties)
        assert pq.read_table(io.BytesIO(good.content))["qty"].to_pylist() == [2**53 + 1, 3]
        assert (bad.filename, bad.text) == ("in.csv", "shop,amount,qty\nb,,\n")
        assert bad.attributes.items() >= {"why": "no amount", "record.count": "1"}.items()
        sheet = CalamineWorkbook.from_filelike(io.BytesIO(report.content)).get_sheet_by_index(0)
        assert sheet.to_python() == [["shop", "amount"], ["a", 3.75], ["b", 0]]


def test_per_partition_an_empty_table_gives_no_output(run):
    outputs = run(ROUTED % "shop", SALES, properties={"Output FlowFiles": "Per Partition"})
    assert [(each.attributes["partition.shop"], each.filename) for each in outputs] == [
        ("a", "sales.parquet"),
        ("a", "by.xlsx"),
        ("b", "in.csv"),
        ("b", "by.xlsx"),
    ]


def test_each_output_keeps_the_input_s_own_spelling(run):
    pieces = "[Output(t[1:], filename='b.json'), Output(t[['v']], filename='v.json')]"
    content = '[{"k":1,"v":1.10},{"k":2,"v":2.50}]'
    outputs = run(giving(pieces), content, "in.json", {"Output Format": "Parquet"})
    assert [each.text for each in outputs] == ['[{"k":2,"v":2.50}]', '[{"v":1.10},{"v":2.50}]']
    assert [each.attributes["fragment.index"] for each in outputs] == ["0", "1"]


@pytest.mark.parametrize("suffix", ["csv.gz", "tsv.zst", "jsonl.bz2", "parquet.xz", "gz"])
def test_a_compressed_output_reads_back(run, suffix):
    (output,) = run(giving(f"Output(t, filename='a.{suffix}')"), "k,v\n1,x\n")
    assert output.attributes["mime.type"].endswith(("gzip", "zstd", "bzip2", "xz"))
    name = output.filename if "." in suffix else "a.csv.gz"
    (again,) = run(giving("t"), output.content, name, {"Output Format": "CSV"})
    assert again.text == "k,v\n1,x\n"


def test_tsv_has_tabs(run):
    (output,) = run(giving("Output(t, filename='a.tsv.gz')"), "k,v\n1,x\n")
    assert gzip.decompress(output.content) == b"k\tv\n1\tx\n"


@pytest.mark.parametrize(
    ("given", "error", "cause"),
    [
        ("Output(t, filename='a.xls')", ResultError, "can't be written as .xls"),
        ("Output(t, relationship='other')", ResultError, "'other' is not declared"),
        ("[t, Output(relationship='failure')]", Rejected, "to failure"),
        ("Output(pa.table({'n': pa.arange(0, 2**20)}), filename='a.xlsx')", LimitError, "048,575"),
    ],
)
def test_what_can_not_be_written_fails_the_input(run, given, error, cause):
    with pytest.raises(error, match=cause):
        run(giving(given), SALES)


def test_text_in_excel_is_never_a_formula(run):
    texts = ["=A1", "{=A1}", "http://a.example", "007", "<r></r></is><f>A1</f><is><r></r>"]
    (output,) = run(giving(f"Output(pa.table({{'v': {texts}}}), filename='a.xlsx')"), SALES)
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(output.content)).get_sheet_by_index(0)
    assert [row[0] for row in sheet.to_python()] == ["v", *texts]
    assert b"<f>" not in zipfile.ZipFile(io.BytesIO(output.content)).read(
        "xl/worksheets/sheet1.xml"
    )


def test_an_output_may_have_other_content():
    attempts = []

    @udtf(output_schema=ONE.schema, relationships=["notes"], on_error=[Retry(OSError, delay=0)])
    def noting(rows: pa.Table):
        yield Output({"attempt": len(attempts)}, relationship="notes")
        yield Output(io.StringIO("text"), relationship="notes")
        yield Output(relationship="notes")
        if not attempts:
            attempts.append(1)
            raise OSError

    contents = [each.content for each in noting.outputs(pd.DataFrame({"x": [1]}))]
    assert contents == [b'{"attempt":1}', b"text", None, ONE[:0]]


def test_with_no_schema_and_no_result_there_is_no_output(run):
    assert run(giving("pd.DataFrame()"), SALES) == run(giving("t"), "shop\n") == []


def test_a_result_that_an_earlier_release_cached_is_the_main_output_s():
    (batch,) = ONE.to_batches()
    assert results.unpack(overflow.packed(ONE.schema, [batch])) == [(results.MAIN, batch)]
