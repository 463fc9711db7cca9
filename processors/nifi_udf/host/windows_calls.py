"""Runs the calls of the windows that one trigger has taken, and notes where everything goes."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any, NamedTuple, cast

from nifi_udf.calling.executor import Executor
from nifi_udf.core.errors import ERROR_ATTRIBUTES, Failure, LimitError, PropertyError, Unavailable
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.masked_output import masked_output
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Span, Spool
from nifi_udf.core.udf import FAILURE, FILTERED, ORIGINAL, Emission, Input, IsTerminated, Outcome
from nifi_udf.host.order import InOrder
from nifi_udf.host.portable import evaluate
from nifi_udf.host.retries import Retries
from nifi_udf.host.routing import Router
from nifi_udf.host.windows_handover import Entry
from nifi_udf.kinds.reduce.groups import KEY, attributes_at
from nifi_udf.kinds.reduce.windows import Group, Part, Sorted, Window
from nifi_udf.storage.scope import VISITS

AT_ONCE = 1000  # keys in a batch of calls, and rejected members in a report
_NAMES = "filename", "path"  # the shared attributes that NiFi's JOIN doesn't pass on


class Caller(NamedTuple):
    """What a started processor has for calling its function."""

    executor: Executor
    in_order: InOrder
    router: Router
    retries: Retries
    settings: Settings
    jvm: Any
    logger: Any


class Calls:
    """`entries` is the manifest. `wrote` has the outcomes whose undo records a commit ends."""

    def __init__(
        self,
        caller: Caller,
        context: Any,
        file: IO[bytes],
        spool: Spool,
        is_terminated: IsTerminated,
    ) -> None:
        self._caller = caller
        self._context = context
        self._file = file
        self._spool = spool
        self._is_terminated = is_terminated
        self.entries: list[Entry] = []
        self.wrote: list[Outcome] = []
        self._final: dict[str, Outcome] = {}  # by `_name`

    def roll_back(self) -> None:
        """Keep the outcomes of calls that have written to a service, for when they come again."""
        if self._final:
            self._caller.in_order.keep(self._final, self._spool)

    def refuse(self, offsets: Sequence[int], reason: str) -> None:
        failure = Failure.of(LimitError(reason), (), self._caller.router.location)
        routed = self._route([self._member(offsets[0])], [Outcome([], failure=failure)])
        self.entries.append(Entry(offsets, [], routed[0].emissions[0]))

    def reduce(self, whole: Part, ours: dict[str, str | None]) -> None:
        """Sort a window, and call the function for each key. Outputs get the attributes `ours`."""
        groups, rejected, had_failed = self._sort(whole)
        self._caller.router.count_taken(len(groups) + len(rejected))
        if own := [at for at in had_failed if self._caller.router.has_own_error(self._member(at))]:
            self.entries.append(Entry(own, [], Emission("", dict.fromkeys(ERROR_ATTRIBUTES))))
        ours = ours | {"window.failed.members": str(self._reject(rejected))}
        for at in range(0, len(groups), AT_ONCE):
            self._call(whole.window, groups[at : at + AT_ONCE], ours)

    def _sort(self, whole: Part) -> Sorted:
        outcome = self._try_to_sort(whole, offsets := whole.offsets)
        culprits = dict(self._culprits(whole, offsets, outcome))
        if culprits:
            offsets = [each for each in offsets if each not in culprits]
            outcome = self._try_to_sort(whole, offsets) if offsets else outcome
        if outcome.failure:  # as when a whole window takes longer than Timeout
            return Sorted([], culprits | dict.fromkeys(offsets, outcome), [])
        self._spool.flush()
        answer = outcome.emissions[0]
        found: Sorted = pickle.loads(Span(self._spool.file, answer.offset, answer.size).read())
        return found._replace(rejected=found.rejected | culprits)

    def _try_to_sort(self, whole: Part, offsets: Sequence[int]) -> Outcome:
        uuid = self._member(offsets[0]).flowfile.attributes["uuid"]
        part = replace(whole, offsets=offsets)
        return self._run([self._input(part, {"uuid": f"sorting {uuid}"})])[0]

    def _culprits(
        self, whole: Part, offsets: Sequence[int], outcome: Outcome
    ) -> Iterator[tuple[int, Outcome]]:
        """If sorting has killed its worker, halve the members until those at fault are alone."""
        if outcome.failure and len(offsets) == 1:
            yield offsets[0], outcome
        elif outcome.failure:
            for half in offsets[: len(offsets) // 2], offsets[len(offsets) // 2 :]:
                yield from self._culprits(whole, half, self._try_to_sort(whole, half))

    def _reject(self, rejected: Mapping[int, Outcome]) -> int:
        """Route members that have no group, each by itself. Gives how many go to `failure`."""
        offsets, failed = list(rejected), 0
        for at in range(0, len(offsets), AT_ONCE):
            some = offsets[at : at + AT_ONCE]
            routed = self._route(list(map(self._member, some)), [rejected[each] for each in some])
            for offset, outcome in zip(some, routed, strict=True):
                self.entries.append(Entry([offset], [], outcome.emissions[0]))
                failed += outcome.emissions[0].relationship == FAILURE
        return failed

    def _call(self, window: Window, groups: list[Group], ours: dict[str, str | None]) -> None:
        inputs, described = [], []
        for group in groups:
            own = ours | {KEY: group.key, "reduce.members": str(len(group.offsets))}
            described.append(own | {k: group.shared[k] for k in _NAMES if k in group.shared})
            first = attributes_at(self._file, group.first)
            named = {name: first.get(name) for name in ("uuid", "filename", VISITS)}
            attributes = {k: v for k, v in (group.shared | own | named).items() if v is not None}
            inputs.append(self._input(Part(window, group.offsets, is_sorted=True), attributes))
        routed = self._route(inputs, self._run(inputs))
        for group, item, own, outcome in zip(groups, inputs, described, routed, strict=True):
            if outcome.emissions[0].relationship in (FAILURE, FILTERED):
                self.entries.append(Entry(group.offsets, [], outcome.emissions[0]))
            else:
                for emission in outcome.emissions:
                    emission.attributes = own | emission.attributes
                self.entries.append(Entry(group.offsets, outcome.emissions, Emission(ORIGINAL, {})))
            wrote = VISITS in outcome.emissions[0].attributes
            if wrote and not self._caller.retries.comes_again(item, outcome):
                self.wrote.append(outcome)

    def _input(self, part: Part, attributes: dict[str, str]) -> Input:
        """It has no content, but its empty span takes the members' file along to a worker."""
        item = Input(FlowFile(Span(self._file, 0, 0), attributes), part)
        if part.is_sorted and (names := self._caller.settings.per_input):
            java_attributes = self._caller.jvm.java.util.HashMap()
            for name, value in attributes.items():
                java_attributes.put(name, value)
            try:
                part.update((k, evaluate(self._context, k, java_attributes)) for k in names)
            except PropertyError as problem:
                item.problem = problem
        return item

    def _member(self, offset: int) -> Input:
        return Input(FlowFile(b"", attributes_at(self._file, offset)), {})

    def _run(self, inputs: Sequence[Input]) -> list[Outcome]:
        """Every input's outcome, however long that takes: a window commits whole."""
        names = list(map(_name, inputs))
        named = [Input(FlowFile(b"", {"uuid": name}), {}) for name in names]
        outcomes = self._caller.in_order.take(named, self._spool)
        self._final |= {names[index]: each for index, each in outcomes.items()}
        secrets = (
            each for item in inputs for each in self._caller.settings.secrets(item.evaluated)
        )
        with masked_output(secrets):
            while rest := [index for index in range(len(inputs)) if index not in outcomes]:
                if self._is_terminated():
                    raise Unavailable("The processor was terminated")
                some = [inputs[index] for index in rest]
                done = self._caller.executor.run(some, self._spool, self._is_terminated)
                outcomes |= {rest[at]: outcome for at, outcome in done.items()}
                self._final |= {names[rest[at]]: e for at, e in done.items() if e.is_final}
        return [outcomes[index] for index in range(len(inputs))]

    def _route(self, inputs: Sequence[Input], outcomes: Sequence[Outcome]) -> list[Outcome]:
        return list(self._caller.router.route(inputs, dict(enumerate(outcomes))).values())


def _name(item: Input) -> str:
    """Another if a late member has joined the group."""
    return f"{item.flowfile.attributes['uuid']} {len(cast(Part, item.evaluated).offsets)}"
