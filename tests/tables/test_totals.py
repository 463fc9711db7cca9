"""A row that sums up others is never counted twice in silence, nor dropped by a guess."""

import pytest

from nifi_udf import ContentError
from nifi_udf.formats.csv import blocks
from tests.tables.test_excel import workbook
from tests.tables.test_members import zipped

SUM = """
    @udtf(output_schema=pa.schema({"sum": "double"}))
    def f(source):
        sums = [pc.sum(batch["amount"]).as_py() or 0 for batch in source.to_batches()]
        return pa.table({"sum": [sum(sums)]})
"""
EACH = """
    @scalar_udtf(output_schema=pa.schema({"half": "double"}))
    def f(amount): yield (amount / 2,)
"""
DROP = {"Totals Row": "Drop"}


def total(run, content, filename="in.csv", properties=None):
    return float(run(SUM, content, filename, properties)[0].text.split()[1])


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ("A;x;5|B;y;7|Total;;12", 4),
        ("A;x;5|B;y;7||Grand total:;all;12|Source: ERP;;", 5),
        ("A;x;5,50 €|B;y;6,50 €|;Summe;12,00 €", 4),
        ("1;x;5|2;y;7|合計;;12", 4),
        ("A;x;5|B;y;7|;;12", 4),
        ("A;x;5|B;y;7|;;12|Thank you;;", 4),
        ("A;x;5|B;y;7|Total;;12|Payable in 30 days;;|Bank X;;|IBAN DE00 1234;;|Thank you;;", 4),
        ("A;x;0,5|" * 24 + "Total;;12" + "|A note;;" * 20, 26),
        ("A;x;5|B;y;7|Gesamtbetrag;;12", 4),
        ("A;x;2|B;y;3|C;z;7|Amount due;;12", 5),
        ("A;x;5|B;y;7|Total;;999", 4),
        ("A;x;5|B;y;7|Total;12", 4),
        ("Total;all;12|A;x;5|B;y;7", 2),
        ("A;x;2|A;y;3|A Total;;5|B;x;7|B Total;;7|Grand Total;all;12", 4),
        ("A;x;5|Total;all;5|B;x;7|Total;all;7", 3),
        ("Total Recall;x;5|B;y;7|Total;all;12", 4),
    ],
)
def test_a_udtf_fails_until_the_setting_is_made(run, rows, line):
    content = "shop;item;amount\n" + rows.replace("|", "\n")
    with pytest.raises(ContentError, match=rf"Line {line} of 'in\.csv'.*et Totals Row to Drop"):
        total(run, content)
    assert total(run, content, properties=DROP) == 12


@pytest.mark.parametrize(
    "rows",
    [
        "Shell;x;2|BP;y;3|Total;z;7",
        "Alien;x;6|Total Recall;y;6",
        "A;x;3|B;y;3|C;z;6",
        "A;x;3|B;y;4|;;5",
        "A;x;2|B;y;4|C;;6",
        "A;x;2|B;y;4|C;z;1|D;;5",
        "A;x;3|;y;3|;z;6",
    ],
)
def test_an_ordinary_row_is_kept_whatever_the_setting(run, rows):
    content = "shop;item;amount\n" + rows.replace("|", "\n")
    assert total(run, content) == total(run, content, properties=DROP) == 12


def test_keep_and_a_function_of_one_row_take_it_as_a_row(run):
    content = "shop,amount\nA,5\nB,7\nTotal,12\n"
    assert total(run, content, properties={"Totals Row": "Keep"}) == 24
    assert run(EACH, content)[0].text.endswith("Total,12,6\n")
    assert run(EACH, content, properties=DROP)[0].text.endswith("B,7,3.5\n")


@pytest.mark.parametrize("wanted", ["JSON", "Parquet"])
def test_a_total_doesnt_pass_unseen_into_a_format_where_nobody_looks_for_it(run, wanted):
    content, properties = "shop,amount\nA,5\nB,7\nTotal,12\n", {"Output Format": wanted}
    with pytest.raises(ContentError, match="Set Totals Row to Drop"):
        run(EACH, content, properties=properties)
    (output,) = run(EACH, content, properties=properties | DROP)
    assert output.attributes["record.count"] == "2"


def test_an_unknown_label_is_found_beside_columns_that_were_added(run):
    rows = "shop,city,amount,fee,size\nA,x,10.5,1,S\nB,y,20.25,1,M\nC,z,71.1,1,L\n"
    assert total(run, rows + "Amount due,,101.85,1,L\n", properties=DROP) == 101.85
    ones = "shop,city,amount,size\nA,x,1,S\nB,y,1,M\nC,z,1,L\n"
    assert total(run, ones + "Dora,,3,L\n") == 6


def test_in_a_workbook_a_member_and_a_file_of_many_blocks(run, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 256)
    long = "shop,amount\n" + "A,0.04\n" * 300 + "Total,12.00\n"
    for content, filename in [
        (workbook([["shop", "amount"], ["A", 5.5], ["B", 6.5], ["Total", 12]]), "a.xlsx"),
        (zipped([("a.csv", long), ("b.csv", "shop,amount\nB,0\n")]), "a.zip"),
    ]:
        with pytest.raises(ContentError, match=r"Line (4 of 'a\.xlsx'|302 of 'a\.csv')"):
            total(run, content, filename)
        assert total(run, content, filename, DROP) == pytest.approx(12)


def test_a_line_is_counted_with_the_rows_that_were_dropped(run):
    content = "shop,amount\nA,5\nTotal,5\nB,?!\nC,7\nTotal,7\n"
    with pytest.raises(ContentError, match="'\\?!' in line 4"):
        run(EACH, content, properties=DROP)
