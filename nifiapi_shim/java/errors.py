"""Java's failures, as the exception types that py4j raises."""

from bdb import BdbQuit

from py4j.protocol import Py4JError, Py4JJavaError

ILLEGAL_ARGUMENT = "java.lang.IllegalArgumentException"
ILLEGAL_STATE = "java.lang.IllegalStateException"
CLASS_CAST = "java.lang.ClassCastException"
NULL_POINTER = "java.lang.NullPointerException"


class Throwable:
    def __init__(self, java_class: str, message: str) -> None:
        self._java_class = java_class
        self._message = message

    def getMessage(self) -> str:
        return self._message

    def toString(self) -> str:
        return f"{self._java_class}: {self._message}"

    __str__ = toString


class JavaError(Py4JJavaError):  # type: ignore[misc]
    """A Java exception of the named class."""

    def __init__(self, java_class: str, message: str) -> None:
        # py4j's own constructor and __str__ need a connection.
        Exception.__init__(self, java_class, message)
        self.java_exception = Throwable(java_class, message)
        self.errmsg = str(self)

    def __str__(self) -> str:
        return self.java_exception.toString()


class NotEmulated(Py4JError, NotImplementedError):  # type: ignore[misc]
    """Something that a real NiFi may offer, and the shim doesn't."""

    def __init__(self, what: str) -> None:
        super().__init__(f"The shim doesn't emulate {what}")


def let_through(error: BaseException) -> None:
    """Raise what is meant for the test, and is no failure of the processor's."""
    quits_pytest = type(error).__module__ == "_pytest.outcomes"  # as `q` in its debugger does
    if isinstance(error, BdbQuit | NotEmulated) or quits_pytest:
        raise error
