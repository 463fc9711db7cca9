"""Column functions: what they take, what they give, and what they leave alone."""

import io
import itertools
import json
import subprocess
import sys
from datetime import datetime, timezone
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nifi_udf import udf
from nifi_udf.core.errors import (
    ContentError,
    LimitError,
    ResultError,
    ScriptError,
    SkipThresholdExceededError,
)
from nifi_udf.kinds.tables import rows as steps

IMPORTS = """
import asyncio, enum, typing, pydantic
from datetime import date, datetime
from decimal import Decimal
"""
PRICES = """
@udf
def gross(amount: Decimal, vat: Decimal) -> Decimal:
    return amount + vat

@udf
def vat(amount: Decimal, rate: Decimal = Decimal("0.2")) -> Decimal:
    return amount * rate
"""
PARQUET = {"Output Format": "Parquet"}


@pytest.fixture(params=[{}, {"Index Cells": "1"}], ids=["with the shortcut", "without"])
def outputs(run, request):
    def run_script(script, content, filename="in.csv", properties=()):
        return run(IMPORTS + script, content, filename, request.param | dict(properties))

    return run_script


@pytest.fixture
def text(outputs):
    def only_output(*args, **kwargs):
        (output,) = outputs(*args, **kwargs)
        return output.text

    return only_output


def table_of(output):
    return pq.read_table(io.BytesIO(output.content))


def test_the_decorator_gives_the_same_function():
    def double(x: int) -> int:
        return 2 * x

    assert udf(double) is double
    assert udf(data_type=pa.int8())(double)(2) == 4


@pytest.mark.parametrize(
    "options",
    [{"data_type": int}, {"input_columns": "x"}, {"batch_size": 0}, {"num_gpus": -1}],
    ids=lambda options: next(iter(options)),
)
def test_a_wrong_option_is_refused_at_once(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        udf(**options)


def test_all_functions_apply_in_the_order_of_their_dependencies(text):
    given = "id,Amount,note\n007,10.50,1.10\n008,,x\n"
    assert (
        text(PRICES, given) == "id,Amount,note,vat,gross\n007,10.50,1.10,2.100,12.600\n008,,x,,\n"
    )


def test_function_names_the_columns_to_add(text):
    given = "id,amount\n1,10\n"
    assert text(PRICES, given, properties={"Function": "gross"}) == "id,amount,gross\n1,10,12.0\n"
    both = text(PRICES, given, properties={"Function": "gross, vat"})
    assert both == "id,amount,vat,gross\n1,10,2.0,12.0\n"


def test_a_private_function_only_serves_the_others(text):
    assert text(PRICES.replace("vat", "_vat"), "id,amount\n1,5\n") == "id,amount,gross\n1,5,6.0\n"


def test_a_default_stands_for_a_missing_column_or_value_and_a_property_for_both(text):
    given, only = "amount,rate\n10,0.1\n10,\n", {"Function": "vat"}
    assert text(PRICES, given, properties=only) == "amount,rate,vat\n10,0.1,1.0\n10,,2.0\n"
    fixed = text(PRICES, given, properties=only | {"rate": "0.5"})
    assert fixed == "amount,rate,vat\n10,0.1,5.0\n10,,5.0\n"


def test_only_an_optional_parameter_gets_a_null(text):
    script = """
@udf
def plain(a) -> str: return repr(a)
@udf
def typed(a: int) -> str: return repr(a)
@udf
def optional(a: int | None) -> str: return repr(a)
"""
    assert text(script, "a,b\n1,x\n,y\n") == "a,b,plain,typed,optional\n1,x,1,1,1\n,y,,,None\n"


@pytest.mark.parametrize(
    ("filename", "given", "expected"),
    [
        ("in.csv", "id,Name,n\n1, ann ,1.0\n2,,2\n", "id,Name,n,size\n1,ANN,1.0,3\n2,,2,\n"),
        (
            "in.jsonl",
            '{"id":1.10,"Name":" ann ","n":{"b":1,"a":null}}\n{"id":2}\n',
            '{"id":1.10,"Name":"ANN","n":{"b":1,"a":null},"size":3}\n{"id":2,"size":null}\n',
        ),
    ],
)
def test_a_function_replaces_the_column_of_its_name_in_its_place(text, filename, given, expected):
    script = """
@udf
def size(name: str) -> int: return len(name)
@udf
def name(name: str) -> str: return name.strip().upper()
"""
    assert text(script, given, filename) == expected


def test_only_a_computed_formula_is_escaped(outputs):
    script = "@udf\ndef link(b: str) -> str: return '=' + b"
    (output,) = outputs(script, "a,b\n=A1,B2\n")
    assert output.text == "a,b,link\n=A1,B2,'=B2\n"
    assert output.attributes["udf.escaped.count"] == "1"


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("in.csv", "a,b\n1,2\n", "a,b,year,age\n1,2,2024,2023\n"),
        ("in.json", '{"a":1}', '{"a":1,"year":2024,"age":2023}'),
    ],
)
def test_a_folder_s_column_can_be_taken(text, name, given, expected):
    script = "@udf\ndef age(year: int, a: int) -> int: return year - a"
    assert text(script, given, f"year=2024/{name}") == expected


