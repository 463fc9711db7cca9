"""A function's way to a map cache."""

from typing import Any
from uuid import UUID

from nifi_udf.services.service import Service
from nifi_udf.services.session import Session

Key = str | bytes | int | UUID


class Cache(Service):
    """A parameter of this type is a property that names a map cache client.

    Text is stored as UTF-8 and bytes as they are, as PutDistributedMapCache does. A write takes
    effect at once, and is undone if the attempt fails. An input that comes again after a crash
    sees the keys that it wrote as they were before.
    """

    _interface = "org.apache.nifi.distributed.cache.client.DistributedMapCacheClient"

    def get(self, key: Key) -> bytes | None:
        """The key's value, or None."""
        found: bytes | None = self._use("get", key)
        return found

    def put(self, key: Key, value: str | bytes) -> None:
        """Set the key's value."""
        self._use("put", key, _bytes(value))

    def put_if_absent(self, key: Key, value: str | bytes) -> bool:
        """Set the key's value unless it has one, and give whether it was set."""
        return bool(self._use("putIfAbsent", key, _bytes(value)))

    def remove(self, key: Key) -> bool:
        """Remove the key, and give whether it was there."""
        return bool(self._use("remove", key))

    def _use(self, method: str, key: Key, value: bytes | None = None) -> Any:
        arguments = self._address, self._name, method, _bytes(key), value
        if session := self._session(writes=method != "get"):
            return session.use_key(*arguments)
        with Session() as alone:
            return alone.use_key(*arguments)


def _bytes(given: Key) -> bytes:
    if type(given) is int or isinstance(given, UUID):
        given = str(given)
    if not isinstance(given, str | bytes | bytearray):
        kind = type(given).__name__
        raise TypeError(f"A cache holds text or bytes, not {kind}; use str() or json.dumps()")
    if not given:
        raise ValueError("A cache's key or value can't be empty, which NiFi takes for absent")
    return given.encode() if isinstance(given, str) else bytes(given)
