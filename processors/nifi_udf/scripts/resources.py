"""Values that a script opens for its functions, such as a model or a client."""

import inspect
import logging
import threading
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from nifi_udf.core.errors import ScriptError, Unavailable

F = TypeVar("F", bound=Callable[..., Any])


def resource(function: F) -> F:
    """Mark a function whose value fills the parameters of its name. It stays the same function.

    It is called once for each start. If it is a generator, the code after its `yield` runs at the
    stop. Its own parameters are properties, or other resources.

    >>> @resource
    ... def log(path: str):
    ...     with open(path, "a") as file:
    ...         yield file
    """
    if not callable(function):
        raise TypeError("@resource goes on a function, with no parentheses")
    function.__udf_resource__ = True  # type: ignore[attr-defined]
    return function


def is_resource(value: object) -> bool:
    return callable(value) and inspect.getattr_static(value, "__udf_resource__", None) is True


class Resources:
    """Those that a processor's function takes. They open in order, and close in reverse."""

    _all_open: ClassVar[list["Resources"]] = []

    def __init__(self, explain: Callable[[BaseException], str]) -> None:
        self.openers: dict[str, Callable[[], Any]] = {}  # each after those that it takes
        self.properties: set[str] = set()  # the names of their other parameters
        self._explain = explain
        self._values: dict[str, Any] = {}
        self._generators: dict[str, Any] = {}
        self._lock = threading.Lock()

    @classmethod
    def holds(cls, value: object) -> bool:
        """Whether the value is an open resource, which must never be copied."""
        return any(
            value is each for owner in cls._all_open[:] for each in [*owner._values.values()]
        )

    def get(self, name: str) -> Any:
        if name not in self._values:
            self.open()
        return self._values[name]

    def open(self) -> None:
        """Open those that aren't open yet, or raise Unavailable."""
        with self._lock:
            for name, opener in self.openers.items():
                if name not in self._values:
                    try:
                        self._values[name] = self._value_of(name, opener())
                    except (Exception, SystemExit) as error:
                        cause = self._explain(error)
                        raise Unavailable(f"The resource {name} can't open: {cause}") from None
                    if self not in self._all_open:
                        self._all_open.append(self)

    def close(self) -> None:
        with self._lock:
            while self._generators:
                name, generator = self._generators.popitem()
                try:
                    for _ in generator:
                        generator.close()
                        raise ScriptError("it must yield only once")
                except (Exception, SystemExit) as error:
                    cause = self._explain(error)
                    logging.getLogger(__name__).error(
                        "The resource %s can't close: %s", name, cause
                    )
            self._values.clear()
            if self in self._all_open:
                self._all_open.remove(self)

    def _value_of(self, name: str, result: Any) -> Any:
        if not inspect.isgenerator(result):
            return result
        for value in result:
            self._generators[name] = result
            return value
        raise ScriptError("it ended without yielding its value")
