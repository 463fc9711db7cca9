"""Java's maps, lists and arrays, with the Python protocols that py4j gives them."""

from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any

from nifiapi_shim.java import bridge
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.objects import JavaObject, to_java


class HashMap(JavaObject, MutableMapping[Any, Any]):
    def __init__(self, source: "HashMap | None" = None) -> None:
        self._entries: dict[Any, Any] = dict(to_java(source) or {})

    def _read(self) -> dict[Any, Any]:
        return self._entries

    def _write(self) -> dict[Any, Any]:
        return self._entries

    def __getitem__(self, key: Any) -> Any:
        # Java gives null for a missing key, so `get(key, default)` never gives its default.
        return self._read().get(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._write()[to_java(key)] = to_java(value)

    def __delitem__(self, key: Any) -> None:
        self.remove(key)

    def __iter__(self) -> Iterator[Any]:
        bridge.count("Iterator.next", len(self._read()) + 3)  # with the set, its iterator, the end
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())

    def __contains__(self, key: object) -> bool:
        return key in self._read()

    def __repr__(self) -> str:
        return repr(self._read())

    size = __len__
    containsKey = __contains__

    def put(self, key: Any, value: Any) -> Any:
        previous, self[key] = self[key], value
        return previous

    def putAll(self, other: "HashMap") -> None:
        self._write().update(to_java(other))

    def remove(self, key: Any) -> Any:
        return self._write().pop(key, None)

    def getOrDefault(self, key: Any, default: Any) -> Any:
        return self._read().get(key, to_java(default))

    def isEmpty(self) -> bool:
        return not self

    def keySet(self) -> frozenset[Any]:
        return frozenset(self)


class UnmodifiableMap(HashMap):
    def __init__(self, entries: dict[str, str]) -> None:
        self._entries = entries

    def _write(self) -> dict[Any, Any]:
        raise JavaError("java.lang.UnsupportedOperationException", "the map is unmodifiable")


class JavaArray(JavaObject):
    def __init__(self, length: int = 0) -> None:
        self._items: list[Any] = [None] * length

    def __getitem__(self, index: int) -> Any:
        return self._items[index]

    def __setitem__(self, index: int, item: Any) -> None:
        self._items[index] = to_java(item)

    def __iter__(self) -> Iterator[Any]:
        bridge.count("Iterator.next", len(self._items) + 2)
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)


class ArrayList(JavaArray):
    def __init__(self) -> None:
        super().__init__()

    def add(self, item: Any) -> bool:
        self._items.append(to_java(item))
        return True

    def append(self, item: Any) -> None:
        self.add(item)

    def extend(self, items: Iterable[Any]) -> None:
        self._items.extend(map(to_java, items))

    def get(self, index: int) -> Any:
        if not 0 <= index < len(self):
            raise JavaError("java.lang.IndexOutOfBoundsException", f"Index {index} out of bounds")
        return self[index]

    def size(self) -> int:
        return len(self)

    def isEmpty(self) -> bool:
        return not self


def list_of(items: Iterable[Any]) -> ArrayList:
    made = ArrayList()
    made.extend(items)
    return made
