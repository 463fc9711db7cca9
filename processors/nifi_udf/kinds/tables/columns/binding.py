"""Reads a column function's signature: what it takes from the table, and what it gives."""

import inspect
import typing
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from inspect import Parameter
from types import NoneType, UnionType
from typing import Annotated, Any

import pyarrow as pa

from nifi_udf.calling.conversion import value_converter
from nifi_udf.calling.parameters import Argument, Binder, annotation_of, is_secret
from nifi_udf.calling.survey import note_column
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.policy import ErrorPolicy
from nifi_udf.formats import frames
from nifi_udf.kinds.tables.annotations import ColumnParameter, arrow_type, flat_type, without_none
from nifi_udf.kinds.tables.columns.decorator import ColumnSpec
from nifi_udf.kinds.tables.columns.values import TYPES, ResultType
from nifi_udf.kinds.tables.skips import table_policy
from nifi_udf.scripts.catalog import Function
from nifi_udf.services.service import wanted_by

ALL_COLUMNS = "*"  # what a parameter takes that is a RecordBatch
INSTANCE = "()"  # the argument that is a class's instance

_UNTYPED = (Parameter.empty, Any, object)
_ARRAY_TYPES = {
    pa.BooleanArray: pa.bool_(),
    pa.Int64Array: pa.int64(),
    pa.DoubleArray: pa.float64(),
    pa.StringArray: pa.string(),
}


@dataclass(frozen=True)
class Taken:
    """A parameter that takes a column, from the table or from another function."""

    name: str
    source: ColumnParameter
    key: str  # of its values among those of a step; for another function's, that one's name
    is_computed: bool
    kind: type | None  # the annotation, if it is flat
    default: Any
    takes_null: bool
    convert: Callable[[Any], Any] | None  # each value or, for a vectorised function, each array


@dataclass(frozen=True)
class Column:
    """A column function, bound."""

    function: Function
    spec: ColumnSpec
    taken: list[Taken]
    arguments: dict[str, Argument]  # of its other parameters
    result: ResultType
    policy: ErrorPolicy
    is_async: bool
    is_vectorised: bool
    by_position: bool  # whether `taken` can be passed so, which is faster
    overlaps_rows: bool

    @property
    def name(self) -> str:
        return self.function.name


