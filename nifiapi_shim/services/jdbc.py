"""DBCPConnectionPool on SQLite, with the JDBC objects that its driver gives."""

import contextlib
import functools
import re
import sqlite3
import uuid
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from nifiapi_shim.java.containers import JavaArray
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.objects import JavaObject, to_java
from nifiapi_shim.java.services import URL
from nifiapi_shim.settings import ControllerService

SQL_EXCEPTION = "java.sql.SQLException"
BUSY_SECONDS = 3  # the driver's default

# Python names SQLite's result codes only from 3.11 on.
_CODES = {
    "database is locked": "BUSY",
    "table is locked": "LOCKED",
    "unable to open": "CANTOPEN",
    "readonly database": "READONLY",
    "disk is full": "FULL",
    "disk I/O error": "IOERR",
    "constraint failed": "CONSTRAINT",
}
_QUOTED_OR_MARK = re.compile(r"""('[^']*'|"[^"]*")|\?\d*""")
_RETURNING = re.compile(
    r"""(?is)\b(?:into|update(?:\s+or\s+\w+)?|delete\s+from)\s+("[^"]*"|[\w.]+).*\breturning\b(.*)"""
)


@contextlib.contextmanager
def _as_java() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, sqlite3.Warning, OverflowError) as error:
        code = next((name for words, name in _CODES.items() if words in str(error)), "ERROR")
        raise JavaError(SQL_EXCEPTION, f"[SQLITE_{code}] ({error})") from None


class Pool(JavaObject):
    def __init__(self, service: ControllerService) -> None:
        self._name = str(service.properties[URL]).removeprefix("jdbc:sqlite:")
        self._declared: dict[str, list[str]] = {}  # the columns' types, by query

    def getConnection(self, attributes: object = None) -> "Connection":
        return Connection(self)


