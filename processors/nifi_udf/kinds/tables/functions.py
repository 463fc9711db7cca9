"""Table functions with their options: what the decorators give."""

import copy
import functools
import inspect
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from inspect import Parameter
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa

from nifi_udf.calling.parameters import annotation_of
from nifi_udf.core.errors import Failure, ScriptError
from nifi_udf.core.output import Output
from nifi_udf.core.policy import ErrorPolicy, OnError
from nifi_udf.core.udf import SUCCESS, declared_relationships
from nifi_udf.formats import frames
from nifi_udf.formats.arrays.columns import CHILD_INDEX, SOURCE_ROW_ID, check_shape
from nifi_udf.formats.arrays.lenient import LenientCast, lenient_casts
from nifi_udf.formats.stored import Stored
from nifi_udf.formats.table import Table
from nifi_udf.kinds.tables.annotations import (
    RELATION,
    ColumnParameter,
    Present,
    flat_type,
    presenter,
    schema_of_rows,
)
from nifi_udf.kinds.tables.partitions import Partitioned
from nifi_udf.kinds.tables.results import MAIN, SKIPPED, Joined, joined, or_empty
from nifi_udf.kinds.tables.rows import Compute, Expanded, Expander, RowRun
from nifi_udf.kinds.tables.skips import Skips, table_policy
from nifi_udf.kinds.tables.versions import fingerprint
from nifi_udf.scripts.catalog import Function, Spec
from nifi_udf.scripts.imports import modules_required_by
from nifi_udf.scripts.resources import Resources

if TYPE_CHECKING:
    from nifi_udf.kinds.tables.parallel.scheduling import TableTasks

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


@dataclass(frozen=True, eq=False, kw_only=True)
class TableFunction(Spec):
    """What both kinds share. A decorated class is a factory: calling it sets its arguments."""

    processor: ClassVar[str] = "TableUDF"
    keeps_separators: ClassVar[bool] = False  # of CSV's cells and decimals

    func: Callable[..., Any] = field(kw_only=False)
    output_schema: pa.Schema = None
    input_columns: list[str] | None = None
    num_cpus: float | None = 1.0
    num_gpus: float | None = 0.0
    memory: int | None = None
    version: str = ""
    on_error: OnError = None
    relationships: Sequence[str] = ()  # besides success and skipped
    # For a class: the arguments that it was called with, if it was.
    _constructor: "functools.partial[Any] | None" = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not callable(self.func):
            raise TypeError(f"Expected a function, not {self.func!r}; pass options by keyword")
        if self.is_class and "__call__" not in dir(self.func):
            raise TypeError(f"The class {self.func.__name__} needs a __call__ method")
        for name in ("num_cpus", "num_gpus", "memory"):
            if (value := getattr(self, name)) is not None:
                if not 0 <= float(value) < math.inf:
                    raise ValueError(f"{name} must be 0 or more, not {value!r}")
                self._set(name, int(value) if name == "memory" else float(value))
        if self.input_columns is not None:
            self._set("input_columns", _names("input_columns", self.input_columns))
        policy = ErrorPolicy.of(self.on_error) if self.on_error else self._function.policy
        self._set("policy", table_policy(policy))
        self._complete()
        if self.output_schema is not None:
            if not isinstance(self.output_schema, pa.Schema) or not self.output_schema.names:
                raise TypeError("output_schema must be a pa.schema([...]) with at least one column")
            check_shape(self.output_schema)
        self._set("has_own_version", bool(self.version))
        options = [getattr(self, each.name) for each in fields(self)]
        self._set("version", str(self.version) or fingerprint(*options))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run on a table as the processor would, and give a `pa.RecordBatchReader`."""
        if self.is_class and self._constructor is None:
            inspect.signature(self.func).bind_partial(*args, **kwargs)
            given = functools.partial(self.func, *args, **kwargs)
            return replace(self, _constructor=given, version=self.version * self.has_own_version)
        if len(args) != 1 or not frames.is_table(args[0]):
            return self.instantiate({})(*args, **kwargs)
        outputs = (each for each in self.outputs(*args, **kwargs) if each.relationship == SUCCESS)
        tables = (each.content for each in outputs if isinstance(each.content, pa.Table))
        return next(tables, pa.table({})).to_reader()

    def outputs(self, rows: Any, /, **arguments: Any) -> list[Output]:
        """Run on a table as the processor would. Each content is a `pa.Table`, or bytes."""
        skips = Skips(lambda error: Failure.of(error, (), self._function.location))
        table = Table(Stored.of(pa.Table.from_batches(frames.batches_of(rows))))
        outputs = [
            each.output(pa.Table.from_batches(each.batches, each.schema))
            if each.destination.is_table
            else each.output()
            for each in joined_outputs(self.run(arguments, table, skips))
        ]
        skips.check_fractions(table)
        return outputs

    def __getattr__(self, name: str) -> Any:
        """A function's name and a class's constants stay in reach."""
        return getattr(object.__getattribute__(self, "func"), name)

    @property
    def __udf__(self) -> "TableFunction":
        return self

    @cached_property
    def is_class(self) -> bool:
        return inspect.isclass(self.func)

    @property
    def is_partitioned(self) -> bool:
        return False

    @property
    def has_parts(self) -> bool:
        """Whether a table takes several calls, which can run side by side."""
        return True

    @property
    def is_configured(self) -> bool:
        return self._constructor is not None

    @cached_property
    def call_parameters(self) -> dict[str, Parameter]:
        """Those of the function, or of the class's `__call__` without `self`."""
        call = functools.partial(self._function.body, None) if self.is_class else self.func
        return dict(inspect.signature(call).parameters)

    @cached_property
    def constructor(self) -> "functools.partial[Any]":
        """The class, with the arguments that the script gave it."""
        return self._constructor or functools.partial(self.func)

    @cached_property
    def mentioned_columns(self) -> list[str]:
        declared = self.output_schema.names if self.output_schema else ()
        return [*declared, *(self.input_columns or ()), *self._other_columns]

    def instantiate(self, arguments: Mapping[str, Any]) -> Callable[..., Any]:
        """What to call, with its other arguments bound and with no state from an earlier call."""
        if not (arguments or self.is_class):
            return self.func if inspect.isroutine(self.func) else _fresh(self.func)
        arguments = {name: _fresh(value) for name, value in arguments.items()}
        if not self.is_class:
            return functools.partial(self.instantiate({}), **arguments)
        own = {name: arguments.pop(name) for name in list(arguments) if self._is_for_call(name)}
        given = self.constructor
        keywords = {name: _fresh(value) for name, value in given.keywords.items()} | arguments
        return functools.partial(self.func(*map(_fresh, given.args), **keywords), **own)

    def run(
        self,
        arguments: Mapping[str, Any],
        table: Table,
        skips: Skips,
        tasks: "TableTasks | None" = None,
    ) -> Partitioned | RowRun:
        raise NotImplementedError

    def _complete(self) -> None:
        """Check and fill in what is particular to the kind."""

    @property
    def _other_columns(self) -> Iterable[str]:
        return self.call_parameters

    def _is_for_call(self, name: str) -> bool:
        return name in self.call_parameters and name not in self._constructor_parameters

    @cached_property
    def _constructor_parameters(self) -> set[str]:
        return set(inspect.signature(self.func).parameters)

    @property
    def _function(self) -> Function:
        return Function("", self.func)

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)


