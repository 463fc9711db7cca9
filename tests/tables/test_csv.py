"""The shape of a CSV file: its separator, header and rows, and what leaves as it came."""

import csv
import io

import pyarrow as pa
import pytest

from nifi_udf import ContentError, FlowFile, SkipThresholdExceededError, formats
from nifi_udf.formats.common import Options
from nifi_udf.formats.csv import arrow
from nifi_udf.formats.table import Table

ROWS = [{"id": 1, "name": "a, b"}, {"id": 2, "name": "c"}]
CSV = 'id,name\n1,"a, b"\n2,c\n'


@pytest.fixture(params=["by Python", "by splitting", "by Arrow's reader"])
def read(request, monkeypatch):
    if request.param != "by Python":
        monkeypatch.setattr(arrow, "TINY_BYTES", 0)
    if request.param == "by Arrow's reader":
        monkeypatch.setattr(arrow, "SMALL_BYTES", 0)

    def read_table(content, **options):
        table = Table(formats.CSV.read([FlowFile(content)], Options(**options)))
        return table.load(table.names)

    return read_table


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
        'id,name\n1,"a, b",\n2,c,\n',
        'id,name,\n1,"a, b"\n2,c\n',
        '"id","name"\n"1","a, b"\n"",""\n"2","c"\n',
        "id  ;name \n1;a, b\nid  ;name \n2;c\n",
        'id,name\n1,"a, b"\n\ufeffid,name\n2,c\nid,name\n',
        "Report\n" + CSV,
        "Report,\n,\n" + CSV,
        "Stock\nCounted on 2024-03-01\n\n" + CSV,
        "Stock, all shops\n\nid;name\n1;a, b\n2;c\n",
        CSV + "\x1a",
        f"```csv\n{CSV}```\n",
        CSV.rstrip() + "\x1a",
        "# made by Sam, on Monday\n#\n# units: kg; m, s, A\n\n" + CSV,
        '#version 2\n# a "quote\n' + CSV,
        '"# saved by Excel, again",\n# note,\n' + CSV,
        "# one\n" * 50 + CSV,
        ',Report,\n,id,name\n,1,"a, b"\n,2,c\n',
        "# made by hand\n" + CSV.replace("\n", "\r\n"),
    ],
)
def test_csv_as_people_save_it(read, content):
    assert read(content).to_pylist() == ROWS


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("Exported,2024-03-01\nBy,Sam\n\nid,item,qty\n1,bolt,4\n", "id item qty"),
        ("Exported,2024-03-01,\n,,\nid,item,qty\n1,bolt,4\n", "id item qty"),
        ("Names\n\nfirst,last\nAda,Byron\n", "first last"),
        ("Part,,Stock,\nid,item,qty,price\n1,bolt,4,2.5\n", "id item qty price"),
        ("country,2023,2024\nPeru,5,6\n", "country 2023 2024"),
        ("shop,2024-01-01,2024-01-02\nnorth,5,6\n", "shop 2024-01-01 2024-01-02"),
        ("# people\nfirst,last\nAda,Byron\n", "first last"),
        ("# parts, by size, in mm\n#id,name\n1,bolt\n", "#id name"),
        ("#,name\nA,bolt\n", "# name"),
        ("#,name\n#1,bolt\n#2,nut\n", "# name"),
        ("0,1,2\n5,6,7\n", "0 1 2"),
        (",qty\n0,4\n1,7\n", "column_1 qty"),
        ("item,,qty\nbolt,x,many\nnut,y,NA\n", "item column_2 qty"),
        ("qty,qty,qty_2\n1,2,3\n", "qty qty_3 qty_2"),
        ("item,qty\nbolt,NA\nnut,4\npin,5\n", "item qty"),
        ("tags\na;b\nc\nd\n", "tags"),
    ],
)
def test_the_header_is_found(read, content, names):
    assert read(content).schema.names == names.split()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Report\nfirst,last\nAda,Byron\n", "Line 1 has one name, 'Report'.*Header Line"),
        ("Report,May\nitem,qty\nbolt,4\nnut,7\n", "Line 1 may be a title.*Header Line"),
        ("item,weight\n,kg\nbolt,4\nnut,7\n", "Line 2 .* has units"),
        ("item,qty,price\n,-,$\nbolt,4,2.5\nnut,7,3\n", "Line 2 .* has units"),
        ("item,weight\nname,net\nbolt,4\nnut,7\n", "line 2 a second header"),
        ("From,A\nBy,Sam\n\nitem,qty\nbolt,4\nnut,7\n", "Line 1 may be a title, or line 4"),
        ("# by Sam, today\nfirst,last\nAda,Byron\n", "Line 1.* a comment or the header"),
        ("#ff0000,4\n#00ff00,5\nblue,6\n", "no header"),
        ("# a note\n" + CSV + "3", "Line 5 "),
        *((f"\ufeff{CSV}".encode(f"utf-32-{order}"), "is UTF-32") for order in ("le", "be")),
        ("1,bolt\n2,nut\n", "no header.*Header Line to 0"),
        ("bolt,2024-01-05\nnut,2024-01-06\n", "no header"),
        ("Ada,ada@example.com\nAl,al@example.com\n", "no header"),
        ("bolt,4.5\n", "no header"),
        (CSV + "3", "Line 4 .* 1 values, not 2"),
        ("id,name\n1,a\nx,y,z\n2,b\n", "Line 3 .* 3 values, not 2"),
        ('id,name\n1,"a\nb"\n\n3,c,\n4,d\n', "Line 5 .* 3 values"),
        (CSV + '3,"cut', "Line 4 .* quote"),
        (CSV + '3,"5 inch\n4,"d"\n', "Line 4 .* quote"),
        (CSV + '3,"a "b" c"\n', "Line 4 .* quote"),
        ('[{"a":1,"b":2}]', "set Input Format"),
        (CSV + "name,id\nd,3\n", "headers that differ"),
        (CSV + "id, name\n3, d\n", "headers that differ"),
        (CSV + "3,cu\0\0\0", "cut short by zero bytes"),
        ("a,b;c\n1,2;3\n", "set CSV Separator"),
        ("a\ncafé\n".encode("cp1252"), "Character Set"),
    ],
)
def test_a_refusal_names_the_cause(read, content, cause):
    with pytest.raises(ContentError, match=cause):
        read(content)


