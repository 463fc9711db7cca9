"""What a store needs of a database. Entries and undo records are opaque bytes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

FORMAT = 1
CLOSED = "The processor has stopped, so its store is closed"
UNDO_SECONDS = 30 * 86_400  # as long as a crashed NiFi may stay down
SWEEP_SECONDS = 600  # an index on `expires` would slow every write


class Write(NamedTuple):
    """None removes the entry, or the undo record."""

    entry: bytes | None
    expires: float | None
    undo: bytes | None


Edit = Callable[[bytes | None, bytes | None], Write | None]
"""From a key's entry and a delivery's undo record for it, what to write. It may be asked again."""


class Backend(Protocol):
    """One named store. It connects on first use, and any fault raises Unavailable."""

    def read(self, key: str, delivery: bytes) -> tuple[bytes | None, bytes | None]:
        """The key's entry, which may have expired, and the delivery's undo record for it.

        In place of a record it gives empty bytes if the delivery has some, but only for other keys.
        """

    def update(self, key: str, delivery: bytes, edit: Edit) -> None:
        """Read both and write both, atomically."""

    def keys(self, prefix: str, limit: int | None = None) -> list[str]:
        """The keys that start with `prefix` and haven't expired, sorted."""

    def keys_to_undo(self, delivery: bytes) -> list[str]: ...

    def link(self, links: Sequence[bytes], delivery: bytes) -> None:
        """Add the delivery, in hexadecimal, to what `keys_to_undo` gives for each of `links`."""

    def forget(self, deliveries: Sequence[bytes]) -> None:
        """Drop their undo records."""

    def append(self, records: Sequence[bytes], most: int, seconds: float) -> None:
        """Add to the log, which keeps the latest `most` records, each for `seconds`."""

    def records(self, count: int, offset: int, newest_first: bool) -> list[bytes]: ...

    def close(self) -> None:
        """For good: a call that outlives a stop must not touch what the next run writes."""


def other_format(where: object, found: object) -> str:
    return (
        f"The store {where} has format {found}, and this nifi-udf reads format {FORMAT}; "
        "upgrade nifi-udf, or choose another store"
    )