@dataclass(frozen=True, eq=False, kw_only=True)
class UDTF(TableFunction):
    """A function from a table, or from each of its partitions, to a table."""

    partition_by: str | Sequence[str] | None = None
    partition_by_indexed_column: str | None = None
    order_by: str | Sequence[str | tuple[str, str]] | None = None

    @property
    def is_partitioned(self) -> bool:
        return bool(self.keys or self.partition_by_indexed_column)

    @property
    def has_parts(self) -> bool:
        return self.is_partitioned

    @cached_property
    def present(self) -> Present:
        first = next(iter(self.call_parameters.values()))
        try:
            return presenter(annotation_of(self._function, first))
        except ScriptError:  # it names what only a type checker sees
            return presenter(first.annotation)

    @cached_property
    def uses_duckdb(self) -> bool:
        """Whether the function, its script or one of the script's own modules imports it."""
        body = self._function.body
        known = getattr(body, "__globals__", {}).values()
        modules = [each.__name__ for each in map(inspect.getmodule, known) if each]
        if code := getattr(inspect.unwrap(body), "__code__", None):
            modules += [*code.co_names, *modules_required_by(code.co_filename)]
        return self.present is RELATION or any(
            name.lstrip("_").partition(".")[0] == "duckdb" for name in modules
        )

    @cached_property
    def casts(self) -> list[LenientCast]:
        return lenient_casts(self._function.body)

    @cached_property
    def keys(self) -> list[str]:
        keys = [self.partition_by] if isinstance(self.partition_by, str) else self.partition_by
        return [] if keys is None else _names("partition_by", keys)

    @cached_property
    def order(self) -> list[tuple[str, str]]:
        given = [self.order_by] if isinstance(self.order_by, str) else self.order_by or []
        order = [(each, "ascending") if isinstance(each, str) else each for each in given]
        if not all(len(each) == 2 and each[1] in ("ascending", "descending") for each in order):
            raise ValueError('order_by takes names, or pairs such as [("time", "descending")]')
        return order

    def run(
        self,
        arguments: Mapping[str, Any],
        table: Table,
        skips: Skips,
        tasks: "TableTasks | None" = None,
    ) -> Partitioned:
        return Partitioned(self, arguments, table, skips, tasks)

    @property
    def _other_columns(self) -> Iterable[str]:
        return [*self.keys, *(name for name, _ in self.order)]

    def _complete(self) -> None:
        self._set("relationships", declared_relationships(self.relationships))
        if SKIPPED in self.relationships:
            raise ValueError(f"The relationship {SKIPPED!r} is the processor's own; pick another")
        if self.keys and self.partition_by_indexed_column is not None:
            raise ValueError("Give partition_by or partition_by_indexed_column, not both")
        if self.partition_by_indexed_column is not None:
            _names("partition_by_indexed_column", [self.partition_by_indexed_column])
        if self.order:
            _names("order_by", [name for name, _ in self.order])
        kinds = [parameter.kind for parameter in self.call_parameters.values()]
        if not kinds or kinds[0] > Parameter.VAR_POSITIONAL:
            raise TypeError("A table function needs a first parameter, for its source")


