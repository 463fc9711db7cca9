"""Keys leave with a pandas result, row numbers don't, and a null takes a side in a comparison."""

from collections import Counter
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from nifi_udf import udtf

SALES = pa.table({"shop": ["a", "b", "a", "b"], "k": [1, 0, 1, 2], "n": [5, 6, 7, 8]})
SUMS = {0: 6, 1: 12, 2: 8}
YEARS = {2023: 3, 2024: 4}
COUNTS = {0: 1, 1: 2, 2: 1}


def result(function, table=SALES):
    @udtf
    def call(frame: pd.DataFrame):
        return function(frame)

    return call(table).read_all()


def sums(frame, name):
    return frame.groupby(frame.k.rename(name)).n.sum()


def row_by_row(labels):
    frame = pd.DataFrame(columns=["n"])
    for label in labels:
        frame.loc[label] = [0]
    return frame


def with_index(frame, labels):
    frame.index = labels
    return frame


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda t: t.groupby(t.k.to_numpy()).n.sum(), SUMS),
        (lambda t: t.groupby(list(t.k))[["n"]].sum(), SUMS),
        (lambda t: t.groupby(t.k + t.n * 0).agg(total=("n", "sum")), SUMS),
        (lambda t: t.groupby(t.k + t.n * 0).size(), COUNTS),
        (lambda t: t.groupby(t.k.values).n.sum().sort_values().to_frame(), SUMS),
        (lambda t: t.groupby(t.k.values).apply(lambda rows: rows.n.sum()), SUMS),
        (lambda t: t.groupby(t.k.values).shop.first(), {0: "b", 1: "a", 2: "b"}),
        (lambda t: t.groupby(t.k.values).n.sum().reset_index(), SUMS),
        (lambda t: t.groupby(t.index // 2).n.sum(), {0: 11, 1: 15}),
        (lambda t: t.groupby(lambda row: row % 2).n.sum(), {0: 12, 1: 14}),
        (lambda t: t.pivot_table("n", t.k.to_numpy(), aggfunc="sum"), SUMS),
        (lambda t: (t.k + t.n * 0).value_counts(), COUNTS),
        (lambda t: pd.Series(Counter(t.k)), COUNTS),
        (lambda t: pd.DataFrame({"n": SUMS}), SUMS),
        (lambda t: pd.DataFrame({k: [n] for k, n in SUMS.items()}).T, SUMS),
        (lambda t: pd.DataFrame.from_dict(SUMS, orient="index"), SUMS),
        (lambda t: pd.DataFrame({"n": [6, 12, 8]}, index=[0, 1, 2]), SUMS),
        (lambda t: t[["n"]][:2].set_index(t.k.to_numpy()[:2]), {1: 5, 0: 6}),
        (lambda t: sums(t, "x").add(sums(t[1:], "y") * 0, fill_value=0), SUMS),
        (lambda t: sums(t[1:2], "x").combine_first(sums(t, "y")), SUMS),
        (lambda t: pd.concat([sums(t, "x")[:1], sums(t, "y")[1:]]), SUMS),
        (lambda t: pd.concat([sums(t, "x"), sums(t, "y").rename("m")], axis=1)[["n"]], SUMS),
        (lambda t: pd.DataFrame({"n": sums(t, "x"), "m": sums(t[2:], "y")})[["n"]], SUMS),
        (lambda t: row_by_row([2, 0, 1]), {2: 0, 0: 0, 1: 0}),
        (lambda t: with_index(t[["n"]][:2], range(1, 3)), {1: 5, 2: 6}),
        (lambda t: pd.Series([3, 4], index=[2023, 2024]), YEARS),
        (lambda t: pd.Series([3, 4], pd.Index([2023, 2024]), name="n"), YEARS),
        (lambda t: pd.DataFrame({"n": [3, 4]}, index=pd.RangeIndex(2023, 2025)), YEARS),
        (lambda t: pd.DataFrame({"n": [3, 4]}).set_axis(pd.Index([2023, 2024])), YEARS),
        (lambda t: pd.DataFrame({"n": [3, 4]}).rename(index={0: 2023, 1: 2024}), YEARS),
        (lambda t: with_index(t[["n"]][:2] - 2, [2023, 2024]), YEARS),
        (lambda t: with_index(t[["n"]][:2] - 2, pd.Index([2023, 2024])), YEARS),
        (lambda t: with_index(t[["n"]][:2] - 2, t.index[:2] + 2023), YEARS),
        (lambda t: with_index(t[["n"]][:2], pd.Index(t.k.to_numpy()[:2])), {1: 5, 0: 6}),
        (lambda t: with_index(t[["n"]][:2] - 2, t.index[:2].map({0: 2023, 1: 2024})), YEARS),
        (lambda t: sums(t, "x").reindex(pd.RangeIndex(4), fill_value=0), SUMS | {3: 0}),
    ],
)
def test_unnamed_keys_leave_with_the_result(function, expected):
    keys, values = result(function).to_pydict().values()
    assert dict(zip(keys, values, strict=True)) == expected


