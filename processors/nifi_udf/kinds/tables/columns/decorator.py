"""`udf`, which marks a column function."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, overload

import pyarrow as pa

from nifi_udf.core.policy import ErrorPolicy, OnError
from nifi_udf.scripts.catalog import Spec

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class ColumnSpec(Spec):
    processor: ClassVar[str] = "TableUDF"

    data_type: pa.DataType | None
    input_columns: Sequence[str] | None
    batch_size: int | None
    field_metadata: Mapping[str, str] | None
    num_cpus: float | None
    num_gpus: float | None
    memory: int | None
    version: str | None

    def __post_init__(self) -> None:
        if not isinstance(self.data_type, pa.DataType | None):
            raise TypeError(f"data_type takes a type such as pa.int32(), not {self.data_type!r}")
        names = self.input_columns or []
        if not (isinstance(names, list | tuple) and all(e and type(e) is str for e in names)):
            raise TypeError(f"input_columns takes a list of column names, not {names!r}")
        if (size := self.batch_size) is not None and not (type(size) is int and size > 0):
            raise ValueError(f"batch_size must be a whole number above 0, not {size!r}")
        for name in ("num_cpus", "num_gpus", "memory"):
            if not 0 <= (value := getattr(self, name) or 0) < math.inf:
                raise ValueError(f"{name} must be 0 or more, not {value!r}")


@overload
def udf(func: F, **options: Any) -> F: ...
@overload
def udf(func: None = None, **options: Any) -> Callable[[F], F]: ...
def udf(  # type: ignore[misc]
    func: Any = None,
    *,
    data_type: pa.DataType | None = None,
    input_columns: Sequence[str] | None = None,
    batch_size: int | None = None,
    field_metadata: Mapping[str, str] | None = None,
    num_cpus: float | None = 1.0,
    num_gpus: float | None = 0.0,
    memory: int | None = None,
    version: str | None = None,
    on_error: OnError = None,
) -> Any:
    """Mark a function, or a callable class, that computes the column of its name.

    It stays the same function, so a test can call it.

    >>> @udf
    ... def total(price: int, quantity: int) -> int:
    ...     return price * quantity
    >>> total(4, 3)
    12

    Args:
        data_type: The column's Arrow type. By default, from the return annotation.
        input_columns: The columns for the parameters, in order. `a.b` is a field of `a`.
        batch_size: The most rows in one call of a vectorised function. By default it gets all.
        field_metadata: For the column's field, in Parquet and Arrow.
        num_cpus: What one call needs, as do `num_gpus` and `memory` (in bytes).
        version: For the attribute `udf.version`. By default a hash of the script's code.
        on_error: `Retry`, `Skip` and `Fail` matchers, which apply to each row.
    """
    needs = num_cpus, num_gpus, memory
    spec = ColumnSpec(data_type, input_columns, batch_size, field_metadata, *needs, version)
    policy = ErrorPolicy.of(on_error)

    def decorate(function: Any) -> Any:
        if inspect.isclass(function):
            if "__call__" not in dir(function):
                raise TypeError(f"The class {function.__name__} needs a __call__ method")
        elif hasattr(function, "__udf__") or inspect.ismethod(function):
            # As in `a = udf(f, ...)` and `b = udf(f, ...)`, where each needs its own options.
            function = functools.wraps(function, updated=())(functools.partial(function))
        return spec.decorate(function, policy)

    return decorate if func is None else decorate(func)
