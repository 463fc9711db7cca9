import io
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from nifi_udf import ContentError, FlowFile, formats
from nifi_udf.core.errors import LimitError
from nifi_udf.formats import origins
from nifi_udf.formats.common import Options
from nifi_udf.formats.json import blocks as json_blocks
from nifi_udf.formats.json import reading as json_reading
from nifi_udf.formats.json import rows as json_rows
from nifi_udf.formats.table import Table

MARK = """
@scalar_udtf(output_schema=pa.schema({"seen": "bool"}), on_error=POLICY)
def f(id): yield (True,)
"""
SAME = """
@udtf(output_schema=pa.schema(SCHEMA))
def f(source): return source.to_arrow().sort_by([("id", "descending")])
"""
FAILING, SKIPPING = MARK.replace("POLICY", "None"), MARK.replace("POLICY", "[Skip(ContentError)]")
ADDED = '{"__source_row_id":0,"__child_index":0,'


def read(content, **types):
    stored = formats.JSON.read([FlowFile(content)], Options(types=types))
    return (table := Table(stored, types)).load(table.names)


@pytest.mark.parametrize(
    "members",
    [
        '"id":1,"n":10,"x":1.10,"e":1E400,"big":12345678901234567890.123456789',
        '"id": 1, "path": [0, 4, "city"], "none": null, "empty": {}',
        '"id":1,"nan":NaN,"half":"\\ud83d","text":"\\u00e9 \\n{,"',
    ],
)
def test_what_a_scalar_function_does_not_touch_leaves_as_it_came(run, members):
    (output,) = run(FAILING, f"{{{members}}}\n", "a.jsonl")
    assert output.text == f'{ADDED}{members},"seen":true}}\n'


def test_a_declared_column_replaces_the_input_s(run):
    (output,) = run(FAILING, '{"seen": 1, "id": 1.0}\n{"x": NaN, "seen": 2}', "a.jsonl")
    assert [line.partition('index":0,')[2] for line in output.lines()] == [
        '"id":1.0,"seen":true}',
        '"x":NaN,"seen":true}',
    ]


@pytest.mark.parametrize("around", ["%s", "[%s]"])
def test_one_object_leaves_as_one_and_an_array_as_an_array(run, around):
    (output,) = run(FAILING, around % '{\r\n  "id": [\r\n    1\r\n  ]\r\n}', "a.json")
    assert output.text == around % f'{ADDED}"id": [1],"seen":true}}'


@pytest.mark.parametrize("copies", [1, 100])
def test_a_udtf_s_columns_leave_in_the_input_s_manner(run, copies):
    schema = """{"note": "string", "id": "int64", "n": "double", "at": pa.timestamp("us", "UTC"),
        "size": pa.struct({"w": "int64", "d": "int64"})}"""
    lines = [
        '{"id":2,"n":10,"at":"2024-03-01T23:30:00-05:00","size":{"w":2}}\n',
        '{"note":"a","id":1,"n":10.5,"at":null,"size":{"d":3}}\n',
    ]
    (output,) = run(SAME.replace("SCHEMA", schema), "".join(lines) * copies, "a.jsonl")
    assert output.text == lines[0] * copies + lines[1] * copies


ORDERS = [
    '{"id":1,"price":1.10,"at":"2024-03-01T23:30:00-05:00","qty":"2"}',
    '{"id":2,"price":1.1,"at":"2024-03-02T04:30:00Z","qty":"3"}',
    '{"id":3,"at":null,"qty":"4"}',
]
ORDER = '{"id": "int64", "price": "double", "at": pa.timestamp("us", "UTC"), "qty": "string"}'


@pytest.mark.parametrize("options", ["", "partition_by='id'", "order_by='qty'"])
@pytest.mark.parametrize(
    ("result", "changes"),
    [
        ("source.to_batches(1)", {}),
        ("source.to_pandas()", {}),
        ("source.where('id > 1').to_batches()", {ORDERS[0]: ""}),
        ("changed('id', pc.negate)", {'"id":': '"id":-'}),
        ("changed('price', lambda values: values.fill_null(0.5))", {"3,": '3,"price":0.5,'}),
        ("changed('price', lambda v: pc.multiply(v, 2))", {"1.10": "2.2", "1.1": "2.2"}),
    ],
)
def test_a_udtf_changes_only_what_it_touches(run, options, result, changes):
    script = f"""
        @udtf(output_schema=pa.schema({ORDER}), {options})
        def f(source):
            def changed(name, change):
                rows = source.to_arrow()
                return rows.set_column(rows.schema.names.index(name), name, change(rows[name]))
            return {result}
    """
    expected = content = "\n".join(ORDERS)
    for before, after in changes.items():
        expected = expected.replace(before, after)
    assert run(script, content, "a.jsonl")[0].text.split() == expected.split()


