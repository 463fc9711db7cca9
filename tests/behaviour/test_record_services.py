"""Record Reader and Record Writer on TableUDF."""

import gzip
import io
import json
import uuid
import zipfile
from datetime import date, datetime, time, timezone
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet
import pytest

from benchmarks.harness import Track
from nifiapi_shim import ControllerService, FlowFile, Runner
from nifiapi_shim.live import LiveRunner, wait_for

SCRIPT = """
import pyarrow as pa
import pyarrow.compute as pc
from nifi_udf import Output, udtf

@udtf
def change(source, code: str):
    t = source.to_arrow()
    def put(name, values):
        return t.set_column(t.schema.get_field_index(name), name, pa.array(values))
    types = {field.name: str(field.type) for field in t.schema}
    yield Output(eval(code or "t", globals() | locals()), {"types": types, "out": "|"})
"""
BY_TEXT = {"Schema Access Strategy": "schema-text-property"}
MOMENT = datetime(2024, 3, 1, 10, 20, 30, 400000, timezone.utc)


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def record(name, **types):
    fields = [{"name": key, "type": kind} for key, kind in types.items()]
    return {"type": "record", "name": name, "fields": fields}


PRICE = logical("bytes", "decimal", precision=6, scale=2)
# Each column's type in Avro, its type for the function, and a value.
TYPED = {
    "flag": ("boolean", "bool", True),
    "count": ("int", "int64", -7),
    "big": ("long", "int64", 2**63 - 1),
    "share": ("float", "double", 0.25),
    "exact": ("double", "double", 0.1 + 0.2),
    "price": (PRICE, "decimal128(6, 2)", Decimal("-12.30")),
    "text": ("string", "string", "Zoë 🙂"),
    "data": ("bytes", "binary", b"\0\xff"),
    "none": ("bytes", "binary", b""),
    "day": (logical("int", "date"), "date32[day]", date(1969, 7, 20)),
    "clock": (logical("int", "time-millis"), "time32[ms]", time(10, 20, 30, 400000)),
    "at": (logical("long", "timestamp-millis"), "timestamp[us, tz=UTC]", MOMENT),
    "key": (logical("string", "uuid"), "string", uuid.UUID(int=7)),
    "size": ({"type": "enum", "name": "Size", "symbols": ["S", "L"]}, "string", "L"),
    "tags": ({"type": "array", "items": ["null", "string"]}, "list<item: string>", ["a", None]),
    "stock": ({"type": "map", "values": "int"}, "map<string, int64>", {"a": 1, "b": 2}),
    "parts": (
        {
            "type": "array",
            "items": record("Part", price=PRICE, more=["null", record("M", n="int")]),
        },
        "list<item: struct<price: decimal128(6, 2), more: struct<n: int64>>>",
        [{"price": Decimal("1.00"), "more": None}, {"price": Decimal("2.00"), "more": {"n": 3}}],
    ),
}


def settings(reader=None, writer=None, **more):
    services = {"Record Reader": reader, "Record Writer": writer}
    named = {k: ControllerService(v) if isinstance(v, str) else v for k, v in services.items() if v}
    return {"Script": SCRIPT, "code": "${code}", **named, **more}


def run(runner, inputs, **attributes):
    """Each input is its content, or that and its code. Gives outputs and failures by name."""
    for name, given in inputs.items():
        content, code = given if isinstance(given, tuple) else (given, "")
        runner.enqueue(content, {"filename": name, "name": name, "code": code, **attributes})
    result = runner.run()
    assert not result.queued
    failed = {e.attributes["name"]: e.attributes["udf.error.message"] for e in result["failure"]}
    return {each.attributes["name"]: each for each in result["success"]}, failed


def avro_file(schema, rows):
    fastavro.writer(file := io.BytesIO(), schema, rows)
    return file.getvalue()


def from_avro(flowfile):
    file = fastavro.reader(io.BytesIO(flowfile.content))
    schema = json.loads(file.metadata["avro.schema"])
    return {each["name"]: each["type"] for each in schema["fields"]}, list(file), schema["name"]


