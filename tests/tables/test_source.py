import pyarrow as pa
import pytest

from nifi_udf import ContentError
from nifi_udf.formats.stored import Stored
from nifi_udf.formats.table import Table
from nifi_udf.kinds.tables.source import Source

ROWS = pa.table({"n": range(10), "Word": list("abcdefghij"), "unused": range(10)})


@pytest.fixture
def reads():
    return []


@pytest.fixture
def source(reads):
    def read(names):
        for batch in ROWS.select(names).to_batches(1):
            reads.append(names)
            yield batch

    return Source(Table(Stored(ROWS.schema, read)), ROWS.schema.names)


def test_a_query_reads_only_what_it_needs(source, reads):
    query = source.select(["word"]).where("n > 1").where("n % 2 = 0").offset(1).limit(2)
    assert not reads
    assert query.with_row_id(True).to_list() == [
        {"word": "e", "_rowid": 4},
        {"word": "g", "_rowid": 6},
    ]
    assert reads == [["Word", "n"]] * 8  # the seven that the limit needs, and one read ahead


def test_a_source_can_be_read_again_in_any_form(source):
    assert [len(batch) for batch in source.to_batches(4)] == [4, 4, 2]
    assert source.to_arrow() == pa.table(source) == ROWS
    assert source.schema == source.limit(0).to_arrow().schema == ROWS.schema
    assert source.to_pandas()["n"].sum() == source.to_polars()["n"].sum() == 45


def test_a_missing_column_lists_those_present(source):
    with pytest.raises(ContentError, match="no column 'x'; it has 'n', 'Word', 'unused'"):
        source.select(["x"])
    with pytest.raises(ContentError, match="has 'n', 'Word', 'unused'"):
        source.where("x = 1").to_list()


@pytest.mark.parametrize(
    "condition",
    [
        "n IN (SELECT n FROM read_csv('{}'))",
        "n IN (SELECT n FROM '{}')",
        "n IN (SELECT n FROM ROWS)",
        "true; COPY (SELECT 2) TO '{}'",
        "n > avg(n) OVER ()",
    ],
)
def test_where_sees_only_its_row(source, write, condition):
    file = write("other.csv", "n\n1\n")
    with pytest.raises(ContentError, match="failed"):
        source.where(condition.format(file)).to_list()
    assert file.read_text() == "n\n1\n"
