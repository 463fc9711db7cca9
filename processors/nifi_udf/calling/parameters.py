"""Decides once where each of a function's arguments comes from."""

import difflib
import inspect
import logging
import re
import typing
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter
from types import SimpleNamespace
from typing import Any

from nifi_udf.calling.concurrency import awaited
from nifi_udf.calling.conversion import content_reader, value_converter
from nifi_udf.calling.survey import note_parameter, note_service, note_takes_any, refuse
from nifi_udf.core.copies import copied
from nifi_udf.core.errors import PropertyError, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input
from nifi_udf.scripts.catalog import Function, resources_of
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import CONFIG
from nifi_udf.scripts.resources import Resources
from nifi_udf.services.service import Wanted, service, wanted_by

Argument = Callable[[Any], Any]  # gives a value for one unit, as a rule an Input
Subject = Callable[[Function, Any], Argument]  # gives the first argument, from its annotation


@dataclass(frozen=True, slots=True)
class Constant:
    """An argument that is the same for every call."""

    value: Any

    def __call__(self, unit: object) -> Any:
        return self.value


@dataclass(frozen=True, slots=True)
class ResourceValue:
    """An argument that opens the script's resources, unless they are open."""

    resources: Resources
    name: str

    def __call__(self, unit: object) -> Any:
        return self.resources.get(self.name)


def unshared(make: Callable[[], Any]) -> Argument:
    """An argument from `make`. One that a call could change is made anew for each."""
    value = make()
    return Constant(value) if isinstance(value, Hashable) else lambda item: make()


def content_argument(function: Function, annotation: Any) -> Argument:
    """The input's content, as the annotated type."""
    read = content_reader(annotation)
    return lambda item: read(item.flowfile)


def call_with(
    function: Callable[..., Any], args: Sequence[Argument], kwargs: Mapping[str, Argument]
) -> Argument:
    """What calls `function` for a unit, and waits for the result if it is `async`."""
    fixed = {name: each.value for name, each in kwargs.items() if isinstance(each, Constant)}
    varying = [(name, each) for name, each in kwargs.items() if name not in fixed]
    if len(args) == 1 and not varying:  # the usual case, on the hot path
        (first,) = args
        return lambda unit: awaited(function(first(unit), **fixed))

    def call(unit: object) -> Any:
        given = fixed.copy()
        for name, argument in varying:
            given[name] = argument(unit)
        return awaited(function(*[each(unit) for each in args] if args else (), **given))

    return call