def test_json_keeps_its_text_and_a_decimal_its_digits(text):
    given = '{\n  "tags": [1.0, "a"],\n  "amount": 10.50\n}'
    expected = '{"tags": [1.0, "a"],"amount": 10.50,"vat":2.100,"gross":12.600}'
    assert text(PRICES, given, "in.json") == expected
    converted = text(PRICES, "id,amount\n1,5\n2,\n", properties={"Output Format": "JSON"})
    assert converted == (
        '[{"id":1,"amount":5,"vat":1.0,"gross":6.0},{"id":2,"amount":null,"vat":null,"gross":null}]'
    )


def test_avro_keeps_its_fields(outputs):
    kind = {"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["a"]}}
    fields = [{"name": "n", "type": "int"}, {"name": "name", "type": "string"}, kind]
    schema = {"type": "record", "name": "sale", "fields": fields}
    fastavro.writer(file := io.BytesIO(), schema, [{"n": 2, "name": "x", "kind": "a"}])
    script = """
@udf
def twice(n: int) -> int: return 2 * n
@udf
def name(name: str) -> str: return name.upper()
"""
    reader = fastavro.reader(outputs(script, file.getvalue(), "in.avro")[0].open())
    assert [[*row.items()] for row in reader] == [
        [("n", 2), ("name", "X"), ("kind", "a"), ("twice", 4)]
    ]
    assert reader.writer_schema["fields"][::2] == fields[::2]


def test_two_functions_read_one_column_each_in_its_own_way(text):
    script = """
@udf
def exact(x: Decimal) -> str: return repr(x)
@udf
def rough(x: float) -> str: return repr(x)
@udf
def found(x) -> str: return repr(x)
"""
    found = json.loads(text(script, '{"x": 1.10}', "in.json"))
    assert found == {"x": 1.1, "exact": "Decimal('1.10')", "rough": "1.1", "found": "1.1"}


def test_the_annotation_or_else_the_values_give_the_type(outputs):
    script = """
class Place(typing.NamedTuple):
    city: str
class Size(enum.Enum):
    SMALL = "s"
@udf
def exact(n: Decimal) -> Decimal: return n / 4
@udf
def whole(n: int) -> float: return n
@udf(data_type=pa.int8(), field_metadata={"unit": "kg"})
def narrow(n): return n
@udf
def place(n) -> Place: return Place("Oslo")
@udf
def size(n) -> Size: return Size.SMALL
@udf
def zoned(at: datetime) -> datetime: return at
@udf
def untyped(n): return [n]
"""
    (output,) = outputs(script, "n,at\n1,2024-03-04T10:00:00+01:00\n", properties=PARQUET)
    found = table_of(output).drop_columns(["n", "at"])
    assert list(found.to_pylist()[0].values()) == [
        *(Decimal("0.25"), 1.0, 1, {"city": "Oslo"}, "s"),
        *(datetime(2024, 3, 4, 9, tzinfo=timezone.utc), [1]),
    ]
    assert found.schema.types[:3] == [pa.decimal128(38, 18), pa.float64(), pa.int8()]
    assert found.schema.field("narrow").metadata == {b"unit": b"kg"}


def test_the_first_value_gives_an_unstated_type_wherever_it_lies(outputs, monkeypatch):
    monkeypatch.setattr(steps, "ROWS_PER_STEP", 2)
    script = "@udf\ndef late(n: int): return [None, None, None, 1.5, 2, 'x'][n]"
    given = "n\n0\n1\n2\n3\n4\n"
    (output,) = outputs(script, given, properties=PARQUET)
    assert table_of(output)["late"].to_pylist() == [None, None, None, 1.5, 2]
    with pytest.raises(ResultError, match=r"late can't be double.*annotate its result"):
        outputs(script, given + "0\n5\n", properties=PARQUET)


@pytest.mark.parametrize(
    ("kind", "value", "properties", "message"),
    [
        ("int", "1.7", {}, "can't be int64"),
        ("int", "2**70", {}, "can't be int64"),
        ("str", "'\\ud83d'", {}, "can't be string"),
        ("Decimal", "Decimal('NaN')", {}, "not finite"),
        ("Decimal", "Decimal(1) / 3", PARQUET, "round it"),
    ],
)
def test_a_result_that_would_change_fails_the_input(outputs, kind, value, properties, message):
    script = f"@udf(on_error=[Skip()])\ndef out(a) -> {kind}: return {value}"
    with pytest.raises(ResultError, match=f"A result of out .*{message}"):
        outputs(script, "a,b\n1,2\n", properties=properties)


def test_a_parameter_can_be_a_model_an_array_or_a_nested_field(text):
    script = """
import numpy
class Address(pydantic.BaseModel):
    city: str
@udf
def city(address: Address) -> str: return address.city
@udf(input_columns=["address.scores"])
def best(scores: numpy.ndarray) -> int: return scores.max()
@udf(data_type=pa.struct({"low": pa.int8(), "high": pa.int8()}))
def _span(best): return 0, best
@udf(input_columns=["_span.high"])
def high(value: int) -> int: return value
"""
    found = json.loads(text(script, '{"address":{"city":"Oslo","scores":[1,7]}}', "in.json"))
    assert (found["city"], found["best"], found["high"]) == ("Oslo", 7, 7)
    with pytest.raises(ContentError, match="'address' is not a valid Address: city"):
        text(script, '{"address":{"scores":[1]}}', "in.json")


@pytest.mark.parametrize(
    ("annotation", "body"),
    [
        ("pa.Array", "pc.multiply(a, factor)"),
        ("pa.ChunkedArray", "pc.multiply(a, factor)"),
        ("pandas.Series", "a * factor"),
        ("polars.Series", "a * factor"),
        ("pa.Array", "[x and x * factor for x in a.to_pylist()]"),
        ("pa.RecordBatch", "pc.multiply(a['a'], factor)"),
    ],
)
def test_arrays_and_series_make_it_vectorised(text, annotation, body):
    script = f"""
import pandas, polars
@udf
def out(a: {annotation}, factor: int = 2) -> {annotation}:
    return {body}
@udf
def after(out: int) -> int: return out + 1
"""
    given = '{"a":9007199254740993}\n{"a":null}\n'
    assert text(script, given, "in.jsonl", {"factor": "3"}) == (
        '{"a":9007199254740993,"out":27021597764222979,"after":27021597764222980}\n'
        '{"a":null,"out":null,"after":null}\n'
    )


def test_a_vectorised_function_gets_at_most_its_batch_size(text):
    script = "@udf(batch_size=2)\ndef size(a: pa.Array) -> int: return [len(a)] * len(a)"
    assert text(script, "a,b\n1,x\n2,y\n3,z\n") == "a,b,size\n1,x,2\n2,y,2\n3,z,1\n"


@pytest.mark.parametrize("by_row", [False, True])
def test_a_vectorised_function_gets_all_rows_of_a_large_file(outputs, by_row, monkeypatch):
    monkeypatch.setattr("nifi_udf.formats.csv.blocks.BLOCK_BYTES", 4096)
    monkeypatch.setattr("nifi_udf.formats.overflow.MEMORY_BYTES", 10_000)
    script = "@udf\ndef running(a: pa.Array) -> int: return pc.cumulative_sum(a)\n"
    if by_row:
        script += "@udf(on_error=[Skip(ZeroDivisionError)])\n"
        script += "def a(a: int) -> int: return a + 0 // (a % 700)"
    found = outputs(script, "a,b\n" + "".join(f"{n},x{n}\n" for n in range(3000)))[0].text
    left = [n for n in range(3000) if n % 700 or not by_row]
    sums = itertools.accumulate(left)
    assert found.split()[1:] == [f"{n},x{n},{each}" for n, each in zip(left, sums, strict=True)]


@pytest.mark.parametrize(
    ("annotation", "content"),
    [
        (": int", "price;qty\n10,50;2.000\n"),
        (": int", "price,qty\n10.5,2.000\n3,15\n"),
        (": int", '{"qty": "2.000"}'),
        (": pa.Int64Array", "price,qty\n1,2.000\n"),
        (": float", 'price,qty\n"10,50",2.000\n'),
        ("", 'price,qty\n"10,50",2.000\n'),
    ],
)
def test_a_point_before_three_digits_is_not_guessed(text, annotation, content):
    script = f"@udf\ndef seen(qty{annotation}) -> int: return qty"
    name, as_json = "in.json" if "{" in content else "in.csv", {"Output Format": "JSON"}
    with pytest.raises(ContentError, match=r"may be 2\.000 or 2000; set Decimal Separator"):
        text(script, content, name)
    for mark, value in {".": 2, ",": 2000}.items():
        found = text(script, content, name, as_json | {"Decimal Separator": mark})
        assert f'"seen":{value}}}' in found


def test_what_only_one_whole_number_fits_is_read(text):
    script = "@udf\ndef seen(qty: int) -> int: return qty"
    assert text(script, 'a,qty\nx,"2,000"\n') == 'a,qty,seen\nx,"2,000",2000\n'
    assert text(script, "a,qty\nx,2.0\n") == "a,qty,seen\nx,2.0,2\n"
    assert text(script, '{"qty":2.000}', "in.json") == '{"qty":2.000,"seen":2}'


@pytest.mark.parametrize(
    "items", [[1, 2], [1, None], [0.5, 2.0], [0.5, None], [True, False], ["a", None], ["07", "08"]]
)
def test_a_series_is_as_a_frames_column_and_can_be_changed(items):
    pandas = pytest.importorskip("nifi_udf.formats.frames.pandas")
    values = pa.array(items)
    found, expected = pandas.series("a", values), pandas.from_arrow(pa.table({"a": values}))["a"]
    pandas.pd.testing.assert_series_equal(found, expected)
    found[1] = items[0]
    assert (found.tolist(), values.to_pylist()) == ([items[0]] * 2, items)


def test_infinity_survives_json(text):
    script = "@udf\ndef big(a: float) -> float: return a * 1e308"
    written = text(script, '[{"a":-9},{"a":0}]', "in.json")
    assert written == '[{"a":-9,"big":"-Infinity"},{"a":0,"big":0.0}]'
    again = text("@udf\ndef low(big) -> bool: return big < -1e308", written, "in.json")
    assert [row["low"] for row in json.loads(again)] == [True, False]


def test_past_the_limit_of_one_call_it_takes_a_batch_size(run, monkeypatch):
    monkeypatch.setattr("nifi_udf.kinds.tables.columns.table.MAX_CALL_BYTES", 10)
    script, given = "@udf{}\ndef c(a: pa.Array) -> int: return a", "a;b\n1;x\n2;y\n"
    with pytest.raises(LimitError, match="give each vectorised function a batch_size"):
        run(script.format(""), given)
    assert run(script.format("(batch_size=9)"), given)[0].text == "a;b;c\n1;x;1\n2;y;2\n"


def test_a_column_with_no_value_gives_nulls_to_a_vectorised_function(text):
    script = "@udf\ndef loud(a: pa.Array) -> str: return pc.utf8_upper(a)"
    assert text(script, '{"a":null}', "in.json") == '{"a":null,"loud":null}'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a[1:]", "gave 1 values for 2 rows"),
        ("a.sum()", "a value for each row"),
        ("a.sort_values()", "index is in another order"),
    ],
)
def test_a_vectorised_result_must_match_the_rows(text, body, message):
    with pytest.raises(ResultError, match=message):
        text(f"import pandas\n@udf\ndef out(a: pandas.Series): return {body}", "a,b\n2,x\n1,y\n")


