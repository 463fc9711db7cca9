"""One input's reads and writes in the store.

A write takes effect at once, so that other inputs and tasks see it. It leaves an undo record, with
the key's entry before and after, under the input's `delivery` id. The records stay until NiFi is
known to have committed the input:

- A call that fails is undone from its records.
- An input that NiFi delivers again finds its records, and replays: it sees those keys as they were
  before its first try, and writes only what comes out differently. Keys that it no longer
  touches are undone.
"""

import functools
import math
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from nifi_udf.core.errors import UdfError, Unavailable
from nifi_udf.core.udf import IsTerminated, Prefix, StoreUse, never
from nifi_udf.storage.backend import CLOSED, Backend, Edit, Write
from nifi_udf.storage.entries import Entry, UndoRecord, alive, number, pack, plus

Change = Callable[[Entry | None], Entry | None]  # gives its argument back to write nothing
BeforeAndAfter = tuple[Entry | None, Entry | None]


class Attempt:
    """Once a `with` block has raised, the tasks and threads that it started can't write.

    They may well go on, as the others of an `asyncio.gather` do when one raises.
    """

    __slots__ = ("_token", "has_failed", "outer")

    def __enter__(self) -> Any:
        self.has_failed = False
        self.outer = _innermost.get()
        self._token = _innermost.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        _innermost.reset(self._token)
        self.has_failed = error is not None


class Savepoint(Attempt):
    """An attempt whose writes are undone if it raises. Savepoints nest."""

    transaction: "Transaction"  # set by the first write
    on_undo: Callable[[], bool] | None = None  # undoes writes to services, and says if there were

    def __init__(self) -> None:
        self.records: dict[str, UndoRecord] = {}
        self.has_undone = False  # whether writes inside it have been undone
        self.is_undone = False  # as a whole

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        super().__exit__(kind, error, traceback)
        if error and (self.records or self.on_undo):
            self.undo()
        if self.has_undone and isinstance(self.outer, Savepoint):
            self.outer.has_undone = True

    def undo(self) -> None:
        self.is_undone = True
        if self.records:
            self.transaction.revert(self.records)
        self.has_undone |= bool(self.on_undo and self.on_undo()) or bool(self.records)


_innermost: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


def savepoints() -> list[Savepoint]:
    """Those around the running code, which must be in no attempt that has failed."""
    found, attempt = [], _innermost.get()
    while attempt:
        if attempt.has_failed:
            raise UdfError("The call that started this task has failed, so the task can't write")
        if isinstance(attempt, Savepoint):
            found.append(attempt)
        attempt = attempt.outer
    return found


