import io
import json
from decimal import Decimal

import fastavro

from nifiapi_shim import ControllerService

CODE = {
    "same": "Result(r)",
    "as seen": "Result({'seen': repr(r), 'fields': ' '.join(schema.getFieldNames())})",
    "added, old schema": "Result(r | {'extra': 1}, schema)",
}
JSON = {
    "flat": '[{"id": 1, "name": "Zoë", "ok": true}, {"id": 2, "name": "a,\\"b\\"", "ok": false}]',
    "ragged": '[{"id": 1}, {"name": "b", "id": 2}, {"name": null}]',
    "numbers": '[{"n": 1.5, "big": 12345678901}, {"n": 2, "big": 1}, {"n": 1e21, "big": 0}]',
    "exponent": '[{"id": "1e5", "n": 1}, {"n": 2.5, "id": "2e5", "more": 0.00001}]',
    "lines": '{"id": 1}\n{"id": 2}\n',
    "spaces": '[{"a": "", "b": " x ", "c": "#1", "d": "l1\\nl2", "e": "x\\\\y"}]',
    "null first": '[{"a": null, "b": 1}, {"a": 5, "b": 2}]',
}
NESTED = '[{"a": {"b": [1, 2], "c": []}, "d": [{"e": "x"}]}, {"a": {"b": [], "z": 1}, "d": []}]'
CSV = {
    "typed": "id,price,ok,zip\n1,2.5,true,007\n2,3,FALSE,010\n",
    "mixed": "a,b\nx,y\n1,\n",
    "precise": "pi,less,long\n3.14159265358979,-3.14159265358979,12345678901\n",
    "quoted": 'a, b\r\n"x,""y""",  z \r\n\r\n"l1\nl2",w\\,v\r\n',
    "short row": "a,b\n1\n2,3\n",
    "byte order mark": "\ufeffa\n1\n",
    "backslash": 'a,b\nDOM\\user,"C:\\dir\\new"\nx\\\\y,\\"\n',
    "header only": "a,b\n",
}
GIVEN = ("code", "read_as", "write_as")
BY_TEXT = {"Schema Access Strategy": "schema-text-property"}
MILLIS, MICROS = ({"type": "long", "logicalType": f"timestamp-{u}s"} for u in ("milli", "micro"))
PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}


def avro(*more, **types):
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    return {"type": "record", "name": "Row", "fields": [*fields, *more]}


def run(probe, reader, writer, inputs, **given):
    services = {"Record Reader": reader, "Record Writer": writer}
    runner = probe(
        "ScriptedRecords",
        {k: ControllerService(v) if isinstance(v, str) else v for k, v in services.items()},
    )
    runner.patience = 3  # NiFi pauses for a second after each rollback
    for name, (content, code) in inputs.items():
        runner.enqueue(content, {"filename": name, "code": code, **given})
    with runner:
        return runner.run()


def crossed(contents):
    return {f"{a}, {b}": (contents[a], CODE[b]) for a in contents for b in CODE}


def written(flowfile):
    if "record.count" not in flowfile.attributes:
        return None
    if not flowfile.content.startswith(b"Obj\x01"):
        return flowfile.text
    return repr(list(fastavro.reader(io.BytesIO(flowfile.content))))


def made(outcomes, result):
    """Without the copies of the inputs, and of the code and the schemas in their attributes."""
    return {
        name: [
            [place, content, {k: v for k, v in attributes.items() if k not in GIVEN}]
            if "record.count" in attributes
            else place
            for place, content, attributes in found
        ]
        for name, found in outcomes(result, written).items()
    }


def test_json_to_json(probe, outcomes, agree):
    people = '[{"id": 1, "team": "a"}, {"id": 2, "team": "b"}, {"id": 3, "team": "a"}]'
    inputs = crossed(JSON | {"nested": NESTED}) | {
        "partitions": (people, "Result(r, partition={'team': r['team'], 'odd': r['id'] % 2 == 1})"),
        "null partition": (people, "Result(r, partition={'team': None})"),
        "routes": (people, "Result(r, relationship=['success', 'other', 'failure'][r['id'] - 1])"),
        "no record": (people, "Result(r if r['id'] > 1 else None)"),
        "no result": (people, "None"),
        "raises late": (people, "Result({'n': 1 / (3 - r['id'])})"),
        "not JSON": (people, "Result({'n': {1}})"),
        "changing type": (people, "Result({'n': [1, '2', 3.5][r['id'] - 1]})"),
        "text first": (people, "Result({'n': ['x', 2, True][r['id'] - 1]})"),
        "empty": ("", CODE["same"]),
        "empty array": ("[]", CODE["same"]),
        "malformed": ('[{"id": 1}, {', CODE["same"]),
        # These roll back. NiFi retries them in turns, so a third might never be tried.
        "unfit type": (people, "Result({'n': [1, 'x', 3][r['id'] - 1]})"),
        "unknown relationship": (people, "Result(r, relationship='nowhere')"),
    }
    result = run(probe, "JsonTreeReader", "JsonRecordSetWriter", inputs)
    agree(made(outcomes, result))


def test_json_to_csv(probe, outcomes, agree):
    result = run(probe, "JsonTreeReader", "CSVRecordSetWriter", crossed(JSON))
    agree(made(outcomes, result) | {"counters": result.counters})


def test_csv_to_json(probe, outcomes, agree):
    agree(made(outcomes, run(probe, "CSVReader", "JsonRecordSetWriter", crossed(CSV))))


