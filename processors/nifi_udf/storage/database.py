"""A SQLite file that threads and processes share."""

import contextlib
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from nifi_udf.core.errors import Unavailable
from nifi_udf.storage.backend import CLOSED, FORMAT, other_format

BUSY_SECONDS = 30
SHARE_SECONDS = 0.05  # the longest that a shared commit keeps other processes from writing

_earlier_loss: ContextVar[BaseException | None] = ContextVar("earlier_loss")


class Database:
    """`with database as connection` commits, or rolls back. Without a path it is in memory."""

    def __init__(self, path: Path | None, schema: str) -> None:
        self._path = path
        self._schema = schema
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._is_retired = False
        self._sharers = 0
        self._may_wait = False  # whether the present `with` block may leave its commit for later
        self._timer: threading.Timer | None = None  # set while a commit waits
        self._loss: BaseException | None = None  # the latest error that undid waiting writes
        # Rows by statement, which `run_queued` or the commit writes. That is quicker than singly.
        self.queued: defaultdict[str, list[tuple[object, ...]]] = defaultdict(list)

    def __enter__(self) -> sqlite3.Connection:
        self._lock.acquire()
        try:
            self._connection = self._connection or self._connect()
        except BaseException as error:
            self._lock.release()
            self._blame(error)
            raise
        return self._connection

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            may_wait, self._may_wait = self._may_wait, False
            if not may_wait or isinstance(error, sqlite3.Error):
                error = self._end(error)
        finally:
            self._lock.release()
        if error:
            self._blame(error)

    def begin(self, *, may_wait: bool = False) -> None:
        """Start to write, in a `with` block. One that `may_wait` must raise before it writes."""
        assert self._connection
        if not self._connection.in_transaction:
            self._connection.execute("BEGIN IMMEDIATE")
        if may_wait and self._sharers:
            self._may_wait = True
            if not self._timer:
                self._timer = threading.Timer(SHARE_SECONDS, self._commit_waiting)
                self._timer.start()

    def run_queued(self) -> None:
        assert self._connection
        try:
            for statement, rows in self.queued.items():
                self._connection.executemany(statement, rows)
        except MemoryError:  # it must count as a loss, like any other fault of SQLite's
            raise sqlite3.OperationalError("out of memory") from None
        self.queued.clear()

    def keep_waiting(self) -> None:
        """Let a `with` block that only reads leave a waiting commit alone."""
        self._may_wait = True

    @contextlib.contextmanager
    def sharing_commits(self) -> Iterator[None]:
        """Let writes wait for a common commit. At the end all are committed, or this raises."""
        with self._lock:
            self._sharers += 1
            token = _earlier_loss.set(self._loss)
        try:
            yield
            self.commit_waiting()
        finally:
            _earlier_loss.reset(token)
            with self._lock:
                self._sharers -= 1
            self._commit_waiting()

    def commit_waiting(self) -> None:
        """Commit now. Raises if any writes have been lost since `sharing_commits` began."""
        self._commit_waiting()
        if self._loss is not _earlier_loss.get(self._loss):
            raise Unavailable(f"The store {self._path} can't be used: {self._loss}")

    def is_unused(self) -> bool:
        """Whether there is no file yet. Looking must not leave one behind."""
        return bool(not self._connection and self._path and not self._path.exists())

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._end(None)
                self._connection.close()
            self._connection = None

    def retire(self) -> None:
        """Close, and don't open again on the next use."""
        self._is_retired = True
        self.close()

    def _commit_waiting(self) -> None:
        with self._lock:
            if self._timer:
                self._end(None)

    def _end(self, error: BaseException | None) -> BaseException | None:
        """Commit, or roll back after an error. Gives that error, or the commit's."""
        assert self._connection
        try:
            with self._connection:
                if error:
                    self._connection.rollback()
                else:
                    self.run_queued()
        except sqlite3.Error as failed_commit:
            error = failed_commit
        self.queued.clear()
        if self._timer:
            self._timer.cancel()
            self._timer, self._loss = None, error or self._loss
        return error

    def _blame(self, error: BaseException | None) -> None:
        if isinstance(error, sqlite3.Error | OSError):
            raise Unavailable(f"The store {self._path} can't be used: {error}") from None

    def _connect(self) -> sqlite3.Connection:
        if self._is_retired:
            raise Unavailable(CLOSED)
        if self._path:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        connection = sqlite3.connect(
            self._path or ":memory:", BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found not in (0, FORMAT):
                raise Unavailable(other_format(self._path, found))
            if not found:
                self._create(connection)
            # No fsync at each commit, like NiFi's own repositories, and few checkpoints.
            connection.executescript("PRAGMA synchronous=NORMAL; PRAGMA wal_autocheckpoint=16384")
        except BaseException:
            connection.close()
            raise
        return connection

    def _create(self, connection: sqlite3.Connection) -> None:
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode=WAL")
                break
            except sqlite3.OperationalError as error:  # this one statement doesn't wait for a lock
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        connection.executescript(
            f"BEGIN IMMEDIATE; {self._schema}; PRAGMA user_version={FORMAT}; COMMIT"
        )
