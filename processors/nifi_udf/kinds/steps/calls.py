"""Binds a step's function to the params that a pipeline gives it."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nifi_udf.calling.attempts import attempts
from nifi_udf.calling.parameters import Binder, Constant, call_with, is_secret
from nifi_udf.core.errors import PropertyError, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.kinds.steps.context import PipelineContext, PipelineStepResponse
from nifi_udf.kinds.steps.definition import ParamDefinition
from nifi_udf.kinds.steps.engine import Call
from nifi_udf.kinds.steps.library import Library, Step
from nifi_udf.kinds.steps.mapping import Mapper, Resolver
from nifi_udf.kinds.steps.parameters import EMPTY, Parameter, as_text
from nifi_udf.kinds.steps.responses import response_of
from nifi_udf.kinds.steps.single import read_content
from nifi_udf.kinds.steps.state import State, undoing
from nifi_udf.scripts.properties import CONFIG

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
        if name not in names and step.injected.get(name) not in (PipelineContext, FlowFile)
    ]
    arguments = step.injections(binder, lambda state: state.context)
    for parameter in step.parameters:
        try:
            arguments[parameter.name] = _argument(parameter, params.get(parameter.name), mapper)
            if is_secret(parameter.annotation) and parameter.name in params:
                _refuse_plain(params[parameter.name], binder, mapper)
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

    policy = step.function.policy
    return attempts(undoing(call) if policy.can_retry else call, policy)


def _refuse_plain(secret: ParamDefinition, binder: Binder, mapper: Mapper) -> None:
    """The canvas and exports show the pipeline and Config, and nothing would mask their values."""
    named = set(re.findall(r"!\{?([^\s.|}[]+)", str(secret.value))) - {*binder.settings.dynamic}
    if (secret.value and mapper.is_literal(secret.value)) or named & binder.settings[CONFIG].keys():
        raise ScriptError(
            f"neither the pipeline nor Config is sensitive, so map {secret.name!r} to a sensitive "
            f"property, as %{secret.name}"
        )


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
    is_literal = is_script or mapper.is_literal(value)
    resolve = Constant(value) if is_script else mapper.compile(value)
    fallback = Constant(None) if is_literal else mapper.compile(default)
    if parameter.annotation in (EMPTY, Any) and declared in _CASTS:
        parameter = replace(parameter, annotation=_CASTS[declared])

    def argument(state: State) -> Any:
        if (found := resolve(state)) is None:
            found = fallback(state)
        if declared == "string" and not isinstance(found, Exception | None):
            found = as_text(found)
        return parameter.convert(found)

    if not is_literal:
        return argument
    converted = argument(State(PipelineContext(), {}, 0, None))  # so the canvas shows a misfit
    # Any other is made anew for each call, which may change it.
    return Constant(converted) if isinstance(converted, str | int | float | None) else argument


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
