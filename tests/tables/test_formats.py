import io
import json
import tarfile
import zipfile
from datetime import date, datetime, time, timezone
from decimal import Decimal

import fastavro
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nifi_udf import ContentError, FlowFile, formats
from nifi_udf.core.errors import LimitError, ResultError
from nifi_udf.core.flowfile_stream import member_header
from nifi_udf.core.members import members
from nifi_udf.formats.common import Options
from nifi_udf.formats.csv import blocks as csv_blocks
from nifi_udf.formats.json import rows as json_rows
from nifi_udf.formats.table import Table

ROWS = [{"id": 1, "name": "a, b"}, {"id": 2, "name": "c"}]
CSV = 'id,name\n1,"a, b"\n2,c\n'
WRITABLE = [each for each in formats.FORMATS.values() if each is not formats.LANCE]
BINARY = [formats.PARQUET, formats.ARROW, formats.AVRO]
by_name = {"ids": lambda each: each.name}


def read(content, filename="in.csv", **options):
    flowfile = FlowFile(content, {"filename": filename})
    given, files = formats.table_files(flowfile, None, members(flowfile))
    table = Table(given.read(files, Options(**options)))
    return table.load(table.names)


def write(format, table, **options):
    return b"".join(format.write(table.schema, table.to_batches(), Options(**options)))


def name_for(format):
    return f"in{format.suffixes[0]}"


@pytest.mark.parametrize(
    ("content", "filename", "cause"),
    [
        ('[{"a": 1}, {"a"', "a.json", "cut short"),
        ('[{"a": 1}', "a.json", "cut short"),
        ('{"a": 1}\n{"a": x}', "a.jsonl", "Line 2"),
        ("[1, 2]", "a.json", "Expecting an object"),
        (CSV, "a.txt", "set Input Format"),
        (CSV, "a.xls", "save it as .xlsx"),
        (CSV, "a.xlsx", "not an Excel workbook"),
    ],
)
def test_a_refusal_names_the_cause(content, filename, cause):
    with pytest.raises(ContentError, match=cause):
        read(content, filename)


@pytest.mark.parametrize(
    ("content", "filename"),
    [
        (",".join(map(str, range(10_001))), "a.csv"),
        (json.dumps(dict.fromkeys(range(10_001))), "a.json"),
        ('{"a":' * 40 + "1" + "}" * 40, "a.json"),
        ('{"a":' * 100_000, "a.json"),
    ],
    ids=range(4),
)
def test_limits_on_columns_and_nesting(content, filename):
    with pytest.raises(LimitError):
        read(content, filename)


@pytest.mark.parametrize("number", ["1E+400", "-1E-400"])
def test_a_json_number_that_no_float_holds_is_text(number):
    assert read(f'{{"a": {number}, "b": 0e400}}', "a.json").to_pylist() == [{"a": number, "b": 0}]


def test_a_column_that_parquet_cannot_hold_is_refused():
    with pytest.raises(ResultError, match="another Output Format"):
        write(formats.PARQUET, pa.table({"a": pa.nulls(1, pa.month_day_nano_interval())}))


def test_json_values_keep_their_digits_when_types_change_late():
    last = '{"a":[],"b":12345678901234567890123,"c":"2024-01-01","d":{"e":[1.5]}}'
    table = read('{"a":true,"b":1,"d":{"e":[]}}\n' * 9000 + last, "a.jsonl")
    lines = write(formats.JSON_LINES, table).decode().splitlines()
    assert (lines[0], lines[-1]) == (
        '{"a":"true","b":1,"d":{"e":[]},"c":null}',
        '{"a":"[]","b":12345678901234567890123,"d":{"e":[1.5]},"c":"2024-01-01"}',
    )


CELL = st.none() | st.text('x ,;"\r\né', max_size=6)


