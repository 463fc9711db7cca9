"""Gives each attempt on an input its session with the controller services."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from nifi_udf.calling.concurrency import waiting
from nifi_udf.core.errors import Unavailable
from nifi_udf.core.udf import Input, IsTerminated, Outcome
from nifi_udf.services.repeats import Repeats
from nifi_udf.services.session import Overlap, Session, Turn
from nifi_udf.storage.scope import Scope
from nifi_udf.storage.shared import SharedScope

T = TypeVar("T")

NO_SESSION = contextlib.nullcontext(Session())  # for a processor that has no services


class Batch(Protocol):
    is_terminated: IsTerminated


class Sessions:
    def __init__(self, is_async: bool) -> None:
        self._is_async = is_async
        self._turn = Turn()

    def begin(
        self, scope: Scope, batch: Batch, inputs: Sequence[Input], after: Overlap | None = None
    ) -> Session:
        """Waits for what the attempt before gave way for."""
        members, is_terminated = [each.flowfile.attributes for each in inputs], batch.is_terminated
        check = functools.partial(self._check, scope, is_terminated)
        attributes = {} if isinstance(scope, SharedScope) else members[0]
        session = Session(attributes, check, self._turn, Repeats(scope, members))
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

    def _check(self, scope: Scope, is_terminated: IsTerminated) -> None:
        """Refuse to commit a write for an input that is going to come again."""
        if is_terminated():
            raise Unavailable("The call was terminated")
        if fault := scope.transaction.fault:
            raise fault
        if scope.transaction.wrote:
            scope.stores.commit_waiting()  # as a final outcome can't make those writes again


def giving_way(attempt: Callable[..., T], *arguments: Any) -> T:
    """Make the attempt until it is in no other's way. It takes the latest Overlap last."""
    after = None
    while True:
        try:
            return attempt(*arguments, after)
        except Overlap as overlap:
            after = overlap


@contextlib.contextmanager
def keeping_final(outcomes: Mapping[int, Outcome]) -> Iterator[None]:
    """Lets an outage end a batch early, where rolling it back would repeat committed writes."""
    try:
        yield
    except Unavailable:
        if not any(each.is_final for each in outcomes.values()):
            raise
