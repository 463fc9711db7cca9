"""Decides once where each of a function's arguments comes from."""

import copy
import difflib
import inspect
import logging
import typing
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from inspect import Parameter
from types import SimpleNamespace
from typing import Any

from pydantic_core import from_json, to_json

from nifi_udf.calling.conversion import value_converter
from nifi_udf.compat.instabase.value import untracked
from nifi_udf.core.errors import PropertyError, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input
from nifi_udf.scripts.catalog import Function
from nifi_udf.scripts.properties import CONFIG

Argument = Callable[[Input], Any]
Subject = Callable[[Any], Argument]  # given the first parameter's annotation, its source

CONTEXT_KEY = "_FN_CONTEXT_KEY"

# While it holds a list, binding only lists the parameters that properties could fill.
SURVEY: ContextVar[list[tuple[Function, Parameter]] | None] = ContextVar("survey", default=None)


@dataclass(frozen=True)
class Constant:
    value: Any

    def __call__(self, item: Input) -> Any:
        return self.value


def unshared(make: Callable[[], Any]) -> Argument:
    """A value that a call could change is made anew for each, so that no input sees another's."""
    value = make()
    return Constant(value) if isinstance(value, Hashable) else lambda item: make()


@dataclass(frozen=True)
class FunctionContext:
    """Instabase's `_FN_CONTEXT_KEY`: every variable, by name."""

    _variables: Mapping[str, Argument]
    _item: Input

    def get_by_col_name(self, name: str) -> tuple[Any, str | None]:
        if name not in self._variables:
            return None, f"{name} is not available; there are {', '.join(self._variables)}"
        return self._variables[name](self._item), None

    def get_ibfile(self) -> Any:
        clients, problem = self.get_by_col_name("CLIENTS")
        if problem:
            raise LookupError(problem)
        return clients.ibfile


