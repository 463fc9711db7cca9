"""CSV with commas between its cells is read with decimal points, so no output may mislead."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nifi_udf import ContentError
from tests.tables.test_excel import workbook

FILTER = """
    @udtf
    def f(rows: pa.Table): return rows.filter(pc.equal(rows["shop"], "A"))
"""
EXPAND = """
    @scalar_udtf(output_schema=pa.schema({"one": "int64"}))
    def f(shop):
        if shop == "A": yield (1,)
"""
COMPUTE = """
    @udtf
    def f(rows: pa.Table):
        return rows.append_column("eighth", pc.divide(rows["amount"], 8)).slice(0, 1)
"""


def column(run, output, name="amount"):
    """As the next TableUDF reads it."""
    script = f"@udtf\ndef f(rows: pa.Table): return pa.table({{'v': pc.add(rows[{name!r}], 0)}})"
    (again,) = run(script, output.content, properties={"Output Format": "JSON"})
    return [row["v"] for row in again.json()]


def german(thousandths):
    return f"{thousandths / 1000:,.3f}".rstrip("0").rstrip(".").translate({44: ".", 46: ","})


@pytest.mark.parametrize("script", [FILTER, EXPAND])
@given(
    st.lists(st.integers(-9999, 9999) | st.integers(1, 10**7).map(lambda n: n * 1000), min_size=1)
)
def test_the_next_processor_reads_the_same_amounts(run, script, amounts):
    content = "shop;amount\n" + "".join(f"A;{german(n)}\n" for n in amounts) + "B;3.100,50\n"
    assert column(run, run(script, content)[0]) == [n / 1000 for n in amounts]


@pytest.mark.parametrize(
    ("content", "filename", "script", "expected"),
    [
        ("shop;amount\nA;1.250\nA;2,375\nB;0,5\n", "a.csv", FILTER, [1250, 2.375]),
        ("shop;amount\nA;1.250 €\nB;1.000.000 €\n", "a.csv", EXPAND, [1250]),
        ('shop,amount\nA,"2,375"\nB,"0,5"\n', "a.csv", FILTER, [2.375]),
        ('shop,amount\nA,"2,375"\nB,"0,5"\n', "a.csv", EXPAND, [2.375]),
        (workbook([["shop", "amount"], ["A", "1.250"], ["B", "0,5"]]), "a.xlsx", EXPAND, [1250]),
        ("shop\tamount\nA\t1.250\nB\t0.5\n", "a.csv", FILTER, [1.25]),
    ],
    ids=range(6),
)
def test_whichever_rows_are_left(run, content, filename, script, expected):
    assert column(run, run(script, content, filename)[0]) == expected


def test_a_computed_number_too(run):
    (output,) = run(COMPUTE, "shop;amount\nA;19,00\n")
    assert column(run, output, "eighth") == [2.375]


def test_a_column_that_shows_its_separator_keeps_its_text(run):
    (output,) = run(FILTER, "shop;amount\nA;1.250\nA;0,5\n")
    assert output.text == 'shop,amount\nA,1.250\nA,"0,5"\n'


@pytest.mark.parametrize("script", [FILTER, EXPAND])
def test_commas_settle_no_doubt(run, script):
    content = "shop;amount\nA;1.250\n"
    (output,) = run(script, content)
    assert "A,1.250" in output.text
    for function in (
        FILTER.replace('"shop"', '"amount"'),
        "@udf\ndef twice(amount): return 2 * amount",
    ):
        with pytest.raises(ContentError, match=r"may be 1\.250 or 1250; set Decimal Separator"):
            run(function, output.content, attributes=output.attributes)
    assert column(run, run(script, content, properties={"Decimal Separator": ","})[0]) == [1250]


def test_a_separator_that_only_the_setting_told_is_in_doubt_afterwards(run):
    script = "@udf\ndef tag(shop: str) -> str: return shop"
    (output,) = run(script, "shop,amount\nA,1.250\n", properties={"Decimal Separator": ","})
    with pytest.raises(ContentError, match="set Decimal Separator"):
        run(COMPUTE, output.content, attributes=output.attributes)


def test_a_number_that_is_computed_beside_a_doubt_cant_be_read_a_thousand_times_larger(run):
    script = "@udf\ndef share(qty: int) -> float: return qty / 8"
    assert run(script, "amount;qty\n1.250;9\n")[0].text == "amount;qty;share\n1.250;9;1.1250\n"
    assert run(script, "amount;qty\n1.25;9\n")[0].text == "amount;qty;share\n1.25;9;1.125\n"
