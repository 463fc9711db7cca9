"""How Java objects look from Python, and what may cross the bridge."""

from collections.abc import Callable
from decimal import Decimal
from functools import partialmethod
from types import FunctionType
from typing import NoReturn, TypeVar

from py4j.protocol import Py4JError

from nifiapi_shim.java import bridge
from nifiapi_shim.java.errors import Throwable

T = TypeVar("T")
# The Python protocols that py4j answers with one call to Java.
_PROTOCOLS = {"__init__", "__getitem__", "__setitem__", "__delitem__", "__len__", "__contains__"}


class JavaObject:
    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            is_java = name in _PROTOCOLS or not name.startswith("_")
            if is_java and isinstance(member, FunctionType | partialmethod):
                setattr(cls, name, bridge.java_method(cls, name, member))

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        """Through py4j every method seems to exist, until it is called."""
        if name.startswith("_"):
            raise AttributeError(name)

        def missing(*arguments: object) -> NoReturn:
            raise no_such_method(self, name, *arguments)

        return missing


class Binding:
    """The life of a call's arguments. What their methods gave lasts while Python holds it."""

    alive = True

    def check(self) -> None:
        if not self.alive:
            raise Py4JError(
                "Target Object ID does not exist for this gateway: "
                "a Java object was used after the call that it came from"
            )


def no_such_method(target: object, name: str, *arguments: object) -> Exception:
    types = ", ".join(type(argument).__name__ for argument in arguments)
    error: Exception = Py4JError(
        f"Method {name}([{types}]) does not exist on the shim's {type(target).__name__}"
    )
    return error


def is_python_proxy(value: object) -> bool:
    """Whether this is a Python object that implements a Java interface."""
    return hasattr(getattr(type(value), "Java", None), "implements")


def to_java(value: T) -> T:
    """Refuse what py4j can't send. NiFi doesn't let it convert lists and dicts."""
    if isinstance(value, str):
        if not value.isascii():
            value.encode()  # a lone surrogate fails here
    elif not (isinstance(value, _SENDABLE) or is_python_proxy(value)):
        raise AttributeError(f"'{type(value).__name__}' object has no attribute '_get_object_id'")
    return value


_SENDABLE = (type(None), int, float, Decimal, bytes, bytearray, JavaObject, Throwable)
