"""`source.where`, in a DuckDB that can see nothing but the rows."""

import functools
from collections.abc import Sequence
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ContentError
from nifi_udf.formats.arrays import zones
from nifi_udf.formats.arrays.columns import listed
from nifi_udf.formats.arrays.unsettled import OFFSET, Unsettled, moments_of

_POSITION = "__position"


class ConditionError(ContentError):
    """A condition doesn't fit the table."""


def matching(batch: pa.RecordBatch, conditions: Sequence[str], offered: Sequence[str]) -> pa.Array:
    """The positions of the rows that meet all conditions. `batch` has the columns they name."""
    arrays = [*map(moments_of, batch.columns), pa.arange(0, batch.num_rows)]
    numbered = pa.record_batch(arrays, [*batch.schema.names, _POSITION])
    # DuckDB takes days and hours in one zone, so each that the columns have gets its turn.
    zone, others = zones.named(
        pa.record_batch({"times": each}) for values in batch.columns for each in _by_offset(values)
    )
    every = [zone, *others.values()]
    first, *rest = (_matching(numbered, conditions, offered, each) for each in every)
    if not all(map(first.equals, rest)):
        raise ConditionError(
            f"where({' AND '.join(conditions)!r}) depends on the time zone, and its columns have "
            f'{listed(every)}; give them one in Input Schema, as "timestamp[us, tz=UTC]"'
        )
    return first


def _by_offset(values: pa.Array) -> list[pa.Array]:
    """Times of several zones as an array for each offset. Any other column stays whole."""
    if not isinstance(values.type, Unsettled):
        return [values]
    moments, offsets = moments_of(values), values.storage.field(OFFSET)
    return [
        moments.filter(pc.equal(offsets, each)).cast(pa.timestamp(moments.type.unit, each))
        for each in offsets.unique().drop_null().to_pylist()
    ]


def _matching(
    numbered: pa.RecordBatch, conditions: Sequence[str], offered: Sequence[str], zone: str
) -> pa.Array:
    with _database(zone).cursor() as cursor:
        try:
            rows = cursor.from_arrow(pa.table(numbered))
            for condition in conditions:
                rows = rows.filter(duckdb.SQLExpression(condition))
            return pa.table(rows.select(_POSITION))[0].combine_chunks().sort()
        except (duckdb.Error, OSError) as error:
            reason = str(error).partition("\n")[0]
            raise ConditionError(
                f"where({' AND '.join(conditions)!r}) failed: {reason} "
                f"(the table has {listed(offered)})"
            ) from None


@functools.lru_cache(64)
def _database(zone: str) -> Any:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": "",
            "threads": 1,
        }
    )
    database.execute("SET GLOBAL TimeZone = ?", [zone])
    database.execute("SET enable_external_access = false; SET lock_configuration = true")
    return database
