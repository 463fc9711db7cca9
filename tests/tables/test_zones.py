"""A time with an offset keeps its day and hour in every library, or its use is refused."""

import contextlib
import io
import json
from datetime import datetime, timezone

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nifi_udf.core.errors import ContentError, ResultError
from nifi_udf.kinds.tables import partitions
from nifi_udf.scripts.loading import Script

HEAD = "import duckdb, pandas as pd, polars as pl\nfrom datetime import date, datetime\n"
RELATION = "duckdb.DuckDBPyRelation"
SQL = "duckdb.sql(\"SELECT strftime(seen, '%d %H') AS v FROM t\")"
CLOCKS = [
    ("pd.DataFrame", "t.seen.dt.strftime('%d %H')"),
    ("pl.DataFrame", "t['seen'].dt.strftime('%d %H')"),
    ("pa.Table", "pa.table({'v': pc.strftime(t['seen'], '%d %H')})"),
    ("object", "pa.table({'v': [row['seen'].strftime('%d %H') for row in t.to_list()]})"),
    ("object", "t.to_pandas().seen.dt.strftime('%d %H')"),
    ("object", SQL),
    ("object", f"(pa.table({SQL}) for t in map(pa.table, t.to_batches()))"),
    ("pd.DataFrame", SQL),
    (RELATION, SQL),
]
ONE_ZONE = [
    ("2024-03-01T00:30:00+01:00", "2024-07-01T23:30:00+01:00"),
    ("2024-03-01T00:30:00.5+05:30", "2024-07-01T23:30:00+05:30"),
    ("2024-03-01T00:30:00+01:00", "2024-07-01T23:30:00+02:00"),
    ("2024-03-01T00:30:00Z", "2024-07-01T23:30:00+01:00"),
    ("1 Mar 2024 00:30 EST", "1 Jul 2024 23:30 EDT"),
]
MIXED = "id,seen\n1,2024-03-01T23:30:00-05:00\n2,2024-03-02T01:00:00+02:00\n3,\n"
SPRING = "seen\n2024-03-31T01:30:00+01:00\n2024-03-31T03:30:00+02:00\n"
TWO = "seen,utc\n2024-03-01T00:30:00+01:00,2024-03-01T23:30:00Z\n"


def script(kind, expression, options=""):
    return f"{HEAD}@udtf({options})\ndef f(t: {kind}):\n    return {expression}"


def rows(outputs):
    return outputs[0].text.splitlines()[1:]


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(("kind", "expression"), CLOCKS)
@pytest.mark.parametrize("times", ONE_ZONE, ids=str)
def test_a_time_keeps_its_day_and_hour(run, kind, expression, times):
    assert rows(run(script(kind, expression), "\n".join(["seen", *times]))) == ["01 00", "01 23"]


@pytest.mark.parametrize("times", ONE_ZONE, ids=str)
@pytest.mark.parametrize(
    "function",
    [
        "def v(seen: datetime) -> str: return seen.strftime('%d %H')",
        "def v(seen) -> str: return seen.strftime('%d %H')",
        "def v(seen: pd.Series) -> str: return seen.dt.strftime('%d %H')",
    ],
)
def test_a_column_function_agrees(run, function, times):
    outputs = run(f"{HEAD}@udf\n{function}", "\n".join(["seen", *times]))
    assert [row[-5:] for row in rows(outputs)] == ["01 00", "01 23"]


@pytest.mark.parametrize("kind", ["pd.DataFrame", "pl.DataFrame", "pa.Table", RELATION])
@pytest.mark.parametrize(
    "content", [MIXED, TWO, *("\n".join(["seen", *each, ""]) for each in ONE_ZONE)]
)
def test_times_are_passed_on_as_they_came(run, kind, content):
    assert run(script(kind, "t"), content)[0].text == content


