"""A store in a SQLite file."""

import contextlib
import itertools
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from nifi_udf.storage.backend import SWEEP_SECONDS, UNDO_SECONDS, Edit
from nifi_udf.storage.database import Database

# In format 1, the undo records are called notes.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, expires REAL, entry BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS notes (
    delivery BLOB, key TEXT, expires REAL, note BLOB, PRIMARY KEY (delivery, key)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS log (position INTEGER PRIMARY KEY, expires REAL, record BLOB)
"""
_QUEUED_KEYS = 32
_READ = """
SELECT (SELECT entry FROM entries WHERE key = :key),
       (SELECT coalesce((SELECT note FROM notes WHERE delivery = :delivery AND key = :key), x'')
        FROM notes WHERE delivery = :delivery)
"""


class SqliteBackend:
    def __init__(self, path: Path | None) -> None:
        self._database = Database(path, _SCHEMA)
        self.sharing_commits = self._database.sharing_commits
        self.commit_waiting = self._database.commit_waiting
        self._swept = 0.0
        self._queued_keys: set[str] = set()  # that may have a write in the database's queue

    def read(self, key: str, delivery: bytes) -> tuple[bytes | None, bytes | None]:
        with self._database as db:
            self._database.keep_waiting()
            return self._read(db, key, delivery)

    def update(self, key: str, delivery: bytes, edit: Edit) -> None:
        now = self._sweep()
        with self._database as db:
            self._database.begin(may_wait=bool(delivery))  # other writes are final
            entry, undo = self._read(db, key, delivery)
            if not (write := edit(entry, undo)):
                return
            self._queued_keys.add(key)
            queued = self._database.queued
            if write.entry is None:
                queued["DELETE FROM entries WHERE key = ?"].append((key,))
            else:
                queued["REPLACE INTO entries VALUES (?,?,?)"].append(
                    (key, write.expires, write.entry)
                )
            if write.undo is not None:
                row = delivery, key, now + UNDO_SECONDS, write.undo
                queued["REPLACE INTO notes VALUES (?,?,?,?)"].append(row)
            elif undo:
                queued["DELETE FROM notes WHERE delivery = ? AND key = ?"].append((delivery, key))

    def keys(self, prefix: str, limit: int | None = None) -> list[str]:
        if self._database.is_unused():
            return []
        query = "SELECT key, expires FROM entries WHERE key >= ? ORDER BY key"
        with self._up_to_date() as db, contextlib.closing(db.execute(query, (prefix,))) as rows:
            matching = itertools.takewhile(lambda row: row[0].startswith(prefix), rows)
            now = time.time()
            alive = (key for key, expires in matching if not expires or expires > now)
            return list(itertools.islice(alive, limit))

    def move_aside(self, copy: Path, kept: Sequence[str]) -> None:
        """Copy the store, and delete all keys but `kept`. Renaming would mislead connections."""
        with self._up_to_date() as db:
            db.execute("VACUUM INTO ?", (str(copy),))
            self._database.begin()
            db.execute(f"DELETE FROM entries WHERE key NOT IN ({','.join('?' * len(kept))})", kept)
            db.execute("DELETE FROM notes")

    def keys_to_undo(self, delivery: bytes) -> list[str]:
        if self._database.is_unused():
            return []
        with self._up_to_date() as db:
            rows = db.execute("SELECT key FROM notes WHERE delivery = ?", (delivery,))
            return [key for (key,) in rows]

    def link(self, links: Sequence[bytes], delivery: bytes) -> None:
        row = delivery.hex(), time.time() + UNDO_SECONDS, b""
        with self._up_to_date() as db:
            self._database.begin()
            db.executemany("REPLACE INTO notes VALUES (?,?,?,?)", [(each, *row) for each in links])

    def forget(self, deliveries: Sequence[bytes]) -> None:
        if self._database.is_unused():
            return
        with self._up_to_date() as db:
            self._database.begin()
            db.executemany("DELETE FROM notes WHERE delivery = ?", zip(deliveries))

    def append(self, records: Sequence[bytes], most: int, seconds: float) -> None:
        expires = self._sweep() + seconds
        with self._up_to_date() as db:
            self._database.begin()
            db.executemany("INSERT INTO log VALUES (NULL,?,?)", [(expires, r) for r in records])
            db.execute(
                "DELETE FROM log WHERE position <= (SELECT max(position) FROM log) - ?", (most,)
            )

    def records(self, count: int, offset: int, newest_first: bool) -> list[bytes]:
        if self._database.is_unused():
            return []
        order = "DESC" if newest_first else "ASC"
        query = f"SELECT record FROM log WHERE expires > ? ORDER BY position {order} LIMIT ?, ?"
        with self._up_to_date() as db:
            return [record for (record,) in db.execute(query, (time.time(), offset, count))]

    def close(self) -> None:
        self._database.retire()

    def _read(
        self, db: sqlite3.Connection, key: str, delivery: bytes
    ) -> tuple[bytes | None, bytes | None]:
        if key in self._queued_keys or len(self._queued_keys) >= _QUEUED_KEYS:
            self._database.run_queued()
            self._queued_keys.clear()
        entry, undo = db.execute(_READ, {"key": key, "delivery": delivery}).fetchone()
        return entry, undo

    @contextlib.contextmanager
    def _up_to_date(self) -> Iterator[sqlite3.Connection]:
        with self._database as db:
            self._database.run_queued()
            yield db

    def _sweep(self) -> float:
        """Free the space of what has expired, now and then. Gives the time."""
        now = time.time()
        if now > self._swept + SWEEP_SECONDS:
            self._swept = now
            with self._up_to_date() as db:
                for table in ("entries", "notes", "log"):
                    db.execute(f"DELETE FROM {table} WHERE expires <= ?", (now,))
        return now