def test_another_kind_of_type_converts_a_udtf_s_column(run):
    schema = '{"id": "string", "n": "int64", "qty": "int64", "size": pa.struct({"w": "string"})}'
    content = '{"id":1,"n":10.0,"qty":"2","size":{"w":3}}'
    (output,) = run(SAME.replace("SCHEMA", schema), content, "a.json")
    assert output.text == '{"id":"1","n":10,"qty":2,"size":{"w":"3"}}'


def test_rows_in_their_order_leave_as_they_came_however_many(run, monkeypatch):
    monkeypatch.setattr(origins, "MAX_ROWS", 1)
    script = SAME.replace("SCHEMA", '{"id": "int64", "n": "double"}')
    lines = ['{"id":2,"n":1.10}', '{"id":1,"n":2.20}']
    assert run(script, "\n".join(lines), "a.jsonl")[0].text.split() == lines
    (output,) = run(script, "\n".join(lines[::-1]), "a.jsonl")
    assert output.text.split() == ['{"id":2,"n":1.1}', '{"id":1,"n":2.2}']


@pytest.mark.parametrize("count", [2000, 20_000])
def test_keys_that_differ_in_each_row_cost_no_more_than_the_rows(run, count):
    content = "".join(f'{{"id": 1, "scores": {{"user{n}": {n}}}}}\n' for n in range(count))
    assert run(FAILING, content, "a.jsonl")[0].size < 3 * len(content)
    assert read(content)["scores"].to_pylist()[-1] == [(f"user{count - 1}", count - 1)]
    assert read(content).nbytes < len(content)


def test_a_sparse_object_is_a_map():
    content = "".join(f'{{"scores": {{"user{n % 900}": {n}}}}}\n' for n in range(12_000))
    scores = read(content)["scores"]
    assert scores[901].as_py() == [("user1", 901)]
    assert scores.nbytes < len(content)


@pytest.mark.parametrize("row", ['{"id": 1, "k%d%d": 1}', '{"id": 1, "k%d": {"k%d": 1}}'])
def test_too_sparse_a_table_is_refused_only_if_its_columns_are_read(run, row):
    content = "\n".join(row % (n % 70, n // 70) for n in range(5000))
    with pytest.raises(LimitError, match=r"few keys in common.* input_columns"):
        read(content)
    assert run(FAILING, content, "a.jsonl")[0].attributes["record.count"] == "5000"


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        ('9 "100"', [9, 100]),
        ('"19.90" "5.00"', [19.9, 5.0]),
        ('"1.10" "1.2"', ["1.10", "1.2"]),
        ('"19.90" "5.5"', [19.9, 5.5]),
        ('"1.10" "1.2" "100"', [1.1, 1.2, 100.0]),
        ('"007" "8"', ["007", "8"]),
        ('7 "007"', ["7", "007"]),
        ('true "x" [1.50]', ["true", "x", "[1.50]"]),
        ('{"n":9} null {"n":"100"} {"n":"NA"}', [{"n": 9}, None, {"n": 100}, {"n": None}]),
        ('[9.5,"100"] null []', [[9.5, 100.0], None, []]),
        ("[12345678901234567.89,9]", [[Decimal("12345678901234567.89"), Decimal(9)]]),
        ("1.250 900", [1.25, 900.0]),
        ("0.10000000000000001", [0.1]),
        ("12345678901234567.89", [Decimal("12345678901234567.89")]),
        ('"a\\ud83d" "\\ud83d\\ude00" "\\\\ud83d"', ["a\ufffd", "😀", "\\ud83d"]),
    ],
)
def test_the_values_that_a_function_sees(texts, values):
    found = read("\n".join(f'{{"a": {each}}}' for each in texts.split()))["a"].to_pylist()
    assert [(each, type(each)) for each in found] == [(each, type(each)) for each in values]


@pytest.mark.parametrize("other", ['"x"', "true", "[1]", '{"b": 1}'])
@pytest.mark.parametrize("around", ["%s", "[%s]", '{"n": %s}'])
def test_numbers_beside_other_values_are_in_doubt_until_they_are_declared_text(other, around):
    content = "\n".join(f'{{"a": {around % each}}}' for each in ("9.10", other, other))
    with pytest.raises(ContentError, match=r"'a' has .* 2, beside numbers.*Input Schema"):
        str(read(content)["a"].to_pylist())
    assert read(content, a=pa.string())["a"][0].as_py() == (around % "9.10").replace(" ", "")