def types_seen(flowfile):
    return json.loads(flowfile.attributes["types"])


def test_every_type_crosses_both_ways(new_runner):
    nullable = {name: ["null", kind] for name, (kind, _, _) in TYPED.items()}
    schema = record("Typed", id="int", **nullable)
    rows = [{"id": 1} | {name: value for name, (_, _, value) in TYPED.items()}]
    rows.append({"id": 2} | dict.fromkeys(TYPED))
    content = avro_file(schema, rows)
    simple = "t.drop_columns(['tags'])"  # a schema that NiFi builds has no null among items
    outputs, failed = run(
        new_runner("TableUDF", settings("AvroReader", "AvroRecordSetWriter")),
        {
            "same": content,
            "sliced": (avro_file(schema, rows * 9), "t.slice(3, 11)"),
            "no rows": (content, "t.slice(0, 0)"),
            "only nulls": avro_file(schema, rows[1:]),
            "fewer": (content, simple),
            "wider": (content, "put('id', [2**40, None]).select(['id', 'count'])"),
            "other": (content, "put('size', ['XL', 'S']).select(['size'])"),
            "finer": (content, "put('share', [0.1 + 0.2, 1]).select(['share'])"),
            "length": (content, "pa.table({'d': pa.array([1], 'duration[s]')})"),
            "not Avro": "id\n1\n",
            "cut": avro_file(schema, rows * 400)[:-900],
        },
    )
    assert failed.keys() == {"length", "not Avro", "cut"}, failed
    assert "cut short" in failed["cut"]
    for name in "same", "only nulls":
        expected = {"id": "int64"} | {name: seen for name, (_, seen, _) in TYPED.items()}
        assert types_seen(outputs[name]) == expected
    assert from_avro(outputs["same"]) == ({"id": "int", **nullable}, rows, "Typed")
    assert from_avro(outputs["sliced"])[1] == (rows * 9)[3:14]
    assert from_avro(outputs["no rows"])[1:] == ([], "Typed")
    assert from_avro(outputs["fewer"])[1] == [{k: r[k] for k in r if k != "tags"} for r in rows]
    assert from_avro(outputs["wider"])[:2] == (
        {"id": ["long", "null"], "count": ["int", "null"]},
        [{"id": 2**40, "count": -7}, {"id": None, "count": None}],
    )
    assert from_avro(outputs["other"])[1] == [{"size": "XL"}, {"size": "S"}]
    assert from_avro(outputs["finer"])[1] == [{"share": 0.1 + 0.2}, {"share": 1}]
    described = {"mime.type": "application/avro-binary", "record.count": "11"}
    assert outputs["sliced"].attributes.items() >= described.items()
    assert "no type for the duration[s] in 'd'" in failed["length"]
    assert "'not Avro' can't be read by the Record Reader" in failed["not Avro"]


def test_choices_and_ragged_records(new_runner):
    mixed = [{"v": 1}, {"v": "a"}, {"v": True}, {"v": None}]
    shapes = [{"v": "a"}, {"v": {"n": 1}}]
    long = [
        {"id": n, "text": "x" * 1000} | ({"late": 0.5} if n > 2500 else {}) for n in range(3000)
    ]
    inputs = {
        "mixed": mixed,
        "shapes": shapes,
        "one or many": [{"v": {"a": 1}}, {"v": [{"b": "x"}, {"a": 2}]}, {"v": []}, {}],
        "huge": [{"v": 10**30}],
        "long": long,
    }
    outputs, failed = run(
        new_runner("TableUDF", settings("JsonTreeReader", "JsonRecordSetWriter")),
        {name: json.dumps(rows) for name, rows in inputs.items()}
        | {"padded": (json.dumps(mixed), "put('v', ['001', 'a', 'true', None])")}
        | {"broken": '[{"v": 1}, {', "wide": json.dumps(dict.fromkeys(range(10_050), 1))},
    )
    assert failed.keys() == {"broken", "wide"}, failed
    assert types_seen(outputs["mixed"]) == {"v": "string"}
    assert types_seen(outputs["shapes"]) == {"v": "struct<record: struct<n: int64>, value: string>"}
    for name in "mixed", "shapes", "huge":
        assert outputs[name].json() == inputs[name]
    assert [row["v"] for row in outputs["padded"].json()] == ["001", "a", "true", None]
    assert [row["v"] for row in outputs["one or many"].json()] == [
        [{"a": 1, "b": None}],
        [{"a": None, "b": "x"}, {"a": 2, "b": None}],
        [],
        None,
    ]
    assert outputs["long"].json() == [{"late": None} | row for row in long]
    assert "more than 10,000 columns" in failed["wide"]