@pytest.mark.parametrize(
    ("kind", "times"),
    [
        ("object", "[row['seen'] for row in t.to_list()]"),
        ("object", "[row['seen'] for batch in t.to_batches() for row in batch.to_pylist()]"),
        ("pd.DataFrame", "t.seen"),
        ("pa.Table", "t['seen'].to_pylist()"),
        ("pa.Table", "[each.as_py() for each in pc.min_max(t['seen']).values()]"),
        ("pl.DataFrame", "[row[0] for row in t.rows()]"),
        ("pl.DataFrame", "[row['seen'] for row in t.iter_rows(named=True)]"),
        ("pl.DataFrame", "[t.row(0)[0], t.row(1)[0]]"),
        ("pl.DataFrame", "[t['seen'][0], t.item(1, 0)]"),
        ("pl.DataFrame", "[t['seen'].min(), t['seen'].max()]"),
        ("pl.DataFrame", "t['seen']"),
        ("pl.DataFrame", "t['seen'].implode().to_list()[0]"),
    ],
)
def test_a_difference_across_summer_time_is_the_time_that_passed(run, kind, times):
    seconds = f"pa.table({{'s': [(max({times}) - min({times})).seconds]}})"
    assert rows(run(script(kind, seconds), SPRING)) == ["3600"]


@pytest.mark.parametrize(
    "expression",
    [
        "t.map_rows(lambda row: (row[1] - row[0]).seconds)",
        "t.select(pl.struct('a', 'b').map_elements(lambda r: (r['b'] - r['a']).seconds, pl.Int64))",
    ],
)
def test_so_it_is_in_a_function_that_polars_calls(run, expression):
    content = "a,b\n" + "{1},{2}\n{2},{2}\n{1},{1}\n".format(*SPRING.split())
    assert rows(run(script("pl.DataFrame", expression), content)) == ["3600", "0", "0"]


@pytest.mark.parametrize("kind", ["pa.Array", "pl.Series"])
def test_so_it_is_in_a_vectorised_function(run, kind):
    function = f"""{HEAD}@udf\ndef v(seen: {kind}) -> int:
    times = seen.{"to_pylist" if kind == "pa.Array" else "to_list"}()
    return [(each - times[0]).seconds for each in times]"""
    assert [row.split(",")[1] for row in rows(run(function, SPRING))] == ["0", "3600"]


@pytest.mark.parametrize(
    ("kind", "expression"),
    [
        ("pa.Table", "pa.Table.from_pylist(t.to_pylist())"),
        ("pa.Table", "pd.DataFrame(t.to_pylist())"),
        ("pl.DataFrame", "pl.DataFrame(t.to_dicts(), t.schema)"),
        ("pl.DataFrame", "t.filter(pl.col('seen') <= t['seen'].max())"),
    ],
)
def test_python_s_times_go_back_in_their_zone(run, kind, expression):
    assert run(script(kind, expression), SPRING)[0].text == SPRING


PARIS = f"""{HEAD}from zoneinfo import ZoneInfo
@udf
def local(seen: datetime) RESULT: return seen.astimezone(ZoneInfo("Europe/Paris"))
"""
NIGHTS = ["2024-02-29T23:30:00Z", "2024-06-30T22:30:00.250Z"]
IN_PARIS = ["2024-03-01T00:30:00+01:00", "2024-07-01T00:30:00.250+02:00"]


@pytest.mark.parametrize("result", ["-> datetime", ""])
@pytest.mark.parametrize("count", [1, 40_000])
def test_a_column_function_s_time_is_written_with_its_offset(run, result, count):
    text = PARIS.replace("RESULT", result)
    seen, local = ([each for each in times for _ in range(count)] for times in (NIGHTS, IN_PARIS))
    outputs = run(text, "\n".join(["seen,id", *(f"{each},1" for each in seen)]))
    assert [row.split(",")[2] for row in rows(outputs)] == local
    for name in "seen", "local":
        content = json.dumps([{name: "", "seen": each} for each in seen])
        assert [row["local"] for row in run(text, content, "in.json")[0].json()] == local


@pytest.mark.parametrize(
    "function",
    [
        "def day(local: datetime) -> int: return local.day",
        "def day(local: date) -> int: return local.day",
        "def day(local) -> int: return local.day",
        "def day(local: pd.Series) -> int: return local.dt.day",
        "def day(local: pl.Series) -> int: return local.dt.day()",
        "def day(local: pa.Array) -> int: return pc.day(local)",
    ],
)
def test_it_keeps_its_day_in_a_later_column(run, function):
    text = PARIS.replace("RESULT", "-> datetime") + f"@udf\n{function}"
    outputs = run(text, "\n".join(["seen", *NIGHTS]), properties={"Output Format": "JSON"})
    assert [row["day"] for row in outputs[0].json()] == [1, 1]


