"""The time on the shim."""

from datetime import datetime, timedelta, timezone

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


class Clock:
    """Dates what a runner enqueues, and closes its windows. It stands still until a test moves it.

    Attributes:
        now: At first, the start of 2030 in UTC. It may be set to any time that has a zone.
    """

    def __init__(self) -> None:
        self.now = datetime(2030, 1, 1, tzinfo=timezone.utc)

    def advance(self, seconds: float = 0, *, minutes: float = 0, hours: float = 0) -> None:
        self.now += timedelta(seconds=seconds, minutes=minutes, hours=hours)

    def _milliseconds(self) -> int:
        return (self.now - _EPOCH) // timedelta(milliseconds=1)
