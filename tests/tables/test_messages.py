"""A failure says where its cause is, and what would mend it."""

import pytest

from nifi_udf.core.errors import Failure
from tests.tables.test_members import zipped

SCRIPT = """
    from datetime import date
    from decimal import Decimal
    @scalar_udtf(output_schema=pa.schema({"result": pa.decimal128(38, 18)}))
    def f(%s):
        yield (%s,)
"""
TOTAL = SCRIPT % ("qty: int, price: Decimal", "qty * price")
YEAR = SCRIPT % ("day: date", "day.year")


@pytest.fixture
def message(run):
    def of(*arguments, **options):
        with pytest.raises(Exception, match=r".") as raised:
            run(*arguments, **options)
        return Failure.of(raised.value, (), "").message

    return of


@pytest.mark.parametrize("properties", [{}, {"Output Format": "JSON"}, {"Workers": "2"}])
def test_a_row_s_error_gives_its_line_and_its_empty_cells(message, properties):
    content = 'Sales\n\nsku,qty,price\n007,1,2\n\n"a\nb",1,2\n008,1,\n'
    assert message(TOTAL, content, properties=properties).endswith(
        "'NoneType' ('price' came as None, for an empty cell) (in line 8)"
    )


def test_the_line_is_found_in_any_block_and_any_member(message):
    content = "qty,price,note\n" + f"1,2,{'x' * 500}\n" * 3000 + "1,,x\n"
    assert message(TOTAL, content).endswith("(in line 3,002)")
    files = [("a.csv", "qty,price\n1,2\n"), ("b.csv", "qty,price\n1,2\nx,2\n")]
    assert message(TOTAL, zipped(files), "in.zip").endswith("(in line 3 of 'b.csv')")
    assert message(TOTAL, '[{"qty": 1, "price": 2}, {"qty": 1}]', "in.json").endswith("(in row 2)")


def test_a_value_that_doesn_t_fit_input_schema_has_its_line(message):
    content, schema = "day,n\n2024-01-01,1\n2024-01-01,x\n2024-01-01,2\n", '{"n": "int64"}'
    assert message(YEAR, content, properties={"Input Schema": schema}).endswith("(in line 3)")


def test_only_the_function_s_columns_are_blamed(message):
    script, content = SCRIPT % ("qty", "qty + 1"), "sku,qty\n007,01\n"
    found = message(script, content, properties={"Output Format": "JSON"})
    assert "'qty' is text" in found
    assert "sku" not in found


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("25.03.2024 14:30", "has the time of day 14:30:00; annotate it as datetime"),
        ("4 marca 2024", "name is unknown"),
        ("45355", "count of days"),
        ("2024|03|04", "set Date Format"),
    ],
)
def test_a_date_that_can_t_be_read(message, text, advice):
    assert advice in message(YEAR, f"day;n\n{text};1\n")


@pytest.mark.parametrize("result", ["n / Decimal('1.19')", "1e-20"])
def test_too_many_decimals(message, result):
    assert "round(value, 2)" in message(SCRIPT % ("n: Decimal", result), "n\n9.90\n")


def test_a_header_that_may_be_a_title(message):
    content = "Report;Sales\nCreated;01.06.2024\n\nbranch;price;qty\nA;5;1\n"
    assert "set Header Line" in message(TOTAL, content)
    assert "Header Line" not in message(TOTAL, '{"a": 1}', "in.json")