def test_its_times_of_several_zones_reach_no_vectorised_function(run):
    text = f"{HEAD}@udf\ndef same(seen: datetime) -> datetime: return seen\n"
    assert [row.split(",")[2] for row in rows(run(text, MIXED))] == [
        row.split(",")[1] for row in MIXED.split()[1:]
    ]
    with pytest.raises(ResultError, match="several zones"):
        run(f"{text}@udf\ndef day(same: pd.Series) -> int: return same.dt.day", MIXED)


def test_a_workbook_has_its_offset_too(run):
    text, content = PARIS.replace("RESULT", "-> datetime"), "\n".join(["seen", *NIGHTS])
    (book,) = run(text, content, properties={"Output Format": "Excel"})
    outputs = run(script("pa.Table", "t"), book.content, "in.xlsx", {"Output Format": "CSV"})
    assert [row.split(",")[1] for row in rows(outputs)] == IN_PARIS


def test_in_parquet_it_is_the_moment_in_utc(run):
    text, content = PARIS.replace("RESULT", "-> datetime"), "\n".join(["seen", *NIGHTS])
    (output,) = run(text, content, properties={"Output Format": "Parquet"})
    table = pq.read_table(io.BytesIO(output.content))
    assert table["local"].equals(table["seen"])


def test_a_computed_time_leaves_with_its_offset(run):
    later = script("pd.DataFrame", "t.seen + pd.Timedelta(hours=1)")
    content, expected = "seen\n2024-03-01T00:30:00+05:30\n", "2024-03-01T01:30:00+05:30"
    assert rows(run(later, content)) == [expected]
    assert (
        run(later, content, properties={"Output Format": "JSON"})[0].json()[0]["seen"] == expected
    )


@pytest.mark.parametrize(("kind", "expression"), CLOCKS)
def test_times_of_several_zones_have_no_day_until_a_zone_is_given(run, kind, expression):
    with pytest.raises(Exception, match=r"'seen' has .* in line 2, and times of other zones"):
        run(script(kind, expression), MIXED)
    tokyo = {"Input Schema": json.dumps({"seen": "timestamp[us, tz=Asia/Tokyo]"})}
    outputs = run(script(kind, expression), MIXED[:-3], properties=tokyo)
    assert rows(outputs) == ["02 13", "02 08"]


def test_output_schema_gives_them_a_zone_too(run):
    options = "output_schema=pa.schema({'seen': pa.timestamp('us', 'UTC')})"
    outputs = run(script("pd.DataFrame", "t.seen.dropna().sort_values()", options), MIXED)
    assert rows(outputs) == ["2024-03-02T01:00:00+02:00", "2024-03-01T23:30:00-05:00"]


@pytest.mark.parametrize("memory", [0, 1 << 20])
def test_they_are_ordered_as_moments(run, monkeypatch, memory):
    monkeypatch.setattr(partitions, "MEMORY_BYTES", memory)
    outputs = run(script("pd.DataFrame", "t.id", "order_by='seen'"), MIXED)
    assert rows(outputs) == ["2", "1", "3"]


@pytest.mark.parametrize(
    ("content", "condition", "expected"),
    [
        (MIXED, "seen >= '2024-03-02T00:00:00Z'", ["1"]),
        (MIXED, "year(seen) = 2024", ["1", "2"]),
        (MIXED, "true", ["1", "2", "3"]),
        ("id,seen\n1,2024-03-01T00:15:00+05:30\n", "seen::DATE = '2024-03-01'", ["1"]),
        ("id,seen\n1,2024-03-01T23:15:00-03:30\n", "hour(seen) = 23", ["1"]),
    ],
)
def test_a_condition_goes_by_the_column_s_zone(run, content, condition, expected):
    assert (
        rows(run(script("object", f"t.where({condition!r}).select(['id'])"), content)) == expected
    )


def test_a_condition_that_depends_on_which_zone_is_refused(run):
    with pytest.raises(ContentError, match="depends on the time zone"):
        run(script("object", "t.where('day(seen) = 2')"), MIXED)