class Binder:
    """Binds functions to a processor's properties and to its kind's `variables`."""

    def __init__(
        self,
        settings: Settings,
        variables: Mapping[str, Argument],
        inherited_config: Callable[[Input], dict[str, Any]] = lambda item: {},
    ) -> None:
        self._settings = settings
        self._inherited_config = inherited_config
        self._config = settings[CONFIG]
        self._variables = {"CONFIG": self.config, **variables}

    def config(self, item: Input) -> dict[str, Any]:
        """The inherited config, then Config, then dynamic properties; the call may change it."""
        text = self._settings.text
        dynamic = {name: text(name, item.evaluated) for name in self._settings.dynamic}
        own = copy.deepcopy(self._config) if self._config else {}  # which is slow even for none
        return self._inherited_config(item) | own | dynamic

    def variable(self, name: str) -> Argument:
        if name not in self._variables:
            offered = ", ".join(self._variables)
            raise ScriptError(f"The formula's variable {name} is unknown; there are {offered}")
        return self._variables[name]

    def bind(
        self,
        function: Function,
        positional: Sequence[Argument] = (),
        keywords: Mapping[str, Argument] | None = None,
        subject: Subject | None = None,
    ) -> Argument:
        """What calls `function` for an input. `subject` fills its first parameter."""
        try:
            args, kwargs = self.arguments(function, list(positional), dict(keywords or {}), subject)
        except (ScriptError, PropertyError) as error:
            raise ScriptError(f"{function.location}: {function.name}: {error}") from None
        call = untracked(function.call, CONTEXT_KEY) if function.tracked else function.call
        fixed = {name: each.value for name, each in kwargs.items() if isinstance(each, Constant)}
        if len(args) == 1 and len(fixed) == len(kwargs):  # the usual case, on the hot path
            (first,) = args
            return lambda item: call(first(item), **fixed)
        varying = [(name, source) for name, source in kwargs.items() if name not in fixed]

        def bound(item: Input) -> Any:
            given = fixed.copy()
            for name, source in varying:
                given[name] = source(item)
            return call(*[source(item) for source in args], **given) if args else call(**given)

        return bound

    def arguments(
        self,
        function: Function,
        args: list[Argument],
        kwargs: dict[str, Argument],
        subject: Subject | None,
    ) -> tuple[list[Argument], dict[str, Argument]]:
        """Complete the given arguments."""
        signature = inspect.signature(function.call)
        parameters = list(signature.parameters.values())
        # Only Instabase's functions expect it; a native one's **kwargs holds properties alone.
        has_context = "JOB_ID" in self._variables and CONTEXT_KEY not in signature.parameters
        if subject and self._takes_subject(function, parameters):
            args = [subject(annotation_of(function, parameters[0]))]
            has_context &= function.registered
        self._warn_of_near_misses(signature.parameters)
        try:
            given = signature.bind_partial(*args, **kwargs).arguments
        except TypeError as error:
            raise ScriptError(f"{error}; it takes ({', '.join(signature.parameters)})") from None
        missing = []
        for parameter in parameters:
            if parameter.kind is Parameter.VAR_KEYWORD:
                rest = [name for name in self._settings.dynamic if name not in signature.parameters]
                kwargs = {name: self._property(name, str) for name in rest} | kwargs
                if has_context:
                    kwargs[CONTEXT_KEY] = self._context
            elif parameter.kind is Parameter.VAR_POSITIONAL or parameter.name in given:
                continue
            elif not (source := self._source(function, parameter)):
                missing.append(parameter.name)
            elif parameter.kind is Parameter.POSITIONAL_ONLY:
                args = [*args, source]
            else:
                kwargs[parameter.name] = source
        if missing:
            offered = ", ".join([*self._settings.dynamic, *self._config]) or "none"
            raise ScriptError(
                f"no value for {', '.join(map(repr, missing))}; add a dynamic property or a "
                f"Config key of that name, or give the parameter a default (set now: {offered})"
            )
        return args, kwargs

    def _warn_of_near_misses(self, parameters: Collection[str]) -> None:
        """Any name is valid, as it joins CONFIG, so a mistyped one would pass unnoticed."""
        known = {name.casefold(): name for name in (*self._settings.declared, *parameters)}
        for name in self._settings.dynamic:
            if name not in parameters and (
                close := difflib.get_close_matches(name.casefold(), known, n=1, cutoff=0.8)
            ):
                message = "The property %r fills no parameter; did you mean %r?"
                logging.getLogger(__name__).warning(message, name, known[close[0]])

    def _takes_subject(self, function: Function, parameters: Sequence[Parameter]) -> bool:
        if parameters and parameters[0].kind <= Parameter.POSITIONAL_OR_KEYWORD:
            first = parameters[0]
            as_instabase = function.registered or first.annotation is Parameter.empty
            return not (as_instabase and first.name.upper() in self._variables)
        if any(each.kind is Parameter.VAR_KEYWORD for each in parameters):
            return False  # it reads its input from the context
        raise ScriptError("it needs a first parameter, for its input")

    def _source(self, function: Function, parameter: Parameter) -> Argument | None:
        name, default = parameter.name, parameter.default
        if name in self._settings.dynamic or name in self._config:
            annotation = annotation_of(function, parameter)
            if annotation is Parameter.empty and isinstance(default, int | float):
                annotation = type(default)
            return self._property(name, annotation)
        if name == CONTEXT_KEY:
            return self._context
        if default is Parameter.empty:
            if name.upper() in self._variables:
                return self._variables[name.upper()]
            if annotation_of(function, parameter) is FlowFile:
                return lambda item: item.flowfile
        if (survey := SURVEY.get()) is not None:
            survey.append((function, parameter))
            return Constant(None)
        return None if default is Parameter.empty else Constant(default)

    def _property(self, name: str, annotation: Any) -> Argument:
        convert = value_converter(name, annotation)
        if name not in self._settings.dynamic:
            text = to_json(self._config[name])
            return unshared(lambda: convert(from_json(text)))
        if name in self._settings.per_input:
            return lambda item: convert(item.evaluated[name])
        return unshared(lambda: convert(self._settings.values[name]))

    def _context(self, item: Input) -> FunctionContext:
        return FunctionContext(self._variables, item)


def annotation_of(function: Function, parameter: Parameter) -> Any:
    """One parameter's annotation, resolved. The others may name what only a type checker sees."""
    if parameter.annotation is Parameter.empty:
        return Parameter.empty
    holder = SimpleNamespace(__annotations__={"it": parameter.annotation})
    namespace = getattr(function.body, "__globals__", {})
    try:
        return typing.get_type_hints(holder, namespace, include_extras=True)["it"]
    except Exception as error:
        raise ScriptError(f"the annotation of {parameter.name!r} is wrong: {error}") from None
