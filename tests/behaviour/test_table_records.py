"""The four example functions: on the shim, and on a server between NiFi's record processors."""

import gzip
import io
import json
from pathlib import Path

import fastavro
import pytest
from python_calamine import load_workbook

from benchmarks.harness import Track
from nifiapi_shim import FlowFile, Runner

EXAMPLE = Path(__file__).parents[2] / "examples/tables"
VIDEOS = EXAMPLE / "samples/videos.csv"
CLIPS = {"row_id": [1, 1, 1, 2], "clip_end": [10, 20, 25.5, 8.25], "__child_index": [0, 1, 2, 0]}
EXPECTED = {
    "NearDuplicates": {"row_id": [1, 3], "duplicate_row_ids": [[2], []]},
    "compute_scores": {"score": [3, 4, 2], "model": ["words"] * 3},
    "extract_clips": CLIPS,
    "extract_clips_in_batches": CLIPS,
}
ARGUMENTS = {"NearDuplicates": {"threshold": "1"}, "compute_scores": {"model_name": "words"}}


def settings(function):
    given = ARGUMENTS.get(function, {})
    return {"Script File": str(EXAMPLE / "media.py"), "Function": function, **given}


def assert_expected(function, rows):
    expected = EXPECTED[function]
    assert {name: [row[name] for row in rows] for name in expected} == expected


@pytest.mark.parametrize("function", EXPECTED)
def test_on_the_shim(function):
    runner = Runner("TableUDF", settings(function) | {"Output Format": "JSON"})
    runner.enqueue(VIDEOS)
    assert_expected(function, runner.run()["success"][0].json())


def field(name, kind, logical=None, **more):
    kind = {"type": kind, "logicalType": logical, **more} if logical else kind
    return {"name": name, "type": ["null", kind]}


TYPED = {
    "published": ("int", "date", "2024-03-01"),
    "seen": ("long", "timestamp-millis", "2024-03-01 10:20:30.400"),
    "starts": ("int", "time-millis", "10:20:30"),
}
TIMES = {
    "Date Format": "yyyy-MM-dd",
    "Time Format": "HH:mm:ss",
    "Timestamp Format": "yyyy-MM-dd HH:mm:ss.SSS",
}
FIELDS = [
    *(field(name, "long") for name in ("row_id", "phash")),
    *(field(name, "string") for name in ("code", "text")),
    field("duration", "double"),
    field("price", "bytes", "decimal", precision=6, scale=2),
    *(field(name, kind, logical) for name, (kind, logical, _) in TYPED.items()),
]


@pytest.mark.nifi
def test_between_nifi_s_avro_writer_and_reader(nifi_server):
    header, *lines = VIDEOS.read_text().splitlines()
    values = f"12.34,{TYPED['seen'][2]},{TYPED['starts'][2]}"
    content = "\n".join([f"{header},price,seen,starts", *(f"{n},{values}" for n in lines)])
    schema = json.dumps({"type": "record", "name": "video", "fields": FIELDS})
    with nifi_server.api.root.add_group("records") as group:

        def convert(reader, writer):
            services = {"Record Reader": reader, "Record Writer": writer}
            return group.add_processor("ConvertRecord", services)

        by_schema = {"schema-access-strategy": "schema-text-property", "schema-text": schema}
        to_avro = convert(
            group.add_service("CSVReader", by_schema | TIMES | {"Skip Header Line": "true"}),
            group.add_service("AvroRecordSetWriter", {"compression-format": "SNAPPY"}),
        )
        udf = group.add_processor("TableUDF", settings("extract_clips"))
        to_json = convert(
            group.add_service("AvroReader"), group.add_service("JsonRecordSetWriter", TIMES)
        )
        track = Track(group, to_avro, udf, to_json)
        for function in EXPECTED:
            udf.configure({"threshold": None, "model_name": None} | settings(function))
            _, (output,) = track.run([FlowFile(content.encode(), {})])
            assert_expected(function, output.json())
    passed_through = {name: text for name, (_, _, text) in TYPED.items()}
    assert output.json()[0].items() >= (passed_through | {"price": 12.34, "code": "007"}).items()


def test_each_format_s_library_comes_with_the_processor(new_runner):
    script = """
import pyarrow as pa
from nifi_udf import scalar_udtf
@scalar_udtf(output_schema=pa.schema({"qty": "int64"}))
def double(qty: int): yield (2 * qty,)
"""
    runner = new_runner("TableUDF", {"Script": script, "Output Format": "Excel"})
    schema = {"type": "record", "name": "row", "fields": [field("qty", "long")]}
    fastavro.writer(avro := io.BytesIO(), schema, [{"qty": 4}], "zstandard")
    runner.enqueue(avro.getvalue(), {"filename": "a.avro"})
    runner.enqueue(gzip.compress(b'{"qty": "5"}'), {"filename": "b.jsonl.gz"})
    for book in runner.run()["success"]:
        runner.enqueue(book.content, {"filename": book.attributes["filename"]})
    found = {
        each.attributes["filename"]: load_workbook(io.BytesIO(each.content)).get_sheet_by_index(0)
        for each in runner.run()["success"]
    }
    values = {name: sheet.to_python()[1][-1] for name, sheet in found.items()}
    assert values == {"a.xlsx": 16, "b.xlsx": 20}