def test_a_team_s_settings_see_the_attributes_in_a_worker(new_runner):
    days = {"Date Format": "dd.MM.yyyy", "Value Separator": "${separator}"}
    reader = ControllerService("CSVReader", BY_TEXT | days | {"Treat First Line as Header": True})
    written = {"Date Format": "yyyy-MM-dd", "Timestamp Format": "yyyy-MM-dd HH:mm"}
    written |= {"Value Separator": "${out}", "Schema Write Strategy": "full-schema-attribute"}
    writer = ControllerService("CSVRecordSetWriter", written)
    schema = record("Order", zip="string", price=PRICE, day=logical("int", "date"))
    stamped = "t.append_column('at', pa.array(['2024-03-01 10:20']).cast('timestamp[s]'))"
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as members:
        members.writestr("a.txt", "zip;price;day\n1;1;01.03.2024\n")
        members.writestr("b.txt.gz", gzip.compress(b"zip;price;day\n2;2.5;02.03.2024\n"))
    runner = new_runner("TableUDF", settings(reader, writer, Isolation="Worker"))
    attributes = {"separator": ";", "avro.schema": json.dumps(schema)}
    runner.enqueue(archive.getvalue(), attributes | {"name": "zip", "mime.type": "application/zip"})
    outputs, failed = run(
        runner,
        {
            "a.xml": ("zip;price;day\n007;1.255;01.03.2024\n", stamped),
            "bad": "zip;price;day\n1;1;01.03.2024\n2;much;01.03.2024\n",
        },
        **attributes,
    )
    output = outputs["a.xml"]
    assert output.text == "zip|price|day|at\n007|1.255|2024-03-01|2024-03-01 10:20\n"
    assert (output.attributes["filename"], output.attributes["mime.type"]) == ("a.csv", "text/csv")
    fields = json.loads(output.attributes["avro.schema"])["fields"]
    assert [each["name"] for each in fields] == ["zip", "price", "day", "at"]
    assert outputs["zip"].text == "zip|price|day\n1|1.00|2024-03-01\n2|2.50|2024-03-02\n"
    assert "much" in failed["bad"]


def test_a_reader_alone():
    runner = Runner("TableUDF", settings("CSVReader"))
    outputs, _ = run(runner, dict.fromkeys(("a.csv", "a.xml"), "price\n19.99\n"))
    assert outputs["a.csv"].text == "price\n19.99\n"
    assert outputs["a.xml"].json() == [{"price": 19.99}]
    assert outputs["a.xml"].attributes["filename"] == "a.json"


def test_a_writer_alone_with_a_schema_of_its_own():
    schema = json.dumps(record("Short", id="int"))
    writer = ControllerService("JsonRecordSetWriter", BY_TEXT)
    pyarrow.parquet.write_table(pa.table({"id": [1], "secret": ["x"]}), file := io.BytesIO())
    runner = Runner("TableUDF", settings(writer=writer))
    for code in "", "", "put('id', ['x'])":
        runner.enqueue(
            file.getvalue(), {"filename": "a.parquet", "avro.schema": schema, "code": code}
        )
    result = runner.run()
    assert [each.json() for each in result["success"]] == [[{"id": 1}]] * 2
    kept = {"filename": "a.json", "avro.schema": schema}
    assert result["success"][0].attributes.items() >= kept.items()
    assert sum("leaves out the columns 'secret'" in each.message for each in result.bulletins) == 1
    assert "written by the Record Writer" in result["failure"][0].attributes["udf.error.message"]


