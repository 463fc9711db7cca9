"""Compressed files, folders' columns, and the types that only Parquet or Avro has."""

import bz2
import gzip
import io
import json
import lzma
import struct
import uuid
import zipfile
from datetime import datetime

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nifi_udf import ContentError, FlowFile
from nifi_udf.core.errors import LimitError
from nifi_udf.formats.files import decompressed

SCRIPT = """
@scalar_udtf(output_schema=pa.schema({"next": "int64"}))
def f(id: int): yield (id + 1,)
"""
CODECS = {
    "gz": gzip.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "bz2": bz2.compress,
    "xz": lzma.compress,
}


@pytest.fixture
def rows(run):
    """The input's rows, as they leave in JSON."""

    def rows_of(content, filename, properties=(), **options):
        properties = {"Output Format": "JSON", **dict(properties)}
        (output,) = run(SCRIPT, content, filename, properties, **options)
        return [dict(list(row.items())[2:-1]) for row in output.json()]

    return rows_of


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def avro(row, **kinds):
    fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
    fastavro.writer(file := io.BytesIO(), {"type": "record", "name": "r", "fields": fields}, [row])
    return file.getvalue()


@pytest.mark.parametrize("suffix", CODECS)
def test_a_compressed_file(run, suffix):
    content = CODECS[suffix]("id,name\n1,é\n".encode("utf-16"))
    (output,) = run(SCRIPT, content, f"a.csv.{suffix}")
    assert (output.filename, output.text.split()[1]) == ("a.csv", "0,0,1,é,2")
    with pytest.raises(ContentError, match="cut short"):
        run(SCRIPT, content[:-3], f"a.csv.{suffix}")


def test_large_files_expand_to_disk_up_to_a_limit():
    contents = [b"a" * 3_000_000, b"b" * 3_000_000]
    files = [FlowFile(gzip.compress(each)) for each in contents]
    assert [each.content for each in decompressed(files, 6_000_000)] == contents
    with pytest.raises(LimitError, match="expands past 5,999,999 bytes"):
        decompressed(files, 5_999_999)


def test_max_expanded_bytes_holds_for_a_compressed_file(run):
    with pytest.raises(LimitError, match="Max Expanded Bytes"):
        run(SCRIPT, gzip.compress(b"id\n1\n"), "a.csv.gz", {"Max Expanded Bytes": "4"})


def test_an_archive_s_folders_give_columns(rows):
    files = {
        "sales/year=2023/shop=a%2Fb/id=9/0.json.gz": gzip.compress(b'{"id": 1}\n{"id": 2}'),
        "sales/year=2023/shop=c/id=9/0.json": b"",
        "sales/year=2024/shop=__HIVE_DEFAULT_PARTITION__/id=9/0.json": b'{"id": 3}',
    }
    assert rows(zipped(files), "a.zip") == [
        {"id": 1, "year": 2023, "shop": "a/b"},
        {"id": 2, "year": 2023, "shop": "a/b"},
        {"id": 3, "year": 2024, "shop": None},
    ]


@pytest.mark.parametrize(
    ("path", "filename", "added"),
    [
        ("sales/year=2024/", "a.csv", {"year": 2024}),
        ("year=2024", "a.csv", {"year": 2024}),
        ("sales\\year=2024\\", "a.csv", {"year": 2024}),
        ("./", "sales/year=2024/shop=007/a.csv", {"year": 2024, "shop": "007"}),
        ("ID=9/", "year=2024.csv", {}),
    ],
)
def test_a_lone_file_s_folders_give_columns(rows, path, filename, added):
    found = rows(b"id\n1\n2\n", filename, attributes={"path": path})
    assert found == [{"id": 1} | added, {"id": 2} | added]


def test_parquet_s_int96_uuids_and_nanoseconds(rows, run):
    until = {"id": [1], "until": [datetime(9999, 12, 31)]}
    content = parquet(until, use_deprecated_int96_timestamps=True, store_schema=False)
    assert rows(content, "a.parquet") == [{"id": 1, "until": "9999-12-31T00:00:00"}]
    key = uuid.UUID(int=7)
    scans = pa.array([[{"at": 1}]], pa.list_(pa.struct({"at": pa.timestamp("ns")})))
    content = parquet({"id": [1], "key": pa.array([key.bytes], pa.uuid()), "scans": scans})
    assert rows(content, "a.parquet") == [
        {"id": 1, "key": str(key), "scans": [{"at": "1970-01-01T00:00:00.000000001"}]}
    ]
    assert f",{key}," in run(SCRIPT, content, "a.parquet", {"Output Format": "CSV"})[0].text


def test_a_uuid_is_a_key_and_can_be_taken_as_text(run):
    key = uuid.UUID(int=7)
    content = parquet({"key": pa.array([key.bytes] * 2, pa.uuid())})
    script = """
        @udtf(output_schema=pa.schema({"key": "string"}), partition_by="key", order_by="key")
        def f(source): return source.to_arrow()[:1]

        @scalar_udtf(output_schema=pa.schema({"key": "string"}))
        def g(key: str): yield (key,)
    """
    for name, count in {"f": 1, "g": 2}.items():
        (output,) = run(script, content, "a.parquet", {"Function": name, "Output Format": "JSON"})
        assert [row["key"] for row in json.loads(output.content)] == [str(key)] * count


def test_avro_s_durations_and_nanoseconds(rows):
    content = avro(
        {"id": 1, "term": struct.pack("<3I", 1, 15, 500), "at": 1},
        id="int",
        term={"type": "fixed", "name": "term", "size": 12, "logicalType": "duration"},
        at={"type": "long", "logicalType": "timestamp-nanos"},
    )
    term = {"months": 1, "days": 15, "milliseconds": 500}
    assert rows(content, "a.avro") == [
        {"id": 1, "term": term, "at": "1970-01-01T00:00:00.000000001Z"}
    ]


def test_a_local_time_passes_through_a_udtf_with_no_zone(run):
    row = {"opens": datetime(2024, 3, 1, 9)}
    content = avro(row, opens={"type": "long", "logicalType": "local-timestamp-millis"})
    script = """
        @udtf(output_schema=pa.schema({"opens": pa.timestamp("us")}))
        def f(source): return source.to_arrow()
    """
    assert list(fastavro.reader(run(script, content, "a.avro")[0].open())) == [row]
