"""Finds a script's steps, and everything that is wrong with them."""

import functools
import inspect
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from nifi_udf.calling.parameters import annotation_of
from nifi_udf.core.errors import PropertyError, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.udf import declared_relationships
from nifi_udf.kinds.steps.annotations import StepObjectSpec, StepParameter, StepSpec
from nifi_udf.kinds.steps.context import PipelineContext
from nifi_udf.kinds.steps.parameters import Hint, Parameter, as_text
from nifi_udf.scripts.catalog import Function, resources_of
from nifi_udf.scripts.loading import Script

PIPELINE, BRANCH, FORK, JOIN, STEP_GROUP = "pipeline", "branch", "fork", "join", "step-group"
TYPES = PIPELINE, BRANCH, FORK, JOIN, STEP_GROUP

_GUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_CONTEXT_NAMES = ("pipelineContext", "pipeline_context")


@dataclass(frozen=True)
class Step:
    owner: type
    function: Function
    spec: StepSpec
    takes_self: bool
    parameters: tuple[Parameter, ...]  # less those that are injected
    injected: Mapping[str, type]  # PipelineContext or FlowFile, by parameter
    resources: tuple[str, ...]  # the parameters that they fill
    returns: Any
    results: tuple[str, ...]  # a branch's

    @property
    def type(self) -> str:
        return self.spec.type.lower()

    @property
    def qualified_name(self) -> str:
        return f"{self.owner.__name__}.{self.function.name}"


class Library:
    def __init__(self, script: Script) -> None:
        self.steps: list[Step] = []
        self._script = script
        self._instance = functools.cache(lambda owner: owner())
        problems: list[str] = []
        resources = resources_of(script)
        holders: dict[str, Function] = {}
        for owner, function, spec in _marked(script):
            found = list(_check(spec))
            first = holders.setdefault(str(spec.id).lower(), function)
            if first is not function:
                found.append(f"the id {spec.id} is also that of {first.name} ({first.location})")
            self.steps.append(_step(owner, function, spec, resources, found))
            problems += [f"{function.location}: {function.name}: {each}" for each in found]
        if problems:
            raise ScriptError("\n".join(problems))

    def require_steps(self) -> None:
        if not self.steps:
            raise ScriptError(
                f"{self._script.name} has no steps; mark a class with @step_object, and its "
                "functions with @step_function"
            )

    def find(self, name: str) -> Step:
        """By id, by `Class.function` or by the function's name."""
        matches = [
            step
            for step in self.steps
            if name.lower() == str(step.spec.id).lower()
            or name in (step.qualified_name, step.function.name)
        ]
        if len(matches) == 1:
            return matches[0]
        offered = ", ".join(step.qualified_name for step in matches or self.steps)
        if matches:
            raise ScriptError(f"several steps are named {name!r}; use one of: {offered}")
        raise ScriptError(f"the step {name!r} is unknown; {self._script.name} has: {offered}")

    def callable(self, step: Step) -> Callable[..., Any]:
        if step.takes_self:
            return getattr(self._instance(step.owner), step.function.name)  # type: ignore[no-any-return]
        return step.function.call


def _marked(script: Script) -> Iterator[tuple[type, Function, StepSpec]]:
    values = (value for module in script.modules for value in vars(module).values())
    for owner in dict.fromkeys(value for value in values if inspect.isclass(value)):
        if isinstance(vars(owner).get("__udf__"), StepObjectSpec):
            for name in vars(owner):
                function = Function(name, getattr(owner, name, None))  # type: ignore[arg-type]
                if isinstance(spec := function.spec, StepSpec) and spec.marked:
                    yield owner, function, spec


def _check(spec: StepSpec) -> Iterator[str]:
    if not _GUID.fullmatch(str(spec.id)):
        yield f"the id {spec.id!r} is not a GUID; make one with uuidgen"
    for field in ("display_name", "description", "category"):
        if not isinstance(getattr(spec, field) or "", str):
            yield f"{field} must be text"
    if str(spec.type).lower() not in TYPES:
        yield f"the type {spec.type!r} is unknown; use one of: {', '.join(TYPES)}"
    elif spec.branch_results and spec.type.lower() != BRANCH:
        yield f"branch_results is for the type branch, not {spec.type}"


def _step(
    owner: type, function: Function, spec: StepSpec, resources: Container[str], problems: list[str]
) -> Step:
    signature = inspect.signature(function.call)
    declared = list(signature.parameters.values())
    takes_self = bool(declared) and declared[0].name == "self"
    listed = {}
    for name, override in spec.parameters.items():
        if name not in signature.parameters:
            offered = ", ".join(signature.parameters) or "none"
            problems.append(f"step_parameters names {name!r}, but the parameters are: {offered}")
        elif not isinstance(override, StepParameter):
            problems.append(f"step_parameters must give {name!r} a StepParameter")
        else:
            listed[name] = override

    parameters, injected = [], {}
    for each in declared[takes_self:]:
        if each.name in _CONTEXT_NAMES:
            injected[each.name] = PipelineContext
        elif each.kind is each.POSITIONAL_ONLY:
            problems.append(f"{each.name!r} is positional-only, but arguments are given by name")
        elif each.name not in resources and each.kind not in (
            each.VAR_POSITIONAL,
            each.VAR_KEYWORD,
        ):
            try:
                parameter = Parameter.of(function, each, listed)
                _check_default(parameter)
            except ScriptError as error:
                problems.append(str(error))
                continue
            if parameter.hint.type in (PipelineContext, FlowFile):
                injected[each.name] = parameter.hint.type
            else:
                parameters.append(parameter)

    kind = str(spec.type).lower()
    if kind == JOIN and parameters and not any(each.override.content for each in parameters):
        parameters[0] = replace(
            parameters[0], override=replace(parameters[0].override, content=True)
        )
    returns = _return_type(function, signature)
    results: tuple[str, ...] = ()
    if kind == BRANCH:
        results = _branch_names(spec.branch_results or Hint.of(returns).choices, problems)
    taken = tuple(name for name in signature.parameters if name in resources)
    return Step(
        owner, function, spec, takes_self, tuple(parameters), injected, taken, returns, results
    )


def _check_default(parameter: Parameter) -> None:
    # By name, since pydantic is slow to import.
    if type(parameter.default).__name__ in ("StepParameter", "FieldInfo"):
        raise ScriptError(
            f"{parameter.name!r} has a StepParameter or Field as its default; put that inside "
            "Annotated[TYPE, ...], and a plain value after the ="
        )
    default = parameter.override.default_value
    if default is not None and not re.search(r"^[!@#$&%]|[!@#$&%]\{", str(default)):
        try:
            parameter.convert(default)
        except PropertyError as error:
            raise ScriptError(f"default_value doesn't fit: {error}") from None


def _return_type(function: Function, signature: inspect.Signature) -> Any:
    written = signature.return_annotation
    try:
        holder = inspect.Parameter("it", inspect.Parameter.KEYWORD_ONLY, annotation=written)
        return annotation_of(function, holder)
    except ScriptError:
        return written  # a name that only a type checker sees still serves the template


def _branch_names(values: Iterable[Any], problems: list[str]) -> tuple[str, ...]:
    try:
        names = tuple(dict.fromkeys(map(as_text, values)))
        declared_relationships(names)
    except ValueError as error:
        problems.append(str(error))
        return ()
    return names