def test_header_line_settles_it(read):
    assert read("Report,May\n\n" + CSV, header_line=3).to_pylist() == ROWS
    assert read("1,a\n2,b\n", header_line=1).to_pylist() == [{"1": 2, "a": "b"}]
    assert read("1,a\n1,a\n", header_line=0).to_pylist() == [{"column_1": 1, "column_2": "a"}] * 2


def test_titled_files_end_to_end_are_refused(read):
    with pytest.raises(ContentError, match="end to end, with titles"):
        read(f"Report,\n{CSV}" * 2, header_line=2)


def test_a_name_that_the_function_knows_shows_the_header(read):
    assert read("item,Qty\nbolt,many\nnut,4\npin,7\n", expected=["qty"]).num_rows == 3


def test_only_the_very_same_line_is_the_header_again(read):
    assert read("from,to\nFrom,To\nfrom,to\nfrom,x\n")["to"].to_pylist() == ["To", "x"]
    assert read("word\nword\n").num_rows == 1


@pytest.mark.parametrize(
    ("rows", "values"),
    [
        ('1,5" pipe\n2,"x" \n', ['5" pipe', "x"]),
        ('1,"Best" shop\n', ['"Best" shop']),
        (
            '1,"pipe 12\\" wide"\n2,"say \\"hi\\""\n3,"C:\\"\n',
            ['pipe 12" wide', 'say "hi"', "C:\\"],
        ),
        ('1\t"Long" bolt\n2\t"a\nb"\n', ['"Long" bolt', "a\nb"]),
        ('1\t"long\n2\tnut\n3\t12"\n', ['"long', "nut", '12"']),
    ],
)
def test_quotes(read, rows, values):
    assert read(f"id{rows[1]}item\n{rows}")["item"].to_pylist() == values


def test_spaces_after_the_separator_go_unless_they_are_quoted(read):
    rows = read('a, b, c\n x,  "  y, z ",   w\n x, , ""\n').to_pylist()
    assert rows == [{"a": " x", "b": "  y, z ", "c": "w"}, {"a": " x", "b": None, "c": ""}]


@pytest.mark.parametrize("separator", " \x1f^\\]")
def test_a_chosen_separator(read, separator):
    content = 'id~name\n1~"a, b"\n2~c\n'.replace("~", separator)
    assert read(content, separator=separator).to_pylist() == ROWS


def records(output):
    return list(csv.DictReader(io.StringIO(output.text, newline="")))


@pytest.mark.parametrize(
    "script",
    [
        "f = scalar_udtf(lambda id: [(id,)], output_schema=N, on_error=[Skip(ContentError, %s)])",
        "f = udtf(lambda s: s.select(['id']), output_schema=N, on_error=[Skip(ContentError, %s)])",
    ],
    ids=["scalar_udtf", "udtf"],
)
def test_a_row_that_cannot_be_parsed_is_skipped_alone(run, script):
    script = f"N = pa.schema({{'id': 'int64'}})\n{script}"
    content = 'id,name\n1,a\n2,b,c\n3,"open\n4,d\n'
    result, skipped = run(script % "max_skip_count=2, max_skip_fraction=0.5", content)
    assert [row["id"] for row in records(result)] == ["1", "4"]
    assert [(row["__source_text"], row["__error_message"][:6]) for row in records(skipped)] == [
        ("2,b,c", "Line 3"),
        ('3,"open', "Line 4"),
    ]
    assert result.attributes["udf.skipped.count"] == "2"
    for limit in ("max_skip_count=1", "max_skip_fraction=0.4"):
        with pytest.raises(SkipThresholdExceededError):
            run(script % limit, content)