class Binder:
    """Binds functions to a processor's properties, and to the `variables` that its kind offers."""

    def __init__(
        self,
        script: Script,
        settings: Settings,
        variables: Mapping[str, Argument] | None = None,
        inherited_config: Callable[[Input], dict[str, Any]] = lambda item: {},
    ) -> None:
        self.settings = settings
        self.variables = {"CONFIG": self.config, **(variables or {})}
        # A kind's own way to fill a parameter, which wins over the parameter's default.
        self.provide: Callable[[Function, Parameter], Argument | None] = lambda *_: None
        self._inherited_config = inherited_config
        self._config = settings[CONFIG]
        self._resources = script.resources
        self.resources = resources_of(script)
        self.configured = {*settings.dynamic, *self._config, *self.resources}
        self._opening: list[str] = []  # the resources that are being bound, the outermost first

    def config(self, item: Input) -> dict[str, Any]:
        """The inherited config, then Config, then dynamic properties; the call may change it."""
        dynamic = {name: self.settings.text(name, item.evaluated) for name in self.settings.dynamic}
        own = copied(self._config) if self._config else {}
        return self._inherited_config(item) | own | dynamic

    def bind(
        self,
        function: Function,
        args: Sequence[Argument] = (),
        kwargs: Mapping[str, Argument] | None = None,
        subject: Subject | None = None,
    ) -> Argument:
        """What calls `function` for an input. `subject` fills its first parameter."""
        return call_with(function.call, *self.arguments(function, args, kwargs or {}, subject))

    def arguments(
        self,
        function: Function,
        args: Sequence[Argument],
        kwargs: Mapping[str, Argument],
        subject: Subject | None,
    ) -> tuple[list[Argument], dict[str, Argument]]:
        """Complete the given arguments, or raise a ScriptError that names the function."""
        signature = inspect.signature(function.call)
        parameters = signature.parameters
        try:
            if subject and not self.names_a_variable(function.first_parameter):
                if not function.first_parameter:
                    raise ScriptError("it needs a first parameter, for its input")
                args = [subject(function, annotation_of(function, function.first_parameter))]
            try:
                given = signature.bind_partial(*args, **kwargs).arguments
            except TypeError as error:
                raise ScriptError(f"{error}; it takes ({', '.join(parameters)})") from None
            taken = [name for name in given if parameters[name].kind is not Parameter.VAR_KEYWORD]
            found = self.keywords(function, parameters, taken)
        except (ScriptError, PropertyError) as error:
            raise ScriptError(f"{function.location}: {function.name}: {error}") from None
        by_position = [
            found.pop(name, Constant(each.default))
            for name, each in parameters.items()
            if each.kind is Parameter.POSITIONAL_ONLY and name not in taken
        ]
        return [*args, *by_position], found | dict(kwargs)

    def keywords(
        self, function: Function, parameters: Mapping[str, Parameter], taken: Collection[str]
    ) -> dict[str, Argument]:
        """Arguments for the parameters that aren't `taken`, less those left to their defaults."""
        if not self._opening:
            self._warn_of_near_misses(parameters)
        found: dict[str, Argument] = {}
        missing = []
        for name, parameter in parameters.items():
            if name in taken or parameter.kind is Parameter.VAR_POSITIONAL:
                continue
            if parameter.kind is Parameter.VAR_KEYWORD:
                note_takes_any()
                rest = [each for each in self.settings.dynamic if each not in parameters]
                found |= {each: self._property(each, str) for each in rest}
            elif argument := self._argument(function, parameter):
                found[name] = argument
            elif parameter.default is Parameter.empty:
                missing.append(name)
        if missing:
            offered = ", ".join([*self.settings.dynamic, *self._config]) or "none"
            fix = "set a property or a Config key of that name, or give the parameter a default"
            if any(is_secret(parameters[name].annotation) for name in missing):
                fix = (
                    "set the property of that name, or the NiFi parameter that it refers to. "
                    "An exported flow leaves secrets out"
                )
            message = f"no value for {', '.join(map(repr, missing))}; {fix} (set now: {offered})"
            refuse(function, ScriptError(message))
        return found

    def variable(self, name: str) -> Argument:
        if name == "CONFIG":
            note_takes_any()
        return self.variables[name]

    def names_a_variable(self, parameter: Parameter | None) -> bool:
        """Whether a first parameter asks for a variable, and not for the input."""
        if not parameter or parameter.annotation is not Parameter.empty:
            return False
        return parameter.name.upper() in self.variables

    def resource(self, name: str) -> Argument:
        """Have the resource opened before the first call, after those that it takes."""
        resources = self._resources
        if name in self._opening:
            raise ScriptError(f"resources take each other: {' → '.join([*self._opening, name])}")
        if name in self.settings.replaced_resources:
            return Constant(self.settings.replaced_resources[name])
        if name not in resources.openers:
            self._opening.append(name)
            call = self.bind(self.resources[name])
            self._opening.pop()
            resources.openers[name] = lambda: call(None)
        return ResourceValue(resources, name)

    def service(self, function: Function, parameter: Parameter) -> Argument:
        """The controller service that the parameter's property names."""
        name, address = parameter.name, self.settings.service_address
        wanted = service_of(function, parameter)
        assert wanted
        note_parameter(function, parameter)
        note_service(name)
        if name in self.settings.dynamic:
            made = service(wanted.type, name, address, in_resource=bool(self._opening))
            return lambda unit: made  # no Constant, whose value goes into a table's version
        if name in self._config or (
            parameter.default is Parameter.empty and not wanted.is_optional
        ):
            message = f"no service for {name!r}; choose one in the property of that name"
            refuse(function, ScriptError(message))
        return Constant(None if parameter.default is Parameter.empty else parameter.default)

    def _argument(self, function: Function, parameter: Parameter) -> Argument | None:
        name, default = parameter.name, parameter.default
        # In `def model(model: Path)`, the parameter is a property.
        if name in self.resources and [name] != self._opening[-1:]:
            return self.resource(name)
        if self._opening:
            if name in self.settings.per_input:
                raise ScriptError(
                    f"a resource serves all inputs, so {name!r} can't hold Expression Language; "
                    "give a plain value, or a NiFi parameter such as #{name}"
                )
            self._resources.properties.add(name)
        if service_of(function, parameter):
            return self.service(function, parameter)
        if name in self.settings.dynamic or name in self._config:
            annotation = annotation_of(function, parameter)
            if annotation is Parameter.empty and isinstance(default, int | float):
                annotation = type(default)
            note_parameter(function, parameter)
            try:
                return self._property(name, annotation)
            except PropertyError as error:
                refuse(function, error)
                return Constant(None)
        if not self._opening and (provided := self.provide(function, parameter)):
            return provided
        if default is Parameter.empty and not self._opening:
            if name.upper() in self.variables:
                return self.variable(name.upper())
            if annotation_of(function, parameter) is FlowFile:
                return lambda item: item.flowfile
        note_parameter(function, parameter)
        return None

    def _property(self, name: str, annotation: Any) -> Argument:
        convert = value_converter(name, annotation)
        if name not in self.settings.dynamic:
            if is_secret(annotation):
                raise PropertyError(
                    f"Config isn't sensitive, so set {name!r} as a property instead"
                )
            return unshared(lambda: convert(copied(self._config[name])))
        if name in self.settings.per_input:
            return lambda item: convert(item.evaluated[name])
        return unshared(lambda: convert(self.settings.values[name]))

    def _warn_of_near_misses(self, parameters: Iterable[str]) -> None:
        """Warn of a property that may be mistyped. With CONFIG or **kwargs, any name is valid."""
        known = {name.casefold(): name for name in (*self.settings.declared, *parameters)}
        for name in self.settings.dynamic:
            if name not in parameters and (
                close := difflib.get_close_matches(name.casefold(), known, n=1, cutoff=0.8)
            ):
                message = "The property %r fills no parameter; did you mean %r?"
                logging.getLogger(__name__).warning(message, name, known[close[0]])


def service_of(function: Function, parameter: Parameter) -> Wanted | None:
    """The controller service that a parameter takes, if it does."""
    try:
        annotation = annotation_of(function, parameter)
    except ScriptError:  # it names what only a type checker sees
        return None
    return wanted_by(annotation)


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


def is_secret(annotation: Any) -> bool:
    return bool(re.search(r"\bSecret(Str\b|Bytes\b|\[)", repr(annotation)))