@pytest.mark.parametrize(
    "half",
    [
        "def half(n: int) -> int: return 12 // n",
        "async def half(n: int) -> int: return 12 // n",
        "def half(n: pa.Int64Array) -> int: return [12 // x for x in n.to_pylist()]",
    ],
)
def test_a_skipped_row_reaches_no_later_function(outputs, half):
    script = f"""
@udf(on_error=[Skip(ZeroDivisionError, ContentError, max_skip_count=2)])
{half}
@udf(on_error=[Skip(ZeroDivisionError, max_skip_count=2)])
def again(half: int) -> int: return 12 // half
"""
    given = "n,b\n0,a\n13,b\n4,c\nmany,d\n14,e\n"
    output, skipped = outputs(script, given)
    assert output.text == "n,b,half,again\n4,c,3,4\n"
    assert output.attributes["udf.skipped.count"] == "4"
    assert [line.split(",")[:4] for line in skipped.text.splitlines()[1:]] == [
        ["0", "a", "0", "ZeroDivisionError"],
        ["13", "b", "1", "ZeroDivisionError"],
        ["many", "d", "3", "ContentError"],
        ["14", "e", "4", "ZeroDivisionError"],
    ]
    with pytest.raises(SkipThresholdExceededError):
        outputs(script, given + "15,f\n")