def test_a_row_of_units_is_set_aside_like_any_bad_row(run):
    script = """
        @udtf(output_schema=pa.schema({"qty": "int64"}), on_error=[Skip(ContentError)])
        def f(source): return source.select(["qty"])
    """
    result, skipped = run(script, "item,qty,price\n,[pcs],EUR\nbolt,4,2.5\nnut,7,3\n")
    assert (result.text, records(skipped)[0]["__source_text"]) == ("qty\n4\n7\n", ",[pcs],EUR")


TYPED = """
    TYPES = {"id": "int64", "price": "float64", "day": "date32", "at": pa.timestamp("us", "UTC")}
    f = udtf(lambda source: %s, output_schema=pa.schema(TYPES | {"note": "string"}))
"""
HEADER, *LINES = [
    "id,price,day,at,note",
    "+1,1.50,25/12/2023,2024-03-01T23:30:00-05:00,=1+1",
    '2,"1,200",1/2/2024,2024-03-02 01:00Z,x',
    "3,NA,4 Mar 2024,,y",
]


@pytest.mark.parametrize(
    ("result", "order"),
    [
        ("source.to_batches()", [0, 1, 2]),
        ("source.where('id <> 2')", [0, 2]),
        ("source.to_arrow().sort_by([('id', 'descending')])", [2, 1, 0]),
        ("pa.Table.from_pylist(source.to_list())", [0, 1, 2]),
    ],
)
def test_cells_that_a_udtf_passes_through_stay_as_they_were(run, result, order):
    (output,) = run(TYPED % result, "\n".join([HEADER, *LINES]))
    assert output.text.splitlines() == [HEADER, *(LINES[each] for each in order)]
    assert output.attributes["udf.escaped.count"] == "0"


def test_computed_and_declared_columns_are_written_plainly(run):
    doubled = "(t := source.to_arrow()).set_column(1, 'price', pc.multiply(t['price'], 2))"
    content, properties = "\n".join([HEADER, *LINES]), {"Input Schema": '{"day": "date"}'}
    (output,) = run(TYPED % doubled, content, properties=properties)
    assert [(row["price"], row["day"]) for row in records(output)] == [
        ("3", "2023-12-25"),
        ("2400", "2024-02-01"),
        ("", "2024-03-04"),
    ]


FORMULAS = ["=1+1", " =A1", "-1+1", "+A1", "@SUM(1)", "-2+3+cmd|' /C calc'!A0", '+IF(1,"a")']
HARMLESS = [
    "+15555550100",
    "+1 (555) 010-0100",
    "-5 kg",
    "@name",
    "-1.5",
    "-1e-5",
    "- a",
    "a=b",
    "=",
]


@pytest.mark.parametrize("times", [1, 10])
def test_formulas_that_we_write_are_escaped_and_counted(run, times):
    texts = (FORMULAS + HARMLESS) * times
    script = (
        f"f = scalar_udtf(lambda id: zip({texts}), output_schema=pa.schema({{'=a': 'string'}}))"
    )
    (output,) = run(script, "id,=b\n1,=B1\n")
    assert [row["'=a"] for row in records(output)] == [
        f"'{t}" if t in FORMULAS else t for t in texts
    ]
    assert {row["=b"] for row in records(output)} == {"=B1"}
    assert output.attributes["udf.escaped.count"] == str(1 + len(FORMULAS) * times)
    (output,) = run(script, "id\n1\n", properties={"Escape Formulas": "false"})
    assert [row["=a"] for row in records(output)] == texts


def test_formulas_from_another_format_are_escaped(run):
    script = "f = udtf(lambda source: source, output_schema=pa.schema({'a': 'string'}))"
    (output,) = run(script, '{"a": "=1+1"}', "in.json", {"Output Format": "CSV"})
    assert output.text == "a\n'=1+1\n"


def test_a_duration_is_written_as_it_is_read(read):
    table = pa.table({"took": pa.array([95_400_500_000, -1_000_000], pa.duration("us"))})
    content = b"".join(formats.CSV.write(table.schema, table.to_batches(), Options()))
    assert content == b"took\n26:30:00.5\n-0:00:01\n"
    assert read(content) == table
