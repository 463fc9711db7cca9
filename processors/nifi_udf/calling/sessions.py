"""Gives each attempt on an input its session with the controller services."""

import contextlib
import functools
from collections.abc import Iterator, Mapping

from nifi_udf.calling.concurrency import waiting
from nifi_udf.core.errors import Unavailable
from nifi_udf.core.udf import IsTerminated, Outcome
from nifi_udf.services.session import Overlap, Session, Turn
from nifi_udf.storage.scope import Scope

NO_SESSION = contextlib.nullcontext(Session())  # for a processor that has no services


class Sessions:
    def __init__(self, is_async: bool) -> None:
        self._is_async = is_async
        self._turn = Turn()

    def begin(
        self,
        scope: Scope,
        attributes: Mapping[str, str],
        is_terminated: IsTerminated,
        after: Overlap | None = None,
    ) -> Session:
        """Waits for what the attempt before gave way for."""
        session = Session(attributes, functools.partial(_check, scope, is_terminated), self._turn)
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


@contextlib.contextmanager
def keeping_final(outcomes: Mapping[int, Outcome]) -> Iterator[None]:
    """Lets an outage end a batch early, where rolling it back would repeat committed writes."""
    try:
        yield
    except Unavailable:
        if not any(each.is_final for each in outcomes.values()):
            raise


def _check(scope: Scope, is_terminated: IsTerminated) -> None:
    """Refuse to commit for an input that is going to come again."""
    if is_terminated():
        raise Unavailable("The call was terminated")
    if fault := scope.transaction.fault:
        raise fault
    if scope.transaction.wrote:
        with scope.stores.sharing_commits():
            pass  # its end commits the store's writes, which a final outcome can't make again
