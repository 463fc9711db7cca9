"""Gives Java's methods to a test's object that has those of a Database, a Lookup or a Cache."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from nifiapi_shim.java.errors import NotEmulated
from nifiapi_shim.java.library import Optional


def as_pool(service: Any) -> Any:
    return service if "getConnection" in dir(service) else Connection(service)


def as_lookup(service: Any) -> Any:
    return service if "lookup" in dir(service) else _Lookup(service)


def as_cache(service: Any) -> Any:
    """Both sorts have `get`, but Java's takes serializers."""
    with contextlib.suppress(AttributeError, TypeError, ValueError):
        if len(inspect.signature(service.get).parameters) == 3:
            return service
    return _Cache(service)


class Connection:
    """It is its own pool too, and has no transactions."""

    def __init__(self, fake: Any) -> None:
        self._fake = fake

    def getConnection(self, attributes: object) -> "Connection":
        return self

    def _ignore(self, *arguments: object) -> None:
        pass

    setAutoCommit = setSavepoint = releaseSavepoint = commit = rollback = close = _ignore

    def execute(self, sql: str, rows: list[Any]) -> int:
        if hasattr(self._fake, "execute_many") and (
            len(rows) > 1 or not hasattr(self._fake, "execute")
        ):
            return _count(self._fake.execute_many(sql, list(map(tuple, rows))))
        return sum(_count(self._fake.execute(sql, *row)) for row in rows)

    def query(self, sql: str, values: list[Any]) -> list[Mapping[str, Any]]:
        if "query" in dir(self._fake):
            return list(self._fake.query(sql, *values))
        if not hasattr(self._fake, "query_one"):
            raise NotEmulated("a query on an object that has neither query nor query_one")
        return [] if (row := self._fake.query_one(sql, *values)) is None else [row]


def _count(given: object) -> int:
    return given if isinstance(given, int) else 0


class _Lookup:
    def __init__(self, fake: Any) -> None:
        self._fake = fake

    def getRequiredKeys(self) -> tuple[()]:
        return ()

    def lookup(self, coordinates: Any, attributes: object) -> Optional:
        named = dict(coordinates._entries)
        is_plain = named.keys() == {"key"}
        found = self._fake.get(named["key"]) if is_plain else self._fake.get(**named)
        return Optional.ofNullable(found)


class _Cache:
    def __init__(self, fake: Any) -> None:
        self._fake = fake

    def get(self, key: bytes, *serializers: object) -> bytes | None:
        found = self._fake.get(*_texts(key)) if hasattr(self._fake, "get") else None
        return found.encode() if isinstance(found, str) else found

    def put(self, key: bytes, value: bytes, *serializers: object) -> None:
        self._fake.put(*_texts(key, value))

    def putIfAbsent(self, key: bytes, value: bytes, *serializers: object) -> bool:
        return bool(self._fake.put_if_absent(*_texts(key, value)))

    def remove(self, key: bytes, *serializers: object) -> bool:
        return bool(self._fake.remove(*_texts(key)))


def _texts(*given: bytes) -> Iterator[str | bytes]:
    for data in given:
        text: str | bytes = data
        with contextlib.suppress(UnicodeDecodeError):
            text = data.decode()
        yield text
