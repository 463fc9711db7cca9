"""Turns pipeline definitions into linked nodes, and reports all that is wrong with them."""

import contextlib
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveInt

from nifi_udf.calling.conversion import value_converter
from nifi_udf.calling.parameters import Binder, Constant
from nifi_udf.core.errors import PropertyError, ScriptError
from nifi_udf.kinds.steps.calls import bind
from nifi_udf.kinds.steps.context import PipelineStepResponse
from nifi_udf.kinds.steps.definition import (
    ParamDefinition,
    PipelineDefinition,
    StepDefinition,
    pipeline_definition,
)
from nifi_udf.kinds.steps.engine import Branch, Call, Fork, Group, Join, Node, Pipeline
from nifi_udf.kinds.steps.forks import pair_forks
from nifi_udf.kinds.steps.library import (
    BRANCH,
    FORK,
    JOIN,
    PIPELINE,
    STEP_GROUP,
    TYPES,
    Library,
    Step,
)
from nifi_udf.kinds.steps.mapping import LAST_STEP, Mapper, Resolver
from nifi_udf.kinds.steps.state import State

MAX_THREADS = 32

Params = dict[str, ParamDefinition]

_FORK_METHOD = Annotated[
    Literal["serial", "parallel"], BeforeValidator(lambda given: str(given).lower())
]


class Compiler:
    def __init__(
        self,
        library: Library,
        definitions: Sequence[PipelineDefinition],
        binder: Binder,
        files: Container[str],
    ) -> None:
        self._library = library
        self._definitions = definitions
        self._binder = binder
        self._files = files
        self._pipelines: dict[str, Pipeline] = {}
        self._problems: list[str] = []

    def compile(self) -> Pipeline:
        """The first pipeline. The others are for its step-groups."""
        with self._noting("Pipelines"):
            _require_distinct([each.id for each in self._definitions])
        for definition in self._definitions:
            self._pipelines[definition.id] = self._pipeline(definition)
        if self._problems:
            raise ScriptError("\n".join(self._problems))
        return self._pipelines[self._definitions[0].id]

    @contextlib.contextmanager
    def _noting(self, subject: str) -> Iterator[None]:
        try:
            yield
        except (ScriptError, PropertyError) as error:
            self._problems.append(f"{subject}: {error}")

    def _mapper(self, *definitions: PipelineDefinition) -> Mapper:
        steps = dict.fromkeys(step.id for each in definitions for step in each.steps)
        pipelines = [each.id for each in self._definitions]
        return Mapper(definitions[0].id, steps, pipelines, self._binder.settings.dynamic)

    def _pipeline(self, definition: PipelineDefinition) -> Pipeline:
        title = f"Pipeline {definition.id or definition.name!r}".removesuffix(" ''")
        mapper, known_problems = self._mapper(definition), len(self._problems)
        nodes = {each.id: Node(each.id, _hand_on) for each in definition.steps}
        for each in definition.steps:
            with self._noting(f"{title}, step {each.id!r}"):
                nodes[each.id] = self._node(each, mapper)
        for each in definition.steps:
            with self._noting(f"{title}, step {each.id!r}"):
                _link(each, nodes, mapper)
        pipeline = Pipeline(nodes[definition.steps[0].id], None)
        with self._noting(title):
            _require_distinct([each.id for each in definition.steps])
            if definition.step_group_result is not None:
                pipeline.result = mapper.compile(definition.step_group_result)
            if len(self._problems) == known_problems:
                pair_forks(pipeline.first)
        return pipeline

    def _node(self, definition: StepDefinition, mapper: Mapper) -> Node:
        if definition.id.lower() == LAST_STEP:
            raise ScriptError("that id is reserved")
        if definition.type.lower() not in ("", *TYPES):
            raise ScriptError(f"the type {definition.type!r} is not one of: {', '.join(TYPES)}")
        _require_distinct([each.name for each in definition.params])
        params = {each.name: each for each in definition.params}
        step = self._step(definition, params)
        kind = definition.type.lower() or (step.type if step else PIPELINE)

        def call() -> Call:
            assert step
            return bind(self._library, self._binder, step, definition.id, params, mapper)

        if kind == STEP_GROUP and not step:
            return self._group(definition.id, params, mapper)
        if kind == FORK:
            threads, values = _threads(params, mapper), _option(params, "forkByValues", mapper)
            if not step:
                _require_no_more(params)
            items = call() if step else _responding(values)
            return Fork(definition.id, items, threads=threads, files=self._files)
        if kind == JOIN:
            return Join(definition.id, call() if step else _hand_on)
        if kind == BRANCH:
            assert step
            wired = [name for name, each in params.items() if each.type.lower() == "result"]
            if step.results and (strangers := [each for each in wired if each not in step.results]):
                raise ScriptError(f"{strangers[0]!r} is not one of {', '.join(step.results)}")
            if not (routes := dict.fromkeys([*step.results, *wired])):
                raise ScriptError('a branch needs params of the type "result"')
            for name in routes:
                params.pop(name, None)
            return Branch(definition.id, call(), routes=routes)
        return Node(definition.id, call())

    def _step(self, definition: StepDefinition, params: Params) -> Step | None:
        """None where Metalus has no function either. Its own templates' ids mean nothing here."""
        kind = definition.type.lower()
        names = list(filter(None, (definition.step_id, definition.engine_meta.spark)))
        given = {name for name, each in params.items() if _written(each) is not None}
        if (kind == FORK and "forkByValues" in given) or (
            kind == STEP_GROUP and given & {"pipeline", "pipelineId"}
        ):
            return None
        if kind == JOIN and not (names and any(each.type == JOIN for each in self._library.steps)):
            return None
        if not names:
            other = {FORK: " or forkByValues", STEP_GROUP: ", pipelineId or pipeline"}
            raise ScriptError(f"it needs a stepId{other.get(kind, '')}")
        for name in names[:-1]:
            with contextlib.suppress(ScriptError):
                return self._library.find(name)
        return self._library.find(names[-1])

    def _group(self, step_id: str, params: Params, mapper: Mapper) -> Group:
        inherits = _option(params, "useParentGlobals", mapper, bool | None)
        mappings = _option(params, "pipelineMappings", mapper, dict[str, Any] | None)

        def child_globals(state: State) -> dict[str, Any]:
            inherited = state.context.globals if inherits(state) else {}
            return {**inherited, **(mappings(state) or {})}

        call = _responding(child_globals)
        named, inline = (_written(params.pop(name, None)) for name in ("pipelineId", "pipeline"))
        children = self._definitions
        if named is None and not isinstance(inline, str):
            is_wrapped = isinstance(inline, dict) and "object" in inline
            children = [pipeline_definition(inline["object"] if is_wrapped else inline)]
            only = {"": self._pipeline(children[0])}
            group = Group(step_id, call, pipelines=only, child=Constant(""))
        else:
            child = mapper.compile(inline if named is None else named)
            group = Group(step_id, call, pipelines=self._pipelines, child=child)
            if isinstance(child, Constant):
                children = [each for each in children if each.id == str(child.value)]
                if not children:
                    raise ScriptError(f"the pipeline {child.value!r} is unknown")
        for name, each in list(params.items()):
            if each.type.lower() == "result" and (written := _written(params.pop(name))):
                group.result = self._mapper(*children).compile(written)
        _require_no_more(params)
        return group


