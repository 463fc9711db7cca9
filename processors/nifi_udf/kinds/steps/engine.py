"""Runs a compiled pipeline over one input."""

import contextvars
from collections.abc import Callable, Container, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from nifi_udf.calling.attempts import Skipped, attempts, in_savepoint
from nifi_udf.core.errors import Failure, LimitError, PropertyError, Rejected, UdfError, Unavailable
from nifi_udf.core.policy import ErrorPolicy, Fail, Retry
from nifi_udf.kinds.steps.context import PipelineStepResponse
from nifi_udf.kinds.steps.mapping import Resolver, is_empty
from nifi_udf.kinds.steps.responses import branch_taken, fork_items, listed
from nifi_udf.kinds.steps.state import State, undoing
from nifi_udf.storage.transaction import Savepoint

MAX_DEPTH = 32
FAILURES_SHOWN = 10

FATAL = (LimitError, Unavailable, Rejected, Skipped)  # neither retried nor handled

Call = Callable[[State], PipelineStepResponse]


class ForkError(UdfError):
    """Some of a fork's items failed."""


class _RetryLimit(Retry):
    """Metalus's retries: the first at once, and each later one after a second more."""

    def delay_after(self, attempt: int) -> float:
        return attempt - 1


@dataclass(eq=False)
class Node:
    """An ordinary step, and the base of the others."""

    id: str
    call: Call
    shortcut: Resolver | None = None
    next: "Node | None" = None
    on_error: "Node | None" = None

    def __post_init__(self) -> None:
        self.attempt: Callable[[State], Node | None] = self.run

    def recover(self, retry_limit: int) -> None:
        """Undo a failed try's changes if the pipeline goes on after it."""
        if retry_limit > 0:
            retry = _RetryLimit(max_attempts=retry_limit + 1)
            self.attempt = attempts(undoing(self.run), ErrorPolicy.of([Fail(*FATAL), retry]))
        elif self.on_error:
            self.attempt = in_savepoint(undoing(self.run))

    def run(self, state: State) -> "Node | None":
        """Do the step, and say which is next."""
        response = self.found(state) or self.call(state)
        state.record(self.id, response)
        if response.primary_return is not None:
            state.content = response.primary_return
        return self.next

    def found(self, state: State) -> PipelineStepResponse | None:
        """What `executeIfEmpty` gives in place of the call, if anything."""
        value = self.shortcut and self.shortcut(state)
        return None if is_empty(value) else PipelineStepResponse(value)

    def successors(self) -> list["Node | None"]:
        return [self.next, self.on_error]


@dataclass(eq=False, kw_only=True)
class Branch(Node):
    routes: dict[str, Node | None]

    def run(self, state: State) -> Node | None:
        response = self.found(state) or self.call(state)
        taken = branch_taken(response.primary_return, self.routes)
        state.record(self.id, response)
        return self.routes[taken]

    def successors(self) -> list[Node | None]:
        return [*self.routes.values(), self.on_error]


class Join(Node):
    pass


