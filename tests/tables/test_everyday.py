"""Everyday functions on everyday files, each with the result that its author expects."""

import json

import pytest

from nifi_udf.core.errors import ContentError

HEAD = "import pandas as pd\nfrom datetime import *\nfrom decimal import Decimal\n"


def frame(result, options=""):
    return f"{HEAD}@udtf({options})\ndef f(df: pd.DataFrame):\n    return {result}"


def column(signature, result):
    return f"{HEAD}@udf\ndef {signature}:\n    return {result}"


def added(outputs, name):
    return [json.loads(line)[name] for line in outputs[0].text.splitlines()]


@pytest.mark.parametrize("properties", [{}, {"Escape Formulas": "false"}])
def test_a_row_function_gets_the_object_that_its_row_holds(run, properties):
    held = [{"a": 1, "b": None}, {"c": [{"p": 1}, {"q": 2}], "a": 1.5}, {"b": False}, {"b": "x"}]
    content = "\n".join(json.dumps({"o": each}) for each in held)
    outputs = run(column("seen(o: dict) -> str", "repr(o)"), content, "in.jsonl", properties)
    assert added(outputs, "seen") == list(map(repr, held))


@pytest.mark.parametrize(
    "script",
    [
        frame("df.assign(seen=df.o.apply(lambda o: ''.join(o)))"),
        frame("df.assign(seen=[''.join(o) for o in df[df.id > 0].o])"),
        frame("df.assign(seen=df.apply(lambda row: ''.join(row.o), axis=1))"),
        "@udtf\ndef f(s): return pa.table({'seen': [''.join(r['o']) for r in s.to_list()]})",
    ],
)
def test_a_table_function_gets_objects_with_their_own_keys(run, script):
    content = '{"id":1,"o":{"a":1}}\n{"id":2,"o":{"b":"x"}}\n'
    assert added(run(script, content, "in.jsonl"), "seen") == ["a", "b"]


def test_a_key_that_no_row_has_is_none_for_an_optional_parameter(run):
    script = column("seen(a: int, day: date | None) -> str", "repr(day)")
    assert added(run(script, '{"a":1}', "in.jsonl"), "seen") == ["None"]


COUNT = "df.groupby('k', as_index=False).n.count()"
STORES = "store,n\n101,1\n102,2\n102,4\n103,3\n"


@pytest.mark.parametrize(
    ("result", "content", "expected"),
    [
        (COUNT, "k,n\na,100%\nb,10%\n", "k,n\na,1\nb,1\n"),
        (COUNT, "k,n\na,$2\nb,$1\nb,$9\n", "k,n\na,1\nb,2\n"),
        ("df[df.n > 1]", "k,n\na,$2\nb,$1\nb,$9\n", "k,n\na,$2\nb,$9\n"),
        ("df.groupby(df.store.values).n.sum()", STORES, "index,n\n101,1\n102,6\n103,3\n"),
        ("df.groupby(df.store.values - 101).n.sum()", STORES, "index,n\n0,1\n1,6\n2,3\n"),
        ("df.groupby(df.store.values)[['n']].sum()", STORES, "index,n\n101,1\n102,6\n103,3\n"),
        ("df[df.n != 4].n", STORES, "n\n1\n2\n3\n"),
        ("df[df.n != 4]", STORES, "store,n\n101,1\n102,2\n103,3\n"),
        (
            "df.pivot_table(index='store', values='n', aggfunc='sum', margins=True)",
            STORES,
            "store,n\n101,1\n102,6\n103,3\nAll,10\n",
        ),
        ("df.describe()[:2]", "d\n2024-01-01\n2024-01-03\n", "index,d\ncount,2\nmean,2024-01-02\n"),
        ("df[df.n < 0]", "day,n\n03/04/2024,1\n", "day,n\n"),
        ("df.assign(m=df.n * 3)", "k;n\na;1,50\n", 'k,n,m\na,"1,50","4,5"\n'),
    ],
)
def test_a_frame_leaves_as_its_author_means_it(run, result, content, expected):
    assert run(frame(result), content)[0].text == expected


@pytest.mark.parametrize(
    ("content", "properties", "expected"),
    [
        ("Price,Qty,Net\n2,2,99\n", {}, "Price,Qty,Net\n2,2,4\n"),
        ("price;qty\n1,125;2\n", {"Decimal Separator": ","}, "price;qty;net\n1,125;2;2,250\n"),
        ("price;qty\n10,50;1\n", {}, "price;qty;net\n10,50;1;10,50\n"),
        ("price|qty\n10.50|1\n", {}, "price|qty|net\n10.50|1|10.50\n"),
        ('price,qty\n"10,50",1\n', {}, 'price,qty,net\n"10,50",1,"10,50"\n'),
    ],
)
def test_a_column_fits_the_file_that_it_joins(run, content, properties, expected):
    script = column("net(price: Decimal, qty: int) -> Decimal", "price * qty")
    assert run(script, content, properties=properties)[0].text == expected


def test_rows_that_dont_fit_input_schema_are_skipped(run):
    content = "id,day,n\n1,25/03/2024,1.5\n2,04/03/2024,tbd\n3,31/02/2024,3\n4,05/03/2024,4\n"
    properties = {"Input Schema": '{"n": "double", "day": "date"}'}
    good, skipped = run(frame("df", "on_error=[Skip(ContentError)]"), content, "in.csv", properties)
    assert good.text == "id,day,n\n1,2024-03-25,1.5\n4,2024-03-05,4\n"
    rows = [line.split(",")[:4] for line in skipped.text.splitlines()[1:]]
    assert rows == [["2", "04/03/2024", "tbd", ""], ["3", "31/02/2024", "3", ""]]
    with pytest.raises(ContentError, match="tbd"):
        run(frame("df"), content.replace("31/02", "21/02"), "in.csv", properties)


def test_rows_keep_their_ids_and_lines_beside_those_that_dont_fit(run):
    script = """
        @scalar_udtf(output_schema=pa.schema({"m": pa.int64()}), on_error=[Skip(%s)])
        def f(n):
            yield (6 // n,)
    """
    content, properties = "k,n\na,x\nb,0\nc,x\nd,2\n", {"Input Schema": '{"n": "int64"}'}
    good, skipped = run(script % "", content, "in.csv", properties)
    assert good.text.splitlines()[1:] == ["1,0,d,2,3"]
    rows = [line.split(",")[:3] for line in skipped.text.splitlines()[1:]]
    assert rows == [["a", "x", ""], ["b", "0", "0"], ["c", "x", ""]]
    with pytest.raises(ZeroDivisionError) as caught:
        run(script % "ContentError", content, "in.csv", properties)
    assert "line 3" in f"{caught.value} {vars(caught.value)}"


@pytest.mark.parametrize(
    ("script", "content", "message"),
    [
        (frame("df.d.dt.month"), "id,d\n1,\n", "No row has a value for 'd'"),
        (frame("{df.id}"), "id;n\n1;1.000\n", "'Series'\\)?$"),
        (column("x(n: pd.Series) -> float", "n * 2"), "id,n\n1,02\n", "column 'n' is text"),
        (column("x(d: date) -> int", "1"), "id,d\n1,2024-01-31 10:00:00\n", "as datetime"),
        (column("x(t: time) -> int", "1"), "id,t\n1,0930\n", "'0930' is no time of day"),
    ],
)
def test_an_error_names_its_cause(run, script, content, message):
    with pytest.raises(Exception, match=message):
        run(script, content)
