"""`udtf` and `scalar_udtf`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from nifi_udf.core.policy import OnError
from nifi_udf.kinds.tables.functions import UDTF, ScalarUDTF


def udtf(
    func: Callable[..., Any] | None = None,
    *,
    output_schema: pa.Schema | None = None,
    relationships: Sequence[str] = (),
    input_columns: list[str] | None = None,
    partition_by: str | Sequence[str] | None = None,
    partition_by_indexed_column: str | None = None,
    order_by: str | Sequence[str | tuple[str, str]] | None = None,
    num_cpus: float | None = 1.0,
    num_gpus: float | None = 0.0,
    memory: int | None = None,
    version: str = "",
    on_error: OnError = None,
) -> Any:
    """Make a `UDTF` of a function or class that takes a table, and gives tables or `Output`s.

    Its first parameter gets a `source`, or the frame or relation that it is annotated as.

    >>> @udtf(output_schema=pa.schema({"rows": pa.int64()}), partition_by="shop")
    ... def count(source):
    ...     yield pa.record_batch({"rows": [source.to_arrow().num_rows]})
    >>> count(pa.table({"shop": ["a", "b", "a"]})).read_all().to_pydict()
    {'rows': [2, 1]}

    Args:
        output_schema: What the tables for `success` must fit. By default, types that hold all.
        relationships: Those that its `Output`s may name, besides `success`.
        input_columns: The only columns to read. By default the source offers all.
        partition_by: One call for each distinct value of this column, or of these.
        partition_by_indexed_column: One call for each cell of this column's IVF index.
        order_by: The order of a partition's rows: names, or `(name, "descending")` pairs.
        num_cpus: What one call needs, as do `num_gpus` and `memory` (in bytes).
        version: For the attribute `udf.version`. By default a hash of code and options.
        on_error: `Retry`, `Skip` and `Fail` matchers, which apply to each partition.
    """
    make = functools.partial(
        UDTF,
        output_schema=output_schema,
        relationships=relationships,
        input_columns=input_columns,
        partition_by=partition_by,
        partition_by_indexed_column=partition_by_indexed_column,
        order_by=order_by,
        num_cpus=num_cpus,
        num_gpus=num_gpus,
        memory=memory,
        version=version,
        on_error=on_error,
    )
    return make if func is None else make(func)


batch_udtf = udtf


def scalar_udtf(
    func: Callable[..., Any] | None = None,
    *,
    output_schema: pa.Schema | None = None,
    batch: bool = False,
    input_columns: list[str] | None = None,
    inherit_input_columns: bool = True,
    row_ids: bool = True,
    num_cpus: float | None = 1.0,
    num_gpus: float | None = 0.0,
    memory: int | None = None,
    version: str = "",
    on_error: OnError = None,
) -> Any:
    """Make a `ScalarUDTF` of a function that takes a row's values and yields its children.

    >>> @scalar_udtf(output_schema=pa.schema({"word": pa.string()}))
    ... def words(text: str):
    ...     yield from zip(text.split())
    >>> words(pa.table({"text": ["to be"]})).read_all()["word"].to_pylist()
    ['to', 'be']

    Args:
        output_schema: The children's own columns. By default, from the return annotation.
        batch: Take Arrow arrays, and return a batch that has `__source_row_id`.
        input_columns: The columns for the parameters. By default those of the same names.
        inherit_input_columns: Whether the children also inherit the columns passed in.
        row_ids: Whether the output has `__source_row_id` and `__child_index`.
        num_cpus: What one call needs, as do `num_gpus` and `memory` (in bytes).
        version: For the attribute `udf.version`. By default a hash of code and options.
        on_error: `Retry`, `Skip` and `Fail` matchers, which apply to each row.
    """
    make = functools.partial(
        ScalarUDTF,
        output_schema=output_schema,
        batch=batch,
        input_columns=input_columns,
        inherit_input_columns=inherit_input_columns,
        row_ids=row_ids,
        num_cpus=num_cpus,
        num_gpus=num_gpus,
        memory=memory,
        version=version,
        on_error=on_error,
    )
    return make if func is None else make(func)