def test_rows_and_their_errors_go_through_the_writer():
    script = """
import pyarrow as pa
from nifi_udf import scalar_udtf, skip_on_error
@scalar_udtf(output_schema=pa.schema({"half": "float64"}), on_error=skip_on_error())
def halve(n: int): yield (1 / n,)
"""
    services = settings("CSVReader", "JsonRecordSetWriter", Script=script)
    del services["code"]
    runner = Runner("TableUDF", services)
    runner.enqueue("n,v\n2,1\n0,a\n")
    runner.enqueue("n,v\n")
    result = runner.run()
    assert result["success"][1].json() == []
    assert result["success"][0].json()[0].items() >= {"n": 2, "v": 1, "half": 0.5}.items()
    skipped = {"v": "a", "__error_type": "ZeroDivisionError"}
    assert result["skipped"][0].json()[0].items() >= skipped.items()


def test_a_column_function_gets_the_reader_s_rows():
    script = "from nifi_udf import udf\n@udf\ndef twice(n: int) -> int: return 2 * n"
    reader = ControllerService("CSVReader", {"Value Separator": "#"})
    properties = settings(reader, "JsonRecordSetWriter", Script=script)
    del properties["code"]
    outputs, _ = run(Runner("TableUDF", properties), {"a.csv": "n#v\n2#a,b\n"})
    assert outputs["a.csv"].json() == [{"n": 2, "v": "a,b", "twice": 4}]


@pytest.mark.parametrize("name", ["Input Format", "Output Format"])
def test_a_format_beside_its_service_is_invalid(name):
    runner = Runner("TableUDF", settings("CSVReader", "CSVRecordSetWriter", **{name: "JSON"}))
    (problem,) = runner.validate()
    assert f"takes the place of {name}" in problem


@pytest.mark.nifi
@pytest.mark.slow
def test_services_that_only_nifi_has(nifi_server):
    order = record("Order", id="long", zip="string")
    with nifi_server.api.root.add_group("record services") as group:
        processor = group.add_processor("TableUDF", settings())
        track = Track(group, processor)

        def through(reader, writer, content, **attributes):
            processor.configure({"Record Reader": reader, "Record Writer": writer})
            _, outputs = track.run([FlowFile(content.encode(), attributes)])
            assert outputs, nifi_server.api.bulletins(processor)
            return outputs[0]

        xml = '<all><o id="1"><i>5</i></o><o id="2"><i>6</i><i>7</i></o></all>'
        tags = {"root_tag_name": "all", "record_tag_name": "o"}
        output = through(
            group.add_service("XMLReader", {"record_format": "true"}),
            group.add_service("XMLRecordSetWriter", tags | {"omit_xml_declaration": "true"}),
            xml,
            filename="a.csv",
        )
        assert types_seen(output) == {"id": "int64", "i": "list<item: int64>"}
        assert (
            output.text == "<all><o><id>1</id><i>5</i></o><o><id>2</id><i>6</i><i>7</i></o></all>"
        )
        assert output.attributes["filename"] == "a.xml"

        as_json = group.add_service("JsonRecordSetWriter")
        some = ["null", "int", {"type": "array", "items": "int"}]
        lines = {"type": "array", "items": record("Line", i=some)}
        schema = record("O", i=some, line=lines, zip="string", day=logical("int", "date"))
        by_schema = BY_TEXT | {"record_format": "true", "Date Format": "dd.MM.yyyy"}
        reader = group.add_service("XMLReader", by_schema)
        rest = "<zip>007</zip><day>01.03.2024</day><secret>x</secret></o>"
        xml = f"<all><o><i>5</i>{rest}<o><i>6</i><i>7</i><line><i>8</i><i>9</i></line>{rest}</all>"
        given = {"avro.schema": json.dumps(schema), "code": "t.drop_columns(['day'])"}
        output = through(reader, as_json, xml, **given)
        assert types_seen(output)["day"] == "date32[day]"
        assert output.json() == [
            {"i": [5], "line": None, "zip": "007"},
            {"i": [6, 7], "line": [{"i": [8, 9]}], "zip": "007"},
        ]

        grok = group.add_service(
            "GrokReader", {"Grok Expression": "%{WORD:level} %{GREEDYDATA:text}"}
        )
        (row,) = through(grok, as_json, "WARN disk is full\n").json()
        assert row.items() >= {"level": "WARN", "text": "disk is full"}.items()

        line = '<34>1 2024-03-01T10:20:30.400Z host app - ID47 [origin ip="127.0.0.1"] hello\n'
        (row,) = through(group.add_service("Syslog5424Reader"), as_json, line).json()
        assert (row["timestamp"], row["body"]) == (1709288430400, "hello")
        assert row["structuredData"] == {"origin": {"ip": "127.0.0.1"}}

        registry = group.add_service("AvroSchemaRegistry", {"order": json.dumps(order)})
        by_name = {"Schema Access Strategy": "schema-name", "Schema Registry": registry}
        output = through(
            group.add_service("CSVReader", by_name | {"Schema Name": "${kind}"}),
            group.add_service("JsonRecordSetWriter", {"Schema Write Strategy": "schema-name"}),
            "1,007\n",
            kind="order",
        )
        assert output.json() == [{"id": 1, "zip": "007"}]
        assert output.attributes["schema.name"] == "order"