@dataclass(frozen=True, eq=False, kw_only=True)
class ScalarUDTF(TableFunction):
    """A function from one row, or from arrays of rows, to any number of rows."""

    batch: bool = False
    inherit_input_columns: bool = True
    row_ids: bool = True

    @cached_property
    def declared(self) -> pa.Schema:
        added = (SOURCE_ROW_ID, CHILD_INDEX)
        return pa.schema([each for each in self.output_schema if each.name not in added])

    @cached_property
    def id_parameter(self) -> str | None:
        # In a class's body, Python puts the class's name in front.
        pattern = re.compile(rf"(_\w+)?{SOURCE_ROW_ID}")
        named = next(filter(pattern.fullmatch, self.call_parameters), None)
        return named or (SOURCE_ROW_ID if self.batch and self._takes_any_keyword else None)

    @cached_property
    def parameters(self) -> dict[str, ColumnParameter]:
        """The parameters that take a column, unless a property gives them a value."""
        named = {
            name: parameter
            for name, parameter in self.call_parameters.items()
            if parameter.kind not in _VARIADIC and name != self.id_parameter
        }
        if self.input_columns is None:
            return {
                name: ColumnParameter(
                    name, self._type(each), each.default is not Parameter.empty, not self.batch
                )
                for name, each in named.items()
            }
        if self.batch:
            if not self._takes_any_keyword and (unknown := set(self.input_columns) - set(named)):
                raise ValueError(f"The function has no parameter for {sorted(unknown)}")
            return {name: ColumnParameter(name) for name in self.input_columns}
        columns = iter(self.input_columns)
        taken = {
            name: ColumnParameter(column, self._type(each), by_row=True)
            for (name, each), column in zip(named.items(), columns, strict=False)
        }
        rest = {f"*{column}": ColumnParameter(column, by_row=True) for column in columns}
        if rest and all(p.kind != Parameter.VAR_POSITIONAL for p in self.call_parameters.values()):
            raise ValueError(f"input_columns has more columns than the parameters {list(named)}")
        return taken | rest

    def takes_by_position(self, names: Sequence[str]) -> bool:
        """Whether values for `names` can be passed in that order, which is faster."""
        leading = [
            name
            for name, parameter in self.call_parameters.items()
            if parameter.kind <= Parameter.POSITIONAL_OR_KEYWORD
        ]
        plain = [name for name in names if not name.startswith("*")]
        return plain == leading[: len(plain)]

    def run(
        self,
        arguments: Mapping[str, Any],
        table: Table,
        skips: Skips,
        tasks: "TableTasks | None" = None,
    ) -> Expanded:
        return Expanded(self, arguments, table, skips, tasks)

    def by_rows(self, arguments: Mapping[str, Any]) -> Compute:
        return Expander(self, arguments).compute

    def _complete(self) -> None:
        if self.output_schema is None:
            if self.batch:
                raise ValueError("batch=True needs output_schema")
            annotation = inspect.signature(self._function.body).return_annotation
            result = Parameter("result", Parameter.KEYWORD_ONLY, annotation=annotation)
            self._set("output_schema", schema_of_rows(annotation_of(self._function, result)))
        self._set("parameters", self.parameters)

    @property
    def _takes_any_keyword(self) -> bool:
        return any(each.kind is Parameter.VAR_KEYWORD for each in self.call_parameters.values())

    def _type(self, parameter: Parameter) -> pa.DataType | None:
        try:
            return None if self.batch else flat_type(annotation_of(self._function, parameter))
        except ScriptError:  # it names what only a type checker sees
            return None


def joined_outputs(run: Partitioned | RowRun) -> Iterator[Joined]:
    """A run's outputs, with no regard to partitions."""
    if isinstance(run, Partitioned):
        return or_empty(joined(run.results()), run.schema)
    return iter([Joined(MAIN, run.schema, run.batches())])


def _names(option: str, given: Any) -> list[str]:
    if not (
        isinstance(given, list | tuple)
        and given
        and all(isinstance(name, str) and name for name in given)
    ):
        raise TypeError(f"{option} takes a list of column names, not {given!r}")
    if len(set(given)) < len(given):
        raise ValueError(f"{option} names a column twice: {given!r}")
    return list(given)


def _fresh(value: Any) -> Any:
    """A copy. What can't be copied, such as a connection or a lock, is meant to be shared."""
    try:
        return value if Resources.holds(value) else copy.deepcopy(value)
    except TypeError:
        if isinstance(value, dict):
            return {key: _fresh(each) for key, each in value.items()}
        if not (callable(value) and hasattr(value, "__dict__")) or inspect.isroutine(value):
            return value
    instance = copy.copy(value)  # a callable object that holds such a thing beside its state
    vars(instance).update(_fresh(vars(value)))
    return instance