@pytest.mark.parametrize("other", ['"100"', '"x"'])
@pytest.mark.parametrize("schema", ["", "output_schema=pa.schema({'a': pa.list_(pa.string())})"])
def test_a_udtf_passes_on_nested_numbers_beside_text(run, other, schema):
    content = f'{{"a":[9.50,{other}]}}\n'
    script = f"@udtf({schema})\ndef f(source): return source.to_arrow()"
    assert json.loads(run(script, content, "a.jsonl")[0].text, parse_float=str)["a"][0] == "9.50"


def test_with_no_output_schema_a_quoted_number_stays_quoted_unless_it_is_computed(run):
    script = """
        @udtf
        def f(source):
            rows = source.to_arrow()
            return rows.set_column(2, "qty", pc.multiply(rows["qty"], 2))
    """
    content = '{"id":1,"zip":"12345","qty":"0"}\n{"id":2,"zip":"54321","qty":"3"}\n'
    assert run(script, content, "a.jsonl")[0].text == content.replace('"0"', "0").replace(
        '"3"', "6"
    )


def test_numbers_in_a_map_may_be_quoted():
    content = "".join(f'{{"a": {{"k{n}": {n}}}}}' for n in range(1001)) + '{"a": {"k": "7"}}{}'
    assert read(content)["a"].to_pylist()[-3:] == [[("k1000", 1000)], [("k", 7)], None]


@pytest.mark.parametrize("around", ["%s", "```json\n%s\n```\n", "// by hand\n# twice\n[%s,\n]"])
def test_what_people_add_to_json_is_left_out(run, around):
    row = '{"id": [1,], // the first\n "url": "a // b,}\\",]",}'
    (output,) = run(FAILING, around % row, "a.jsonl")
    assert output.text == f'{ADDED}"id": [1],"url": "a // b,}}\\",]","seen":true}}\n'


def test_a_ctrl_z_may_end_the_file():
    assert read('{"a": 1}\r\n\x1a').to_pylist() == [{"a": 1}]


def test_a_number_that_is_wanted_as_text_keeps_its_spelling(run):
    content = '{"id": 1.10}\n{"id": 3.0}'
    assert read(content, id=pa.string())["id"].to_pylist() == ["1.10", "3.0"]
    annotated = """
        @scalar_udtf(output_schema=pa.schema({"id": "string"}))
        def f(id: str): yield (id,)
    """
    (output,) = run(annotated, content, "a.jsonl")
    assert [json.loads(line)["id"] for line in output.lines()] == ["1.10", "3.0"]


def test_decimal_separator_is_for_quoted_numbers_alone(run):
    script = """
        from decimal import Decimal
        @scalar_udtf(output_schema=pa.schema({"sum": "double"}))
        def f(a: Decimal, b): yield (float(a) + b,)
    """
    content = '{"a": 1.125, "b": "1.200"}'
    with pytest.raises(ContentError, match="Decimal Separator"):
        run(script, content, "a.json")
    assert run(script, content, "a.json", {"Decimal Separator": ","})[0].json()["sum"] == 1201.125


AMOUNTS = """
@udtf(output_schema=pa.schema({"seen": "double"}))
def f(source): return pa.table({"seen": source.to_arrow()["amount"]})

@scalar_udtf(output_schema=pa.schema({"seen": "double"}))
def g(amount: float): yield (amount,)
"""


@pytest.mark.parametrize("function", "fg")
@pytest.mark.parametrize("filename", ["a.json", "a.xlsx"])
@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("1.250", ",", 1250),
        ("1,250", ",", 1.25),
        ("1,250", ".", 1250),
        ("9,90", "", 9.9),
        ("9.90", "", 9.9),
        ("1,250", "", None),
        ("1.250", "", None),
    ],
)
def test_text_among_numbers_has_its_own_separator(run, function, filename, text, mark, value):
    content = json.dumps([{"amount": 1.125}, {"amount": text}])
    if filename == "a.xlsx":
        with xlsxwriter.Workbook(file := io.BytesIO()) as book:
            book.add_worksheet().write_column(0, 0, ["amount", 1.125, text])
        content = file.getvalue()
    properties = {"Function": function, "Output Format": "JSON"}
    properties |= {"Decimal Separator": mark} if mark else {}
    if value is None:
        with pytest.raises(ContentError, match=f"'{text}' in .*Decimal Separator"):
            run(AMOUNTS, content, filename, properties)
    else:
        (output,) = run(AMOUNTS, content, filename, properties)
        assert [row["seen"] for row in output.json()] == [1.125, value]


@pytest.mark.parametrize("function", "fg")
def test_a_key_that_rows_spell_in_two_cases_is_in_doubt(run, function):
    content = '[{"id": 1, "amount": 12.5}, {"id": 2, "Amount": 9}]'
    with pytest.raises(ContentError, match="'amount' and others 'Amount'"):
        run(AMOUNTS, content, "a.json", {"Function": function})
    both = {"Function": function, "Input Schema": '{"amount": "double", "Amount": "double"}'}
    assert [row["seen"] for row in run(AMOUNTS, content, "a.json", both)[0].json()] == [12.5, None]
    (output,) = run(FAILING, content, "a.json", {"Output Format": "Parquet"})
    assert pq.read_table(output.open())["Amount"].to_pylist() == [None, 9]


