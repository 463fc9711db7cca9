import io
import zipfile
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from nifi_udf import ContentError, FlowFile, formats
from nifi_udf.core.errors import LimitError, ResultError
from nifi_udf.core.members import members
from nifi_udf.formats.common import Options
from nifi_udf.formats.table import Table


def workbook(*sheets, edit=lambda book, sheet: None):
    """A cell may be a pair of a value and its number format."""
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        for index, rows in enumerate(sheets):
            sheet = book.add_worksheet(f"s{index}")
            for line, row in enumerate(rows):
                for column, cell in enumerate(row):
                    value, shown = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.write(line, column, value, book.add_format({"num_format": shown}))
        edit(book, sheet)
    return file.getvalue()


def replaced(content, *pairs):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            text = old.read(name).decode()
            for before, after in pairs:
                text = text.replace(before, after)
            new.writestr(name, text)
    return file.getvalue()


def read(content, **options):
    table = Table(formats.EXCEL.read([FlowFile(content)], Options(**options)))
    return table.load(table.names).to_pydict()


def write(table):
    return b"".join(formats.EXCEL.write(table.schema, table.to_batches(), Options()))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([3.0, 40], [3, 40]),
        ([1.25, 900], [1.25, 900.0]),
        (["1.10", "1.2"], ["1.10", "1.2"]),
        ([9, "100"], [9, 100]),
        (["007", None], ["007", None]),
        ([(501, "00000"), (90210, "00000")], ["00501", "90210"]),
        ([True, False], [True, False]),
        (["top\r\nshelf"], ["top\r\nshelf"]),
        ([(date(2024, 1, 2), "dd/mm/yy")], [date(2024, 1, 2)]),
        ([(datetime(2024, 1, 2, 3, 4), "dd/mm/yy hh:mm")], [datetime(2024, 1, 2, 3, 4)]),
        ([(timedelta(hours=26.5), "[h]:mm")], [timedelta(hours=26.5)]),
    ],
)
def test_cells(cells, values):
    found = read(workbook([[], ["id", "a"], *enumerate(cells)]))["a"]
    assert [(each, type(each)) for each in found] == [(each, type(each)) for each in values]


def test_an_error_is_null_among_numbers_and_itself_among_text():
    def edit(book, sheet):
        sheet.write_formula("A3", "=1/0", value="#DIV/0!")
        sheet.write_formula("B3", "=NA()", value="#N/A")

    found = read(workbook([["n", "name"], [9, "a"]], edit=edit))
    assert found == {"n": [9, None], "name": ["a", "#N/A"]}


def test_a_merged_cell_belongs_to_each_of_its_rows_and_a_title_to_none():
    def edit(book, sheet):
        sheet.merge_range("A1:B2", "Stock")
        sheet.merge_range("A4:A5", "north")

    found = read(workbook([[], [], ["shop", "qty"], [None, 4], [None, 6]], edit=edit))
    assert found == {"shop": ["north", "north"], "qty": [4, 6]}


@pytest.mark.parametrize("title", [["Stock"], [None, "Stock"], [None, None, "Stock"]])
@pytest.mark.parametrize("gap", [[], [[]]])
@pytest.mark.parametrize("left", [[None], [None] * 3])
def test_a_table_may_start_in_any_column_below_a_title(title, gap, left):
    rows = [left + row for row in (["item", "qty"], ["bolt", 4], ["nut", 7])]
    assert read(workbook([title, *gap, *rows])) == {"item": ["bolt", "nut"], "qty": [4, 7]}


def test_decimal_separator_is_for_text_cells_alone(run):
    script = """
        @scalar_udtf(output_schema=pa.schema({"sum": "double"}))
        def f(a, b): yield (a + b,)
    """
    content = workbook([["a", "b"], [1.125, "1.200"]])
    with pytest.raises(ContentError, match=r"'b' has '1\.200' in line 2.*Decimal Separator"):
        run(script, content, "a.xlsx")
    (output,) = run(script, content, "a.xlsx", {"Decimal Separator": ","})
    assert output.text.endswith(",1201.125\n")


def test_a_strict_workbook():
    main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    content = replaced(
        workbook([["day", "zip"], [(1, "yyyy-mm-dd"), (501, "00000")]]),
        (main, "http://purl.oclc.org/ooxml/spreadsheetml/main"),
        (links, "http://purl.oclc.org/ooxml/officeDocument/relationships"),
        ('"><v>1</v></c><c r="B2"', '" t="d"><v>2024-01-02T00:00:00</v></c><c r="B2"'),
    )
    assert read(content) == {"day": [date(2024, 1, 2)], "zip": ["00501"]}


