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
    `begun` is written before any call: a window before that time may have had calls already.
    """

    def __init__(self, context: Any, is_taken: Callable[[str], bool]) -> None:
        self._manager = context.getStateManager()
        state = self._manager.getState(Scope.LOCAL)
        if (version := state.get("version")) not in (None, VERSION):
            raise Unavailable(
                f"The processor's state has version {version}, from a later nifi-udf; "
                "upgrade again, or clear it under View State"
            )
        is_undone = bool(member := state.get("last member")) and is_taken(member)
        self.until = _milliseconds(
            state.get("reduced before that" if is_undone else "reduced until")
        )
        self.begun = _milliseconds(state.get("begun until"))
        self.refused: str = state.get("too large") or ""

    def begin(self, until: int) -> None:
        self._write(until, {"reduced until": iso(self.until)})

    def advance(self, until: int, member: str) -> None:
        reduced = {
            "reduced until": iso(max(until, self.until)),
            "reduced before that": iso(self.until),
            "last member": member,
        }
        self._write(until, reduced)

    def _write(self, until: int, reduced: dict[str, str]) -> None:
        state = {"version": VERSION, "begun until": iso(max(until, self.begun))} | reduced
        refused = {"too large": self.refused} if self.refused else {}
        self._manager.setState(state | refused, Scope.LOCAL)
