"""Shows the store under View State, and empties it after Clear State.

NiFi doesn't tell a processor of Clear State. But it can be used only while the processor is
stopped, and leaves a state that is empty and has a version. One that was lost has no version.
"""

import contextlib
import json
import re
import shlex
import threading
import time
from typing import Any

from nifiapi.componentstate import Scope

from nifi_udf.core.errors import ScriptError, Unavailable
from nifi_udf.core.masking import masked
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import IsTerminated, never
from nifi_udf.core.urls import public
from nifi_udf.host.internals import Internals
from nifi_udf.storage.backend import Backend
from nifi_udf.storage.clearing import keys_set_by_hand, mark_of
from nifi_udf.storage.entries import alive, decode
from nifi_udf.storage.properties import STORE_NAME, STORE_URL, local_folder, open_backend
from nifi_udf.storage.scope import store_name
from nifi_udf.storage.sqlite import SqliteBackend

PREFIX = "store"  # of our entries. A windowed ReduceUDF has others.
SHOWN_KEYS, SHOWN_LENGTH = 50, 200
PAUSE_SECONDS = 1.0

_LOOKS_SECRET = re.compile(r"(?i)token|secret|passw|credential|api.?key|bearer|cookie")


class StateView:
    """One run's view. It is refreshed a moment after a trigger, off NiFi's thread."""

    def __init__(self, settings: Settings, internals: Internals, context: Any, log: Any) -> None:
        self._settings = settings
        self._internals = internals
        self._context = context  # the latest trigger's, as the start's ends with that call
        self._log = log
        self._is_terminated: IsTerminated = never
        self._backend: Backend | None = None
        with contextlib.suppress(ScriptError):  # only the workers have the package redis
            self._backend = open_backend(settings, store_name(settings))
        self._mark = mark_of(settings) if isinstance(self._backend, SqliteBackend) else None
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        self._pause = PAUSE_SECONDS
        self._is_closed = False
        state = context.getStateManager().getState(Scope.LOCAL)
        self._is_in_use = not self._backend or state.get(PREFIX) is not None
        if state.getStateVersion() is not None and not (state.get(PREFIX) or state.toMap()):
            self._clear()
        self._show()
        self._context = None

    def touch(self, context: Any, is_terminated: IsTerminated) -> None:
        """The function may have written."""
        self._context, self._is_terminated = context, is_terminated
        if not self._timer:
            self._timer = timer = threading.Timer(self._pause, self._refresh)
            timer.daemon = True
            timer.start()

    def close(self) -> None:
        if timer := self._timer:
            timer.cancel()
        with self._lock:
            self._is_closed = True
            self._show()
            if self._backend:
                self._backend.close()

    def _refresh(self) -> None:
        with self._lock:
            self._timer, started = None, time.monotonic()
            if not self._is_closed:
                self._show()
            # Redis looks through all of its keys to find ours.
            self._pause = max(PAUSE_SECONDS, 50 * (time.monotonic() - started))

    def _clear(self) -> None:
        if self._mark and self._mark.exists() and isinstance(self._backend, SqliteBackend):
            if self._backend.keys("", 1):
                stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
                copies = len(list(self._mark.parent.glob(f"{self._mark.stem}.cleared-{stamp}*")))
                aside = self._mark.with_suffix(f".cleared-{stamp}{'+' * copies}.sqlite")
                self._backend.move_aside(aside, keys_set_by_hand(self._mark))
                self._log.info(f"Clear State has emptied the store. Its old keys are in {aside}")
            self._mark.unlink()
            self._is_in_use = True
        elif self._entries() or not self._backend:
            reason = "others may share it" if not self._mark else "View State hadn't yet shown it"
            self._log.warn(f"Clear State has left the store as it was, as {reason}; see View State")

    def _show(self) -> None:
        entries = self._entries() if self._context else None
        if entries is None or not (entries or self._is_in_use) or self._is_terminated():
            return
        lines = [text for pair in {PREFIX: self._note(), **entries}.items() for text in pair]
        if self._internals.show_state(self._context, PREFIX, "\n".join(lines)):
            self._is_in_use = True
            if self._mark:
                with contextlib.suppress(OSError):  # then a clear is refused, with a bulletin
                    self._mark.write_text("")

    def _entries(self) -> dict[str, str] | None:
        """None if the store is down, which its users report."""
        entries: dict[str, str] = {}
        if not self._backend:
            return entries
        try:
            for key in self._backend.keys("", SHOWN_KEYS):
                if entry := alive(self._backend.read(key, b"")[0]):
                    entries[f"{PREFIX}: {self._line(key)}"] = self._value(key, entry.value)
        except Unavailable:
            return None
        return entries

    def _value(self, key: str, stored: bytes) -> str:
        if len(stored) > 10 * SHOWN_LENGTH or isinstance(value := decode(stored), bytes):
            return f"({len(stored) - 1:,} bytes)"
        text = json.dumps(value, ensure_ascii=False)
        return (
            "(hidden, as it may be secret)"
            if _LOOKS_SECRET.search(key + text)
            else self._line(text)
        )

    def _line(self, text: str) -> str:
        text = masked(text, self._settings.secrets({}))
        text = text if len(text) <= SHOWN_LENGTH else f"{text[:SHOWN_LENGTH]}..."
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)

    def _note(self) -> str:
        location, name = self._settings[STORE_URL], self._settings[STORE_NAME]
        folder = local_folder(self._settings)
        url = public(location) if isinstance(location, str) else f"sqlite://{folder}"
        which = ["--name", name] if name else ["--processor", self._settings.identifier]
        clearing = (
            "Clear State empties it at the next start, and keeps a copy beside it."
            if self._mark
            else "Clear State does NOT empty it, as others may share it; use nifi-udf store delete."
        )
        command = shlex.join(["nifi-udf", "store", "list", "--url", url, *which])
        shown = f"Up to {SHOWN_KEYS} keys of the store, as of the latest call."
        note = f"{shown if self._backend else 'The store is in Redis.'} {clearing}"
        return " ".join(f"{note} All keys: {command}".splitlines())
