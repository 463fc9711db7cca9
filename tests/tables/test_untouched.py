"""What a function doesn't touch survives each format."""

import csv
import io
import json
import struct
from datetime import datetime, timezone

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import assume, given
from hypothesis import strategies as st

from nifi_udf import FlowFile, formats
from nifi_udf.formats.common import Options

SCRIPT = """
@scalar_udtf(output_schema=pa.schema({"next": "int64"}))
def f(id: int): yield (id + 1,)
"""
ADDED = ("__source_row_id", "__child_index", "next")


class Digits(str):
    """A JSON number as it is spelled."""


def to_json(value):
    if isinstance(value, dict):
        return "{%s}" % ", ".join(f"{json.dumps(k)}: {to_json(v)}" for k, v in value.items())  # noqa: UP031
    if isinstance(value, list):
        return f"[{','.join(map(to_json, value))}]"
    return value if isinstance(value, Digits) else json.dumps(value)


def untouched(rows):
    return [{name: value for name, value in row.items() if name not in ADDED} for row in rows]


NUMBERS = st.from_regex(
    r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,20})?([eE]-?[0-9]{1,3})?", fullmatch=True
)
JSON = st.recursive(
    st.none() | st.booleans() | NUMBERS.map(Digits) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=5,
)


@given(st.lists(st.dictionaries(st.sampled_from("abA "), JSON), min_size=1), st.booleans())
def test_json(run, rows, as_array):
    rows = [row | {"id": Digits(n)} for n, row in enumerate(rows)]
    content = to_json(rows) if as_array else "\n".join(map(to_json, rows))
    (output,) = run(SCRIPT, content, "a.json" if as_array else "a.jsonl")
    text = output.text if as_array else f"[{','.join(output.lines())}]"
    found = json.loads(text, parse_float=Digits, parse_int=Digits)
    assert to_json(untouched(found)) == to_json(rows)


CHANGES = {
    "rows": lambda rows: rows,
    "rows.filter(pc.field('id') > 0)": lambda rows: rows[1:],
    "rows.sort_by([('id', 'descending')])": lambda rows: rows[::-1],
}


def through_udtf(run, content, filename, change, schema, **options):
    """The output of a udtf that changes the rows, and adds the column `next`."""
    script = f"""
        SCHEMA = pa.ipc.read_schema(pa.py_buffer({schema.serialize().to_pybytes()!r}))
        @udtf(output_schema=SCHEMA.append(pa.field("next", "int64")), **{options})
        def f(source):
            rows = source.to_arrow()
            rows = {change}
            return rows.append_column("next", pa.repeat(0, len(rows)))
    """
    return run(script, content, filename)[0]


def schema_of(content, format):
    return format.read([FlowFile(content)], Options()).schema


SPELLINGS = {
    "n": st.sampled_from(["10", "10.0", "1.10", "1.1", "1e1", "-0.0"]).map(Digits) | st.none(),
    "nested": st.dictionaries(st.sampled_from("xy"), st.sampled_from([Digits("1.50"), 2, None])),
    "mixed": st.sampled_from([7, "7", [7], "seven"]),
    "any": JSON,
}
ROWS = st.fixed_dictionaries({"id": st.none()}, optional=SPELLINGS).flatmap(
    lambda row: st.permutations(list(row.items())).map(dict)
)


@given(st.lists(ROWS, min_size=1), st.sampled_from(list(CHANGES)), st.booleans())
def test_json_through_a_udtf(run, rows, change, drops):
    rows = [row | {"id": n} for n, row in enumerate(rows)]
    content = "\n".join(map(to_json, rows))
    schema = schema_of(content, formats.JSON)
    # Numbers that no type holds are read as text, and an output that declares text gets text.
    has_numbers = json.loads(to_json(values := [row.get("any") for row in rows])) != values
    assume(not (has_numbers and "string" in str(schema.field("any").type)))
    names = [name for name in schema.names if not (drops and name == "any")]
    schema = pa.schema(map(schema.field, names))
    output = through_udtf(run, content, "a.jsonl", change, schema, input_columns=names)
    found = [json.loads(each, parse_float=Digits, parse_int=Digits) for each in output.lines()]
    expected = [{k: v for k, v in row.items() if k in names} for row in CHANGES[change](rows)]
    assert to_json(untouched(found)) == to_json(expected)


