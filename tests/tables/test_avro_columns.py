import io

import fastavro
import pyarrow as pa
import pytest

from nifi_udf.formats import avro_columns

EDGES = [0, 1, -1, 63, 64, -64, -65, 8191, 8192, 2**31 - 1, -(2**31)]
LONGS = [*EDGES, 2**62, 2**63 - 1, -(2**63)]
TEXTS = ["", "é", "x" * 64, "y" * 9000]


@pytest.mark.parametrize(
    ("kind", "avro", "values"),
    [
        (pa.int64(), "long", LONGS),
        (pa.int8(), "int", [-128, 127]),
        (pa.date32(), "int", EDGES),
        (pa.timestamp("us", "Asia/Tokyo"), "long", LONGS),
        (pa.bool_(), "boolean", [True, False]),
        (pa.float32(), "float", [1.5, -0.0, float("inf")]),
        (pa.float64(), "double", [0.1, float("nan")]),
        (pa.string(), "string", TEXTS),
        (pa.large_binary(), "bytes", [each.encode() for each in TEXTS]),
        (pa.int64(), "long", []),
    ],
)
def test_the_bytes_are_fastavros(kind, avro, values):
    def written(value):
        fastavro.schemaless_writer(sink := io.BytesIO(), ["null", avro], value)
        return sink.getvalue()

    values = [None, *values, None]
    column = pa.array([None, *values], kind)[1:]

    assert avro_columns.is_flat(kind)
    assert avro_columns.rows_of([column, column]) == [written(each) * 2 for each in values]