def test_a_workbook_is_known_with_no_suffix():
    unnamed = FlowFile(workbook([["a"]]))
    assert formats.table_files(unnamed, None, members(unnamed))[0] is formats.EXCEL


def test_sheets():
    rows = [["a"], [1]]
    assert read(workbook([], rows)) == read(workbook([["x"]], rows), sheet="s1") == {"a": [1]}
    assert read(workbook([["Read me"], ["Counted by hand"]], rows)) == {"a": [1]}
    assert read(workbook([])) == {}
    assert read(workbook([["Report"], ["a"], [1]]), header_line=2) == {"a": [1]}
    assert read(workbook([[1, 2], [3, 4]]), header_line=0)["column_2"] == [2, 4]
    with pytest.raises(ContentError, match="set Excel Sheet to one of 's0', 's1'"):
        read(workbook(rows, rows))
    with pytest.raises(ContentError, match="no sheet 'x'; it has 's0'"):
        read(workbook(rows), sheet="x")


def test_what_would_lose_values_or_fill_memory_is_refused():
    with pytest.raises(ContentError, match="formula in B2 was never calculated"):
        read(replaced(workbook([["a", "b"], [1, "=A2*2"]]), ("</f><v>0</v>", "</f><v/>")))
    with pytest.raises(ContentError, match="end to end"):
        read(workbook([["a"], [1]]) * 2)
    with pytest.raises(ContentError, match="password"):
        read(b"\xd0\xcf\x11\xe0" + bytes(600))
    with pytest.raises(LimitError, match="XFD1048576"):
        read(workbook([["a"]], edit=lambda book, sheet: sheet.write("XFD1048576", 1)))


def test_a_value_is_written_as_a_cell_of_its_type_or_else_as_text():
    typed = [1, 1.5, True, "=A1", date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), time(1, 2)]
    as_text = {
        "9007199254740993": 2**53 + 1,
        "0.12345678901234567890": Decimal("0.12345678901234567890"),
        "1850-01-02": date(1850, 1, 2),
        "2024-01-02T00:00:00Z": datetime(2024, 1, 2, tzinfo=timezone.utc),
        '{"a":[1]}': {"a": [1]},
        "Infinity": float("inf"),
    }
    table = pa.table({f"c{n}": [each] for n, each in enumerate([*typed, *as_text.values()])})
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(write(table))).get_sheet_by_index(0)
    assert sheet.to_python() == [table.column_names, [*typed, *as_text]]
    with pytest.raises(ResultError, match="'a' in row 1"):
        write(pa.table({"a": ["x" * 40_000]}))


@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "id": st.integers(-(2**63) + 1, 2**63 - 1),
                "price": st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
                "day": st.dates(date(1800, 1, 1)),
                "note": st.text("a\r\n<&é_x0", max_size=9).map("n{}".format),
            }
        ),
        min_size=1,
        max_size=5,
    )
)
def test_values_survive_a_workbook(rows):
    table = pa.Table.from_pylist(rows)
    assert read(write(table)) == table.to_pydict()


def test_xlsxwriters_zeros_are_no_results():
    rows = [["a", "b"], [1, "=A2*2"], [0, "=A3*2"]]
    with pytest.raises(ContentError, match="formula in B2 was never calculated"):
        read(workbook(rows))
    given = workbook(rows, edit=lambda book, sheet: sheet.write_formula("B2", "=A2*2", None, 2))
    assert read(given)["b"] == [2, 0]
    saved = replaced(workbook([rows[0], [0, "=A2*2"]]), (' fullCalcOnLoad="1"', ""))
    assert read(saved)["b"] == [0]


def test_a_merged_amount_is_in_doubt_but_not_a_merged_order_number(run):
    def edit(book, sheet):
        sheet.merge_range("A2:A3", 1001)
        sheet.merge_range("C2:C3", 5)

    script = "@udtf\ndef f(rows: pa.Table): return pa.table({'sum': [pc.sum(rows[%r])]})"
    content = workbook([["order", "item", "fee"], [0, "x"], [0, "y"], [1, "z", 4]], edit=edit)
    assert run(script % "order", content, "a.xlsx")[0].text == "sum\n2003\n"
    with pytest.raises(ContentError, match="'fee' has one number for the merged cells C2:C3"):
        run(script % "fee", content, "a.xlsx")
    typed = {"Input Schema": '{"fee": "int64"}'}
    assert run(script % "fee", content, "a.xlsx", typed)[0].text == "sum\n14\n"
