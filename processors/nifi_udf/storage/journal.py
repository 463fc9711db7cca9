"""What a processor's calls have done to controller services, until NiFi has committed their inputs.

An input comes again on the node that had it, so this is a file of that node's, wherever the store
is. An input is known by its delivery id, and an attempt by a random one.
"""

import hashlib
import json
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from nifi_udf.storage.backend import SWEEP_SECONDS, UNDO_SECONDS
from nifi_udf.storage.database import Database

Outputs = Mapping[str, int]  # how many FlowFiles or records went to each relationship

_SCHEMA = """
CREATE TABLE IF NOT EXISTS inputs (
    delivery BLOB, attempt BLOB, expires REAL, outputs TEXT, PRIMARY KEY (delivery, attempt)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS inputs_by_attempt ON inputs (attempt);
CREATE TABLE IF NOT EXISTS writes (
    position INTEGER PRIMARY KEY, attempt BLOB, key BLOB, old BLOB, new BLOB, UNIQUE (attempt, key)
);
CREATE INDEX IF NOT EXISTS writes_by_key ON writes (key);
CREATE TRIGGER IF NOT EXISTS last_input AFTER DELETE ON inputs
WHEN NOT EXISTS (SELECT 1 FROM inputs WHERE attempt = old.attempt)
BEGIN DELETE FROM writes WHERE attempt = old.attempt; END
"""


class CacheWrite(NamedTuple):
    """All that an attempt did to one key of a cache."""

    position: int
    attempt: bytes
    before: bytes | None
    after: bytes | None  # a digest


def digest(value: bytes | None) -> bytes | None:
    return value and hashlib.blake2b(value, digest_size=16).digest()


class Journal:
    def __init__(self, path: Path) -> None:
        self._database = Database(path, _SCHEMA)
        self.close = self._database.retire
        self._swept = 0.0

    def attempts_on(self, deliveries: Iterable[bytes]) -> dict[bytes, dict[bytes, Outputs]]:
        """Each input's earlier attempts, with its outputs where one wrote to a database."""
        found: dict[bytes, dict[bytes, Outputs]] = {}
        if not self._database.is_unused():
            query = "SELECT attempt, outputs FROM inputs WHERE delivery = ?"
            with self._database as db:
                for each in deliveries:
                    for attempt, outputs in db.execute(query, (each,)):
                        found.setdefault(each, {})[attempt] = json.loads(outputs)
        return found

    def writes_to(self, key: bytes, attempts: Collection[bytes]) -> list[CacheWrite]:
        query = "SELECT position, attempt, old, new FROM writes WHERE key = ? ORDER BY position"
        with self._database as db:
            return [CacheWrite(*row) for row in db.execute(query, (key,)) if row[1] in attempts]

    def add(
        self,
        attempt: bytes,
        inputs: Mapping[bytes, Outputs],
        write: tuple[bytes, bytes | None, bytes | None] | None = None,
    ) -> None:
        """Record an attempt's inputs, and a key with its values before and after a write."""
        now = time.time()
        rows = [(each, attempt, now + UNDO_SECONDS, json.dumps(to)) for each, to in inputs.items()]
        with self._database as db:
            self._database.begin()
            if now > self._swept + SWEEP_SECONDS:
                self._swept = now
                db.execute("DELETE FROM inputs WHERE expires <= ?", (now,))
            db.executemany(
                "INSERT INTO inputs VALUES (?,?,?,?) "
                "ON CONFLICT (delivery, attempt) DO UPDATE SET outputs = excluded.outputs",
                rows,
            )
            if write:
                db.execute(
                    "INSERT INTO writes VALUES (NULL,?,?,?,?) "
                    "ON CONFLICT (attempt, key) DO UPDATE SET new = excluded.new",
                    (attempt, write[0], write[1], digest(write[2])),
                )

    def withdraw(self, attempt: bytes, key: bytes) -> None:
        """The write wasn't made after all."""
        with self._database as db:
            db.execute("DELETE FROM writes WHERE attempt = ? AND key = ?", (attempt, key))

    def withdraw_undone(self, attempt: bytes, key: bytes, found: bytes | None) -> None:
        """Drop the write before this attempt's, if the value `found` shows it to be undone."""
        with self._database as db:
            db.execute(
                "DELETE FROM writes WHERE old IS ? AND new IS NOT ? AND position = "
                "(SELECT max(position) FROM writes WHERE key = ? AND attempt != ?)",
                (found, digest(found), key, attempt),
            )

    def take_over(
        self, attempt: bytes, key: bytes, writes: Sequence[CacheWrite], after: bytes | None
    ) -> None:
        """Make earlier writes this attempt's. If it ends on another value, later ones are void."""
        first = writes[0].position
        with self._database as db:
            self._database.begin()
            db.executemany("DELETE FROM writes WHERE position = ?", [e[:1] for e in writes[1:]])
            if digest(after) != writes[-1].after:
                db.execute("DELETE FROM writes WHERE key = ? AND position > ?", (key, first))
            update = "UPDATE writes SET attempt = ?, new = ? WHERE position = ? AND key = ?"
            db.execute(update, (attempt, digest(after), first, key))

    def forget_attempt(self, attempt: bytes) -> None:
        with self._database as db:
            db.execute("DELETE FROM inputs WHERE attempt = ?", (attempt,))

    def forget(self, deliveries: Iterable[bytes]) -> None:
        if not self._database.is_unused():
            with self._database as db:
                self._database.begin()
                db.executemany("DELETE FROM inputs WHERE delivery = ?", zip(deliveries))