class Connection(JavaObject):
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._auto_commit = True
        self._is_closed = False
        with _as_java():
            self._sqlite = sqlite3.connect(
                pool._name if pool._name.startswith("file:") else pool._name.partition("?")[0],
                BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
        if re.search(r"[?&]foreign_keys=(on|true)", pool._name, re.IGNORECASE):
            self._run("pragma foreign_keys = on")

    def prepareStatement(self, sql: str) -> "Statement":
        return Statement(self, to_java(sql))

    def createStatement(self) -> "Statement":
        return Statement(self, "")

    def getAutoCommit(self) -> bool:
        return self._auto_commit

    def setAutoCommit(self, is_on: bool) -> None:
        if is_on != self._auto_commit:
            self._run("commit" if is_on else "begin")
            self._auto_commit = is_on

    def commit(self) -> None:
        self._end("commit")

    def rollback(self, savepoint: str | None = None) -> None:
        self._run(f"rollback to {savepoint}") if savepoint else self._end("rollback")

    def setSavepoint(self) -> str:
        self._run(f"savepoint {(name := f's{uuid.uuid4().hex}')}")
        return name

    def releaseSavepoint(self, savepoint: str) -> None:
        self._run(f"release {savepoint}")

    def isValid(self, seconds: int) -> bool:
        return not self._is_closed

    def isClosed(self) -> bool:
        return self._is_closed

    def close(self) -> None:
        self._is_closed = True
        self._sqlite.close()

    def _end(self, how: str) -> None:
        if self._auto_commit:
            raise JavaError(SQL_EXCEPTION, "database in auto-commit mode")
        self._run(how)
        self._run("begin")

    def _run(self, sql: str, values: Any = ()) -> sqlite3.Cursor:
        with _as_java():
            return self._sqlite.execute(sql, values)

    def _declared_types(self, sql: str) -> list[str]:
        """Python's sqlite3 doesn't tell them, but a view does."""
        if sql not in self._pool._declared:
            view, types = f"v{uuid.uuid4().hex}", []
            with contextlib.suppress(sqlite3.Error):  # it is no select
                query = _QUOTED_OR_MARK.sub(lambda found: found[1] or "null", sql)
                if write := _RETURNING.search(query):
                    query = f"select {write[2].rstrip().rstrip(';')} from {write[1]}"
                self._sqlite.execute(f"create temp view {view} as {query}")
                types = [row[2] for row in self._sqlite.execute(f"pragma table_info({view})")]
            self._pool._declared[sql] = [each.partition("(")[0].upper() for each in types]
        return self._pool._declared[sql]


class Statement(JavaObject):
    """A plain one or a prepared one."""

    def __init__(self, connection: Connection, sql: str) -> None:
        self._connection = connection
        self._sql = sql
        self._values: dict[int, Any] = {}
        self._batch: list[dict[int, Any]] = []
        self._cursor: sqlite3.Cursor | None = None

    def setObject(self, index: int, value: Any) -> None:
        self._values[index] = str(value) if isinstance(value, Decimal) else to_java(value)

    setString = setInt = setLong = setDouble = setBoolean = setBytes = setBigDecimal = setObject

    def setNull(self, index: int, jdbc_type: int) -> None:
        self._values[index] = None

    def setFetchSize(self, rows: int) -> None:
        """Rows are read one at a time anyway."""

    setQueryTimeout = setFetchSize

    def execute(self, sql: str = "") -> bool:
        self._sql = sql or self._sql
        values = [self._values.get(index + 1) for index in range(max(self._values, default=0))]
        self._cursor = self._connection._run(self._sql, values)
        return self._cursor.description is not None

    def executeQuery(self, sql: str = "") -> "ResultSet | None":
        if not self.execute(sql):
            raise JavaError(SQL_EXCEPTION, "Query does not return results")
        return self.getResultSet()

    def executeUpdate(self, sql: str = "") -> int:
        self.execute(sql)
        return self.getUpdateCount()

    def getResultSet(self) -> "ResultSet | None":
        if not (self._cursor and self._cursor.description):
            return None
        return ResultSet(
            self._cursor, functools.partial(self._connection._declared_types, self._sql)
        )

    def getUpdateCount(self) -> int:
        return (
            max(0, self._cursor.rowcount) if self._cursor and not self._cursor.description else -1
        )

    def addBatch(self) -> None:
        self._batch.append(dict(self._values))

    def executeBatch(self) -> JavaArray:
        batch, self._batch = self._batch, []
        counts = JavaArray(len(batch))
        for index, self._values in enumerate(batch):
            counts[index] = self.executeUpdate()
        return counts

    def cancel(self) -> None:
        self._connection._sqlite.interrupt()

    def close(self) -> None:
        if self._cursor and not self._connection._is_closed:
            self._cursor.close()


class ResultSet(JavaObject):
    """It is its own metadata too."""

    def __init__(self, cursor: sqlite3.Cursor, declared_types: Any) -> None:
        self._cursor = cursor
        self._names = [each[0] for each in cursor.description]
        self._declared_types = declared_types
        self._row: tuple[Any, ...] | None = None
        self._was_null = False

    def next(self) -> bool:
        with _as_java():
            self._row = self._cursor.fetchone()
        return self._row is not None

    def getObject(self, column: int | str) -> Any:
        if isinstance(column, str):
            names = [each.lower() for each in self._names]
            if column.lower() not in names:
                raise JavaError(SQL_EXCEPTION, f"no such column: '{column}'")
            column = names.index(column.lower()) + 1
        if self._row is None or not 1 <= column <= len(self._row):
            raise JavaError(SQL_EXCEPTION, f"column {column} out of bounds, or there is no row")
        self._was_null = (value := self._row[column - 1]) is None
        return value

    def getString(self, column: int | str) -> str | None:
        value = self.getObject(column)
        return value.decode() if isinstance(value, bytes) else None if value is None else str(value)

    def getBytes(self, column: int | str) -> bytes | None:
        value = self.getObject(column)
        return value if isinstance(value, bytes | None) else str(value).encode()

    def getBigDecimal(self, column: int | str) -> Decimal | None:
        return None if (text := self.getString(column)) is None else Decimal(text)

    def getLong(self, column: int | str) -> int:
        return int(self.getBigDecimal(column) or 0)

    getInt = getLong

    def getDouble(self, column: int | str) -> float:
        return float(self.getObject(column) or 0)

    def getBoolean(self, column: int | str) -> bool:
        return bool(self.getLong(column))

    def wasNull(self) -> bool:
        return self._was_null

    def getMetaData(self) -> "ResultSet":
        return self

    def getColumnCount(self) -> int:
        return len(self._names)

    def getColumnLabel(self, index: int) -> str:
        return self._names[index - 1]

    getColumnName = getColumnLabel

    def getColumnTypeName(self, index: int) -> str:
        return "".join(self._declared_types()[index - 1 : index])

    def close(self) -> None:
        with contextlib.suppress(sqlite3.ProgrammingError):  # its connection is closed
            self._cursor.close()