def test_an_error_gives_its_line_and_a_row_is_retried_only_as_often_as_asked(outputs):
    script = """
calls = []
@udf(on_error=[Retry(OSError, delay=0)])
def out(n: int) -> int:
    calls.append(n)
    if n == 2:
        raise OSError(calls)
    return n
"""
    with pytest.raises(OSError, match=r"\[1, 2, 2, 2\]") as raised:
        outputs(script, "n,b\n1,a\n2,b\n3,c\n")
    assert raised.value.__notes__ == ["in line 3"]


def test_async_rows_overlap_up_to_concurrent_calls(text):
    script = """
running, together = set(), asyncio.Event()
@udf
async def most(n: int) -> int:
    running.add(n)
    if len(running) == 3:
        together.set()
    await asyncio.wait_for(together.wait(), 60)
    seen = len(running)
    await asyncio.sleep(0.01)
    running.remove(n)
    return seen
"""
    given = "n,b\n" + "".join(f"{n},x\n" for n in range(12))
    lines = text(script, given, properties={"Concurrent Calls": "3"}).splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == list(map(str, range(12)))
    assert max(line.split(",")[2] for line in lines) == "3"


def test_geneva_s_classes_and_options(load, text):
    script = """
import geneva

@geneva.udf(data_type=pa.int32(), input_columns=["a"], version="2", checkpoint_size=8, task_size=9)
class Scaled:
    def __init__(self, factor: int):
        self.factor = factor
    def __call__(self, value: int) -> int:
        return value * self.factor

def clean(value: str) -> str: return value.strip()
first = geneva.udf(clean, input_columns=["a"])
second = geneva.udf(clean, input_columns=["b"])
"""
    given = "a,b\n2, x\n"
    assert (
        text(script, given, properties={"factor": "5"}) == "a,b,Scaled,first,second\n2, x,10,2,x\n"
    )
    made = script + "twice, thrice = Scaled(2), Scaled(factor=3)"
    assert text(made, given) == "a,b,first,second,twice,thrice\n2, x,2,x,4,6\n"
    assert load(made, {"Function": "twice"}).version == "2"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("@udf\ndef a(b): return b\n@udf\ndef b(a): return a", "take each other: a → b → a"),
        ("@udf\ndef a(x): x + 1", "never returns a value"),
        ("@udf(input_columns=['x', 'y'])\ndef a(x): return x", "more columns than"),
        ("@udf\ndef a(x: pa.Array, k: int): return x", "no value for 'k'"),
        (
            "@udf\ndef a(x, key: pydantic.SecretStr): return x",
            "no value for 'key'; set the property",
        ),
        (
            "@udf\ndef a(x): return x\n@udtf(output_schema=pa.schema({'x': 'int8'}))\ndef b(s): 1",
            "several functions",
        ),
    ],
)
def test_a_wrong_script_is_invalid(load, script, message):
    with pytest.raises(ScriptError, match=message):
        load(IMPORTS + script)


