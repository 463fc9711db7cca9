"""Zero-padded numbers are text, which no sum or product may turn into another number."""

import pytest

CONTENT = "shop,amount,other,qty\nA,0100,01,2\nA,0250,02,3\nB,0007,03,4\nA,0001,04,1\n"
NUMBER, TEXT = (f"output_schema=pa.schema({{'v': '{kind}'}})" for kind in ("double", "string"))


def whole(expression, options=NUMBER, annotation=""):
    return f"""
        import pandas as pd
        @udtf({options})
        def f(source{annotation}):
            df = source if {bool(annotation)} else source.to_pandas()
            return pd.DataFrame({{"v": {expression}}}).reset_index(drop=True)
    """


def each(expression, options=NUMBER, parameters="amount, other, qty"):
    return f"@scalar_udtf({options})\ndef f({parameters}): yield ({expression},)"


def values(run, script, **options):
    return [line.split(",")[-1] for line in run(script, CONTENT, **options)[0].text.split()[1:]]


SUM = "df.groupby('shop')['amount'].sum()"


@pytest.mark.parametrize(
    "script",
    [
        whole(SUM),
        whole(SUM, options=""),
        whole(SUM, annotation=": pd.DataFrame"),
        whole(SUM + "[:1]"),
        whole(SUM + ".astype(float)"),
        whole("[float(df['amount'].sum())]"),
        whole("df['amount'].cumsum()"),
        whole("df['amount'] * df['qty']"),
        whole("df['amount'] + df['other']"),
        whole("[row['amount'] * 2 for row in source.to_list()]"),
        each("qty * amount"),
        each("amount + other"),
        each("int(amount + other)"),
    ],
)
def test_arithmetic_on_codes_fails(run, script):
    with pytest.raises(Exception, match=r"'amount' is text, so a sum .* Input Schema"):
        run(script, CONTENT)


def test_a_type_makes_them_numbers(run):
    assert values(run, whole(SUM), properties={"Input Schema": '{"amount": "int"}'}) == ["351", "7"]
    assert values(run, each("qty * amount", parameters="amount: int, qty"))[0] == "200"


@pytest.mark.parametrize(
    ("script", "first"),
    [
        (whole("df.groupby('shop').sum()['qty']"), "6"),
        (whole("df['amount'].astype(int)"), "100"),
        (whole("df['amount'].str[:2] + '-' + df['other']", TEXT), "01-01"),
        (whole("df['amount'] + df['other']", TEXT), "010001"),
        (whole("df.merge(df, on='amount').sort_values('amount')['amount']", TEXT), "0001"),
        (each("amount + other", TEXT), "010001"),
        (each("amount", TEXT), "0100"),
        (each("int(amount) + 1"), "101"),
    ],
)
def test_they_are_text_in_every_other_way(run, script, first):
    assert values(run, script)[0] == first