def test_json_to_avro(probe, outcomes, agree):
    inputs = crossed(JSON | {"nested": NESTED}) | {
        "names": ('{"first name": "a", "1st": 1, "é": 2, "in": {"a b": 1, "c": 2}}', CODE["same"]),
        "name of a record": ('{"a b": {"c": 1}}', CODE["same"]),
    }
    agree(made(outcomes, run(probe, "JsonTreeReader", "AvroRecordSetWriter", inputs)))


def test_avro_to_json_lines(probe, outcomes, agree):
    inner = {"type": "record", "name": "Inner", "fields": [{"name": "x", "type": "double"}]}
    types = {
        "id": "long",
        "name": ["null", "string"],
        "share": "float",
        "tags": {"type": "array", "items": "string"},
        "inner": inner,
    }
    schema = {
        "type": "record",
        "name": "Row",
        "fields": [{"name": name, "type": kind} for name, kind in types.items()],
    }
    rows = [
        {"id": 1, "name": "a", "share": 0.1, "tags": ["t"], "inner": {"x": 0.1}},
        {"id": 2, "name": None, "share": 2, "tags": [], "inner": {"x": 2}},
    ]
    fastavro.writer(file := io.BytesIO(), schema, rows)
    writer = ControllerService("JsonRecordSetWriter", {"output-grouping": "output-oneline"})
    inputs = crossed({"rows": file.getvalue()}) | {"not Avro": (json.dumps(rows), CODE["same"])}
    fastavro.writer(file := io.BytesIO(), schema, rows, sync_interval=1)
    inputs["cut short"] = file.getvalue()[:-20], CODE["same"]
    agree(made(outcomes, run(probe, "AvroReader", writer, inputs)))


def test_csv_options(probe, outcomes, agree):
    reader = ControllerService(
        "CSVReader", {"Value Separator": ";", "schema-access-strategy": "csv-header-derived"}
    )
    writer = ControllerService(
        "CSVRecordSetWriter", {"Value Separator": "|", "Include Header Line": False}
    )
    agree(made(outcomes, run(probe, reader, writer, crossed({"rows": "a;b\n007;x|y\n1,5;\n"}))))


def test_explicit_schemas(probe, outcomes, agree):
    """Under the properties' names since NiFi 2.7, whatever the server's release."""
    pattern = {"Timestamp Format": "yyyy-MM-dd HH:mm:ssXXX"}
    reader = BY_TEXT | pattern | {"Schema Text": "${read_as}", "Treat First Line as Header": True}
    writer = BY_TEXT | {"Schema Text": "${write_as}", "Suppress Null Values": "suppress-missing"}
    zip_code = {"name": "zip", "type": ["null", "string"], "aliases": ["postcode"]}
    land = {"name": "land", "type": "string", "default": "CH"}
    contents = {
        "rows": "price,id,postcode,at,other\n1.50,7,007,2024-03-01 10:20:30+01:00,x\n,8,,,\n",
        "short row": "id,zip\n1\n",
        "no number": "id\nx\n",
        "null": "id,zip\n,1\n",
    }
    result = run(
        probe,
        ControllerService("CSVReader", reader),
        ControllerService("JsonRecordSetWriter", writer),
        crossed(contents),
        read_as=json.dumps(avro(zip_code, id="long", price=["null", PRICE], at=["null", MILLIS])),
        write_as=json.dumps(
            avro(land, zip_code, id="string", price=PRICE, at=MILLIS, seen="string")
        ),
    )
    agree(made(outcomes, result))


def test_pretty_json_without_nulls(probe, outcomes, agree):
    reader = {"schema-access-strategy": "schema-text-property", "schema-text": "${read_as}"}
    writer = {"Pretty Print JSON": True, "suppress-nulls": "always-suppress"}
    inner = {"type": "record", "name": "In", "fields": [{"name": "x", "type": ["null", "int"]}]}
    schema = avro(
        n=["null", "double"],
        tags=["null", {"type": "array", "items": "string"}],
        parts=["null", {"type": "array", "items": inner}],
        counts=["null", {"type": "map", "values": "long"}],
    )
    contents = {
        "whole": '{"tags": ["a", "b"], "n": "1", "parts": [{"x": 1}], "counts": {"a": 1}, "z": 0}',
        "nulls": '{"tags": [], "n": 1, "parts": [{"x": null}, {"x": 2}]} {"n": null}',
    }
    result = run(
        probe,
        ControllerService("JsonTreeReader", reader),
        ControllerService("JsonRecordSetWriter", writer),
        crossed(contents),
        read_as=json.dumps(schema),
    )
    agree(made(outcomes, result))


def test_avro_s_logical_types(probe, outcomes, agree):
    schema = avro(at=MILLIS, exact=["null", MICROS], price=PRICE, seen=["null", "string"])
    row = {"at": 1709288430400, "exact": 1709288430400999, "price": Decimal("1.50")}
    fastavro.writer(file := io.BytesIO(), schema, [row])
    writer = ControllerService("AvroRecordSetWriter", BY_TEXT | {"Schema Text": "${write_as}"})
    inputs = {
        "same": (file.getvalue(), CODE["same"]),
        "as seen": (file.getvalue(), "Result(r | {'seen': repr(r), 'price': 0.125})"),
    }
    result = run(probe, "AvroReader", writer, inputs, write_as=json.dumps(schema))
    agree(made(outcomes, result))
