"""A column in doubt, in every kind of frame: it can be passed on, and never used."""

import pytest

IN_DOUBT = "id;shop;day\n1;a;05/04/2024\n2;a;03/06/2024\n3;b;\n4;a;04/05/2024\n"
PANDAS, POLARS, LAZY, ARROW = "pd.DataFrame", "pl.DataFrame", "pl.LazyFrame", "pa.Table"
RELATION, SOURCE = "duckdb.DuckDBPyRelation", "object"

USES = {
    PANDAS: [
        "t.day.max()",
        "t.max()",
        "t.sort_values('day')",
        "t.sort_values(['shop', 'day'])",
        "t[t.day == 'x']",
        "t[t.day.isna()]",
        "t.day.dt.year",
        "t.day.str.len()",
        "t.day.astype(str)",
        "t.day * 2",
        "t.groupby('day').size()",
        "t.groupby('shop').day.max()",
        "t.drop_duplicates()",
        "t.fillna({'day': 'x'})",
        "pd.to_datetime(t.day, errors='coerce')",
        "pd.to_numeric(t.day, errors='coerce')",
        "t.apply(lambda row: f'{row.day}', axis=1)",
    ],
    POLARS: [
        "t.sort('day')",
        "t.max()",
        "t.group_by('shop').max()",
        "t.group_by('day').len()",
        "t.select('shop', 'day').unique()",
        "t.filter(pl.col('day') == 'x')",
        "t.select(pl.col('day').cast(pl.String, strict=False))",
        "t.select(pl.col('day').dt.year())",
        "t.select(pl.col('day').str.to_date(strict=False))",
        "t.to_arrow()",
    ],
    LAZY: ["t.sort('day')", "t.select(pl.col('day').max())"],
    ARROW: [
        "t.sort_by('day')",
        "t.group_by('day').aggregate([])",
        "t.to_pandas().sort_values('day')",
        "pl.from_arrow(t).sort('day')",
        "pl.DataFrame(t).select(pl.col('day').max())",
        "duckdb.sql('SELECT id FROM t ORDER BY day')",
        "duckdb.sql('SELECT max(day) AS day FROM t')",
        "duckdb.sql('SELECT max(day) FROM t').fetchall()",
    ],
    RELATION: [
        "t.order('day')",
        "t.project('day').order('day')",
        "t.filter('day IS NULL')",
        "t.filter(\"day > '2024'\")",
        "t.project('year(day)')",
        "t.project('day, day::VARCHAR AS text')",
        "t.aggregate('shop, min(day)')",
        "t.aggregate('shop, list(day)')",
        "t.project('day').distinct()",
        "t.order('day').df()",
    ],
    SOURCE: ["duckdb.sql('FROM t ORDER BY day')", "t.to_polars().sort('day')"],
}
PASSES = {
    PANDAS: [
        "t[t.id > 1]",
        "t.sort_values('id').iloc[1:].copy()",
        "pd.concat([t[1:2], t[2:]])",
        "t.merge(pd.DataFrame({'id': [2, 3, 4]}))",
        "t[t.apply(lambda row: row.id > 1, axis=1)]",
        "t.query('id > 1').drop_duplicates('id').dropna(subset='id')",
        "pd.DataFrame(t.to_dict('records')[1:])",
        "t.groupby('id').head(1).set_index('id')[1:]",
    ],
    POLARS: ["t.filter(pl.col('id') > 1).sort('id')", "t.slice(1).to_pandas()"],
    LAZY: ["t.join(pl.LazyFrame({'id': [2, 3, 4]}), on='id').sort('id')"],
    ARROW: ["t.sort_by('id')[1:]", "t.to_pandas()[1:]", "duckdb.sql('FROM t WHERE id > 1')"],
    RELATION: [
        "t.filter('id > 1').order('id')",
        "duckdb.sql('SELECT id, shop, day FROM t OFFSET 1')",
    ],
    SOURCE: [
        "t.offset(1)",
        "t.offset(1).to_batches()",
        "t.to_polars()[1:]",
        "duckdb.sql('FROM t OFFSET 1')",
    ],
}


def each_of(expressions):
    return [(kind, each) for kind, listed in expressions.items() for each in listed]


def script(kind, expression, options=""):
    imports = "import duckdb, pandas as pd, polars as pl"
    return f"{imports}\n@udtf({options})\ndef f(t: {kind}):\n    return {expression}"


@pytest.mark.parametrize(("kind", "expression"), each_of(USES))
def test_a_use_fails_with_the_column_s_doubt(run, kind, expression):
    with pytest.raises(Exception, match=r"'day' has '05/04/2024' in line 2.*Date Format"):
        run(script(kind, expression), IN_DOUBT)


@pytest.mark.parametrize(("kind", "expression"), each_of(PASSES))
def test_it_is_passed_on_as_it_came(run, kind, expression):
    (output,) = run(script(kind, expression), IN_DOUBT)
    assert output.text == "id,shop,day\n2,a,03/06/2024\n3,b,\n4,a,04/05/2024\n"


@pytest.mark.parametrize("kind", [PANDAS, POLARS, ARROW, RELATION])
def test_it_is_passed_on_by_partition(run, kind, tmp_path):
    cached = {"Result Cache Folder": str(tmp_path)}  # partitions then travel as to a worker
    (output,) = run(script(kind, "t", "partition_by='id'"), IN_DOUBT, properties=cached)
    assert output.text == IN_DOUBT.replace(";", ",")


@pytest.mark.parametrize("kind", [PANDAS, ARROW, RELATION])
def test_a_word_for_a_missing_value_is_passed_on(run, kind):
    (output,) = run(script(kind, "t"), "id;qty\n1;1.250\n2;NA\n")
    assert output.text == "id,qty\n1,1.250\n2,NA\n"


def test_a_query_that_leaves_it_out_is_not_held_up(run):
    rows = "pa.table({'n': duckdb.sql('SELECT sum(id) FROM t').fetchall()[0]})"
    assert run(script(ARROW, rows), IN_DOUBT)[0].text == "n\n10\n"
