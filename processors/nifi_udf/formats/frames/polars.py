"""Polars frames. An unsettled column holds objects, on which Polars computes nothing."""

from typing import Any

import polars as pl
import pyarrow as pa

from nifi_udf.core.errors import ResultError
from nifi_udf.formats.arrays import zones
from nifi_udf.formats.arrays.unsettled import (
    Unsettled,
    Value,
    from_values,
    refuse_unsettled,
    texts_of,
)
from nifi_udf.formats.frames.doubts import Doubts


def from_arrow(table: pa.Table, doubts: Doubts) -> Any:
    unsettled = [field.name for field in table.schema if isinstance(field.type, Unsettled)]
    frame = pl.from_arrow(_in_named_zones(table.drop_columns(unsettled)))
    if not unsettled:
        return frame
    if pl.__version__.startswith(("0.", "1.")):  # which can hang on objects
        refuse_unsettled(*table.schema.types)
    columns = {each.name: each for each in frame}
    columns |= {name: _objects(name, table[name], doubts) for name in unsettled}
    return pl.DataFrame([columns[name] for name in table.schema.names])


def to_arrow(frame: Any, doubts: Doubts) -> pa.Table:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    elif isinstance(frame, pl.Series):
        frame = frame.to_frame(frame.name or "value")
    arrays = [_texts(s, doubts) if s.dtype == pl.Object else s.to_arrow() for s in frame]
    return pa.table(arrays, names=frame.columns)


def _in_named_zones(table: pa.Table) -> pa.Table:
    """In the same one where that changes no hour, as Polars compares no times of unlike zones."""
    if set().union(*map(zones.zones_in, table.schema.types)) <= {zones.UTC}:
        return table
    zone, others = zones.named(table.to_batches())

    def renamed(kind: pa.DataType) -> pa.DataType:
        if not zones.zones_in(kind):
            return kind
        if pa.types.is_timestamp(kind):
            return pa.timestamp(kind.unit, others.get(kind.tz, zone))
        if pa.types.is_struct(kind):
            return pa.struct([field.with_type(renamed(field.type)) for field in kind])
        return pa.list_(renamed(kind.value_type)) if pa.types.is_list(kind) else kind

    return table.cast(pa.schema([field.with_type(renamed(field.type)) for field in table.schema]))


def _objects(name: str, values: pa.ChunkedArray, doubts: Doubts) -> Any:
    class Watched(Value):
        """Notes the uses in which Polars would swallow an error."""

        __slots__ = ()
        __hash__ = Value._refuse

        def __eq__(self, other: object) -> bool:  # type: ignore[override]
            doubts.used.add(name)
            return False

        def __repr__(self) -> str:  # type: ignore[override]
            doubts.used.add(name)
            return "in doubt"

    reason = values.type.reason
    pairs = zip(texts_of(values).to_pylist(), values.is_null().to_pylist(), strict=True)
    objects = [None if is_null else Watched(reason, text) for text, is_null in pairs]
    return pl.Series(name, objects, dtype=pl.Object)


def _texts(objects: Any, doubts: Doubts) -> pa.Array:
    if (values := from_values(objects.to_list())) is not None:
        return values
    if objects.null_count() < len(objects):
        raise ResultError(f"The column {objects.name!r} holds Python objects; give it a type")
    if len(objects) and doubts.has_values:  # a frame's `max` and the like make null of objects
        raise doubts.refusal(objects.name)
    return pa.nulls(len(objects), pa.string())
