import io
import json
import tarfile
import zipfile
from datetime import date, datetime, time, timezone
from decimal import Decimal

import fastavro
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nifi_udf import ContentError, FlowFile, formats
from nifi_udf.core.errors import LimitError, ResultError
from nifi_udf.core.flowfile_stream import member_header
from nifi_udf.formats import csv_blocks
from nifi_udf.formats import json as json_format
from nifi_udf.formats.common import Options
from nifi_udf.formats.table import Table

ROWS = [{"id": 1, "name": "a, b"}, {"id": 2, "name": "c"}]
CSV = 'id,name\n1,"a, b"\n2,c\n'
WRITABLE = [each for each in formats.FORMATS.values() if each not in (formats.EXCEL, formats.LANCE)]
BINARY = [formats.PARQUET, formats.ARROW, formats.AVRO]
by_name = {"ids": lambda each: each.name}


def read(content, filename="in.csv", date_format="", **options):
    given, files = formats.table_files(FlowFile(content, {"filename": filename}), None)
    table = Table(given.read(files, Options(**options)), date_format=date_format)
    return table.load(table.names)


def write(format, table, **options):
    return b"".join(format.write(table.schema, table.to_batches(), Options(**options)))


def name_for(format):
    return f"in{format.suffixes[0]}"


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for index, rows in enumerate(sheets):
        sheet = book.create_sheet(f"s{index}")
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.rstrip(),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        "id;name\n1;a, b\n2;c\n",
        "id; name\n1; a, b\n2; c\n",
        '"id", "name"\n1, "a, b"\n"2", c\n',
        "id\tname\n1\ta, b\n2\tc\n",
        "sep=|\nid|name\n1|a, b\n2|c\n",
        '\n,\n id , name\n\n1,"a, b"\n,\n  \n2,c\n,\n',
        'id,name,\n1,"a, b",\n2,c,\n',
        '"id","name"\n"1","a, b"\n"",""\n"2","c"\n',
        "id  ;name \n1;a, b\nid  ;name \n2;c\n",
        "id;name\n1;a, b\n;\nid;name\n2;c\n",
        'id,name\n1,"a, b"\n\ufeff"id",name\n2,c\nID,NAME\n',
    ],
)
def test_csv_as_people_save_it(content):
    assert read(content).to_pylist() == ROWS


@pytest.mark.parametrize(
    ("content", "filename", "cause"),
    [
        ("Report\n" + CSV, "a.csv", "set Header Line"),
        ("Report,\n" + CSV, "a.csv", "set Header Line"),
        (CSV + "3", "a.csv", "Row 3 .* 1 values, not 2"),
        (CSV + '3,"cut', "a.csv", "never closes, in or after row 3"),
        (CSV + '3,"5 inch\n4,"d"\n', "a.csv", "follows a closing quote, near '\"5 inch"),
        (CSV + '3,"Best" shop\n', "a.csv", "follows a closing quote"),
        (CSV + r'3,"a \"b\" c"', "a.csv", "follows a closing quote"),
        ('[{"a":1,"b":2}]', "a.csv", "set Input Format"),
        (CSV + "name,id\nd,3\n", "a.csv", "different orders"),
        (CSV + "id, name\n3, d\n", "a.csv", "spaces after the separator in only some"),
        ("id,qty,note\n1,2,a\nID,qty,notes\n", "a.csv", "different columns"),
        ("id,qty,note\n1,2,a\nkey,qty,note\n", "a.csv", "different columns"),
        (CSV + "3,cu\0\0\0", "a.csv", "cut short by zero bytes"),
        ("a,b;c\n1,2;3\n", "a.csv", "set CSV Separator"),
        ("a,a\n1,2\n", "a.csv", "Several columns are named 'a'"),
        (CSV.encode("utf-16"), "a.csv", "not UTF-8"),
        ("a\ncafé\n".encode("cp1252"), "a.csv", "not UTF-8.* after .*caf'"),
        ('[{"a": 1}, {"a"', "a.json", "cut short"),
        ('[{"a": 1}', "a.json", "cut short"),
        ('{"a": 1}\n{"a": x}', "a.jsonl", "line 2"),
        ("[1, 2]", "a.json", "Expecting an object"),
        (CSV, "a.txt", "set Input Format"),
        (CSV, "a.xls", "save it as .xlsx"),
        (CSV, "a.csv.gz", "CompressContent"),
        (CSV, "a.xlsx", "not an Excel workbook"),
    ],
)
def test_a_refusal_names_the_cause(content, filename, cause):
    with pytest.raises(ContentError, match=cause):
        read(content, filename)


