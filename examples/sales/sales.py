"""Drops the sales that a till sent twice, and totals the rest by shop."""

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf import udtf

SALES = pa.schema({"sale": pa.int64(), "shop": pa.string(), "cents": pa.int64()})
TOTALS = pa.schema({"shop": pa.string(), "sales": pa.int64(), "cents": pa.int64()})


@udtf(output_schema=SALES, order_by=["sale", ("sent", "descending")])
def latest(source):
    rows = source.select(SALES.names).to_arrow()
    first_of_each = pc.index_in(pc.unique(rows["sale"]), rows["sale"])
    return rows.take(first_of_each)


@udtf(output_schema=TOTALS, partition_by="shop")
def totals(source):
    rows = source.to_arrow()
    total = {"shop": rows["shop"][0], "sales": rows.num_rows, "cents": pc.sum(rows["cents"])}
    return pa.Table.from_pylist([total], TOTALS)
