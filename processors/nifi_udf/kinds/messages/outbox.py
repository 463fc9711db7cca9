"""A source's messages on their way to NiFi, which takes one at each trigger.

It is a file, so that they outlast a stop, and so that `process` can run in a worker.
"""

import json
import time
import uuid
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from nifi_udf.core.settings import Settings
from nifi_udf.storage.database import Database
from nifi_udf.storage.properties import local_folder

ROOM = 1_000  # `process` is paused while this many wait

_SCHEMA = """
CREATE TABLE IF NOT EXISTS messages (
    position INTEGER PRIMARY KEY AUTOINCREMENT, due REAL, attributes TEXT, content BLOB
);
CREATE TABLE IF NOT EXISTS control (
    one INTEGER PRIMARY KEY, identity TEXT, run TEXT, stopping INTEGER, taken INTEGER
)
"""
_PUT = "INSERT INTO messages VALUES (NULL,?,?,?)"
_WAITING = "FROM messages WHERE position > (SELECT taken FROM control)"


class Outgoing(NamedTuple):
    position: int
    attributes: dict[str, str]
    content: bytes


class Outbox:
    def __init__(self, settings: Settings) -> None:
        path = local_folder(settings) / f"outbox-{settings.identifier}.sqlite"
        self._database = Database(path, _SCHEMA)
        self.close = self._database.close

    # The side of `process`.

    def put(self, attributes: Mapping[str, str | None], content: bytes, due: float) -> None:
        """NiFi can't take it before the time `due`."""
        self._execute(_PUT, *_row(attributes, content, due))

    def put_all(self, messages: Iterable[tuple[Mapping[str, str | None], bytes]]) -> None:
        """All or none of them, which NiFi can take at once."""
        with self._database as db:
            self._database.begin()
            db.executemany(_PUT, (_row(*each, due=0) for each in messages))

    def release(self, due: float) -> None:
        """Let NiFi take at once those that were put with this `due`."""
        if time.time() < due:
            self._execute("UPDATE messages SET due = 0 WHERE due = ?", due)

    def withdraw(self, due: float) -> bool:
        """Drop those that were put with this `due`. Gives False if it is too late for that."""
        with self._database as db:
            self._database.begin()
            if is_in_time := time.time() < due:
                db.execute("DELETE FROM messages WHERE due = ?", (due,))
        return is_in_time

    def status(self) -> tuple[str, bool, bool]:
        """The present run, whether it is stopping, and whether there is room."""
        query = "SELECT run, stopping, (SELECT max(position) FROM messages) - taken FROM control"
        run, stopping, at_most = self._execute(query)
        # Withdrawn messages leave gaps, so the difference can only prove that there is room.
        return run, bool(stopping), stopping or (at_most or 0) < ROOM or self.waiting() < ROOM

    # NiFi's side.

    def begin(self) -> tuple[str, str]:
        """Gives this file's lasting identity, and the new run's. What was taken but never
        confirmed is offered again."""
        self._execute("INSERT OR IGNORE INTO control VALUES (1,?,'',0,0)", str(uuid.uuid4()))
        run = str(uuid.uuid4())
        self._execute("UPDATE control SET run = ?, stopping = 0, taken = 0", run)
        return self._execute("SELECT identity FROM control")[0], run

    def take(self) -> Outgoing | None:
        with self._database as db:
            self._database.begin()
            query = f"SELECT position, due, attributes, content {_WAITING} ORDER BY 1 LIMIT 1"
            row = db.execute(query).fetchone()
            if not row or row[1] > time.time():
                return None
            db.execute("UPDATE control SET taken = ?", row[:1])
        return Outgoing(row[0], json.loads(row[2]), row[3])

    def confirm(self, position: int) -> None:
        """NiFi has committed all up to here."""
        self._execute("DELETE FROM messages WHERE position <= ?", position)

    def rewind(self) -> None:
        """Offer again all that isn't confirmed."""
        self._execute("UPDATE control SET taken = 0")

    def waiting(self) -> int:
        return int(self._execute(f"SELECT count(*) {_WAITING}")[0])

    def announce_stop(self) -> None:
        self._execute("UPDATE control SET stopping = 1")

    def end(self) -> None:
        """Close the poll at its next message."""
        self._execute("UPDATE control SET run = '' WHERE run != ''")

    def resume(self, run: str) -> None:
        """Let the run have further polls after `end`."""
        self._execute("UPDATE control SET run = ? WHERE run = ''", run)

    def _execute(self, statement: str, *values: object) -> Any:
        """Run one statement by itself, and give its first row."""
        with self._database as db:
            return db.execute(statement, values).fetchone()


def _row(attributes: Mapping[str, str | None], content: bytes, due: float) -> tuple[object, ...]:
    return due, json.dumps({k: v for k, v in attributes.items() if v is not None}), content