def test_a_missing_column_is_named(text):
    with pytest.raises(ContentError, match="no column 'amount'; it has 'a', 'b'"):
        text(PRICES, "a,b\n1,2\n")


@pytest.mark.parametrize(
    ("filename", "given", "expected"),
    [("in.csv", "id,amount\n", "id,amount,vat,gross\n"), ("in.json", "[]", "[]")],
)
def test_a_table_with_no_rows_stays_so(text, filename, given, expected):
    assert text(PRICES, given, filename) == expected


def test_rows_with_no_keys_are_not_lost(text):
    with pytest.raises(ContentError, match="rows are all empty"):
        text(PRICES, "{}", "in.json")


def test_the_result_cache_keeps_a_decimal_s_digits(run, tmp_path, capsys):
    script = IMPORTS + "@udf\ndef half(a: Decimal) -> Decimal: print('called'); return a / 2"
    for calls in (2, 0):
        (output,) = run(
            script, '{"a":1.10}\n{"a":3}', "in.jsonl", {"Result Cache Folder": str(tmp_path)}
        )
        assert output.text == '{"a":1.10,"half":0.55}\n{"a":3,"half":1.5}\n'
        assert capsys.readouterr().out.count("called") == calls


def test_a_node_of_ray_s_needs_no_more_packages_than_the_manual_lists():
    code = "import sys, nifi_udf.kinds.tables.kind; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"msgspec", "diskcache"}.isdisjoint(loaded)
