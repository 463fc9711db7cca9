"""Where one input stands in a pipeline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, time
from enum import Enum
from numbers import Number
from typing import Any, TypeVar
from uuid import UUID

from nifi_udf.core.copies import snapshot
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.kinds.steps.context import PipelineContext, PipelineStepResponse
from nifi_udf.kinds.steps.responses import GLOBALS, attribute_name

T = TypeVar("T")

_SCALARS = (str, int, float, type(None), date, time, UUID, Enum, Number)


@dataclass(slots=True, repr=False)
class State:
    context: PipelineContext
    credentials: Mapping[str, str]
    max_steps: int
    content: Any  # what the FlowFile would hold on the canvas; at first the input itself
    last: PipelineStepResponse | None = None
    depth: int = 0
    outer: PipelineContext | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    new_globals: dict[str, Any] = field(default_factory=dict)

    @property
    def flowfile(self) -> FlowFile:
        return self.context.flowfile

    def record(self, step_id: str, response: PipelineStepResponse) -> None:
        if response.named_returns:
            for name, value in response.named_returns.items():
                attribute = attribute_name(name)
                if attribute is not name and name.startswith(GLOBALS):
                    self.context.globals[attribute] = self.new_globals[attribute] = value
                if isinstance(value, _SCALARS):
                    self.attributes[attribute] = value
        self.context.results[step_id] = self.last = response

    def nested(self, globals: dict[str, Any], results: dict[str, PipelineStepResponse]) -> "State":
        """For a fork's item or a step-group."""
        context = replace(self.context, globals=globals, results=results)
        depth, outer = self.depth + 1, self.context
        return State(context, self.credentials, self.max_steps, self.content, None, depth, outer)

    def snapshot(self) -> Callable[[], None]:
        """Gives a function that undoes later changes to the content, results and globals."""
        context, outer = self.context, self.outer or PipelineContext()
        # What all of a fork's items share would be copied for each.
        results = {k: v for k, v in context.results.items() if outer.results.get(k) is not v}
        globals = {k: v for k, v in context.globals.items() if outer.globals.get(k) is not v}
        own: list[Any] = [self.content, self.last, self.new_globals, results, globals]
        restore, all_globals = snapshot(own), dict(context.globals)

        def undo() -> None:
            restore()
            self.content, self.last = own[:2]
            context.results |= results
            context.globals.clear()
            context.globals |= all_globals | globals

        return undo


def undoing(call: Callable[[State], T]) -> Callable[[State], T]:
    """`call`, which on failing leaves the state as it was."""

    def attempt(state: State) -> T:
        undo = state.snapshot()
        try:
            return call(state)
        except Exception:
            undo()
            raise

    return attempt