def test_an_object_that_wraps_the_rows_is_explained(run):
    with pytest.raises(ContentError, match="If 'orders' holds the rows, put a MapUDF"):
        run(FAILING, '{"orders": [{"id": 1}], "count": 1}', "a.json")


@pytest.mark.parametrize("bad", ['{"id": ', '{"id": x}', "[INFO] started", "7", '{"id": "a'])
def test_a_bad_line_is_that_row_s_error(run, bad):
    content = f'{{"id": 1}}\n{bad}\n{{"id": 3}}\n{bad}'
    with pytest.raises(ContentError, match=r"Line 2 of 'a\.jsonl'.* is not a JSON object"):
        run(FAILING, content, "a.jsonl")
    output, skipped = run(SKIPPING, content, "a.jsonl")
    assert [json.loads(line)["id"] for line in output.lines()] == [1, 3]
    assert [json.loads(line)["__source_text"] for line in skipped.lines()] == [bad.strip()] * 2


@pytest.mark.parametrize("content", ['[{"id": x},\n{"id": 2}]', '{\n "id": x,\n "b":\n{"id": 2}}'])
def test_an_error_in_a_document_is_never_skipped(run, content):
    with pytest.raises(ContentError, match="not a JSON table at line"):
        run(SKIPPING, content, "a.json")


def test_quoted_values_that_are_only_passed_on_stay_text(run):
    content = '{"id": 1, "zip": "12345", "day": "2024-03-04", "total": 12345678901234567.89}'
    (output,) = run(FAILING, content, "a.json", {"Output Format": "Parquet"})
    (row,) = pq.read_table(output.open(), columns=["zip", "day", "total"]).to_pylist()
    assert list(row.values()) == ["12345", "2024-03-04", Decimal("12345678901234567.89")]


def test_empty_objects_can_be_written_as_parquet(run):
    (output,) = run(FAILING, '{"id": 1, "a": [{}]}', "a.json", {"Output Format": "Parquet"})
    assert pq.read_table(output.open())["a"].to_pylist() == [[[]]]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text('a"\n{é'),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)
RECORDS = st.lists(st.fixed_dictionaries({"a": VALUES}, optional={"b": VALUES}), min_size=1)


@given(RECORDS, st.integers(1, 9), st.booleans(), st.sampled_from([0, 1 << 20]))
def test_the_table_is_the_same_whichever_parser_reads_a_row(records, copies, as_array, kept):
    records = [each for each in records for _ in range(copies)]
    content = json.dumps(records, indent=1) if as_array else "\n".join(map(json.dumps, records))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_blocks, "parsed", lambda *_: None)
        expected = read(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "BLOCK", 64)
        patch.setattr(json_blocks, "SAMPLE", 16)
        patch.setattr(json_blocks, "FEW_BYTES", 0)
        patch.setattr(json_reading, "KEPT_BYTES", kept)
        assert read(content) == expected
    assert len(expected) == len(records)


@pytest.mark.parametrize("around", ["%s", "[%s]"])
@pytest.mark.parametrize(
    "last",
    [
        *['{"id":0,"n":1.5,"s":"x"}', '{"id":0,"n":null,"s":null}', '{"id":0,"n":2,"s":"x"}'],
        *['{"id":0,"s":"x","n":1.5}', '{"id":0,"n":1.50,"s":"\\u00e9"}', '{"id":0,"n":1.5}'],
        '{"id":0,"n":0.1234567890123456789,"s":"x"}',
    ],
)
def test_one_row_that_differs_from_many_leaves_as_it_came(run, around, last):
    rows = [*['{"id":1,"n":2.5,"s":"a b"}'] * 100, last]
    content = around % ("\n" if around == "%s" else ",").join(rows)
    script = SAME.replace("SCHEMA", repr({"id": "int64", "n": "double", "s": "string"}))
    if "1234" in last:
        assert read(content)["n"][-1].as_py() == json.loads(last, parse_float=Decimal)["n"]
    else:
        assert list(run(script, content, "a.jsonl")[0].lines()) == rows


@given(
    st.text(), st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False, allow_infinity=False)
)
def test_many_rows_are_written_as_few_are(text, integer, number):
    row = {text: text, "integer ": integer, "number ": number}
    for count in (2, 200):
        table = pa.Table.from_pylist([row | {text: '"'}] + [row] * count)[1:]
        written = formats.JSON.write(table.schema, table.to_batches(), Options())
        assert json.loads(b"".join(written)) == [row] * count