CELLS = NUMBERS | st.sampled_from(["007", "NA", "1,5", "=A1", "03/04/2024"]) | st.text('a ,"\né')


@given(st.lists(st.fixed_dictionaries({"a": CELLS, "b": CELLS}), min_size=1))
def test_csv(run, rows):
    rows = [{"id": str(n), "a": "", "b": ""} | row for n, row in enumerate(rows)]
    csv.writer(file := io.StringIO()).writerows([rows[0], *(row.values() for row in rows)])
    (output,) = run(SCRIPT, file.getvalue())
    assert untouched(csv.DictReader(io.StringIO(output.text, newline=""))) == rows


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


POINT = {"type": "record", "name": "point", "fields": [{"name": "x", "type": "float"}]}
LONG = st.integers(-(2**63), 2**63 - 1)
AVRO = {
    "choice": (
        ["null", "int", "long", "string", "double"],
        st.none() | LONG | st.text() | st.just(("long", 1)) | st.floats(allow_nan=False),
    ),
    "local": (logical("long", "local-timestamp-millis"), st.integers(0, 2**40)),
    "nanos": (logical("long", "timestamp-nanos"), LONG),
    "term": (
        logical("fixed", "duration", name="term", size=12),
        st.just(struct.pack("<3I", 1, 15, 500)),
    ),
    "price": (logical("bytes", "decimal", precision=9, scale=2), st.decimals(-9, 9, places=2)),
    "suit": ({"type": "enum", "name": "suit", "symbols": ["A", "B"]}, st.sampled_from("AB")),
    "first": (POINT, st.just({"x": 0.1})),
    "points": ({"type": "map", "values": "point"}, st.dictionaries(st.text(), st.just({"x": 1.5}))),
}


@given(st.lists(st.fixed_dictionaries({k: v for k, (_, v) in AVRO.items()}), max_size=5), st.data())
def test_avro(run, rows, data):
    replaced = data.draw(st.sampled_from(["next", *AVRO]))
    fields = [{"name": "id", "type": "int"}]
    fields += [{"name": name, "type": kind, "doc": name} for name, (kind, _) in AVRO.items()]
    schema = {"type": "record", "name": "sale", "namespace": "shop", "fields": fields}
    rows = [row | {"id": 1} for row in rows]
    fastavro.writer(file := io.BytesIO(), schema, rows, "zstandard")
    (output,) = run(SCRIPT.replace("next", replaced), file.getvalue(), "a.avro")

    reader = fastavro.reader(output.open())
    expected = fastavro.reader(io.BytesIO(file.getvalue()))
    ids = [{ADDED[0]: n, ADDED[1]: 0, replaced: 2} for n in range(len(rows))]
    assert list(reader) == [row | added for row, added in zip(expected, ids, strict=True)]
    assert (reader.writer_schema["name"], reader.codec) == ("shop.sale", "zstandard")
    before, after = (
        {f["name"]: f for f in fastavro.schema.expand_schema(each.writer_schema)["fields"]}
        for each in (expected, reader)
    )
    assert all(after[name] == field for name, field in before.items() if name != replaced)


@given(
    st.lists(st.fixed_dictionaries({k: v for k, (_, v) in AVRO.items()}), max_size=5),
    st.sampled_from(list(CHANGES)),
)
def test_avro_through_a_udtf(run, rows, change):
    fields = [{"name": "id", "type": "int"}]
    fields += [{"name": name, "type": kind, "doc": name} for name, (kind, _) in AVRO.items()]
    schema = {"type": "record", "name": "sale", "fields": fields}
    fastavro.writer(file := io.BytesIO(), schema, [row | {"id": n} for n, row in enumerate(rows)])
    content = file.getvalue()
    output = through_udtf(run, content, "a.avro", change, schema_of(content, formats.AVRO))

    reader, expected = fastavro.reader(output.open()), fastavro.reader(io.BytesIO(content))
    assert repr(untouched(reader)) == repr(CHANGES[change](list(expected)))
    assert reader.writer_schema["fields"][:-1] == expected.writer_schema["fields"]


