"""A table that DuckDB sorts gives the same partitions as one that is sorted in memory."""

import math
from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nifi_udf import udtf
from nifi_udf.formats import overflow
from nifi_udf.kinds.tables import partitions, sorting

FLAT = {
    "float": (pa.float64(), [math.nan, -0.0, 0.0, 1.5, -math.inf]),
    "half": (pa.float16(), [1.5, -2.0]),
    "Text": (pa.string(), ["", "a", "B", "é", "a\0"]),
    "text": (pa.large_string(), ["b", "a"]),
    "flag": (pa.bool_(), [True, False]),
    "big": (pa.uint64(), [0, 2**64 - 1]),
    "day": (pa.date32(), [date(1, 1, 1), date(2024, 1, 1)]),
    "at": (pa.timestamp("ns", "Europe/Paris"), [1, -1, 2**63 - 1]),
    "lap": (pa.duration("ns"), [1, -1]),
    "price": (pa.decimal128(5, 2), [Decimal("1.10"), Decimal(-2)]),
    "wide": (pa.decimal256(50, 1), [Decimal("10.0"), Decimal(9)]),
    "id": (pa.uuid(), [UUID(int=1).bytes, UUID(int=2**127).bytes]),
    "nothing": (pa.null(), []),
}
NESTED = {
    "list": (pa.list_(pa.timestamp("s")), [[], [datetime(2024, 1, 1), None]]),
    "vector": (pa.list_(pa.float32(), 2), [[1, 2]]),
    "struct": (pa.struct({"a": "int8", "A": pa.struct([]), "n": "null"}), [{"a": 1}, {"A": {}}]),
    "map": (pa.map_(pa.string(), pa.date32()), [[], [("k", date(2024, 1, 1)), ("k", None)]]),
}
COLUMNS = FLAT | NESTED
ROWS = st.tuples(*(st.sampled_from([*values, None]) for _, values in COLUMNS.values()))
KEYS = [name for name in FLAT if name != "half"]
ORDER = st.tuples(st.sampled_from(KEYS), st.sampled_from(["ascending", "descending"]))


@pytest.fixture
def spilling(monkeypatch):
    monkeypatch.setattr(overflow, "MEMORY_BYTES", 0)
    monkeypatch.setattr(partitions, "MEMORY_BYTES", 0)
    monkeypatch.setattr(sorting, "_BLOCK_BYTES", 1)


def seen(part):
    exact = part.rows.drop_columns(["float"])
    return exact, repr(part.rows["float"].to_pylist()), part.row_ids.to_pylist()


@settings(max_examples=25)
@given(
    st.lists(ROWS, min_size=1, max_size=20),
    st.lists(st.sampled_from(KEYS), max_size=2, unique=True),
    st.lists(ORDER, max_size=2, unique_by=lambda each: each[0]),
)
def test_both_ways_give_the_same_partitions(rows, keys, order):
    kinds = [kind for kind, _ in COLUMNS.values()]
    table = pa.table(list(map(pa.array, zip(*rows, strict=True), kinds)), names=list(COLUMNS))
    expected_keys, expected = sorting.split(table, keys, order, list(COLUMNS))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sorting, "_RUN_BYTES", 1)
        patch.setattr(sorting, "_BLOCK_BYTES", 500)
        patch.setattr(sorting, "_STEP_BYTES", 1000)
        large = sorting.Spilling(table.to_batches(7), keys, order, list(COLUMNS))
        assert list(map(seen, large)) == list(map(seen, expected))
    if keys:
        assert str(large.keys.combine_chunks()) == str(expected_keys.combine_chunks())


def test_a_partition_on_disk_can_be_read_in_every_way(spilling):
    @udtf(partition_by="k", order_by=[("n", "descending")])
    def ids(source):
        assert pa.Table.from_batches(source.to_batches(), source.schema) == source.to_arrow()
        return source.where("n > 0").select(["_rowid"])

    table = pa.table({"k": list("babab"), "n": range(5)})
    assert ids(table).read_all()["_rowid"].to_pylist() == [4, 2, 3, 1]


def test_keys_skips_and_doubts_survive_the_sort(run, spilling):
    script = """
        @udtf(partition_by="shop", order_by="n", on_error=[Skip(ZeroDivisionError)])
        def f(rows: pa.Table):
            return rows[: 2 // (len(rows) - 1)]
    """
    content = "shop;n;qty\nb;2;1.250\na;1;5\nb;1;NA\n"
    output, skipped = run(script, content, properties={"Output FlowFiles": "Per Partition"})
    assert output.attributes["partition.shop"] == "b"
    assert output.text == "shop,n,qty\nb,1,NA\nb,2,1.250\n"
    assert skipped.text.splitlines()[1].startswith("a,1,5,1,ZeroDivisionError")


def test_wide_rows_need_none_of_duckdb_s_memory(monkeypatch):
    monkeypatch.setattr(sorting, "SORT_MEMORY", 16 << 20)
    texts = [str(n).ljust(1 << 20) for n in range(24)]
    batches = pa.table({"k": [0, 1] * 12, "text": texts}).to_batches(2)
    parts = sorting.Spilling(batches, ["k"], [], ["text"])
    assert [part.rows["text"].to_pylist() for part in parts] == [texts[::2], texts[1::2]]
