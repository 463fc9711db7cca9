"""One call's use of the store.

A write takes effect at once, so that other inputs and tasks see it, and leaves a note of the key's
entry before and after. NiFi commits later and never says whether it did, so the notes stay:

- A call that fails is undone from its notes.
- An input that NiFi delivers again finds its notes, and replays: it sees those keys as they were
  before its first try, and writes only what comes out differently.
"""

import functools
import threading
from collections.abc import Callable

from nifi_udf.core.errors import Unavailable
from nifi_udf.storage.backend import Backend, Edit, Write
from nifi_udf.storage.entries import Entry, Note, alive, number, pack, plus

Change = Callable[[Entry | None], Entry | None]  # gives its argument back to write nothing


class Transaction:
    """Without a `delivery`, writes are final. A `dry` one keeps them to itself."""

    def __init__(self, backend: Backend, delivery: bytes = b"", *, dry: bool = False) -> None:
        self.delivery = delivery
        self.fault: Unavailable | None = None  # kept, because a script may swallow it
        self._backend = backend
        self._dry = dry
        self._lock = threading.RLock()
        self._written: set[str] = set()
        self._replays: dict[str, Note] = {}  # `after` is this try's view
        self._since_mark: dict[str, bytes] | None = None  # notes that reach back to the mark

    @property
    def wrote(self) -> bool:
        return bool(self._written or self._replays)

    def read(self, key: str) -> Entry | None:
        with self._lock:
            if key not in self._replays:
                try:
                    raw, note = self._backend.read(key, self.delivery)
                except Unavailable as fault:
                    self.fault = fault
                    raise
                if not self._starts_replay(key, note):
                    return alive(raw)
            return self._replays[key].after

    def change(
        self, key: str, change: Change, *, counted: bool = False
    ) -> tuple[Entry | None, Entry | None]:
        """Apply `change` atomically, and give the entry before and after."""
        with self._lock:
            if self._dry and key not in self._replays:
                self._replays[key] = Note(None, self.read(key), counted)
            if key not in self._replays and (result := self._write(key, change, counted)):
                return result
            before, old, was_counted = self._replays[key]
            new = change(old)
            self._replays[key] = Note(before, new, was_counted and (counted or new is old))
            return old, new

    def commit(self) -> None:
        with self._lock:
            if self.fault:
                raise self.fault
            while self._replays:
                self._reconcile(*self._replays.popitem())

    def rollback(self) -> None:
        """Undo the delivery's writes, from this try or an earlier one."""
        with self._lock:
            for key in self._backend.noted_keys(self.delivery):
                self._update(key, _undo)
            self._written.clear()
            self._replays.clear()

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
                self._update(key, functools.partial(_renoted, later.get(key)))
            self._written.intersection_update(later)

    def _starts_replay(self, key: str, note: bytes | None) -> bool:
        if note is None or key in self._written:
            return False
        before = Note.unpack(note).before
        self._replays[key] = Note(before, before, counted=True)
        return True

    def _write(
        self, key: str, change: Change, counted: bool
    ) -> tuple[Entry | None, Entry | None] | None:
        """Gives None if the key turns out to be one to replay."""
        result: tuple[Entry | None, Entry | None] | None = None

        def edit(raw: bytes | None, raw_note: bytes | None) -> Write | None:
            nonlocal result
            if self._starts_replay(key, raw_note):
                result = None
                return None
            old = alive(raw)
            new = change(old)
            result = old, new
            if new is old:
                return None
            note = _noted(raw_note, old, new, counted).pack() if self.delivery else None
            return _stored(new, note)

        self._update(key, edit)
        if self.delivery and result and result[0] is not result[1]:
            self._written.add(key)
            if (later := self._since_mark) is not None:
                later[key] = _noted(later.get(key), *result, counted).pack()
        return result

    def _reconcile(self, key: str, replay: Note) -> None:
        def edit(raw: bytes | None, raw_note: bytes | None) -> Write | None:
            first = Note.unpack(raw_note) if raw_note else replay._replace(after=replay.before)
            if _value(first.after) == _value(replay.after):
                return None
            if replay.after is replay.before:
                return _undo(raw, raw_note)
            current = alive(raw)
            if first.counted and replay.counted and number(current) is not None:
                more = _difference(replay.after, first.after)
                return _stored(plus(current, more), replay.pack())
            return _stored(replay.after, replay._replace(counted=False).pack())

        self._update(key, edit)
        self._written.add(key)

    def _update(self, key: str, edit: Edit) -> None:
        try:
            self._backend.update(key, self.delivery, edit)
        except Unavailable as fault:
            self.fault = fault
            raise


def _noted(raw_note: bytes | None, old: Entry | None, new: Entry | None, counted: bool) -> Note:
    if raw_note is None:
        return Note(old, new, counted)
    note = Note.unpack(raw_note)
    if counted and note.counted and old != note.after:  # others have counted in between
        return Note(note.before, plus(note.after, _difference(new, old)), counted=True)
    return Note(note.before, new, counted and note.counted)


def _renoted(note: bytes | None, raw: bytes | None, raw_note: bytes | None) -> Write:
    return _stored(alive(raw), note)


def _undo(raw: bytes | None, raw_note: bytes | None) -> Write | None:
    if raw_note is None:
        return None
    note, current = Note.unpack(raw_note), alive(raw)
    if current == alive(pack(note.after)):
        return _stored(note.before, None)
    if note.counted and current and number(current) is not None:
        return _stored(plus(current, _difference(note.before, note.after)), None)
    return None  # another call's write stands; the note still shields this input's retry


def _stored(entry: Entry | None, note: bytes | None) -> Write:
    return Write(pack(entry), entry.expires if entry else None, note)


def _value(entry: Entry | None) -> bytes | None:
    return entry.value if entry else None


def _difference(minuend: Entry | None, subtrahend: Entry | None) -> int:
    return (number(minuend) or 0) - (number(subtrahend) or 0)