def test_an_avro_column_that_a_udtf_changes_has_the_declared_type(run):
    kinds = {"id": "int", "suit": AVRO["suit"][0], "choice": ["int", "string"]}
    fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
    rows = [{"id": 0, "suit": "A", "choice": 7}, {"id": 1, "suit": "B", "choice": "7"}]
    fastavro.writer(file := io.BytesIO(), {"type": "record", "name": "r", "fields": fields}, rows)
    schema = pa.schema({"id": "int64", "suit": "string", "choice": "string"})
    change = "rows.set_column(1, 'suit', [['A', 'C']])"
    reader = fastavro.reader(through_udtf(run, file.getvalue(), "a.avro", change, schema).open())
    assert untouched(reader) == [rows[0], rows[1] | {"suit": "C"}]
    found = [field["type"] for field in reader.writer_schema["fields"][:3]]
    assert found == [["null", "long"], ["null", "string"], ["int", "string"]]


MOMENTS = st.datetimes(datetime(1, 1, 2), timezones=st.just(timezone.utc))
ARROW = {
    "at": (pa.timestamp("us", "+02:00"), MOMENTS),
    "nanos": (pa.list_(pa.timestamp("ns")), st.lists(LONG, max_size=2)),
    "price": (pa.decimal128(30, 2), st.decimals(-(10**20), 10**20, places=2)),
    "small": (pa.float32(), st.floats(width=32, allow_nan=False)),
    "count": (pa.uint64(), st.integers(0, 2**64 - 1)),
    "key": (pa.uuid(), st.binary(min_size=16, max_size=16)),
    "tags": (pa.map_("string", "string"), st.dictionaries(st.text(), st.text(), max_size=2)),
}


@given(st.lists(st.tuples(*(st.none() | v for _, v in ARROW.values())), min_size=1, max_size=5))
def test_parquet_and_arrow(run, rows):
    columns = zip(ARROW.items(), zip(*rows, strict=True), strict=True)
    arrays = {name: pa.array(values, kind) for (name, (kind, _)), values in columns}
    table = pa.table({"id": range(len(rows)), **arrays})
    pq.write_table(table, parquet := io.BytesIO())
    with pa.ipc.new_file(arrow := io.BytesIO(), table.schema) as writer:
        writer.write(table)
    (output,) = run(SCRIPT, parquet.getvalue(), "a.parquet")
    assert pq.read_table(output.open()).drop_columns(list(ADDED)) == table
    (output,) = run(SCRIPT, arrow.getvalue(), "a.arrow")
    assert pa.ipc.open_file(output.open()).read_all().drop_columns(list(ADDED)) == table


def test_a_header_leaves_as_it_came(run):
    script = """
    @scalar_udtf(output_schema=pa.schema({"price": "int64"}), on_error=[Skip(ZeroDivisionError)])
    def f(qty: int, unit_name, price: int): yield (price // qty,)
    """
    content = "Qty ,Unit Name,PRICE, Note\n2,=A1,6,x\n0,b,1,y\n"
    output, skipped = run(script, content)
    assert output.text.splitlines() == [
        "__source_row_id,__child_index,Qty ,Unit Name, Note,price",
        "0,0,2,=A1,x,3",
    ]
    assert skipped.text.startswith("Qty ,Unit Name,PRICE, Note,__source_row_id")
    output, _ = run(script, content, properties={"Output Format": "JSON"})
    assert list(output.json()[0])[2:] == ["Qty", "Unit Name", "Note", "price"]