@pytest.mark.nifi
@pytest.mark.slow
def test_xml_that_repeats_a_single_field_fails(nifi_server):
    inputs = {"once": "<o><zip>1</zip></o>", "twice": "<o><zip>1</zip><zip>2</zip></o>"}
    schema = {"avro.schema": json.dumps(record("O", zip="string"))}
    properties = settings(ControllerService("XMLReader", BY_TEXT))
    with LiveRunner(nifi_server, "TableUDF", properties) as runner:
        outputs, failed = run(runner, inputs, **schema)
    assert outputs["once"].json() == [{"zip": "1"}]
    assert "The element 'zip' is repeated" in failed["twice"]


@pytest.mark.nifi
@pytest.mark.slow
def test_a_disabled_service_keeps_inputs_queued(nifi_server):
    """NiFi lets go of a running processor's service once the flow has been imported."""
    rest = nifi_server.api.root.rest

    def set_state(service, state):
        path = f"controller-services/{service}"
        rest.put(f"{path}/run-status", {"revision": rest.get(path)["revision"], "state": state})
        wait_for(lambda: rest.get(path)["component"]["state"] == state, state)

    with nifi_server.api.root.add_group("disabled") as group:
        drawn = group.add_group("drawn")
        services = map(drawn.add_service, ("CSVReader", "JsonRecordSetWriter"))
        unused = "failure", "original", "skipped"
        processor = drawn.add_processor("TableUDF", settings(*services), auto_terminate=unused)
        drawn.connect(
            drawn.add_processor("GenerateFlowFile", {"generate-ff-custom-text": "n\n1"}), processor
        )
        drawn.connect(processor, drawn.add_funnel())
        (imported := group.upload(drawn.download(), "imported")).enable_services()
        source, processor = map(imported.processors().get, ("GenerateFlowFile", "TableUDF"))
        ids = processor.describe()["config"]["properties"]
        processor.start()
        source.run_once()
        imported.queue(processor).wait_for_count(1)
        for count, name in enumerate(("Record Reader", "Record Writer"), 2):
            set_state(ids[name], "DISABLED")
            source.run_once()
            said = f"The controller service of {name} is disabled"
            wait_for(lambda said=said: said in str(nifi_server.api.bulletins(processor)), said)
            imported.queue(source).wait_for_count(1)
            set_state(ids[name], "ENABLED")
            imported.queue(processor).wait_for_count(count)
        assert [each.json() for each in imported.queue(processor).peek()] == [[{"n": 1}]] * 3
