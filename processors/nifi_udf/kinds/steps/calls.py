"""Binds a step's function to the params that a pipeline gives it."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nifi_udf.calling.attempts import attempts
from nifi_udf.calling.parameters import Binder, Constant, call_with
from nifi_udf.core.errors import PropertyError, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.kinds.steps.context import PipelineContext, PipelineStepResponse
from nifi_udf.kinds.steps.definition import ParamDefinition
from nifi_udf.kinds.steps.engine import Call
from nifi_udf.kinds.steps.library import Library, Step
from nifi_udf.kinds.steps.mapping import Mapper, Resolver, Structure
from nifi_udf.kinds.steps.parameters import EMPTY, Parameter, as_text
from nifi_udf.kinds.steps.responses import response_of
from nifi_udf.kinds.steps.single import read_content
from nifi_udf.kinds.steps.state import State

_INJECTIONS: dict[type, Resolver] = {
    PipelineContext: lambda state: state.context,
    FlowFile: lambda state: state.context.flowfile,
}
_CASTS = {"integer": int, "int": int, "long": int, "float": float, "double": float, "boolean": bool}


def bind(
    library: Library,
    binder: Binder,
    step: Step,
    step_id: str,
    params: Mapping[str, ParamDefinition],
    mapper: Mapper,
) -> Call:
    names = [each.name for each in step.parameters]
    problems = [
        f"{step.function.name} has no parameter {name!r}; it takes ({', '.join(names)})"
        for name in params
        if name not in names and name not in step.injected
    ]
    arguments = {name: _INJECTIONS[wanted] for name, wanted in step.injected.items()}
    arguments |= {name: binder.resource(name) for name in step.resources}
    for parameter in step.parameters:
        try:
            arguments[parameter.name] = _argument(parameter, params.get(parameter.name), mapper)
        except (ScriptError, PropertyError) as error:
            problems.append(str(error))
    if problems:
        raise ScriptError("; ".join(problems))
    bound = call_with(library.callable(step), (), arguments)

    def call(state: State) -> PipelineStepResponse:
        try:
            return response_of(bound(state))
        except PropertyError as error:
            raise PropertyError(f"In the step {step_id!r}: {error}") from None

    return attempts(call, step.function.policy)


def _argument(parameter: Parameter, given: ParamDefinition | None, mapper: Mapper) -> Resolver:
    given = given or ParamDefinition(name=parameter.name)
    declared, value = given.type.lower(), given.value
    if declared == "scalascript":
        raise ScriptError(f"{parameter.name!r} is a scalascript, which only Metalus can run")
    # A signature's default that was copied with the template is a value, and not a mapping.
    if value is None and given.default_value != parameter.default_text:
        value = given.default_value
    default = parameter.override.default_value
    if value is None:
        value, default = default, None
    if value is None and parameter.override.content:
        return _content(parameter)
    if value is None and parameter.required:
        raise ScriptError(f"the required parameter {parameter.name!r} is not mapped")

    is_script = parameter.is_script or declared == "script"
    resolve = Constant(value) if is_script else mapper.compile(value)
    if default is not None and not isinstance(resolve, Constant | Structure):
        resolve = _or_else(resolve, mapper.compile(default))
    if declared == "string" and not (isinstance(resolve, Constant) and isinstance(value, str)):
        resolve = _as_string(resolve)
    if parameter.annotation in (EMPTY, Any) and declared in _CASTS:
        parameter = replace(parameter, annotation=_CASTS[declared])
    convert = parameter.convert
    if isinstance(resolve, Constant):
        converted = convert(resolve.value)
        if isinstance(converted, str | int | float | None):  # others are made anew for each call
            return Constant(converted)
    elif isinstance(resolve, Structure) and resolve.is_constant:
        convert(resolve(State(PipelineContext(), {}, 0, None)))  # so that the canvas shows a misfit
    return lambda state: convert(resolve(state))


def _or_else(resolve: Resolver, default: Resolver) -> Resolver:
    return lambda state: default(state) if (value := resolve(state)) is None else value


def _as_string(resolve: Resolver) -> Resolver:
    def as_string(state: State) -> Any:
        value = resolve(state)
        return value if isinstance(value, Exception | None) else as_text(value)

    return as_string


def _content(parameter: Parameter) -> Resolver:
    """An earlier result is read as it would be from a FlowFile, unless it fits as an object."""
    convert, wanted, unchecked = parameter.convert, parameter.hint.type, parameter.unchecked_type
    if not parameter.converter:
        return lambda state: convert(state.content)
    read = read_content(parameter)

    def content(state: State) -> Any:
        value = state.content
        if type(value) is unchecked:
            return value
        if type(value) is FlowFile:
            return read(value)
        if isinstance(value, bytes) and wanted not in (Any, EMPTY):
            return read(FlowFile(value))
        if wanted in (str, bytes) and not isinstance(value, bytearray | None):
            with contextlib.suppress(ValueError):  # convert will explain
                value = as_text(value)
        return convert(value)

    return content
