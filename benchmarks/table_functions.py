"""The functions that bench_tables times."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf import scalar_udtf, udtf

ORDERS = pa.schema(
    {"id": "int64", "name": "string", "price": "int64", "quantity": "int64", "total": "int64"}
)
TOTALS = pa.schema({"key": "string", "count": "int64", "sum": "int64"})


class Clip(NamedTuple):
    clip_start: float
    clip_end: float


@udtf(output_schema=ORDERS)
def add_total(source):
    for batch in source.to_batches():
        yield batch.append_column("total", pc.multiply(batch["price"], batch["quantity"]))


@scalar_udtf
def clips(duration: float) -> Iterator[Clip]:
    for start in range(0, int(duration), 10):
        yield Clip(start, min(start + 10, duration))


def count_and_sum(rows):
    values = [[rows["key"][0].as_py()], [rows.num_rows], [pc.sum(rows["value"]).as_py()]]
    return pa.record_batch(values, schema=TOTALS)


@udtf(output_schema=TOTALS, partition_by="key")
def totals(source):
    yield count_and_sum(source.to_arrow())