class Transaction:
    """Reads and writes keys for one input. With no `delivery`, writes are final.

    Args:
        dry: Keep the writes in memory.
        timed: Record in `use` when each key is used, for calls that overlap.
    """

    def __init__(
        self,
        backend: Backend,
        delivery: bytes = b"",
        is_terminated: IsTerminated = never,
        *,
        dry: bool = False,
        timed: bool = False,
    ) -> None:
        self.delivery = delivery
        self.use = StoreUse(delivery, {}, {}, {})
        self.fault: Unavailable | None = None  # kept, because a script may swallow it
        self._backend = backend
        self._is_terminated = is_terminated
        self._dry = dry
        self._timed = timed
        self._lock = threading.RLock()
        self._written: set[str] = set()
        self._replays: dict[str, UndoRecord] = {}  # `after` is this try's view
        self._since_mark: dict[str, UndoRecord] | None = None
        self._is_repeat = False  # an earlier try has left undo records

    @property
    def wrote(self) -> bool:
        return bool(self._written or self._replays)

    def read(self, key: str) -> Entry | None:
        with self._lock:
            if key not in self._replays:
                started = time.monotonic()
                try:
                    raw, record = self._backend.read(key, self.delivery)
                except Unavailable as fault:
                    self.fault = fault
                    raise
                if not self._starts_replay(key, record):
                    self._time_access(key, started)
                    return alive(raw)
            return self._replays[key].after

    def keys(self, prefix: str) -> list[str]:
        with self._lock:
            started = time.monotonic()
            try:
                stored = self._backend.keys(prefix)
                undoable = self._backend.keys_to_undo(self.delivery) if self.delivery else []
            except Unavailable as fault:
                self.fault = fault
                raise
            self._time_access(Prefix(prefix), started)
            # What an earlier try wrote is in the backend, but not in this try's view.
            replayed = {k for k in (*undoable, *self._replays) if k.startswith(prefix)}
            return sorted(set(stored) - replayed | set(filter(self.read, replayed)))

    def change(self, key: str, change: Change, *, counted: bool = False) -> BeforeAndAfter:
        """Apply `change` atomically, and give the entry before and after."""
        with self._lock:
            around = savepoints()
            if self._dry and key not in self._replays:
                self._replays[key] = UndoRecord(None, self.read(key), counted)
            written = None if key in self._replays else self._write(key, change, counted)
            old, new = written or self._replay(key, change, counted)
            for savepoint in around if new is not old else ():
                savepoint.transaction = self
                savepoint.records[key] = _extended(savepoint.records.get(key), old, new, counted)
            return old, new

    def commit(self) -> None:
        with self._lock:
            if self.fault:
                raise self.fault
            while self._replays:
                self._reconcile(*self._replays.popitem())
            if self._is_repeat:
                self._is_repeat = False
                for key in set(self._backend.keys_to_undo(self.delivery)) - self._written:
                    self._update(key, _undo)
                    self._written.add(key)

    def rollback(self) -> None:
        """Undo the delivery's writes, from this try or an earlier one."""

        def undo(key: str, raw: bytes | None, raw_record: bytes | None) -> Write | None:
            undone[key] = (write := _undo(raw, raw_record)) is not None
            return write

        undone: dict[str, bool] = {}
        with self._lock:
            for key in self._backend.keys_to_undo(self.delivery):
                self._update(key, functools.partial(undo, key))
                self._time_undo(key, undone[key])
            self._written.clear()
            self._replays.clear()
            self._is_repeat = False

    def revert(self, records: dict[str, UndoRecord]) -> None:
        """Undo some of this try's writes, by writing the earlier entries again."""
        with self._lock:  # a task of the failed attempt may be in mid-write
            to_undo = list(records.items())
        for key, record in to_undo:
            old, new = self.change(key, functools.partial(_without, record), counted=record.counted)
            self._time_undo(key, new is not old or new == record.before)

    def restore(self, key: str) -> None:
        """Undo the delivery's writes to a key, also if others have overwritten them."""
        self._update(key, functools.partial(_undo, force=True))

    def forget(self) -> None:
        """Make the writes so far final, when their input can't come again."""
        with self._lock:
            self.commit()
            if self._written:
                self._backend.forget([self.delivery])
                self._written.clear()

    def mark(self) -> None:
        with self._lock:
            self._since_mark = {}

    def forget_to_mark(self) -> None:
        """Make the writes before the latest mark final. Later ones can still be undone."""
        with self._lock:
            later = self._since_mark or {}
            for key in self._written:
                self._update(key, functools.partial(_with_record, later.get(key)))
            self._written.intersection_update(later)

    def _starts_replay(self, key: str, record: bytes | None) -> bool:
        if record is not None and not self._written:
            self._is_repeat = True
        if not record or key in self._written:
            return False
        before = UndoRecord.unpack(record).before
        self._replays[key] = UndoRecord(before, before, counted=True)
        return True

    def _replay(self, key: str, change: Change, counted: bool) -> BeforeAndAfter:
        before, old, was_counted = self._replays[key]
        new = change(old)
        self._replays[key] = UndoRecord(before, new, was_counted and (counted or new is old))
        return old, new

    def _write(self, key: str, change: Change, counted: bool) -> BeforeAndAfter | None:
        """Write to the backend. Gives None if the key turns out to be one to replay."""
        result: BeforeAndAfter | None = None
        started = 0.0

        def edit(raw: bytes | None, raw_record: bytes | None) -> Write | None:
            nonlocal result, started
            if raw_record is not None and self._starts_replay(key, raw_record):
                result = None
                return None
            started = time.monotonic()  # inside the backend's lock, so it orders the key's writes
            old = alive(raw) if raw else None
            new = change(old)
            result = old, new
            if new is old:
                return None
            earlier = UndoRecord.unpack(raw_record) if raw_record else None
            if self._timed and not earlier:
                self.use.written[key] = started
            return _stored(new, _extended(earlier, old, new, counted) if self.delivery else None)

        self._update(key, edit)
        if self.delivery and result:
            if self._timed:
                self._time_access(key, started)
            if result[0] is not result[1]:
                self._written.add(key)
                if (later := self._since_mark) is not None:
                    later[key] = _extended(later.get(key), *result, counted)
        return result

    def _time_access(self, key: str | Prefix, started: float) -> None:
        if self._timed:
            self.use.accessed[key] = self.use.accessed.get(key, [started])[0], time.monotonic()

    def _time_undo(self, key: str, succeeded: bool) -> None:
        """A write that another had overwritten comes back if that one is undone, at any time."""
        if written := self.use.written.get(key):
            since, until = self.use.undone.get(key, (written, 0.0))
            self.use.undone[key] = since, max(until, time.monotonic() if succeeded else math.inf)

    def _reconcile(self, key: str, replay: UndoRecord) -> None:
        """Write what a replay has done differently from the first try."""

        def edit(raw: bytes | None, raw_record: bytes | None) -> Write | None:
            unwritten = replay._replace(after=replay.before)
            first = UndoRecord.unpack(raw_record) if raw_record else unwritten
            if _value(first.after) == _value(replay.after):
                return None
            if replay.after is replay.before:
                return _undo(raw, raw_record)
            current = alive(raw)
            if first.counted and replay.counted and number(current) is not None:
                return _stored(plus(current, _difference(replay.after, first.after)), replay)
            return _stored(replay.after, replay._replace(counted=False))

        self._update(key, edit)
        self._written.add(key)

    def _update(self, key: str, edit: Edit) -> None:
        try:
            if self._is_terminated():
                raise Unavailable(CLOSED)
            self._backend.update(key, self.delivery, edit)
        except Unavailable as fault:
            self.fault = fault
            raise