@dataclass(eq=False, kw_only=True)
class Fork(Node):
    threads: Resolver
    files: Container[str]
    join: Join | None = None
    members: tuple[str, ...] = ()  # the steps up to the join

    def run(self, state: State) -> Node | None:
        response = self.found(state) or self.call(state)
        items = listed(fork_items(response.primary_return))
        state.record(self.id, PipelineStepResponse(items, response.named_returns))
        threads = min(self.threads(state), len(items))
        lanes = threads > 1 and self._in_parallel(state, items, threads)
        lanes = lanes or [self._lane(state, item) for item in items]
        finished = [lane for lane in lanes if not isinstance(lane, Exception)]
        if len(finished) < len(lanes):
            raise self._failure(lanes)
        for index, step_id in enumerate(self.members):
            state.context.results[step_id] = _gathered([each[index] for _, each in finished])
        state.content = [content for content, _ in finished]
        state.last = PipelineStepResponse(state.content)
        return self.join

    def _in_parallel(self, state: State, items: list[Any], threads: int) -> list[Any] | None:
        """Gives None, with nothing changed, if an item may have seen another's undone write."""
        undo = state.snapshot()
        with Savepoint() as savepoint, ThreadPoolExecutor(threads) as pool:
            caller = contextvars.copy_context()  # it says which store is the call's
            lanes = list(pool.map(lambda item: caller.copy().run(self._lane, state, item), items))
        if not savepoint.has_undone:
            return lanes
        savepoint.undo()
        undo()
        return None

    def _lane(
        self, outer: State, item: Any
    ) -> tuple[Any, list[PipelineStepResponse | None]] | Exception:
        """One item's final content and its members' responses, or its error."""
        earlier = {k: v for k, v in outer.context.results.items() if k not in self.members}
        state = outer.nested(dict(outer.context.globals), earlier)
        response = item if isinstance(item, PipelineStepResponse) else PipelineStepResponse(item)
        try:
            state.record(self.id, response)
            state.content = response.primary_return
            arrived = walk(self.next, state, self.join)
        except FATAL:
            raise
        except Exception as error:
            return error
        return state.content if arrived else None, list(map(earlier.get, self.members))

    def _failure(self, lanes: list[Any]) -> ForkError:
        errors = [(index, each) for index, each in enumerate(lanes) if isinstance(each, Exception)]
        shown = "; ".join(
            f"[{index}] {Failure.of(error, self.files, self.id)}"
            for index, error in errors[:FAILURES_SHOWN]
        )
        message = f"{len(errors)} of the {len(lanes)} items of {self.id!r} failed: {shown}"
        return ForkError(message).with_traceback(errors[0][1].__traceback__)


@dataclass
class Pipeline:
    first: Node
    result: Resolver | None


@dataclass(eq=False, kw_only=True)
class Group(Node):
    """Its `call` gives the child's globals."""

    pipelines: Mapping[str, Pipeline]
    child: Resolver  # gives a key of `pipelines`
    result: Resolver | None = None

    def run(self, state: State) -> Node | None:
        if self.found(state):
            return super().run(state)
        name = str(self.child(state))
        if name not in self.pipelines:
            raise PropertyError(f"The step {self.id!r} was given no known pipeline's id")
        pipeline = self.pipelines[name]
        inner = state.nested(self.call(state).primary_return, {})
        walk(pipeline.first, inner)
        response, content = PipelineStepResponse(inner.context.results), inner.content
        if result := self.result or pipeline.result:
            response = PipelineStepResponse(result(inner), inner.context.results)
            content = state.content if response.primary_return is None else response.primary_return
        state.context.results[self.id] = response
        state.last = PipelineStepResponse(response.primary_return)
        state.content = content
        state.attributes |= inner.attributes
        state.new_globals |= inner.new_globals
        state.context.globals |= inner.new_globals
        return self.next


def walk(node: Node | None, state: State, end: Node | None = None) -> bool:
    """Run from `node`, and say whether that led to `end`."""
    if state.depth > MAX_DEPTH:
        raise LimitError(
            f"Step-groups and forks are nested more than {MAX_DEPTH} deep; does a group run itself?"
        )
    steps = 0
    while node is not None and node is not end:
        if (steps := steps + 1) > state.max_steps:
            raise LimitError(
                f"The pipeline had run {state.max_steps:,} steps when it came to {node.id!r}; "
                "end its loop sooner, or raise Max Steps"
            )
        try:
            node = node.attempt(state)
        except FATAL:
            raise
        except Exception as error:
            assert node
            if not node.on_error:
                raise
            state.record(node.id, PipelineStepResponse(error))
            node = node.on_error
    return node is end


def _gathered(responses: list[PipelineStepResponse | None]) -> PipelineStepResponse:
    """One step's responses as lists, with None where an item didn't pass through it."""
    named = [(each and each.named_returns) or {} for each in responses]
    names = dict.fromkeys(name for each in named for name in each)
    return PipelineStepResponse(
        [each and each.primary_return for each in responses],
        {name: [each.get(name) for each in named] for name in names},
    )
