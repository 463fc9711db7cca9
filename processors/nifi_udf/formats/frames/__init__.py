"""Between Arrow and the tables of pandas, Polars and DuckDB, each imported only when needed."""

import contextlib
import functools
import importlib.util
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from nifi_udf.core.errors import ResultError
from nifi_udf.core.output import Output, unless_failure
from nifi_udf.formats.frames.doubts import Doubts

_LIBRARIES = ("pandas", "polars", "duckdb")


def is_table(value: Any) -> bool:
    if hasattr(value, "__arrow_c_stream__"):
        return not isinstance(value, pa.ChunkedArray)
    return type(value).__name__.endswith(("Frame", "Series")) and _library_of(value) is not None


def each_of(result: Any) -> Iterable[Any]:
    """What a function has returned or yielded."""
    if isinstance(result, Iterator):
        return map(detached, result)
    return result if isinstance(result, list | tuple) else [result]


def detached(result: Any) -> Any:
    """With a copy of a pandas frame, whose memory Arrow would share while the function goes on."""
    if isinstance(result, Output):
        return replace(result, content=detached(result.content))
    is_pandas = hasattr(result, "index") and _library_of(result) == "pandas"
    return result.copy() if is_pandas else result


def batches_of(table: Any, doubts: Doubts | None = None) -> Iterator[pa.RecordBatch]:
    """Any library's table as batches. There is at least one, to show the schema."""
    if isinstance(table, pa.RecordBatch):
        return iter([table])
    if not is_table(unless_failure(table)):
        raise ResultError(
            f"A table function gave a {type(table).__name__}; give a RecordBatch, a Table or a "
            "DataFrame, such as pa.RecordBatch.from_pydict({...})"
        )
    if not isinstance(table, pa.Table) and (name := _library_of(table)):
        table = library(name).to_arrow(table, doubts or Doubts())
    if isinstance(table, pa.Table):
        return _at_least_one(iter(table.to_batches()), table.schema)
    is_reader = isinstance(table, pa.RecordBatchReader)  # whose errors then keep their type
    reader = table if is_reader else pa.RecordBatchReader.from_stream(table)
    return _at_least_one(iter(reader), reader.schema)


def labelled(table: Any) -> Any:
    """For a result with no declared columns, so that `batches_of` drops no labels of its rows."""
    is_pandas = hasattr(table, "index") and _library_of(table) == "pandas" and is_table(table)
    return library("pandas").labelled(table) if is_pandas else table


def hooks() -> contextlib.AbstractContextManager[None]:
    """For the time of a table function's call, whichever way it comes by a pandas frame."""
    return library("pandas_hooks").applied() if _has_pandas() else contextlib.nullcontext()


@functools.cache
def library(name: str) -> Any:
    """Our module for it, which has `from_arrow` and `to_arrow`."""
    return importlib.import_module(f"{__name__}.{name}")


@functools.cache
def _has_pandas() -> bool:
    return importlib.util.find_spec("pandas") is not None  # which pyarrow then imports anyway


def _library_of(value: object) -> str | None:
    packages = (each.__module__.partition(".")[0].lstrip("_") for each in type(value).__mro__)
    return next((each for each in packages if each in _LIBRARIES), None)


def _at_least_one(batches: Iterator[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    if (first := next(batches, None)) is None:
        first = pa.RecordBatch.from_arrays([pa.nulls(0, f.type) for f in schema], schema=schema)
    yield first
    yield from batches