@pytest.mark.parametrize(
    ("content", "filename"),
    [
        (",".join(map(str, range(10_001))), "a.csv"),
        (json.dumps(dict.fromkeys(range(10_001))), "a.json"),
        ('{"a":' * 40 + "1" + "}" * 40, "a.json"),
        ('{"a":' * 100_000, "a.json"),
    ],
    ids=range(4),
)
def test_limits_on_columns_and_nesting(content, filename):
    with pytest.raises(LimitError):
        read(content, filename)


@pytest.mark.parametrize("number", ["1E+400", "-1E-400"])
def test_a_json_number_that_no_float_holds_is_text(number):
    assert read(f'{{"a": {number}, "b": 0e400}}', "a.json").to_pylist() == [{"a": number, "b": 0}]


def test_a_column_that_parquet_cannot_hold_is_named():
    with pytest.raises(ResultError, match=r"'tags'.*another Output Format"):
        write(formats.PARQUET, read('{"tags": {}}', "a.json"))


def test_spaces_after_the_separator_go_unless_they_are_quoted():
    rows = read('a, b, c\n x,  "  y, z ",   w\n x, , ""\n').to_pylist()
    assert rows == [{"a": " x", "b": "  y, z ", "c": "w"}, {"a": " x", "b": None, "c": ""}]


def test_a_row_may_share_some_names_with_the_header():
    rows = read("name,type,note\nname,text,type\nid,type,x\n")
    assert rows["name"].to_pylist() == ["name", "id"]
    assert read("name,a,b\nx,a,b\n").num_rows == 1


def test_titled_files_end_to_end_are_refused():
    with pytest.raises(ContentError, match="end to end, with titles"):
        read(f"Report,\n{CSV}" * 2, header_line=2)


def test_header_line_passes_over_a_title():
    assert read("Report\nof May\n" + CSV, header_line=3).to_pylist() == ROWS


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        ("1 -2", [1, -2]),
        ("1 2.5 inf", [1.0, 2.5, float("inf")]),
        ("true FALSE", [True, False]),
        ("2024-02-29", [date(2024, 2, 29)]),
        ("2024-02-29 2024-02-29T10:00", [datetime(2024, 2, 29), datetime(2024, 2, 29, 10)]),
        ("2024-02-29T10:00:00Z", [datetime(2024, 2, 29, 10, tzinfo=timezone.utc)]),
        *((each, each.split()) for each in ("1 007", "1 NA", "1 " + "9" * 20, "1 +49", "1 0x1F")),
        *((each, each.split()) for each in ("2023-02-29", "01/02/2024", "0." + "123" * 7)),
        ("1.5E3 1e-07", [1500.0, 1e-07]),
        ("12E3 7E1", ["12E3", "7E1"]),
    ],
)
def test_a_text_column_gets_a_type_only_if_no_value_suffers(texts, values):
    found = read("\n".join(["a", *texts.split()]))["a"].to_pylist()
    assert [(each, type(each)) for each in found] == [(each, type(each)) for each in values]


def test_quotes_that_are_harmless():
    assert read('a,b\n5" pipe,"x" \n').to_pylist() == [{"a": '5" pipe', "b": "x "}]
    assert read('a, b\n"x, ""y""", "z"\n').to_pylist() == [{"a": 'x, "y"', "b": "z"}]


@pytest.mark.parametrize("separator", " \x1f^\\]")
def test_a_chosen_separator(separator):
    content = 'id~name\n1~"a, b"\n2~c\n'.replace("~", separator)
    assert read(content, separator=separator).to_pylist() == ROWS