def _link(definition: StepDefinition, nodes: dict[str, Node], mapper: Mapper) -> None:
    def target(role: str, step_id: Any) -> Node | None:
        if step_id and str(step_id) not in nodes:
            raise ScriptError(f"{role} is {step_id!r}, but the steps are: {', '.join(nodes)}")
        return nodes[str(step_id)] if step_id else None

    node = nodes[definition.id]
    node.next = target("nextStepId", definition.next_step_id)
    node.on_error = target("nextStepOnError", definition.next_step_on_error)
    if isinstance(node, Branch):
        for each in definition.params:
            if each.name in node.routes:
                node.routes[each.name] = target(f"the step after {each.name!r}", _written(each))
    if definition.execute_if_empty is not None:
        node.shortcut = mapper.compile(definition.execute_if_empty)
    node.recover(definition.retry_limit)


def _threads(params: Params, mapper: Mapper) -> Resolver:
    method = _option(params, "forkMethod", mapper, _FORK_METHOD, "serial")
    limit = _option(params, "forkLimit", mapper, PositiveInt | None)
    return lambda state: min(limit(state) or 8, MAX_THREADS) if method(state) == "parallel" else 1


def _option(
    params: Params, name: str, mapper: Mapper, annotation: Any = Any, default: Any = None
) -> Resolver:
    """Take one of the params that a fork or a step-group has for itself."""
    written = _written(params.pop(name, None))
    resolve = mapper.compile(default if written is None else written)
    convert = value_converter(name, annotation)
    if isinstance(resolve, Constant):
        return Constant(convert(resolve.value))
    return lambda state: convert(resolve(state))


def _written(param: ParamDefinition | None) -> Any:
    return param and (param.default_value if param.value is None else param.value)


def _responding(resolve: Resolver) -> Call:
    return lambda state: PipelineStepResponse(resolve(state))


def _hand_on(state: State) -> PipelineStepResponse:
    return PipelineStepResponse(state.content)


def _require_no_more(params: Params) -> None:
    if params:
        raise ScriptError(f"it has no parameter {', '.join(map(repr, params))}")


def _require_distinct(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ScriptError(f"{', '.join(map(repr, repeated))} is given more than once")
