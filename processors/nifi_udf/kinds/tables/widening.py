"""Finds types that hold all of an output's results, where no schema is declared.

A library picks a type by one result's values, so a partition may give 2 where the next gives 2.5.
"""

import contextlib
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyarrow import types

from nifi_udf.formats.arrays.casting import UNFIT, cast, is_text
from nifi_udf.formats.overflow import Kept, Overflow, restored
from nifi_udf.kinds.tables.results import Destination, Result

STREAM_ROWS = 10_000


def widened(results: Iterable[Result], most_rows: float = STREAM_ROWS) -> Iterator[Result]:
    """Holds results back until it has `most_rows`, and widens each output's first one for them."""
    results, overflow = iter(results), Overflow()
    kept: list[tuple[Destination, Kept]] = []
    schemas: dict[Destination, dict[pa.Schema, None]] = {}
    for destination, batch in results:
        most_rows -= batch.num_rows
        kept.append((destination, overflow.keep(batch) if kept and most_rows > 0 else batch))
        if batch.num_rows:
            schemas.setdefault(destination, {})[batch.schema] = None
        if most_rows <= 0:
            break
    kept.reverse()
    while kept:
        destination, each = kept.pop()
        (batch,) = restored([each])
        if batch.num_rows and len(own := schemas.pop(destination, {})) > 1:
            batch = _widened(batch, list(own))
        yield destination, batch
    yield from results


def _widened(batch: pa.RecordBatch, schemas: list[pa.Schema]) -> pa.RecordBatch:
    for place, name in enumerate(batch.schema.names):
        kinds = [each.field(name).type for each in schemas if name in each.names]
        if any(map(types.is_timestamp, kinds)):  # pandas gives midnights as dates
            kinds = [kind for kind in kinds if kind != pa.date32()]
        if not any(map(is_text, kinds)):
            with contextlib.suppress(*UNFIT):  # the result that doesn't fit is then refused
                columns = [pa.schema({name: kind}) for kind in kinds]
                (kind,) = pa.unify_schemas(columns, promote_options="permissive").types
                batch = batch.set_column(place, name, cast(batch[place], kind))
    return batch
