"""A cast that asks for nulls gets a dirty column, unless it would misread the good values."""

import json

import pytest

from nifi_udf.core.errors import ContentError

HEAD = """import duckdb, pandas as pd, polars as pl
from pandas import to_numeric
COLUMNS = ["v"]
def cleaned(t): return pd.to_numeric(t.v, errors="coerce")
"""
PANDAS, POLARS, RELATION = "pd.DataFrame", "pl.DataFrame", "duckdb.DuckDBPyRelation"
NUMBERS = [
    (PANDAS, "pd.to_numeric(t.v, errors='coerce')"),
    (PANDAS, "t.assign(v=lambda rows: pd.to_numeric(rows['v'], errors='coerce'))"),
    (PANDAS, "[pd.to_numeric(t[name], errors='coerce') for name in ('v',)]"),
    (PANDAS, "t[COLUMNS].apply(pd.to_numeric, errors='coerce')"),
    (PANDAS, "t.v.apply(pd.to_numeric, errors='coerce')"),
    (PANDAS, "pd.to_numeric(arg=t.v, errors='coerce')"),
    (PANDAS, "cleaned(t)"),
    ("object", "cleaned(t.to_pandas())"),
]
DATES = [
    (PANDAS, "pd.to_datetime(t.v, format='%d/%m/%Y', errors='coerce').dt.month"),
    (PANDAS, "pd.to_datetime(t.v, dayfirst=True, errors='coerce').dt.month"),
]


def script(kind, expression, options=""):
    return f"{HEAD}@udtf({options})\ndef f(t: {kind}):\n    return {expression}"


def csv(values, separator=","):
    return f"id{separator}v\n" + "".join(f'{n}{separator}"{v}"\n' for n, v in enumerate(values))


def column(run, text, content, filename="in.csv"):
    (output,) = run(text, content, filename, {"Output Format": "JSON"})
    return [row["v"] for row in output.json()]


@pytest.mark.parametrize(("kind", "expression"), NUMBERS)
@pytest.mark.parametrize("options", ["", "partition_by='id'"])
def test_a_word_among_numbers_becomes_null(run, kind, expression, options):
    values = [10, "tbd", 2.5, 9]
    text, expected = script(kind, expression, options), [10, None, 2.5, 9]
    assert column(run, text, csv(values)) == expected
    rows = json.dumps([{"id": n, "v": v} for n, v in enumerate(values)])
    assert column(run, text, rows, "in.json") == expected


@pytest.mark.parametrize(("kind", "expression"), NUMBERS)
@pytest.mark.parametrize(
    "content",
    [
        csv(["1,200.50", "tbd", "3"]),
        csv(["$9", "tbd", "$3"]),
        csv(["1,5", "tbd", "3"], ";"),
        csv(["1.250", "tbd", "3"], ";"),
    ],
)
def test_numbers_that_the_library_would_misread_are_refused(run, kind, expression, content):
    with pytest.raises(ContentError, match=r"'v' has 'tbd'.*Input Schema"):
        run(script(kind, expression), content)


@pytest.mark.parametrize(("kind", "expression"), DATES)
@pytest.mark.parametrize(
    ("values", "months"),
    [
        (["03/04/2024", "31/02/2024", "25/12/2024"], [4, None, 12]),
        (["03/04/2024", "05/06/2024"], [4, 6]),
        (["03/04/2024", "25/12/2024"], [4, 12]),
    ],
)
def test_dates_are_read_in_the_order_that_the_cast_gives(run, kind, expression, values, months):
    assert column(run, script(kind, expression), csv(values)) == months


@pytest.mark.parametrize(("kind", "expression"), DATES)
@pytest.mark.parametrize("values", [["03/04/2024", "12/25/2024"], ["2024-03-04", "2024-12-25"]])
def test_dates_in_another_order_are_refused(run, kind, expression, values):
    with pytest.raises(ContentError, match="'v' has 'tbd'"):
        run(script(kind, expression), csv([*values, "tbd"]))


def test_iso_dates_need_no_format(run):
    text = script(PANDAS, "pd.to_datetime(t.v, errors='coerce').dt.day")
    assert column(run, text, csv(["2024-03-04", "2024-02-31", "2024-12-25"])) == [4, None, 25]


def test_times_with_an_offset_keep_their_day(run):
    content = csv(["2024-03-01T00:30:00+01:00", "tbd", "2024-03-02T00:30:00+01:00"])
    text = script(PANDAS, "pd.to_datetime(t.v, errors='coerce').dt.day")
    assert column(run, text, content) == [1, None, 2]


@pytest.mark.parametrize(
    ("kind", "expression"),
    [
        (POLARS, "t.select(pl.col('v').cast(pl.Float64, strict=False))"),
        (RELATION, "t.project('try_cast(v AS DOUBLE) AS v')"),
    ],
)
def test_other_libraries_get_the_text_once_it_is_declared(run, kind, expression):
    text, content = script(kind, expression), csv([10, "tbd", 9])
    with pytest.raises(ContentError, match=r"'v' has 'tbd'.*Input Schema"):
        run(text, content)
    (output,) = run(
        text, content, "in.csv", {"Input Schema": '{"v": "string"}', "Output Format": "JSON"}
    )
    assert [row["v"] for row in output.json()] == [10, None, 9]


@pytest.mark.parametrize("kind", [PANDAS, "object"])
@pytest.mark.parametrize(
    "use",
    ["t.v.max()", "t.v + t.v", "t.sort_values('v').id", "t.groupby('id').sum().v", "t.v > '5'"],
)
def test_pandas_can_use_the_column_only_through_its_cast(run, kind, use):
    frame = "t" if kind == PANDAS else "t.to_pandas()"
    text = script(kind, f"(lambda t: t.assign(early={use}, v=cleaned(t)))({frame})")
    with pytest.raises(ContentError, match=r"'v' has 'tbd'.*cast it before any other use"):
        run(text, csv([10, "tbd", 9]))


def test_after_its_cast_it_is_a_number(run):
    text = script(PANDAS, "t.assign(v=cleaned(t)).pipe(lambda t: t.v + t.v.max())")
    assert column(run, text, csv([10, "tbd", 9])) == [20, None, 19]


def test_a_rejected_row_keeps_its_text(run):
    (output,) = run(script(PANDAS, "t[cleaned(t).isna()]"), "id,v\n1,10\n2,tbd\n3,9\n")
    assert output.text == "id,v\n2,tbd\n"


def test_a_clean_column_keeps_its_type(run):
    assert column(run, script(PANDAS, "cleaned(t)"), csv(["1,200.50", "3"])) == [1200.5, 3]


@pytest.mark.parametrize(
    ("expression", "options"),
    [
        ("pd.to_numeric(t.v)", ""),
        ("to_numeric(t.v, errors='coerce')", ""),
        ("cleaned(t)", "order_by='v'"),
        ("pd.to_numeric(t.sort_values('v').id, errors='coerce')", ""),
    ],
)
def test_other_uses_are_still_refused(run, expression, options):
    with pytest.raises(ContentError, match="'v' has 'tbd'"):
        run(script(PANDAS, expression, options), csv([10, "tbd", 9]))
