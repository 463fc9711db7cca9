"""A function's way to a map cache."""

from typing import Any

from nifi_udf.services.service import Service
from nifi_udf.services.session import current_session
from nifi_udf.services.values import decode, encode

Key = str | bytes | int


class Cache(Service):
    """A parameter of this type is a property that names a map cache client.

    Text is stored as UTF-8 and bytes as they are, as PutDistributedMapCache does. A write takes
    effect at once, and is undone if the attempt fails.
    """

    _interface = "org.apache.nifi.distributed.cache.client.DistributedMapCacheClient"

    def get(self, key: Key) -> bytes | None:
        """The key's value, or None."""
        found: bytes | None = decode(self._request("cache", self._name, "get", _bytes(key), None))
        return found

    def put(self, key: Key, value: str | bytes) -> None:
        """Set the key's value."""
        self._write("put", key, _bytes(value))

    def put_if_absent(self, key: Key, value: str | bytes) -> bool:
        """Set the key's value unless it has one, and give whether it was set."""
        return self._write("putIfAbsent", key, _bytes(value))

    def remove(self, key: Key) -> bool:
        """Remove the key, and give whether it was there."""
        return self._write("remove", key, None)

    def _write(self, method: str, key: Key, value: Any) -> bool:
        wrote: bool = self._request("cache", self._name, method, _bytes(key), value, writes=True)
        if not wrote and (session := current_session()):
            session.writes -= 1
        return wrote


def _bytes(given: Key) -> Any:
    if type(given) is int:
        given = str(given)
    if not isinstance(given, str | bytes | bytearray):
        raise TypeError(f"A cache holds text or bytes, not {type(given).__name__}; use json.dumps")
    if not given:
        raise ValueError("A cache's key or value can't be empty, which NiFi takes for absent")
    return encode(given.encode() if isinstance(given, str) else given)
