"""A processor's `logger`."""

import traceback
from functools import partialmethod
from typing import Any

from nifiapi_shim.java.containers import JavaArray
from nifiapi_shim.java.errors import JavaError, Throwable
from nifiapi_shim.java.objects import JavaObject, no_such_method, to_java
from nifiapi_shim.log_capture import echo
from nifiapi_shim.results import LogRecord

BULLETIN_LEVELS = ("WARN", "ERROR")


class ComponentLog(JavaObject):
    """Every level is on, so that a test sees all of it."""

    _node: Any  # of the processor

    def __init__(self, records: list[LogRecord], bulletins: list[LogRecord]) -> None:
        self._records = records
        self._bulletins = bulletins

    def _log(self, level: str, message: str, *rest: object) -> None:
        # py4j doesn't gather varargs: the values for `{}` must come as one Java array.
        match [to_java(argument) for argument in (message, *rest)]:
            case [str()]:
                pass
            case [str(), Throwable() as cause]:
                message = f"{message}: {cause}"
            case [str(), JavaArray() as values]:
                for value in values:
                    message = message.replace("{}", str(value), 1)
            case _:
                raise no_such_method(self, level.lower(), message, *rest)
        self._add(level, message)

    def _add(self, level: str, message: str) -> None:
        record = LogRecord(level, message)
        self._records.append(record)
        if level == "INFO":
            echo(message)
        if level in BULLETIN_LEVELS:
            self._bulletins.append(record)

    def _report(self, level: str, message: str, error: BaseException) -> None:
        self._add(level, f"{message}: {as_java_sees(error)}")

    def _enabled(self) -> bool:
        return True

    trace = partialmethod(_log, "TRACE")
    debug = partialmethod(_log, "DEBUG")
    info = partialmethod(_log, "INFO")
    warn = partialmethod(_log, "WARN")
    error = partialmethod(_log, "ERROR")
    isTraceEnabled = isDebugEnabled = isInfoEnabled = isWarnEnabled = isErrorEnabled = _enabled


def as_java_sees(error: BaseException) -> str:
    """A Java exception's class and message, or a Python exception's traceback."""
    if isinstance(error, JavaError):
        return str(error)
    return "".join(traceback.format_exception(error)).rstrip()