def bind(function: Function, binder: Binder, functions: Collection[str]) -> Column:
    """`functions` are the names of the script's column functions."""
    spec, is_class = function.spec, inspect.isclass(function.call)
    assert isinstance(spec, ColumnSpec)
    signature = inspect.signature(function.body if is_class else function.call)
    parameters = dict(list(signature.parameters.items())[is_class:])
    annotations = {name: annotation_of(function, each) for name, each in parameters.items()}
    is_vectorised = any(map(_container, annotations.values()))
    others = set(functions) - {function.name}

    def takes_column(name: str) -> bool:
        annotation = annotations[name]
        if parameters[name].kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            return False
        if name in others or _container(annotation):
            return True
        if name in binder.configured or name in binder.variables or _is_no_column(annotation):
            return False
        return not is_vectorised or annotation is parameters[name].default is Parameter.empty

    columns = {name: name for name in filter(takes_column, parameters)}
    if spec.input_columns is not None and pa.RecordBatch not in annotations.values():
        if len(spec.input_columns) > len(columns):
            raise ScriptError(f"input_columns has more columns than the parameters {[*columns]}")
        columns = dict(zip(columns, spec.input_columns, strict=False))
    taken = [
        _taken(parameters[name], annotations[name], column, others, is_vectorised)
        for name, column in columns.items()
    ]
    for each in taken if spec.input_columns is None and not is_vectorised else ():
        if each.source.optional and not each.is_computed:  # a property could fill it instead
            note_column(function, parameters[each.name])
    arguments = binder.keywords(function, parameters, columns)
    if is_class:  # its instance lasts from the start to the stop, as a resource does
        binder.resources[function.name + INSTANCE] = function
        arguments[INSTANCE] = binder.resource(function.name + INSTANCE)
    leading = [name for name, each in parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    returned = Parameter("result", Parameter.KEYWORD_ONLY, annotation=signature.return_annotation)
    takes_service = any(map(wanted_by, annotations.values()))
    return Column(
        function,
        spec,
        taken,
        arguments,
        _result_type(function.name, spec, annotation_of(function, returned), is_vectorised),
        table_policy(function.policy),
        function.is_async,
        is_vectorised,
        by_position=list(columns) == leading[: len(columns)],
        # One transaction's savepoints nest, so one row's rollback would undo another's writes.
        overlaps_rows=function.is_async and not (takes_service and function.policy.can_recover),
    )


def _is_no_column(annotation: Any) -> bool:
    return bool(is_secret(annotation) or annotation is FlowFile or wanted_by(annotation))


def _taken(
    parameter: Parameter, annotation: Any, column: str, functions: set[str], is_vectorised: bool
) -> Taken:
    default, plain = parameter.default, _plain(annotation)
    if plain is Parameter.empty and flat_type(type(default)) is not None:
        annotation = plain = float if type(default) is int else type(default)
    flat, convert = flat_type(plain), None
    if is_vectorised:
        flat, convert = _ARRAY_TYPES.get(plain), _container(plain, column) or _container(pa.Array)
        column = ALL_COLUMNS if plain is pa.RecordBatch else column
    elif _is_from(plain, "numpy", "ndarray"):
        import numpy  # the script's own requirement

        convert = numpy.asarray
    elif plain not in _UNTYPED and (flat is None or plain is not without_none(annotation)):
        convert = value_converter(column, annotation)
    head = column if column in functions else column.partition(".")[0]
    takes_null = default is None or _allows_none(annotation)
    is_optional, is_plain = default is not Parameter.empty, not is_vectorised and flat is None
    return Taken(
        parameter.name,
        ColumnParameter(column, flat, is_optional, is_plain, takes_null and not is_vectorised),
        key=head if head in functions else f"{column} as {object if is_plain else flat}",
        is_computed=head in functions,
        kind=None if flat is None or is_vectorised else plain,
        default=default,
        takes_null=takes_null,
        convert=convert,
    )


def _result_type(name: str, spec: ColumnSpec, annotation: Any, is_vectorised: bool) -> ResultType:
    if spec.data_type is not None:
        kinds = [k for k in (int, float, str, bool) if TYPES[k] == spec.data_type]
        return ResultType(name, spec.data_type, *kinds)
    if (annotation := _plain(annotation)) is NoneType:
        raise ScriptError("it must return its column's value, so its result can't be None")
    if is_vectorised and typing.get_origin(annotation) is list:  # of the rows' values
        annotation = _plain(typing.get_args(annotation)[0])
    try:
        kind = annotation if annotation in (*TYPES, datetime) else None
        return ResultType(name, arrow_type(annotation), kind)
    except TypeError:  # as for an array, a bare dict, or no annotation
        return ResultType(name, _ARRAY_TYPES.get(annotation))


def _plain(annotation: Any) -> Any:
    """Without `| None` and `Annotated`."""
    annotation = without_none(annotation)
    is_annotated = typing.get_origin(annotation) is Annotated
    return _plain(typing.get_args(annotation)[0]) if is_annotated else annotation


def _allows_none(annotation: Any) -> bool:
    if typing.get_origin(annotation) in (Annotated, typing.Union, UnionType):
        return any(map(_allows_none, typing.get_args(annotation)))
    return annotation is NoneType


def _is_from(annotation: Any, package: str, name: str) -> bool:
    """Whether it is that class, of a package that may not be installed."""
    kind = typing.get_origin(annotation) or annotation
    module = getattr(kind, "__module__", "").partition(".")[0]
    return (module, getattr(kind, "__name__", "")) == (package, name)


def _container(annotation: Any, name: str = "") -> Callable[[pa.Array], Any] | None:
    """What makes an array into the annotated kind of many values, if it is one."""
    annotation = _plain(annotation)
    if annotation is pa.RecordBatch:
        return pa.RecordBatch.from_struct_array  # type: ignore[no-any-return]
    if annotation is pa.ChunkedArray:
        return lambda values: pa.chunked_array([values])
    if pa.Array in getattr(annotation, "__mro__", ()):
        return lambda values: values
    if _is_from(annotation, "pandas", "Series"):
        return lambda values: frames.library("pandas").series(name, values)
    return (lambda v: annotation(name, v)) if _is_from(annotation, "polars", "Series") else None