def test_date_format():
    assert read("a\n01/02/2024\n", date_format="%d/%m/%Y")["a"][0].as_py() == date(2024, 2, 1)


def test_a_type_may_change_after_a_million_rows():
    table = read("a,b\n" + "1,1\n" * 1_000_001 + "x,1.5\n")
    assert table.take([0, 1_000_001]).to_pydict() == {"a": ["1", "x"], "b": [1.0, 1.5]}


def test_json_values_keep_their_digits_when_types_change_late():
    last = '{"a":"x","b":12345678901234567890123,"c":"2024-01-01","d":{"e":[1.5]}}'
    table = read('{"a":1,"b":1,"d":{"e":[]}}\n' * 9000 + last, "a.jsonl")
    lines = write(formats.JSON_LINES, table).decode().splitlines()
    assert (lines[0], lines[-1]) == (
        '{"a":"1","b":1,"d":{"e":[]},"c":null}',
        '{"a":"x","b":12345678901234567890123,"d":{"e":[1.5]},"c":"2024-01-01"}',
    )


CELL = st.none() | st.text('x ,;"\r\né', max_size=6)


@given(st.lists(st.tuples(st.text('x,"\n', max_size=4), CELL).filter(any), min_size=1, max_size=30))
def test_text_survives_wherever_the_blocks_end(rows):
    table = pa.table(list(zip(*rows, strict=True)), pa.schema({"a": "string", "b": "string"}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_blocks, "BLOCK_BYTES", 16)
        patch.setattr(json_format, "CHUNK", 16)
        for format in (formats.CSV, formats.JSON):
            stored = format.read([FlowFile(write(format, table))], Options(separator=","))
            found = [row for batch in stored.read(["a", "b"]) for row in batch.to_pylist()]
            assert found == table.to_pylist()


RICH = pa.Table.from_pylist(
    [
        {
            "day": date(2024, 2, 29),
            "at": datetime(2024, 2, 29, 10, 0, 0, 5000, timezone.utc),
            "time": time(1, 2, 3),
            "price": Decimal("1.50"),
            "raw": b"\xff",
            "nested": {"list": [1, None]},
        },
        {},
    ]
)


@pytest.mark.parametrize("format", BINARY, **by_name)
def test_typed_formats_keep_types_and_an_empty_table_s_schema(format):
    assert read(write(format, RICH), name_for(format)).to_pylist() == RICH.to_pylist()
    assert read(write(format, RICH[:0]), name_for(format)).schema == RICH.schema


def test_text_formats_spell_rich_types():
    assert write(formats.CSV, RICH[:1]).splitlines()[1] == (
        b'2024-02-29,2024-02-29T10:00:00.005Z,01:02:03,1.50,/w==,"{""list"":[1,null]}"'
    )
    assert write(formats.JSON, RICH[:1]) == (
        b'[{"day":"2024-02-29","at":"2024-02-29T10:00:00.005Z","time":"01:02:03","price":1.50,'
        b'"raw":"/w==","nested":{"list":[1,null]}}]'
    )


def test_csv_spells_a_small_decimal_in_full():
    table = pa.table({"a": [Decimal(0), Decimal("1e-8")]})
    assert write(formats.CSV, table) == b"a\n0.00000000\n0.00000001\n"


@pytest.mark.parametrize("content", ["a\n1\nNA\n", "a\nNA\n1\n"])
def test_the_value_that_made_a_column_text_is_known(content):
    table = Table(formats.CSV.read([FlowFile(content)], Options()))
    table.load(["a"])
    assert table.spoilers() == {"a": "NA"}


def test_avro_choices_enums_and_maps():
    kinds = {
        "choice": ["int", "string"],
        "suit": {"type": "enum", "name": "Suit", "symbols": ["A"]},
        "again": "Suit",
        "key": {"type": "string", "logicalType": "uuid"},
        "map": {"type": "map", "values": "long"},
    }
    fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
    file, row = io.BytesIO(), {"choice": 1, "suit": "A", "again": "A", "map": {"k": 2}}
    row["key"] = "5d2c1f0e-8a43-4b7e-9c1d-0f6e7a8b9c0d"
    fastavro.writer(file, {"type": "record", "name": "r", "fields": fields}, [row], "snappy")
    again = write(formats.AVRO, read(file.getvalue(), "a.avro"))
    assert list(fastavro.reader(io.BytesIO(again))) == [row | {"choice": "1"}]


@pytest.mark.parametrize("format", BINARY, **by_name)
def test_binary_files_cut_short_or_end_to_end_are_refused(format):
    content = write(format, pa.Table.from_pylist(ROWS))
    for size in (0, 3, len(content) // 2, len(content) - 1):
        with pytest.raises(ContentError, match="cut short"):
            read(content[:size], name_for(format))
    with pytest.raises(ContentError, match="end to end"):
        read(content * 2, name_for(format))


@pytest.mark.parametrize("format", [formats.CSV, formats.JSON, formats.JSON_LINES], **by_name)
def test_text_files_end_to_end_are_one_table(format):
    content = write(format, pa.Table.from_pylist(ROWS))
    assert read(content * 2, name_for(format)).to_pylist() == ROWS * 2


@pytest.mark.parametrize("format", WRITABLE, **by_name)
def test_a_merged_flowfile_is_one_table(format):
    first, second = pa.table({"a": [1], "b": ["x"]}), pa.table({"b": ["y"], "a": [2.5]})
    files = {f"{n}{name_for(format)}": write(format, t) for n, t in enumerate([first, second])}
    files |= {"_SUCCESS": b"", "._SUCCESS.crc": b"crc", ".0.crc": b"crc"}
    stream = b"".join(member_header({"filename": n}, len(c)) + c for n, c in files.items())
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as one, tarfile.open(fileobj=tarred, mode="w") as other:
        for name, content in files.items():
            one.writestr(name, content)
            (entry := tarfile.TarInfo(name)).size = len(content)
            other.addfile(entry, io.BytesIO(content))
    for merged in (stream, zipped.getvalue(), tarred.getvalue()):
        assert read(merged, "merged").to_pydict() == {"a": [1, 2.5], "b": ["x", "y"]}


def test_excel():
    rows = [[], ["id", "code", "day"], [1, "007", date(2024, 1, 2)], [], [2]]
    expected = {"id": [1, 2], "code": ["007", None], "day": [date(2024, 1, 2), None]}
    assert read(workbook(rows), "no suffix").to_pydict() == expected
    assert read(workbook([["x"]], rows), "a.xlsx", sheet="s1").to_pydict() == expected
    with pytest.raises(ContentError, match="set Excel Sheet to one of 's0', 's1'"):
        read(workbook(rows, rows), "a.xlsx")
    with pytest.raises(ContentError, match="Header Line"):
        read(workbook([["Report"], *rows]), "a.xlsx")


def test_excel_keeps_the_zeros_that_it_shows():
    book = openpyxl.load_workbook(io.BytesIO(workbook([["zip", "n"], [501, 7], [90210]])))
    for name, shown in {"A2": "00000", "A3": "00000", "B2": "0.00", "B3": "0.00"}.items():
        book["s0"][name].number_format = shown
    book.save(file := io.BytesIO())
    assert read(file.getvalue(), "a.xlsx").to_pydict() == {
        "zip": ["00501", "90210"],
        "n": [7, None],
    }


def test_excel_that_would_lose_values_is_refused():
    with pytest.raises(ContentError, match="formula in B2 was never calculated"):
        read(workbook([["a", "b"], [1, "=A2*2"]]), "a.xlsx")
    with pytest.raises(ContentError, match="end to end"):
        read(workbook([["a"], [1]]) * 2, "a.xlsx")


def test_formulas_are_escaped_on_request():
    table = pa.table({"=a": ["=1+1", "@x", "-1.5", "-1+1", "a=b"]})
    escaped = write(formats.CSV, table, escape_formulas=True)
    assert escaped.split() == [b"'=a", b"'=1+1", b"'@x", b"-1.5", b"'-1+1", b"a=b"]
    assert b"'" not in write(formats.CSV, table)