def _extended(
    record: UndoRecord | None, old: Entry | None, new: Entry | None, counted: bool
) -> UndoRecord:
    """The record, with one more write."""
    if record is None:
        return UndoRecord(old, new, counted)
    if counted and record.counted and old != record.after:  # others have counted in between
        return UndoRecord(record.before, plus(record.after, _difference(new, old)), counted=True)
    return UndoRecord(record.before, new, counted and record.counted)


def _without(record: UndoRecord, current: Entry | None) -> Entry | None:
    """The key's entry with the record's writes undone, or `current` if another's write stands."""
    if current == alive(pack(record.after)):
        return record.before
    if record.counted and current and number(current) is not None:
        return plus(current, _difference(record.before, record.after))
    return current


def _undo(raw: bytes | None, raw_record: bytes | None, force: bool = False) -> Write | None:
    if not raw_record:
        return None
    record, current = UndoRecord.unpack(raw_record), alive(raw)
    restored = _without(record, current)
    if restored is not current or current == record.before:
        return _stored(restored, None)
    # Unless forced, the record stays, so that the input's retry isn't taken for a duplicate.
    return _stored(record.before, None) if force else None


def _with_record(record: UndoRecord | None, raw: bytes | None, raw_record: bytes | None) -> Write:
    return _stored(alive(raw), record)


def _stored(entry: Entry | None, record: UndoRecord | None) -> Write:
    return Write(pack(entry), entry.expires if entry else None, record.pack() if record else None)


def _value(entry: Entry | None) -> bytes | None:
    return entry.value if entry else None


def _difference(minuend: Entry | None, subtrahend: Entry | None) -> int:
    return (number(minuend) or 0) - (number(subtrahend) or 0)
