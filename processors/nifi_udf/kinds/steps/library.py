"""Finds a script's steps, and everything that is wrong with them."""

import functools
import inspect
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from typing import Any

from nifi_udf.calling.parameters import Argument, Binder, annotation_of, service_of
from nifi_udf.core.errors import PropertyError, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.udf import declared_relationships
from nifi_udf.kinds.steps.annotations import StepParameter, StepSpec
from nifi_udf.kinds.steps.context import PipelineContext
from nifi_udf.kinds.steps.parameters import Hint, Parameter, as_text
from nifi_udf.scripts.catalog import Function, resources_of
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.resources import Resources

PIPELINE, BRANCH, FORK, JOIN, STEP_GROUP = "pipeline", "branch", "fork", "join", "step-group"
TYPES = PIPELINE, BRANCH, FORK, JOIN, STEP_GROUP

_GUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_CONTEXT_NAMES = ("pipelineContext", "pipeline_context")


class Step:
    """A marked function, as its signature and its decorators describe it."""

    def __init__(
        self, owner: type, function: Function, spec: StepSpec, resources: Container[str]
    ) -> None:
        self.owner, self.function, self.spec = owner, function, spec
        self.type = str(spec.type).lower()
        self.qualified_name = f"{owner.__name__}.{function.name}"
        self.parameters: list[Parameter] = []  # those that a property or a mapping fills
        self.injected: dict[str, type] = {}  # the others: PipelineContext, FlowFile or Resources
        self.services: list[inspect.Parameter] = []  # but for those that take one
        self.results: tuple[str, ...] = ()  # a branch's
        signature = inspect.signature(function.call)
        self.takes_self = list(signature.parameters)[:1] == ["self"]
        self.returns = _return_type(function, signature)
        self.problems = list(_check_overrides(spec, signature))
        for each in list(signature.parameters.values())[self.takes_self :]:
            try:
                self._add(each, resources)
            except ScriptError as error:
                self.problems.append(str(error))
        if self.type == JOIN and not any(each.override.content for each in self.parameters):
            for first in self.parameters[:1]:
                self.parameters[0] = replace(first, override=replace(first.override, content=True))
        if self.type == BRANCH:
            try:
                values = spec.branch_results or Hint.of(self.returns).choices
                declared_relationships(names := tuple(dict.fromkeys(map(as_text, values))))
                self.results = names
            except ValueError as error:
                self.problems.append(str(error))

    def injections(self, binder: Binder, context: Argument) -> dict[str, Argument]:
        """The arguments for `injected` and `services`, for any unit that has a `flowfile`."""
        ways = {PipelineContext: context, FlowFile: lambda unit: unit.flowfile}
        found = {name: ways.get(it) or binder.resource(name) for name, it in self.injected.items()}
        return found | {each.name: binder.service(self.function, each) for each in self.services}

    def _add(self, declared: inspect.Parameter, resources: Container[str]) -> None:
        name = declared.name
        if name in _CONTEXT_NAMES:
            self.injected[name] = PipelineContext
        elif declared.kind is declared.POSITIONAL_ONLY:
            raise ScriptError(f"{name!r} is positional-only, but arguments are given by name")
        elif name in resources:
            self.injected[name] = Resources
        elif service_of(self.function, declared):
            self.services.append(declared)
        elif declared.kind not in (declared.VAR_POSITIONAL, declared.VAR_KEYWORD):
            _check_default(parameter := Parameter.of(self.function, declared, self.spec.parameters))
            if parameter.hint.type in (PipelineContext, FlowFile):
                self.injected[name] = parameter.hint.type
            else:
                self.parameters.append(parameter)


class Library:
    def __init__(self, script: Script, *, required: bool = False) -> None:
        """Raises ScriptError if a step is faulty, or if steps are `required` and there are none."""
        self._script = script
        self._instance = functools.cache(lambda owner: owner())
        self.steps = list(_marked(script))
        problems: list[str] = []
        holders: dict[str, Function] = {}
        for step in self.steps:
            spec, function, found = step.spec, step.function, list(_check(step.spec))
            if (first := holders.setdefault(str(spec.id).lower(), function)) is not function:
                found.append(f"the id {spec.id} is also that of {first.name} ({first.location})")
            found += step.problems
            problems += [f"{function.location}: {function.name}: {each}" for each in found]
        if problems:
            raise ScriptError("\n".join(problems))
        if required and not self.steps:
            raise ScriptError(
                f"{script.name} has no steps; mark a class with @step_object, and its "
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


def _marked(script: Script) -> Iterator[Step]:
    resources = resources_of(script)
    values = (value for module in script.modules for value in vars(module).values())
    for owner in dict.fromkeys(value for value in values if inspect.isclass(value)):
        if isinstance(vars(owner).get("__udf__"), StepSpec):
            for name in vars(owner):
                function = Function(name, getattr(owner, name, None))  # type: ignore[arg-type]
                if isinstance(spec := function.spec, StepSpec) and spec.marked:
                    yield Step(owner, function, spec, resources)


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


def _check_overrides(spec: StepSpec, signature: inspect.Signature) -> Iterator[str]:
    for name, override in spec.parameters.items():
        if name not in signature.parameters:
            offered = ", ".join(signature.parameters) or "none"
            yield f"step_parameters names {name!r}, but the parameters are: {offered}"
        elif not isinstance(override, StepParameter):
            yield f"step_parameters must give {name!r} a StepParameter"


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
