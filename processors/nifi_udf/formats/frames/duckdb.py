"""DuckDB relations."""

import contextlib
import datetime
import threading
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa

from nifi_udf.core.errors import ResultError
from nifi_udf.formats.arrays.unsettled import TEXT, Unsettled
from nifi_udf.formats.frames.doubts import Doubts

_default_connection = threading.RLock()  # which serves one thread at a time


def from_arrow(table: pa.Table) -> Any:
    """On the default connection, since `duckdb.sql` finds no other's relation by its name."""
    for place, field in enumerate(table.schema):
        if isinstance(field.type, Unsettled):  # with no nulls, or DuckDB would drop a word like NA
            chunks = [_unmasked(each) for each in table[place].chunks]
            table = table.set_column(place, field, pa.chunked_array(chunks, field.type))
    return duckdb.from_arrow(table)


def to_arrow(relation: Any, doubts: Doubts) -> pa.RecordBatchReader:
    named = zip(relation.columns, relation.types, strict=True) if doubts.reasons else ()
    carried = [name for name, kind in named if str(kind).startswith("STRUCT(stops_duckdb")]
    if carried:
        _refuse_use(relation, carried, doubts)
        with doubts.readable(1):  # to the end, so that no code of the function runs meanwhile
            table = pa.table(relation.project(_with_texts(relation, carried)))
        for name in carried:
            kind = Unsettled(doubts.reasons.get(name) or str(doubts.refusal()))
            texts = table[name].cast(pa.string()).combine_chunks()
            table = table.set_column(table.schema.get_field_index(name), name, kind.wrap(texts))
        relation = table
    reader = pa.RecordBatchReader.from_stream(relation)
    if pa.month_day_nano_interval() not in reader.schema.types:
        return reader
    schema = _with_durations(pa.RecordBatch.from_pylist([], reader.schema)).schema
    return pa.RecordBatchReader.from_batches(schema, map(_with_durations, reader))


@contextlib.contextmanager
def in_zone(zone: str) -> Iterator[None]:
    """Takes the default connection, whose zone gives every timestamp its day and hour."""
    with _default_connection:
        ((before,),) = duckdb.execute("SELECT current_setting('TimeZone')").fetchall()
        duckdb.execute("SET TimeZone = ?", [zone])
        try:
            yield
        finally:
            with contextlib.suppress(duckdb.Error):  # in a transaction that the function broke
                duckdb.execute("SET TimeZone = ?", [before])


def _unmasked(values: pa.Array) -> pa.Array:
    fields = list(values.type.storage_type)
    children = [values.storage.field(each.name) for each in fields]
    return values.type.wrap_array(pa.StructArray.from_arrays(children, fields=fields))


def _refuse_use(relation: Any, carried: list[str], doubts: Doubts) -> None:
    """Check that a query does no more with its unsettled columns than give them."""
    # DuckDB fails if it needs one of them for the other columns, or to choose or order the rows.
    others = [_quoted(name) for name in relation.columns if name not in carried]
    for _ in pa.RecordBatchReader.from_stream(relation.project(", ".join(others) or "1")):
        pass
    # What is left is the likes of max(day), which differs as the order does.
    sums = ", ".join(f"sum(hash({_quoted(name)}.{TEXT}))" for name in carried)

    def digest(direction: int) -> Any:
        with doubts.readable(direction):
            return relation.aggregate(sums).fetchall()

    if digest(1) != digest(-1):
        raise doubts.refusal(" ".join(carried))


def _with_texts(relation: Any, carried: list[str]) -> str:
    quoted = {name: _quoted(name) for name in relation.columns}
    return ", ".join(f"{q}.{TEXT} AS {q}" if name in carried else q for name, q in quoted.items())


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _with_durations(batch: pa.RecordBatch) -> pa.RecordBatch:
    """DuckDB has intervals in their place, which most formats lack."""
    for place, field in enumerate(batch.schema):
        if field.type == pa.month_day_nano_interval():
            intervals = batch[place].to_pylist()
            if any(each and each.months for each in intervals):
                raise ResultError(f"The column {field.name!r} has months; give it in days or text")
            lengths = [
                each and datetime.timedelta(each.days, microseconds=each.nanoseconds // 1000)
                for each in intervals
            ]
            batch = batch.set_column(place, field.name, pa.array(lengths, pa.duration("us")))
    return batch
