"""The cell of an IVF index that each row's vector lies in."""

import importlib.util
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ContentError, ScriptError
from nifi_udf.formats.table import Table

PARTITION_ID = "_partition_id"
_SAMPLES_PER_CELL, _ROUNDS = 128, 10
_BLOCK = 1 << 22  # numbers in memory at once


def cells_of(table: Table, column: str) -> pa.Array:
    """An int32 for each row. It is null where there is no vector."""
    if (cells := table.cells(column)) is not None:
        return cells
    if not table.index_cells:
        raise ContentError(
            f"The table has no IVF index on {column!r}; give a Lance dataset that has one, or set "
            "Index Cells to build one"
        )
    return _trained(column, table.load([column])[column].combine_chunks(), table.index_cells)


def _trained(column: str, values: pa.Array, count: int) -> pa.Array:
    if values.null_count == len(values):
        return pa.nulls(len(values), pa.int32())
    if not importlib.util.find_spec("numpy"):
        raise ScriptError("Index Cells needs numpy, which is not installed; add it to Requirements")
    vectors = _vectors(column, values.drop_null())
    points = vectors.flatten().to_numpy().reshape(len(vectors), -1)
    cells = pa.array(_k_means(points, min(count, len(points))), pa.int32())
    return pc.replace_with_mask(pa.nulls(len(values), pa.int32()), values.is_valid(), cells)


def _vectors(column: str, values: pa.Array) -> pa.Array:
    try:
        numbers = values.flatten().cast(pa.float32(), safe=False)
        (size,) = pc.unique(pc.list_value_length(values)).to_pylist()
        if size and not numbers.null_count and pc.all(pc.is_finite(numbers)).as_py():
            return pa.FixedSizeListArray.from_arrays(numbers, size)
    except (AttributeError, ValueError, pa.ArrowNotImplementedError):
        pass
    raise ContentError(
        f"Can't index {column!r} ({values.type}); it must hold lists of finite numbers, all of "
        "one length"
    )


def _k_means(points: Any, count: int) -> Any:
    """Each point's cell. Lance's own starts at random, so a rerun would give other results."""
    import numpy as np

    def nearest(some: Any) -> Any:
        squares = (centres**2).sum(axis=1)
        blocks = np.array_split(some, 1 + len(some) * (count + some.shape[1]) // _BLOCK)
        return np.concatenate([(squares - 2 * (b @ centres.T)).argmin(axis=1) for b in blocks])

    sample = points[:: max(1, len(points) // (_SAMPLES_PER_CELL * count))]
    centres = sample[np.arange(count) * len(sample) // count].astype(float)
    for _ in range(_ROUNDS):
        cells = nearest(sample)
        for cell in np.unique(cells):
            centres[cell] = sample[cells == cell].mean(axis=0)
    return nearest(points)
