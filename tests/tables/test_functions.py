import dataclasses
import math
import threading
from collections.abc import Generator, Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple, TypedDict

import pyarrow as pa
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nifi_udf import Retry, Skip, batch_udtf, scalar_udtf, udtf
from nifi_udf.core.errors import ResultError
from nifi_udf.kinds.tables import rows as expansion

N = pa.schema({"n": pa.int64()})
ONE = pa.table({"x": [1]})


def rows(reader):
    return [tuple(row.values()) for row in reader.read_all().to_pylist()]


@pytest.mark.parametrize(
    "options",
    [
        {"num_cpus": -1},
        {"num_gpus": -0.5},
        {"memory": -1},
        {"partition_by": "a", "partition_by_indexed_column": "b"},
        {"input_columns": "a"},
        {"order_by": [("a", "up")]},
        {"on_error": [ValueError]},
        {"output_schema": {"a": int}},
    ],
    ids=str,
)
def test_decoration_validates_at_once(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        udtf(**{"output_schema": N} | options)(lambda source: None)


def test_options_are_recorded():
    function = batch_udtf(output_schema=N, num_cpus=2, memory=5, version="v1")(len)
    assert (function.func, function.num_cpus, function.num_gpus) == (len, 2.0, 0.0)
    assert (function.memory, function.version, function.partition_by) == (5, "v1", None)


def test_the_version_follows_code_arguments_and_options_only():
    def version(code="return 1", lines=0, argument=1, **options):
        text = f"class F:\n def __init__(self, a): pass\n def __call__(self, source): {code}"
        exec(compile("\n" * lines + text, f"file{lines}", "exec"), scope := {})
        return udtf(**{"output_schema": N} | options)(scope["F"])(argument).version

    assert version() == version(lines=3)
    others = version("return 2"), version(argument=2), version(output_schema=ONE.schema)
    assert len({version(), version(on_error=[Skip()]), *others}) == 5


KEY = st.tuples(
    st.sampled_from([None, math.nan, -math.nan, 0.0, -0.0, 1.5]),
    st.sampled_from([None, date(2024, 1, 1), date(2024, 1, 2)]),
)


@given(st.lists(KEY, max_size=40), st.booleans())
def test_partitioning_loses_and_repeats_no_row(keys, descending):
    @udtf(
        output_schema=pa.schema({"ids": pa.list_(pa.int64())}),
        partition_by=["a", "b"],
        order_by=[("n", "descending")] if descending else None,
    )
    def ids(source):
        table = source.with_row_id().to_arrow()
        assert table["n"] == table["_rowid"]
        yield pa.record_batch({"ids": [table["n"].to_pylist()]})

    expected = {}
    for n, (a, b) in enumerate(keys):
        expected.setdefault(("NaN" if a != a else a, b), []).append(n)
    columns = [[a for a, _ in keys], [b for _, b in keys], range(len(keys))]
    table = pa.table(columns, pa.schema({"a": "float64", "b": "date32", "n": "int64"}))
    found = rows(ids(pa.Table.from_batches(table.to_batches(7), table.schema)))
    assert found == [(sorted(each, reverse=descending),) for each in expected.values()]


@given(st.lists(st.integers(-1, 3), max_size=30))
def test_expansion_loses_and_repeats_no_row(counts):
    @scalar_udtf(output_schema=N, on_error=[Skip(ValueError)])
    def by_row(count):
        yield from zip(range(abs(count)))
        if count < 0:
            raise ValueError

    @scalar_udtf(output_schema=N, on_error=[Skip(ValueError)], batch=True)
    def interleaved(count, __source_row_id):
        parents = list(zip(__source_row_id.to_pylist(), count.to_pylist(), strict=True))
        if any(each < 0 for _, each in parents):
            raise ValueError
        pairs = [(id, n) for n in range(3) for id, each in parents if n < each]
        return pa.table({"n": [n for _, n in pairs], "__source_row_id": [id for id, _ in pairs]})

    table = pa.table({"count": pa.array(counts, pa.int64())})
    expected = [(id, n, count, n) for id, count in enumerate(counts) for n in range(count)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(expansion, "ROWS_PER_STEP", 4)
        patch.setattr(expansion, "_HELD_CHILDREN", 2)
        assert rows(by_row(table)) == expected
    assert rows(interleaved(pa.Table.from_batches(table.to_batches(7), table.schema))) == expected


def test_a_partition_never_sees_another_s_state():
    @udtf(output_schema=N, partition_by="x")
    class Remember:
        def __init__(self, seen):
            self.seen, self.lock = seen, threading.Lock()

        def __call__(self, source):
            self.seen.append(source)
            return pa.table({"n": [len(self.seen)]})

    assert rows(Remember(seen=[0])(pa.table({"x": [1, 2]}))) == [(2,), (2,)]
    instance = udtf(Remember.func([0]), output_schema=N, partition_by="x")
    assert rows(instance(pa.table({"x": [1, 2]}))) == [(2,), (2,)]


def test_a_retry_discards_what_the_failed_attempt_gave():
    attempts = []

    @udtf(output_schema=N, on_error=[Retry(OSError, delay=0)])
    def flaky(source):
        attempts.append(1)
        yield pa.record_batch({"n": [len(attempts)]})
        if len(attempts) < 3:
            raise OSError

    assert rows(flaky(ONE)) == [(3,)]


def test_any_arrow_stream_may_be_given():
    import duckdb

    @udtf(output_schema=ONE.schema)
    def frames(source):
        yield source.to_pandas().set_axis([7])
        yield source.to_polars()
        yield duckdb.connect().sql("SELECT 1 AS x")
        yield source

    assert rows(frames(ONE)) == [(1,)] * 4


def test_every_batch_s_mismatches_are_reported_together():
    @udtf(output_schema=pa.schema({"a": "int64", "b": "int8", "c": "string"}), on_error=[Skip()])
    def wrong(source):
        yield pa.record_batch({"c": ["x"], "b": [1], "a": [1.0]})
        yield pa.record_batch({"a": [1.7], "b": [300], "d": [1]})

    pattern = "'d' is not declared; 'a' can't be int64.*'b' can't be int8.*'c' is missing"
    with pytest.raises(ResultError, match=pattern):
        wrong(ONE)


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (1.7, pa.int64()),
        ("0x1F", pa.int64()),
        ("0XFF", pa.int8()),
        (2**53 + 1, pa.float64()),
        (2, pa.bool_()),
        (1.10, pa.string()),
        (5, pa.timestamp("s")),
        (datetime(2024, 1, 1, 12), pa.date32()),
        (1.005, pa.decimal128(5, 2)),
        ([1.7], pa.list_(pa.int64())),
        ("abc", pa.list_(pa.string())),
        ({"a": 1, "b": 2}, pa.struct({"a": pa.int64()})),
        ({"k": 1.7}, pa.map_(pa.string(), pa.int64())),
    ],
    ids=str,
)
def test_no_value_is_changed_to_fit(value, kind):
    function = scalar_udtf(lambda x: [(value,)], output_schema=pa.schema({"v": kind}))
    with pytest.raises(ResultError, match="'v' can't be"):
        function(ONE)


