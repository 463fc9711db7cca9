"""`source.where`, in a DuckDB that can see nothing but the rows."""

import functools
from collections.abc import Sequence
from typing import Any

import duckdb
import pyarrow as pa

from nifi_udf.core.errors import ContentError
from nifi_udf.formats.arrays.columns import listed

_POSITION = "__position"


class ConditionError(ContentError):
    """A condition doesn't fit the table."""


def matching(batch: pa.RecordBatch, conditions: Sequence[str], offered: Sequence[str]) -> pa.Array:
    """The positions of the rows that meet all conditions."""
    numbered = batch.append_column(_POSITION, pa.arange(0, batch.num_rows))
    with _database().cursor() as cursor:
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


@functools.cache
def _database() -> Any:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": "",
            "threads": 1,
        }
    )
    database.execute(
        "SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false; "
        "SET lock_configuration = true"
    )
    return database
