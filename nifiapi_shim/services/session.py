"""The twin of ServiceSession.java and Jdbc.java. It calls the services as Java would."""

import contextlib
import itertools
import pkgutil
import threading
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from nifiapi_shim.java.containers import HashMap
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.jvm import IN_JARS
from nifiapi_shim.java.objects import JavaObject
from nifiapi_shim.services import fakes
from nifiapi_shim.services.jdbc import SQL_EXCEPTION
from nifiapi_shim.services.values import decode, encode

BLOCK_ROWS = 8_192
OTHER = 1111  # the JDBC type of SQLite's columns

_numbers = map(str, itertools.count(1))
_in_jar: dict[str, Any] = {}


@dataclass
class Grant:
    services: dict[str, Any]  # by property
    ids: dict[str, str]  # the same for properties that name one service
    log: Any
    objects: dict[str, Any] = field(default_factory=dict)
    held_keys: set[tuple[str, bytes]] = field(default_factory=set)
    key_released: threading.Condition = field(default_factory=threading.Condition)


class _AsIs(JavaObject):
    def serialize(self, data: bytes, out: Any) -> None:
        out.write(data)

    def deserialize(self, data: bytes | None) -> bytes | None:
        return data or None


_AS_IS = _AsIs()


class ServiceSession:
    def __init__(self, grant: Grant) -> None:
        self._grant = grant
        self._connections: dict[str, Any] = {}
        self._cursors: dict[str, tuple[Any, Any, int]] = {}
        self._cache_writes: list[tuple[Any, bytes, bytes | None, bytes | None]] = []
        self._held_keys: set[tuple[str, bytes]] = set()
        self._marks: list[tuple[dict[str, Any], int]] = []
        self._is_connecting = False

    def answer(self, request: str, *arguments: Any) -> Any:
        self._is_connecting = False
        return getattr(self, request.replace(" ", "_"))(*arguments)

    def describe(self, error: BaseException | None) -> dict[str, Any]:
        causes = []
        while error:
            if isinstance(error, JavaError):
                name, message = error.args
            else:  # from a test's own object
                is_down = isinstance(error, ConnectionError | TimeoutError)
                name = "java.net.SocketException" if is_down else type(error).__name__
                message = str(error)
            causes.append([[name], message, None])
            error = error.__cause__
        return dict(causes=causes, enabled=True, connecting=self._is_connecting, connected=True)  # noqa: C408

    def query(self, name: str, attributes: dict[str, str], sql: str, values: list[Any]) -> Any:
        if isinstance(connection := self._connect(name, attributes), fakes.Connection):
            rows = connection.query(sql, self._decode(values))
            names = dict.fromkeys(each for row in rows for each in row)
            block = [["mixed", [encode(row.get(each)) for row in rows]] for each in names]
            return [[each, OTHER, 0, 0, ""] for each in names], (block, None)
        statement = connection.prepareStatement(sql)
        self._bind(statement, values)
        results = statement.getResultSet() if statement.execute() else None
        about: Any = results and results.getMetaData()
        columns = [
            [about.getColumnLabel(index), OTHER, 0, 0, about.getColumnTypeName(index)]
            for index in range(1, 1 + (about.getColumnCount() if about else 0))
        ]
        self._cursors[number := next(_numbers)] = statement, results, len(columns)
        return columns, self.fetch(number)

    def fetch(self, number: str) -> Any:
        if number not in self._cursors:
            message = "The result has been closed, as its transaction was rolled back"
            raise JavaError(SQL_EXCEPTION, message)
        statement, results, width = self._cursors[number]
        rows: list[list[Any]] = []
        while len(rows) < BLOCK_ROWS and results and results.next():
            rows.append([encode(results.getObject(index + 1)) for index in range(width)])
        block = [["mixed", [row[index] for row in rows]] for index in range(width)]
        if len(rows) == BLOCK_ROWS:
            return block, number
        statement.close()
        del self._cursors[number]
        return block, None

    def execute(self, name: str, attributes: dict[str, str], sql: str, rows: list[Any]) -> int:
        count, connection = 0, self._connect(name, attributes)
        if isinstance(connection, fakes.Connection):
            return connection.execute(sql, self._decode(rows))
        with contextlib.closing(connection.prepareStatement(sql)) as statement:
            for row in rows:
                self._bind(statement, row)
                count += 0 if statement.execute() else statement.getUpdateCount()
        return count

    def mark(self, depth: int, is_needed: bool) -> None:
        while len(self._marks) > depth:
            for key, savepoint in self._marks.pop()[0].items():
                self._connections[key].releaseSavepoint(savepoint)
        savepoints = {key: each.setSavepoint() for key, each in self._connections.items()}
        self._marks.append((savepoints, len(self._cache_writes)))

    def undo(self, depth: int) -> None:
        savepoints, cache_writes = self._marks[depth]
        del self._marks[depth + 1 :]
        self._undo_cache_writes(cache_writes)
        for key, each in self._connections.items():
            each.rollback(savepoints[key]) if key in savepoints else each.rollback()

    def commit(self) -> None:
        self._close_cursors()
        for each in self._connections.values():
            each.commit()
        self._cache_writes.clear()
        self.rollback()

    def rollback(self) -> bool:
        self._close_cursors()
        while self._connections:
            _, connection = self._connections.popitem()
            with contextlib.suppress(JavaError), contextlib.closing(connection):
                connection.rollback()
        self._marks.clear()
        is_undone = False
        with contextlib.suppress(Exception):  # a test's own cache may be down
            self._undo_cache_writes(0)
            is_undone = True
        self._release(set(self._held_keys))
        return is_undone

    def lookup(self, name: str, attributes: dict[str, str], key: Any, named: Any) -> Any:
        service, coordinates = fakes.as_lookup(self._grant.services[name]), self._decode(named)
        required = list(service.getRequiredKeys())
        if key is not None:
            coordinates[required[0] if len(required) == 1 else "key"] = self._decode(key)
        if missing := [each for each in required if each not in coordinates]:
            return missing, None
        return [], encode(service.lookup(_map(coordinates), _map(attributes)).orElse(None))

    def hold(self, name: str, key: Any, millis: int) -> bool:
        named, held = (self._grant.ids[name], self._decode(key)), self._grant.held_keys
        with self._grant.key_released:
            if self._grant.key_released.wait_for(
                lambda: named in self._held_keys or named not in held, millis / 1000
            ):
                held.add(named)
                self._held_keys.add(named)
        return named in self._held_keys

    def _release(self, keys: set[tuple[str, bytes]]) -> None:
        with self._grant.key_released:
            self._grant.held_keys -= keys & self._held_keys
            self._held_keys -= keys
            self._grant.key_released.notify_all()

    def cache(
        self, name: str, method: str, key: Any, value: Any, before: Any, millis: int | None
    ) -> Any:
        named = self._grant.ids[name], self._decode(key)
        was_held, writes = named in self._held_keys, len(self._cache_writes)
        if not self.hold(name, key, millis or 0) and millis is not None:
            return "held"
        try:
            return self._cache(name, method, *self._decode([key, value, before]))
        finally:
            if not was_held and len(self._cache_writes) == writes:
                self._release({named})

    def _cache(self, name: str, method: str, key: Any, value: Any, before: Any) -> Any:
        cache = fakes.as_cache(self._grant.services[name])
        if method in ("get", "peek"):
            return encode(cache.get(key, _AS_IS, _AS_IS))
        if method in ("put", "remove"):
            before = cache.get(key, _AS_IS, _AS_IS)
        if method == "adopt":
            wrote = True
        elif method == "remove":
            wrote = cache.remove(key, _AS_IS)
        else:
            wrote = getattr(cache, method)(key, value, _AS_IS, _AS_IS) is not False
        if wrote:
            self._cache_writes.append((cache, key, before, value))
        return wrote

    def call(self, name: str, target: Any, method: str, arguments: Any, dropped: list[str]) -> Any:
        for number in dropped:
            del self._grant.objects[number]
        target = self._decode(target) if target else self._grant.services[name]
        return encode(getattr(target, method)(*self._decode(arguments)), self._kept)

    def call_in_jar(self, name: str, java_class: str, method: str, arguments: Any) -> Any:
        if java_class not in _in_jar:
            _in_jar[java_class] = pkgutil.resolve_name(IN_JARS[f"nifiudf.{java_class}"])()
        given = self._grant.services[name], self._grant.log, *self._decode(arguments)
        return encode(getattr(_in_jar[java_class], method)(*given), self._kept)

    def _decode(self, value: Any) -> Any:
        return decode(value, self._grant.objects)

    def _kept(self, result: Any) -> dict[str, str]:
        self._grant.objects[number := next(_numbers)] = result
        return {"object": number}

    def _connect(self, name: str, attributes: dict[str, str]) -> Any:
        if (key := self._grant.ids[name]) not in self._connections:
            self._is_connecting = True
            pool = fakes.as_pool(self._grant.services[name])
            self._connections[key] = pool.getConnection(_map(attributes))
            self._connections[key].setAutoCommit(False)
            self._is_connecting = False
        return self._connections[key]

    def _bind(self, statement: Any, values: list[Any]) -> None:
        for index, value in enumerate(values, 1):
            if isinstance(number := self._decode(value), Decimal) or type(number) is int:
                value = _as_sqlite_number(Decimal(number))
            elif isinstance(value, dict) and not value.keys() & {"bytes", "float"}:
                (value,) = value.values()  # SQLite keeps it as text
            statement.setObject(index, self._decode(value))

    def _close_cursors(self) -> None:
        while self._cursors:
            self._cursors.popitem()[1][0].close()

    def _undo_cache_writes(self, kept: int) -> None:
        while len(self._cache_writes) > kept:
            cache, key, before, after = self._cache_writes.pop()
            if cache.get(key, _AS_IS, _AS_IS) == after:
                cache.put(key, before, _AS_IS, _AS_IS) if before else cache.remove(key, _AS_IS)


def _map(entries: dict[str, Any]) -> HashMap:
    java_map = HashMap()
    java_map._entries = entries
    return java_map


def _as_sqlite_number(number: Decimal) -> int | float:
    if int(number.as_tuple().exponent) >= 0 and -(2**63) <= number < 2**63:
        return int(number)
    if Decimal(repr(float(number))) != number:
        raise JavaError(
            SQL_EXCEPTION,
            "SQLite would round a number of more than 15 digits; "
            "round it, or pass its str to a text column",
        )
    return float(number)
