"""Calls a function that takes a list of inputs, and gives one result for each."""

import contextlib
import functools
import inspect
import itertools
import operator
import typing
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from nifi_udf.calling.attempts import Skipped, halved
from nifi_udf.calling.conversion import content_reader
from nifi_udf.calling.parameters import Argument, Binder
from nifi_udf.calling.results import is_many
from nifi_udf.calling.sessions import giving_way
from nifi_udf.core.errors import RepeatedInput, ResultError, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.json import dumps, from_numpy
from nifi_udf.core.output import Output
from nifi_udf.core.policy import ErrorPolicy, Fail, Skip
from nifi_udf.core.udf import Input, Outcome
from nifi_udf.scripts.catalog import Function
from nifi_udf.services.session import Overlap, Session
from nifi_udf.storage.transaction import Savepoint


@dataclass(slots=True)
class InputList(Input):
    """The first of a call's inputs, which stands for all in the other arguments, and the list."""

    values: list[Any] | None = None


@dataclass(frozen=True)
class ListCall:
    size: int
    parse: Callable[[FlowFile], Any]
    other_arguments: Callable[[Input], Hashable]  # equal for inputs that may share a call
    call: Callable[[InputList], Any]


class ListSubject:
    """Binds a first parameter that is `list[T]`, for any `T` that a map can take."""

    def __init__(self, binder: Binder) -> None:
        self._binder = binder
        self._parse: Callable[[FlowFile], Any] | None = None

    def __call__(self, function: Function, annotation: Any) -> Argument:
        origin = typing.get_origin(annotation) or annotation
        if origin not in (Parameter.empty, Any, list, Sequence, Iterable):
            raise ScriptError("with batch=True its first parameter gets a list; make it list[...]")
        self._parse = content_reader((*typing.get_args(annotation), Any)[0])
        self._binder.provide = _refuse_flowfile
        return operator.attrgetter("values")

    def list_call(self, function: Function, call: Argument, size: int) -> ListCall:
        if not self._parse:
            raise ScriptError(f"With batch=True, {function.name} must take its list first")
        names = map(str.upper, inspect.signature(function.call).parameters)
        variables = list(filter(None, map(self._binder.variables.get, names)))

        def other_arguments(item: Input) -> Hashable:
            return *item.evaluated.values(), *[repr(each(item)) for each in variables]

        return ListCall(size, self._parse, other_arguments, call)


def _refuse_flowfile(function: Function, parameter: Parameter) -> None:
    if parameter.annotation in (FlowFile, "FlowFile"):
        raise ScriptError(f"{parameter.name!r} can't be one FlowFile; take list[FlowFile] first")


class WrongCount(ResultError):
    """It fails the whole call. Halving would hide the mistake, by finding calls that fit."""


@dataclass(frozen=True)
class ListCalls:
    """Makes the calls for the inputs of one batch.

    Args:
        read: Turns an input's result into its outcome.
        running: Is entered around each call, with the indexes of its inputs.
        begin: Gives a call's session with the controller services.
    """

    function: ListCall
    policy: ErrorPolicy
    inputs: Sequence[Input]
    read: Callable[[Input, Any], Outcome]
    running: Callable[[list[int]], contextlib.AbstractContextManager[None]]
    begin: Callable[[list[Input], Overlap | None], contextlib.AbstractContextManager[Session]]

    def outcomes(self, indexes: range) -> Iterator[tuple[int, Outcome | BaseException]]:
        """Each input's outcome or error. Inputs that can't share a call come out of order."""
        groups: defaultdict[Hashable, list[int]] = defaultdict(list)
        values: dict[int, Any] = {}
        for index in indexes:
            item = self.inputs[index]
            try:
                if item.problem:
                    raise item.problem
                values[index] = self.function.parse(item.flowfile)
                groups[self.function.other_arguments(item)].append(index)
            except Exception as error:
                yield index, self._judged(error)
        # Any error leads to halving. The policy has the last word on the input at fault.
        halving = ErrorPolicy((Fail(_NotAlone), *self.policy.first), (Skip(BaseException),))
        for group in groups.values():
            for part, given in halved(functools.partial(self._attempt, values), halving, group):
                outcomes = [given.error] if isinstance(given, Skipped) else given
                yield from zip(part, map(self._judged, outcomes), strict=True)

    def _judged(self, given: Outcome | BaseException) -> Outcome | BaseException:
        if isinstance(given, BaseException) and (rule := self.policy.skip_rule(given)):
            return Skipped(rule, given)
        return given

    def _attempt(self, values: dict[int, Any], indexes: list[int]) -> list[Outcome | BaseException]:
        try:
            return giving_way(self._call, values, indexes)
        except (RepeatedInput, ScriptError) as error:  # which no policy takes, not even halving
            return [error] * len(indexes)

    def _call(
        self, values: dict[int, Any], indexes: list[int], after: Overlap | None
    ) -> list[Outcome | BaseException]:
        items = [self.inputs[index] for index in indexes]
        # A failed call may have changed its values, so each is used only once.
        parsed = [
            values.pop(index) if index in values else self.function.parse(item.flowfile)
            for index, item in zip(indexes, items, strict=True)
        ]
        first = InputList(items[0].flowfile, items[0].evaluated, values=parsed)
        with Savepoint() as savepoint, self.begin(items, after) as session, self.running(indexes):
            try:
                results = _counted(self.function.call(first), len(items))
                outcomes = [self._read(session, items, *each) for each in enumerate(results)]
            except WrongCount as error:
                outcomes = [error] * len(items)
            wrote = savepoint.records or session.writes
            failed = wrote and [e for e in outcomes if isinstance(e, BaseException)]
            if failed and len(failed) < len(items):
                raise _NotAlone
            if failed:
                savepoint.undo()
        if session.has_committed:
            return [e._replace(is_final=True) if isinstance(e, Outcome) else e for e in outcomes]
        return outcomes

    def _read(
        self, session: Session, items: list[Input], at: int, result: Any
    ) -> Outcome | BaseException:
        try:
            return session.check(self.read(items[at], _plain(result)), at)
        except Exception as error:
            return error


class _NotAlone(Exception):
    """An input has failed in a call that wrote to the store or a service, perhaps for it."""


def _counted(results: Any, count: int) -> Iterator[Any]:
    """The function's results, which must be `count`."""
    advice = "give one for each input, in order, and None for one to drop"
    if hasattr(results, "__array__") and not hasattr(results, "columns"):  # as a DataFrame has
        results = from_numpy(results if hasattr(results, "tolist") else results.__array__())
    if not (isinstance(results, list | tuple) or is_many(results)):
        raise WrongCount(f"The function gave {type(results).__name__}, and not a list; {advice}")
    given = 0
    for given, result in enumerate(itertools.islice(results, 2 * count + 1), 1):
        if given <= count:
            yield result
    if given != count:
        found = f"over {2 * count}" if given > 2 * count else given
        raise WrongCount(f"The function gave {found} results for {count} inputs; {advice}")


def _plain(result: Any) -> Any:
    """A model's score or label as a result that a map could give."""
    if type(result).__module__ == "numpy":
        result = from_numpy(result)
    if isinstance(result, int | float):
        return Output(dumps(result), {"mime.type": "application/json"})
    return result
