"""Java's StateManager."""

import threading
from typing import Any

from nifiapi_shim.java.containers import HashMap, UnmodifiableMap
from nifiapi_shim.java.errors import CLASS_CAST, JavaError
from nifiapi_shim.java.library import Optional
from nifiapi_shim.java.objects import JavaObject, to_java

MAX_TEXT_BYTES = 65_535
MAX_CLUSTER_BYTES = 1_048_575  # ZooKeeper's default


class StateMap(JavaObject):
    def __init__(self, entries: dict[str, str], version: int | None) -> None:
        self._entries = dict(entries)
        self._version = version

    def getStateVersion(self) -> Optional:
        return Optional(None if self._version is None else str(self._version))

    def get(self, key: str) -> str | None:
        return self._entries.get(to_java(key))

    def toMap(self) -> UnmodifiableMap:
        return UnmodifiableMap(self._entries)


class _Store:
    def __init__(self) -> None:
        self.entries: dict[str, str] = {}
        self.version: int | None = None


class StateManager(JavaObject):
    """A scope is "LOCAL" or "CLUSTER". Outside a cluster, NiFi keeps both in one map."""

    def __init__(self, *, clustered: bool = False) -> None:
        local = _Store()
        self._stores = {"LOCAL": local, "CLUSTER": _Store() if clustered else local}
        self._lock = threading.RLock()

    def getState(self, scope: str) -> StateMap:
        with self._lock:
            return StateMap(self._stores[scope].entries, self._stores[scope].version)

    def setState(self, state: HashMap, scope: str) -> None:
        entries, store = dict(to_java(state)), self._stores[scope]
        size = sum(_stored_size(text) for pair in entries.items() for text in pair)
        if scope == "CLUSTER" and size > MAX_CLUSTER_BYTES:
            raise JavaError(
                "org.apache.nifi.components.state.exception.StateTooLargeException",
                f"{size:,} bytes of cluster state exceed the {MAX_CLUSTER_BYTES:,} of ZooKeeper",
            )
        with self._lock:
            store.entries.clear()
            store.entries.update(entries)
            store.version = 0 if store.version is None else store.version + 1

    def replace(self, old: StateMap, new: HashMap, scope: str) -> bool:
        with self._lock:
            if unchanged := old._version == self._stores[scope].version:
                self.setState(new, scope)
            return unchanged

    def clear(self, scope: str) -> None:
        self.setState(HashMap(), scope)

    def _by_scope(self) -> dict[str, dict[str, str]]:
        return {scope: store.entries for scope, store in self._stores.items()}


def _stored_size(text: Any) -> int:
    """A flag and then, as Java's writeUTF has it, a length and modified UTF-8."""
    if text is None:
        return 1
    if not isinstance(text, str):
        raise JavaError(CLASS_CAST, f"state holds only strings, not {type(text).__name__}")
    surrogate_pairs = len(text.encode("utf-16-le")) // 2 - len(text)
    size = len(text.encode()) + 2 * surrogate_pairs + text.count("\0")
    if size > MAX_TEXT_BYTES:
        message = f"{size:,} bytes exceed the {MAX_TEXT_BYTES:,} of a key or value in state"
        raise JavaError("java.io.UTFDataFormatException", message)
    return 3 + size
