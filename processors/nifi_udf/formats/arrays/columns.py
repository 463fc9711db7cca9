"""Columns by name, and the limits on a table's shape."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import pyarrow as pa

from nifi_udf.core.errors import ContentError, LimitError

MAX_COLUMNS = 10_000  # the fields of nested records count too
MAX_NESTING = 32
MAX_ROW_BYTES = 64 << 20  # in CSV and JSON, where a row's end must be searched for

SOURCE_ROW_ID = "__source_row_id"
CHILD_INDEX = "__child_index"
ORIGINAL = "__original_row"  # stands for all inherited columns, from a reader to its own writer
DIGITS = {b"spelled": b"number"}  # the metadata of text that stands for numbers, each as written
MOMENTS = {b"spelled": b"moment"}  # and for times, each with its own offset


def original_field(kind: pa.DataType, dropped: Iterable[str]) -> pa.Field:
    return pa.field(ORIGINAL, kind, metadata={"dropped": json.dumps(sorted(dropped))})


def dropped_from(original: pa.Field) -> set[str]:
    """The input's columns that the writer must leave out of ORIGINAL."""
    return set(json.loads(original.metadata[b"dropped"]))


def find(wanted: str, present: Sequence[str]) -> str | None:
    """The column of that name, or else the only one that differs in case or word separators."""
    if wanted in present:
        return wanted
    similar = [name for name in present if folded(name) == folded(wanted)]
    return similar[0] if len(similar) == 1 else None


def resolve(wanted: Iterable[str], present: Sequence[str]) -> list[str]:
    found = {name: find(name, present) for name in wanted}
    if missing := [name for name, column in found.items() if column is None]:
        raise ContentError(f"The table has no column {listed(missing)}; it has {listed(present)}")
    return [column for column in found.values() if column is not None]


def folded(name: str) -> str:
    return re.sub(r"[\s_-]", "_", name.casefold())


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 50:,} more" if len(names) > 50 else ""
    return ", ".join(repr(name[:60]) for name in names[:50]) + more or "none"


def check_shape(schema: pa.Schema) -> None:
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise ContentError(f"Several columns are named {listed(repeated)}; rename all but one")
    level, depth, columns = schema.types, 0, 0
    while level:
        depth, columns = depth + 1, columns + len(level)
        check_limits(columns, depth)
        level = [each.field(index).type for each in level for index in range(each.num_fields)]


def check_limits(columns: int = 0, depth: int = 0) -> None:
    if columns > MAX_COLUMNS:
        raise LimitError(
            f"The table has more than {MAX_COLUMNS:,} columns, counting nested fields; "
            "put data into rows, not into names"
        )
    if depth > MAX_NESTING:
        raise LimitError(f"The table nests more than {MAX_NESTING} levels deep; flatten it")