def test_each_of_several_keys_leaves():
    table = result(lambda t: t.groupby([t.k.values, "shop", t.k.values]).n.sum())
    assert table.to_pylist()[1] == {"level_0": 1, "shop": "a", "level_2": 1, "n": 12}


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (lambda t: t[t.n > 5].n * 2, "n"),
        (lambda t: t.sort_values("k")[["n"]][1:], "n"),
        (lambda t: t.merge(t, on="shop").query("n_x > n_y")[["n_x"]], "n_x"),
        (lambda t: pd.concat([t[1:], t[2:]])[["n"]], "n"),
        (lambda t: t[1:].apply(lambda row: pd.Series({"m": row.n}), axis=1), "m"),
        (lambda t: t[1:].apply(lambda row: {"m": row.n}, axis=1, result_type="expand"), "m"),
        (lambda t: t.groupby(t.k.values).n.transform("sum"), "n"),
        (lambda t: t.groupby(t.k.values)[["n"]].head(1), "n"),
        (lambda t: t.groupby("shop", as_index=False).n.sum()[1:], "shop n"),
        (lambda t: t.groupby("shop").n.nlargest(1), "shop n"),
        (lambda t: t.groupby("shop")[["n"]].apply(lambda rows: rows[1:]), "shop n"),
        (lambda t: t.groupby(t.k.values).n.sum().reset_index(drop=True), "n"),
        (lambda t: t[["n"]].assign(m=t.k.map(SUMS))[1:], "n m"),
        (lambda t: t[["n"]].assign(m=pd.Series({0: 1, 1: 2}))[1:], "n m"),
        (lambda t: t[["n"]].join(pd.Series({0: 1, 1: 2}, name="m")), "n m"),
        (lambda t: t[["k"]].join(t.groupby(t.k.values).n.sum(), on="k"), "k n"),
        (lambda t: t.shop.str.split("a").explode().groupby(level=0).first(), "shop"),
        (lambda t: pd.DataFrame({"n": t.n.sum()}, index=[0]), "n"),
        (lambda t: pd.DataFrame({"m": [1, 2]}, index=t.index[2:]), "m"),
        (lambda t: pd.DataFrame(t[["n"]].to_dict("records"))[1:], "n"),
        (lambda t: pd.DataFrame([row for _, row in t[["n"]][1:].iterrows()]), "n"),
        (lambda t: pd.get_dummies(t.shop[1:]), "a b"),
        (lambda t: t.shop[1:].str.extract("(?P<m>.)"), "m"),
        (lambda t: t.shop[1:].str.split("a", expand=True), "0 1"),
        (lambda t: row_by_row([0, 1, 2]), "n"),
        (lambda t: t.loc[[1, 3], ["n"]], "n"),
        (lambda t: t[["n"]].reindex([1, 3]), "n"),
        (lambda t: t.loc[pd.Index([1, 3]), ["n"]], "n"),
        (lambda t: t[["n"]].drop(pd.Index([1])), "n"),
        (lambda t: t[["n"]].rename(columns=str.upper)[1:], "N"),
        (lambda t: t.n[1:].rename("m"), "m"),
        (lambda t: with_index(t[["n"]], pd.RangeIndex(4)), "n"),
        (lambda t: pd.DataFrame({"m": [1, 2]}, index=pd.Index(t.index[2:])), "m"),
    ],
)
def test_row_numbers_do_not(function, names):
    assert result(function).column_names == names.split()


@pytest.mark.parametrize("values", [[1, None, 3], [1.0, None, 3.0], [Decimal(1), None, Decimal(3)]])
@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        (lambda n: n > 2, [2]),
        (lambda n: n != 1, [1, 2]),
        (lambda n: n.between(1, 2), [0]),
        (lambda n: n * 2 == n + 1, [0]),
    ],
)
def test_a_row_with_a_null_is_on_one_side_of_a_condition(values, condition, kept):
    table = pa.table({"id": [0, 1, 2], "n": values})
    both = result(lambda t: [t[condition(t.n)], t[~condition(t.n)]], table)["id"].to_pylist()
    assert both == kept + [each for each in range(3) if each not in kept]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda t: t.n.clip(2, 2), [2, None, 2]),
        (lambda t: t.n.replace(1, 0), [0, None, 3]),
        (lambda t: t.n // 2, [0, None, 1]),
        (lambda t: t.s == "a", [True, False, False]),
        (lambda t: t.s != "a", [False, True, True]),
    ],
)
def test_other_work_with_nulls_is_as_in_pandas(function, expected):
    table = pa.table({"n": [1, None, 3], "s": ["a", None, "b"]})
    assert result(function, table)[0].to_pylist() == expected


def test_outside_a_call_pandas_is_unchanged():
    result(lambda t: t)
    assert pd.Series({1: 2}).index.name is None
    assert (pd.Series([None], dtype="Int64") > 0).isna().all()