class Place(pydantic.BaseModel):
    day: date
    tags: list[str] | None = None


@dataclasses.dataclass
class Scope:
    price: Decimal
    place: Place | None


class Pair(NamedTuple):
    b: int
    a: int


class Named(TypedDict):
    a: int
    b: int


def test_the_schema_follows_from_nested_annotations():
    @scalar_udtf
    def visits(x) -> Generator[Scope, None, None]:
        yield Scope(Decimal("1.5"), Place(day=date(2024, 1, 1), tags=["a"]))
        yield Scope(2, None)

    assert [row[3:] for row in rows(visits(ONE))] == [
        (Decimal("1.5"), {"day": date(2024, 1, 1), "tags": ["a"]}),
        (Decimal(2), None),
    ]
    with pytest.raises(TypeError, match="Give output_schema"):
        scalar_udtf(lambda x: [])


def test_records_match_by_name_and_tuples_by_position():
    @scalar_udtf(input_columns=["x"], inherit_input_columns=False)
    def forms(value, other=2) -> Iterator[Named]:
        yield from [Pair(b=other, a=value), {"b": 2, "a": 1}, (1.0, 2)]

    assert rows(forms(ONE)) == [(0, index, 1, 2) for index in range(3)]
    assert next(forms(5)) == Pair(2, 5)


def test_a_callable_instance_gets_the_row_id_under_its_mangled_name():
    class Ids:
        def __call__(self, x, __source_row_id):
            return pa.record_batch({"__source_row_id": __source_row_id, "n": x})

    assert rows(scalar_udtf(Ids(), batch=True, output_schema=N)(ONE)) == [(0, 0, 1, 1)]


@pytest.mark.parametrize(
    "columns",
    [
        {"n": ["2.0"], "price": ["0.1"], "day": ["2024-02-29 00:00:00"]},
        {"n": [2.0], "price": [0.1], "day": [date(2024, 2, 29)]},
    ],
)
def test_an_annotation_gives_the_same_value_however_it_was_saved(columns):
    @scalar_udtf(output_schema=pa.schema({"seen": pa.string()}))
    def show(n: int, price: Decimal, day: date):
        yield (repr((n, price, day)),)

    assert rows(show(pa.table(columns)))[0][-1] == repr((2, Decimal("0.1"), date(2024, 2, 29)))


def test_a_float_becomes_the_decimal_that_it_prints_as():
    @udtf(output_schema=pa.schema({"x": pa.decimal128(38, 18)}))
    def same(source):
        return source.to_arrow()

    assert rows(same(pa.table({"x": [0.1, 1e15]}))) == [(Decimal("0.1"),), (10**15,)]
