"""Gives each attempt on an input its session with the controller services."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from nifi_udf.calling.concurrency import sleep, waiting
from nifi_udf.calling.dirty_reads import dirty_reads
from nifi_udf.core.errors import Unavailable
from nifi_udf.core.udf import Input, IsTerminated, Outcome, Udf
from nifi_udf.services.repeats import Repeats
from nifi_udf.services.session import Overlap, Session, Turn
from nifi_udf.storage.scope import Scope
from nifi_udf.storage.shared import SharedScope

T = TypeVar("T")

NO_SESSION = contextlib.nullcontext(Session())  # for a processor that has no services

_WAITS = 0.002, 0.005, 0.02  # for calls that are about to end
_CALLS_PER_POSTPONED = 10  # with fewer, too much work is done twice
_SPARE_CALLS = 500


class Postponed(Unavailable):
    """The call has read a store write that may yet be undone, so it must not commit."""


class Batch(Protocol):
    is_terminated: IsTerminated


class Sessions:
    def __init__(self, udf: Udf) -> None:
        self._is_async = udf.is_async
        self._policy = udf.policy
        self._turn = Turn()
        self._scopes = weakref.WeakKeyDictionary[Batch, set[Scope]]()  # of calls that overlap
        self._spare_calls = _SPARE_CALLS

    def begin(
        self, scope: Scope, batch: Batch, inputs: Sequence[Input], after: Overlap | None = None
    ) -> Session:
        """Waits for what the attempt before gave way for."""
        peers = self._scopes.setdefault(batch, set()) if self._is_async else set()
        peers.add(scope)
        members, is_terminated = [each.flowfile.attributes for each in inputs], batch.is_terminated
        check = functools.partial(self._check, scope, peers, is_terminated)
        attributes = {} if isinstance(scope, SharedScope) else members[0]
        session = Session(attributes, check, self._turn, Repeats(scope, members, self._policy))
        session.begins_at_first_write = self._is_async
        if self._turn.is_for_whole_calls:
            with waiting():
                session.has_turn = self._turn.lock.acquire()
        if after and after.key:
            try:
                with waiting():
                    while not session.hold(*after.key):
                        if is_terminated():
                            raise Unavailable("The call was terminated")
            except BaseException:
                session.end(commit=False)
                raise
        return session

    def _check(self, scope: Scope, peers: set[Scope], is_terminated: IsTerminated) -> None:
        """Refuse to commit a write for an input that is going to come again."""
        if len(peers) > 1 and scope.transaction.use.accessed:
            self._postpone_if_in_doubt(scope, peers)
        if is_terminated():
            raise Unavailable("The call was terminated")
        if fault := scope.transaction.fault:
            raise fault
        if scope.transaction.wrote:
            scope.stores.commit_waiting()  # as a final outcome can't make those writes again
        scope.is_final = True

    def _postpone_if_in_doubt(self, scope: Scope, peers: set[Scope]) -> None:
        """A commit can't be taken back, so it must rest on no store write that still may be."""
        self._spare_calls = min(self._spare_calls + 1, _SPARE_CALLS)
        for seconds in (0, *_WAITS):
            if seconds:
                sleep(seconds)
            if not _is_in_doubt(scope, peers):
                return
        self._spare_calls -= _CALLS_PER_POSTPONED
        if self._spare_calls < 0:
            self._turn.end_overlap(
                "Calls that write to a service keep reading each other's keys in the store",
                "use the store after the last await",
            )
        raise Postponed("The call has read what an unfinished call has written to the store")


def giving_way(attempt: Callable[..., T], *arguments: Any) -> T:
    """Make the attempt until it is in no other's way. It takes the latest Overlap last."""
    after = None
    while True:
        try:
            return attempt(*arguments, after)
        except Overlap as overlap:
            after = overlap


def _is_in_doubt(scope: Scope, peers: set[Scope]) -> bool:
    scopes = [scope, *peers - {scope}]
    uses = {index: use for index, each in enumerate(scopes) if (use := each.use_so_far())}
    final = {index for index in uses if scopes[index].is_final}
    return 0 in dirty_reads(uses, set(), final)[0]


@contextlib.contextmanager
def keeping_final(outcomes: Mapping[int, Outcome]) -> Iterator[None]:
    """Lets an outage end a batch early, where rolling it back would repeat committed writes."""
    try:
        yield
    except Unavailable:
        if not any(each.is_final for each in outcomes.values()):
            raise
