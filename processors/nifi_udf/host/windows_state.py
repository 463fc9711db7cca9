"""What a processor remembers of its windows, in NiFi's local state."""

from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from typing import Any

from nifiapi.componentstate import Scope

from nifi_udf.core.errors import Unavailable

VERSION = "1"
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def moment(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def iso(milliseconds: int) -> str:
    precision = "milliseconds" if milliseconds % 1000 else "seconds"
    return moment(milliseconds).isoformat(timespec=precision).replace("+00:00", "Z")


def _milliseconds(text: str | None) -> int:
    then = datetime.fromisoformat(text.replace("Z", "+00:00")) if text else _EPOCH
    return (then - _EPOCH) // timedelta(milliseconds=1)


class Progress:
    """Until when windows have been reduced, and the start of the last that had too many members.

    State is no part of a commit, so it is written first, with the name of a member that the commit
    takes. If that member comes again, the commit was never made, and the earlier time holds.
    `begun` is written before any call: a window before that time may have had calls that no commit
    followed. `end` is that of the windows now taken, and a member's name starts with its date.
    """

    def __init__(self, context: Any, end: int, is_taken: Callable[[str], bool]) -> None:
        self._manager, self._end = context.getStateManager(), end
        state = self._manager.getState(Scope.LOCAL)
        if (version := state.get("version")) not in (None, VERSION):
            raise Unavailable(
                f"The processor's state has version {version}, from a later nifi-udf; "
                "upgrade again, or clear it under View State"
            )
        self.until = _milliseconds(state.get("reduced until"))
        self.begun = _milliseconds(state.get("begun until"))
        self.refused: str = state.get("too large") or ""
        if member := state.get("last member"):
            is_undone = is_taken(member)
            if is_undone or int(member.split()[0]) >= end:  # or it may yet come again
                self.begun = max(self.begun, self.until)
            if is_undone:
                self.until = _milliseconds(state.get("reduced before that"))

    def begin(self) -> None:
        begun = max(self._end, self.begun)
        self._write({"reduced until": iso(self.until), "begun until": iso(begun)})

    def advance(self, member: str) -> None:
        reduced = {
            "reduced until": iso(max(self._end, self.until)),
            "reduced before that": iso(self.until),
            "last member": member,
        }
        self._write(reduced | ({"begun until": iso(self.begun)} if self.begun > self._end else {}))

    def _write(self, state: dict[str, str]) -> None:
        refused = {"too large": self.refused} if self.refused else {}
        self._manager.setState({"version": VERSION} | state | refused, Scope.LOCAL)
