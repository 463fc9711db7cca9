"""SimpleKeyValueLookupService and MapCacheClientService."""

import threading
from typing import Any

from nifiapi_shim.java.errors import NULL_POINTER, JavaError
from nifiapi_shim.java.library import Optional
from nifiapi_shim.java.objects import JavaObject, to_java
from nifiapi_shim.settings import ControllerService, texts


class KeyValues(JavaObject):
    def __init__(self, service: ControllerService) -> None:
        self._values = texts(service.properties)

    def lookup(self, coordinates: Any, context: object = None) -> Optional:
        if (key := to_java(coordinates).get("key")) is None:
            raise JavaError(NULL_POINTER, "The coordinates have no key")
        return Optional.ofNullable(self._values.get(texts({"key": key})["key"]))

    def getRequiredKeys(self) -> frozenset[str]:
        return frozenset({"key"})


class Cache(JavaObject):
    def __init__(self, service: ControllerService) -> None:
        self._entries = service.entries

    def get(self, key: Any, serializer: Any, deserializer: Any) -> Any:
        # NiFi's server answers for a missing key with no bytes.
        return deserializer.deserialize(self._entries.get(_bytes(key, serializer), b""))

    def containsKey(self, key: Any, serializer: Any) -> bool:
        return _bytes(key, serializer) in self._entries

    def put(self, key: Any, value: Any, of_key: Any, of_value: Any) -> None:
        self._entries[_bytes(key, of_key)] = _bytes(value, of_value)

    def putIfAbsent(self, key: Any, value: Any, of_key: Any, of_value: Any) -> bool:
        return put_if_absent(self._entries, _bytes(key, of_key), _bytes(value, of_value))

    def remove(self, key: Any, serializer: Any) -> bool:
        return self._entries.pop(_bytes(key, serializer), None) is not None


def put_if_absent(entries: dict[bytes, bytes], key: bytes, value: bytes) -> bool:
    with _putting:
        is_absent = key not in entries
        entries.setdefault(key, value)
        return is_absent


_putting = threading.Lock()


class _OutputStream(JavaObject):
    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: bytes | int) -> None:
        self._written += bytes([data & 0xFF]) if isinstance(data, int) else data


def _bytes(value: Any, serializer: Any) -> bytes:
    to_java(serializer).serialize(to_java(value), stream := _OutputStream())
    return bytes(stream._written)