@pytest.mark.parametrize("kind", [RELATION, "pa.Table", "object"])
def test_duckdb_refuses_only_the_column_that_its_zone_does_not_fit(run, kind):
    assert rows(run(script(kind, SQL), TWO)) == ["01 00"]
    assert run(script(kind, "duckdb.sql('FROM t')"), TWO)[0].text == TWO
    with pytest.raises(ContentError, match="'utc' has times in UTC, but DuckDB has one time zone"):
        run(script(kind, "duckdb.sql('SELECT day(utc) FROM t')"), TWO)


def test_that_column_keeps_its_type(run):
    (output,) = run(script(RELATION, "t"), TWO, properties={"Output Format": "Parquet"})
    assert pq.read_table(io.BytesIO(output.content))["utc"].type == pa.timestamp("us", "UTC")


@pytest.mark.parametrize("kind", ["pd.DataFrame", "pl.DataFrame"])
def test_other_libraries_have_a_zone_for_each_column(run, kind):
    hours = "t['seen'].dt.strftime('%H') + t['utc'].dt.strftime(':%H')"
    assert rows(run(script(kind, hours).replace("duckdb, ", ""), TWO)) == ["00:23"]


@pytest.mark.parametrize("kind", ["pl.DataFrame", RELATION])
def test_a_winter_s_offset_and_a_year_s_are_one_zone(run, kind):
    content = "a,b\n2024-03-01T00:30:00+01:00,2024-03-02T00:30:00+01:00\n"
    content += "2024-03-01T00:30:00+01:00,2024-07-01T00:30:00+02:00\n"
    later = "t.project('b > a')" if kind == RELATION else "t['b'] > t['a']"
    assert rows(run(script(kind, later), content)) == ["true", "true"]


@pytest.mark.parametrize("zone", ["+01:00", "+05:30", "Europe/Paris"])
@pytest.mark.parametrize(
    ("kind", "expression"),
    [
        (RELATION, "t.project('day(o.seen[1])')"),
        ("object", "pa.table({'n': [len(t.where('day(o.seen[1]) = 2').to_list()) + 1]})"),
        ("pd.DataFrame", "t.o.struct.field('seen').list[0].dt.day"),
        ("pl.DataFrame", "t['o'].struct.field('seen').list.first().dt.day()"),
    ],
)
def test_a_nested_time_keeps_its_day(run, zone, kind, expression):
    nested = pa.struct({"seen": pa.list_(pa.timestamp("us", zone))})
    value = {"seen": [datetime(2024, 3, 1, 23, 30, tzinfo=timezone.utc)]}
    content = parquet(o=pa.array([value], nested))
    outputs = run(script(kind, expression), content, "in.parquet", {"Output Format": "CSV"})
    assert rows(outputs) == ["2"]


@pytest.mark.parametrize(
    "code",
    [
        "from queries import ask\n@udtf\ndef f(t: pa.Table): return ask(t)",
        "import queries\n@udtf\ndef f(t: pa.Table): return queries.ask(t)",
        "@udtf\ndef f(t: pa.Table):\n import queries\n return queries.ask(t)",
        f"@udtf\ndef f(t: pa.Table):\n import duckdb\n return {SQL}",
        f"def ask(t):\n import duckdb\n return {SQL}\n@udtf\ndef f(t: pa.Table): return ask(t)",
    ],
)
def test_duckdb_has_the_zone_wherever_the_script_imports_it(run, tmp_path, code):
    content = "\n".join(["seen", *ONE_ZONE[0]])
    if "queries" not in code:
        assert rows(run(code, content)) == ["01 00", "01 23"]
    (tmp_path / "queries.py").write_text(f"import duckdb\ndef ask(t): return {SQL}")
    (file := tmp_path / "main.py").write_text(
        f"import pyarrow as pa\nfrom nifi_udf import udtf\n{code}"
    )
    with contextlib.closing(Script(file)) as loaded:
        loaded.load()
        seen = pa.array([datetime(2024, 2, 29, 23, 30)], pa.timestamp("us", "+01:00"))
        assert loaded.modules[0].f(pa.table({"seen": seen})).read_all()[0].to_pylist() == ["01 00"]


def test_duckdb_gets_its_own_zone_back(run):
    query = "SELECT current_setting('TimeZone')"
    before = duckdb.sql(query).fetchall()
    run(script(RELATION, SQL), TWO)
    assert duckdb.sql(query).fetchall() == before
