"""Large CSV takes shortcuts, which small blocks bring within reach. None may change a result."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from nifi_udf import ContentError, FlowFile, formats
from nifi_udf.formats import untouched
from nifi_udf.formats.arrays.decision import Decision
from nifi_udf.formats.arrays.spellings import Conventions
from nifi_udf.formats.common import Options
from nifi_udf.formats.csv import arrow
from nifi_udf.formats.csv import blocks as csv_blocks
from nifi_udf.formats.table import Table

USUAL = ["7", "-1.5", "true", "2024-01-31", "2024-01-31 10:00:00", "2024-01-31T10:00:00Z"]
ODD = [
    *["", '""', '"7"', " 7", "007", "-0", "1e5", "9" * 19, "0." + "3" * 20, "tRue", "x", "a,b"],
    *["2024-02-29", "2023-02-29", "2024-04-31", "2024-01-31 24:00", "31/01/2024", '"1\n2"'],
]


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_blocks, "BLOCK_BYTES", 128)
        patch.setattr(arrow, "TINY_BYTES", 0)
        patch.setattr(arrow, "SMALL_BYTES", 100)
        yield


def stored(*contents):
    return formats.CSV.read([FlowFile(each) for each in contents], Options())


def types_or_error(rows, date_format):
    try:
        table = Table(rows, conventions=Conventions(date_format=date_format))
        return table.schema(table.names), table.notes()
    except ContentError as error:
        return str(error)


@given(
    usual=st.sampled_from(USUAL),
    late=st.lists(st.sampled_from(USUAL + ODD), max_size=2),
    beside=st.sampled_from(["x", '"x,\n""y"""', "", "5"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    date_format=st.sampled_from(["", "%d/%m/%Y", "%Y-%d-%m"]),
)
def test_skimming_finds_the_types_that_parsing_does(usual, late, beside, newline, date_format):
    values = [*[usual] * 40, *late, usual]
    rows = stored(newline.join(["a,b", *(f"{each},{beside}" for each in values)]))
    parsed = rows._replace(all_match=lambda patterns: False)
    assert types_or_error(rows, date_format) == types_or_error(parsed, date_format)


@pytest.mark.parametrize("usual", USUAL)
@given(data=st.data())
def test_a_harmless_value_keeps_the_type(usual, data):
    decision = Decision(Conventions(), ".")
    decision.add(pa.array([usual]))
    before = decision.type
    value = data.draw(st.from_regex(f"(?a){decision.harmless}", fullmatch=True))
    decision._add(value, 1)
    assert (decision.type, decision.doubt) == (before, None)


@pytest.mark.parametrize("usual", USUAL)
def test_usual_values_are_parsed_only_in_the_first_block(usual):
    rows, seen = stored("a,b\n" + f'{usual},"x, y"\r\n' * 100), []
    counted = rows._replace(read=lambda names: (seen.append(b) or b for b in rows.read(names)))
    assert Table(counted).schema(["a"]).types[0] != pa.string()
    assert len(seen) == 1


def test_every_merged_file_is_skimmed_in_its_own_order():
    table = Table(stored("a,b\n" + "1,x\n" * 100, "b,a\n" + "1,x\n" * 100))
    assert table.schema(["a"]).types == [pa.string()]


def test_a_bad_row_has_its_line_in_any_block():
    table = Table(stored("a,b\n" + "1,2\n" * 300 + "1,2,3\n" + "1,2\n" * 300))
    with pytest.raises(ContentError, match="Line 302 "):
        table.schema(["a"])


def test_a_row_may_be_longer_than_a_block():
    long = "x\n" * 1000
    table = Table(stored("a,b\n" + "1,x\n" * 100 + f'2,"{long}"\n' + "3,x\n" * 100))
    assert table.load(["b"])["b"].to_pylist() == [*["x"] * 100, long, *["x"] * 100]


def test_any_block_may_start_with_a_zero_byte():
    assert Table(stored("name,size\n" + "é\0,1\n" * 100)).load(["name"]).num_rows == 100


def written(content, change):
    table = Table(stored(content))
    table.verbatim = True
    batches = [change(batch) for batch in table.batches(table.names)]
    options = Options(input=table)
    return b"".join(formats.CSV.write(batches[0].schema, batches, options)).decode()


@pytest.mark.parametrize(
    ("change", "row"),
    [
        (lambda batch: batch, "1,-20"),
        (lambda batch: pa.record_batch(batch.columns[::-1], ["a", "b"]), "-20,1"),
        (lambda batch: batch.set_column(0, "a", pc.negate(batch["a"])), "-1,-20"),
        (lambda batch: batch.set_column(1, "b", batch["b"].view(pa.uint64())), f"1,{2**64 - 20}"),
    ],
)
@pytest.mark.parametrize("kept", [100, 1 << 20])
def test_only_untouched_integers_are_written_from_their_text(change, row, kept, monkeypatch):
    monkeypatch.setattr(untouched, "KEPT_BYTES", kept)
    assert written("a,b\n" + "1,-20\n" * 100, change) == "a,b\n" + f"{row}\n" * 100


def test_a_slice_or_a_quoted_blank_is_spelled_afresh():
    assert written("a,b\n1,2\n3,4\n", lambda batch: batch[1:]) == "a,b\n3,4\n"
    assert written('a,b\n1,""\n3,4\n', lambda batch: batch) == "a,b\n1,\n3,4\n"


CELLS = [
    "",
    "x",
    "7",
    " ",
    '""',
    '"a,b"',
    '"a""\nb"',
    '5" pipe',
    '"a" b',
    '"open',
    '"x" ',
    "id",
    "é",
]


@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3), max_size=60),
    separator=st.sampled_from([",", "\t", ", "]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_arrow_in_blocks_reads_what_python_does_at_once(rows, separator, newline):
    content = newline.join(map(separator.join, [["id", "x"], ["1", "y"], *rows]))

    def read():
        bad = set()
        options = Options(separator[0], 1, bad_row=lambda file, *row: bad.add(row))
        batches = formats.CSV.read([FlowFile(content)], options).read(["id", "x"])
        return [row for batch in batches for row in batch.to_pylist()], bad

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_blocks, "BLOCK_BYTES", 1 << 20)
        patch.setattr(arrow, "parsed", lambda *_: None)
        try:
            expected = read()
        except ContentError:
            reject()
    assert read() == expected
