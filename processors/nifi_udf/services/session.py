"""One input's use of services: a transaction in each database, and the cache writes to undo.

It commits when the input's attempt has succeeded. An attempt inside that one, as on a row or a
step, is a savepoint.
"""

import contextlib
import functools
import logging
import random
import sys
import threading
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from nifi_udf.core.errors import ServiceError, Unavailable
from nifi_udf.core.udf import Outcome
from nifi_udf.services.link import Link
from nifi_udf.services.repeats import Repeats
from nifi_udf.services.values import decode, encode
from nifi_udf.storage.journal import digest
from nifi_udf.storage.transaction import Savepoint, savepoints

TURN_SECONDS = 1.0
KEY_MILLISECONDS_ON_LOOP = 50  # which stands still meanwhile
_COMMIT = "the transaction"


class Overlap(Unavailable):
    """The call is in the way of another, and must be made again when it can be alone."""

    key: tuple[str, str, Any] | None = None  # the arguments of `Session.hold`, if it is for a key


class Turn:
    """Lets one of an event loop's calls have a transaction open at a time.

    A statement blocks the loop. If it waited for the locks of a call that needs the loop to go
    on, neither would end.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.is_for_whole_calls = False

    def take(self) -> None:
        if self.lock.acquire(timeout=0 if self.is_for_whole_calls else TURN_SECONDS):
            return
        cause = "A call kept others waiting with an open transaction"
        self.end_overlap(cause, "write after the last await")
        raise Overlap("Another call has a transaction open")

    def end_overlap(self, cause: str, fix: str) -> None:
        if not self.is_for_whole_calls:
            self.is_for_whole_calls = True
            logging.getLogger(__name__).warning(
                "%s, so until the next start calls run one at a time. To keep them overlapping, %s",
                *(cause, fix),
            )


class _Mark(NamedTuple):
    savepoint: Savepoint | None
    depth: int  # among Java's marks; -1 where there was nothing to keep
    writes: int  # before it


class Session:
    """As a context manager, it is the one that `Database` and the others use.

    Args:
        attributes: The input's, for services that choose by them.
        check: Raises if the attempt must not commit.
        repeats: For an attempt on inputs, which may come again.
    """

    def __init__(
        self,
        attributes: Mapping[str, str] | None = None,
        check: Callable[[], None] = lambda: None,
        turn: Turn | None = None,
        repeats: Repeats | None = None,
    ) -> None:
        self.attributes = dict(attributes or {})
        self.writes = 0  # since the last commit
        self.open_results = 0
        self.begins_at_first_write = False  # so that a call which waits holds no connection
        self.has_turn = False
        self.has_committed = False  # a write
        self.has_ended = False
        self._has_begun = False
        self._holds_keys = False
        self._check = check
        self._turn = turn
        self._repeats = repeats
        self._is_committing = False  # so that an error leaves open what has been committed
        self._is_poll = False
        self._link: Link | None = None
        self._marks = [_Mark(None, -1, 0)]
        self._fault: Exception | None = None  # kept, because a script may swallow it
        self._lock = threading.RLock()

    def __enter__(self) -> "Session":
        self._token = _current.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        _current.reset(self._token)
        self.end(commit=error is None)
        if error and self._repeats:
            self._repeats.check_error(error)

    def end(self, *, commit: bool) -> None:
        with self._lock:
            if self.has_ended:
                return
            try:
                if commit:
                    self._commit()
                elif isinstance(self._fault, Unavailable):
                    raise self._fault
            finally:
                self.has_ended = True
                try:
                    if self._link and (self._has_begun or self.writes or self._holds_keys):
                        with contextlib.suppress(Unavailable):  # the closed link has done it
                            is_undone = self._link.request(_COMMIT, "rollback")
                            if is_undone and self._repeats and not self._is_committing:
                                self._repeats.forget()
                finally:
                    if self._link:
                        self._link.give_back()
                    if self._turn and self.has_turn:
                        self._turn.lock.release()

    def commit_so_far(self) -> None:
        """For a poll, whose messages are safe. A commit would close a result that is being read."""
        with self._lock:
            self._is_poll = True
            if not (self.open_results or self.has_ended):
                self._commit()

    def joins(self, *, holds: bool) -> bool:
        """Whether a statement belongs to the transaction. One that only reads at once may not."""
        with self._lock:
            if self._repeats:
                self._repeats.has_used_database = True
            if self._turn and not self.has_turn and (self.begins_at_first_write or _is_on_loop()):
                self.begins_at_first_write = True
                self.guarded(self._turn.take)
                if not (holds or self._has_begun):
                    self._turn.lock.release()
                    return False
                self.has_turn = True
            return holds or self._has_begun or not self.begins_at_first_write

    def use_key(
        self, address: str, cache: str, method: str, key: bytes, value: bytes | None
    ) -> Any:
        """Call a cache's method."""
        ask = functools.partial(self._ask_cache, address, cache, key)
        with self._lock:
            found = ask("peek" if method == "put" else "get")
            if self._repeats:
                name = digest(b"%s\0%s" % (cache.encode(), key)) or b""
                use = functools.partial(self._repeats.use, ask, name, method, value, found)
                return self.guarded(use)
            if method == "get":
                return found
            return not (method == "putIfAbsent" and found) and ask(method, value)

    def check(self, outcome: Outcome, at: int = 0) -> Outcome:
        """Take note of what the call gives for one of its inputs. Raises if that can't stand."""
        if self._repeats:
            self._repeats.check(at, outcome)
        return outcome

    def hold(self, address: str, cache: str, key: Any) -> bool:
        """Keep other calls from a cache's key. Gives False if it isn't free within a second."""
        self._holds_keys = True
        return bool(self.request(address, cache, "hold", cache, key, 1000))

    def guarded(self, use: Callable[[], Any]) -> Any:
        """Call `use`, and make an outage end the attempt even if the script catches it."""
        try:
            return use()
        except Unavailable as fault:
            self._fault = fault
            raise

    def request(
        self, address: str, subject: str, *request: Any, is_sql: bool = False, writes: bool = False
    ) -> Any:
        with self._lock:
            if self.has_ended:
                raise ServiceError(f"{subject}: the call that this belongs to has ended")
            if self._fault:
                raise self._fault
            try:
                link = self._link = self._link or Link.take(address)
                if is_sql or writes:
                    self._set_marks(link, subject)
                self._has_begun |= is_sql
                if is_sql and writes and self._repeats:
                    self._repeats.has_written_database = True
                self.writes += writes  # first, as a write whose answer is lost may have been made
                return link.request(subject, *request)
            except Unavailable as fault:
                self._fault = fault
                raise
            except ServiceError as error:
                # PostgreSQL has now given up the transaction, and others may have part of it.
                if is_sql and self.writes - writes == self._marks[-1].writes:
                    self._undo(self._marks[-1])
                elif is_sql:
                    self._fault = error
                raise

    def _commit(self) -> None:
        if self._fault:
            raise self._fault
        if self.writes:
            self._check()
        if self._repeats:
            self.guarded(self._repeats.prepare)
        if self._link and (self._has_begun or self.writes):
            self._is_committing = True
            self.guarded(functools.partial(self._link.request, _COMMIT, "commit"))
            self._is_committing = False
            self.has_committed |= bool(self.writes)
            self.writes, self._has_begun, self._marks = 0, False, self._marks[:1]
            self._holds_keys = False
        if self._repeats and self._is_poll:
            self.guarded(self._repeats.forget)

    def _ask_cache(
        self,
        address: str,
        cache: str,
        key: bytes,
        method: str,
        value: bytes | None = None,
        before: bytes | None = None,
    ) -> Any:
        """Ask a cache, once no unfinished call of this processor has written the key.

        The two calls may be waiting for each other, so this one soon gives way.
        """
        millis = None
        if self._turn and method not in ("put", "peek"):  # an input's, which sees what is there
            millis = KEY_MILLISECONDS_ON_LOOP if _is_on_loop() else _chance.randint(1000, 2000)
        writes = method not in ("get", "peek")
        request = "cache", cache, method, encode(key), encode(value), encode(before), millis
        answer = self.request(address, cache, *request, writes=writes)
        if answer == "held":
            self._fault = overlap = Overlap(f"Another call has written this key of {cache}")
            overlap.key = address, cache, encode(key)
            raise overlap
        self.writes -= answer is False
        self._holds_keys |= answer is True
        return decode(answer)

    def _set_marks(self, link: Link, subject: str) -> None:
        """Give each attempt around the running code its mark, at its first use of a service."""
        around, kept = savepoints()[::-1], 0
        for mark, savepoint in zip(self._marks[1:], around, strict=False):
            if mark.savepoint is not savepoint:
                break
            kept += 1
        del self._marks[kept + 1 :]
        if kept == len(around):
            return
        depth = self._marks[-1].depth
        if self.writes or self.open_results or depth >= 0:
            link.request(subject, "mark", depth := depth + 1, bool(self.writes))
        for savepoint in around[kept:]:
            self._marks.append(mark := _Mark(savepoint, depth, self.writes))
            savepoint.on_undo = functools.partial(self._undo, mark, savepoint.on_undo)

    def _undo(self, mark: _Mark, earlier: Callable[[], bool] | None = None) -> bool:
        """Roll back to the mark, and to an `earlier` one. Gives whether that concerned a write."""
        with self._lock:
            if self.has_ended or not self._link or isinstance(self._fault, Unavailable):
                return False
            concerns_writes = self.writes > mark.writes
            # A fork's other item may have taken its place. The fork then undoes them all.
            if mark in self._marks:
                request = ("rollback",) if mark.depth < 0 else ("undo", mark.depth)
                try:
                    self._link.request(_COMMIT, *request)
                except (ServiceError, Unavailable) as fault:
                    self._fault = fault
                    raise
                del self._marks[self._marks.index(mark) + 1 :]
                self.writes, self._fault = mark.writes, None
            return bool(earlier and earlier()) or concerns_writes


_chance = random.Random()  # so that two calls don't give way at once, whatever a script has seeded
_current: ContextVar[Session | None] = ContextVar("session", default=None)


def current_session() -> Session | None:
    session = _current.get()
    return None if session is None or session.has_ended else session


def _is_on_loop() -> bool:
    asyncio = sys.modules.get("asyncio")  # slow to import
    return bool(asyncio and asyncio._get_running_loop())