@given(st.lists(st.tuples(st.text('x,"\n', max_size=4), CELL).filter(any), min_size=1, max_size=30))
def test_text_survives_wherever_the_blocks_end(rows):
    table = pa.table(list(zip(*rows, strict=True)), pa.schema({"a": "string", "b": "string"}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_blocks, "BLOCK_BYTES", 16)
        patch.setattr(json_rows, "BLOCK", 16)
        for format in (formats.CSV, formats.JSON):
            stored = format.read([FlowFile(write(format, table))], Options(separator=","))
            found = [row for batch in stored.read(["a", "b"]) for row in batch.to_pylist()]
            assert found == table.to_pylist()


RICH = pa.Table.from_pylist(
    [
        {
            "day": date(2024, 2, 29),
            "at": datetime(2024, 2, 29, 10, 0, 0, 5000, timezone.utc),
            "time": time(1, 2, 3),
            "price": Decimal("1.50"),
            "raw": b"\xff",
            "nested": {"list": [1, None]},
        },
        {},
    ]
)


@pytest.mark.parametrize("format", BINARY, **by_name)
def test_typed_formats_keep_types_and_an_empty_table_s_schema(format):
    assert read(write(format, RICH), name_for(format)).to_pylist() == RICH.to_pylist()
    assert read(write(format, RICH[:0]), name_for(format)).schema == RICH.schema


def test_text_formats_spell_rich_types():
    assert write(formats.CSV, RICH[:1]).splitlines()[1] == (
        b'2024-02-29,2024-02-29T10:00:00.005Z,01:02:03,1.50,/w==,"{""list"":[1,null]}"'
    )
    assert write(formats.JSON, RICH[:1]) == (
        b'[{"day":"2024-02-29","at":"2024-02-29T10:00:00.005Z","time":"01:02:03","price":1.50,'
        b'"raw":"/w==","nested":{"list":[1,null]}}]'
    )


def test_csv_spells_a_small_decimal_in_full():
    table = pa.table({"a": [Decimal(0), Decimal("1e-8")]})
    assert write(formats.CSV, table) == b"a\n0.00000000\n0.00000001\n"


def test_avro_choices_enums_and_maps():
    kinds = {
        "choice": ["int", "string"],
        "suit": {"type": "enum", "name": "Suit", "symbols": ["A"]},
        "again": "Suit",
        "key": {"type": "string", "logicalType": "uuid"},
        "map": {"type": "map", "values": "long"},
    }
    fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
    file, row = io.BytesIO(), {"choice": 1, "suit": "A", "again": "A", "map": {"k": 2}}
    row["key"] = "5d2c1f0e-8a43-4b7e-9c1d-0f6e7a8b9c0d"
    fastavro.writer(file, {"type": "record", "name": "r", "fields": fields}, [row], "snappy")
    again = write(formats.AVRO, read(file.getvalue(), "a.avro"))
    assert list(fastavro.reader(io.BytesIO(again))) == [row | {"choice": "1"}]


@pytest.mark.parametrize("format", BINARY, **by_name)
def test_binary_files_cut_short_or_end_to_end_are_refused(format):
    content = write(format, pa.Table.from_pylist(ROWS))
    for size in (0, 3, len(content) // 2, len(content) - 1):
        with pytest.raises(ContentError, match="cut short"):
            read(content[:size], name_for(format))
    with pytest.raises(ContentError, match="end to end"):
        read(content * 2, name_for(format))


@pytest.mark.parametrize("format", [formats.CSV, formats.JSON, formats.JSON_LINES], **by_name)
def test_text_files_end_to_end_are_one_table(format):
    content = write(format, pa.Table.from_pylist(ROWS))
    assert read(content * 2, name_for(format)).to_pylist() == ROWS * 2


@pytest.mark.parametrize("format", WRITABLE, **by_name)
def test_a_merged_flowfile_is_one_table(format):
    first, second = pa.table({"a": [1], "b": ["x"]}), pa.table({"b": ["y"], "a": [2.5]})
    files = {f"{n}{name_for(format)}": write(format, t) for n, t in enumerate([first, second])}
    files |= {"_SUCCESS": b"", "._SUCCESS.crc": b"crc", ".0.crc": b"crc"}
    stream = b"".join(member_header({"filename": n}, len(c)) + c for n, c in files.items())
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as one, tarfile.open(fileobj=tarred, mode="w") as other:
        for name, content in files.items():
            one.writestr(name, content)
            (entry := tarfile.TarInfo(name)).size = len(content)
            other.addfile(entry, io.BytesIO(content))
    for merged in (stream, zipped.getvalue(), tarred.getvalue()):
        assert read(merged, "merged").to_pydict() == {"a": [1, 2.5], "b": ["x", "y"]}
