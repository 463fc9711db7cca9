"""A few strings that NiFi keeps for a processor. They are not part of the session's commit."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from typing import Any

from nifiapi.__jvm__ import _hash_map
from nifiapi_shim.java.errors import JavaError


class Scope(Enum):
    CLUSTER = 1
    LOCAL = 2


class StateException(Exception):
    """Java couldn't read or write the state."""


class StateMap:
    """The state at one moment."""

    def __init__(self, java_statemap: Any) -> None:
        self._java_statemap = java_statemap
        self._state_version: str | None = java_statemap.getStateVersion().orElse(None)

    def getStateVersion(self) -> str | None:
        return self._state_version

    def get(self, key: str) -> str | None:
        value: str | None = self._java_statemap.get(key)
        return value

    def toMap(self) -> dict[str, str]:
        return dict(self._java_statemap.toMap())

    def get_java_statemap(self) -> Any:
        return self._java_statemap


class StateManager:
    def __init__(self, java_state_manager: Any) -> None:
        self._java_state_manager = java_state_manager

    def getState(self, scope: Scope) -> StateMap:
        with _failing_as("Get"):
            return StateMap(self._java_state_manager.getState(_in_java(scope)))

    def setState(self, state: Mapping[str, str], scope: Scope) -> None:
        with _failing_as("Set"):
            self._java_state_manager.setState(_hash_map(state), _in_java(scope))

    def replace(self, oldValue: StateMap, newValue: Mapping[str, str], scope: Scope) -> None:
        """Set the state if it is still `oldValue`. NiFi doesn't tell whether it was."""
        with _failing_as("Replace"):
            old = oldValue.get_java_statemap()
            self._java_state_manager.replace(old, _hash_map(newValue), _in_java(scope))

    def clear(self, scope: Scope) -> None:
        with _failing_as("Clear"):
            self._java_state_manager.clear(_in_java(scope))


def _in_java(scope: Scope) -> str:
    return "LOCAL" if scope is Scope.LOCAL else "CLUSTER"


@contextmanager
def _failing_as(verb: str) -> Iterator[None]:
    try:
        yield
    except JavaError as error:
        raise StateException(f"{verb} state failed") from error
