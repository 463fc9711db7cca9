"""Copies what is printed and logged into a run's records, as NiFi copies it into its log."""

import logging
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO

from nifiapi_shim.results import LogRecord

# One set of hooks serves all runs, so that runs on several threads can end in any order.
_lock = threading.Lock()
_hooks = ExitStack()
_this_thread = threading.local()
_listeners: dict[object, list[LogRecord]] = {}


@contextmanager
def capture_into(records: list[LogRecord]) -> Iterator[None]:
    run = object()
    with _lock:
        if not _listeners:
            _hooks.enter_context(_copying_stream("stdout"))
            _hooks.enter_context(_copying_stream("stderr"))
            _hooks.enter_context(_copying_logging())
        _listeners[run] = records
    try:
        yield
    finally:
        with _lock:
            if len(_listeners) == 1:
                _hooks.close()
            del _listeners[run]


def echo(message: str) -> None:
    """Show a record on standard output, without making another record of it."""
    _this_thread.is_echoing = True
    try:
        print(message)
    finally:
        _this_thread.is_echoing = False


def _emit(level: str, message: str) -> None:
    for records in list(_listeners.values()):
        records.append(LogRecord(level, message))


class _Tee:
    """Passes everything on to the stream, and emits each finished line."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._unfinished: dict[int, str] = {}  # by thread, as print writes a line in parts

    def write(self, text: str) -> int:
        written = self._stream.write(text)
        if getattr(_this_thread, "is_echoing", False):
            return written
        thread = threading.get_ident()
        *lines, self._unfinished[thread] = (self._unfinished.get(thread, "") + text).split("\n")
        for line in lines:
            _emit("INFO", line)
        return written

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def finish(self) -> None:
        for line in filter(None, list(self._unfinished.values())):
            _emit("INFO", line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _copying_stream(name: str) -> Iterator[None]:
    stream = getattr(sys, name)
    setattr(sys, name, tee := _Tee(stream))
    try:
        yield
    finally:
        tee.finish()
        if getattr(sys, name) is tee:  # pytest's debugger puts its own choice there
            setattr(sys, name, stream)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            message = self.format(record)
        except Exception:
            self.handleError(record)
            return
        if record.levelno >= logging.ERROR:
            _emit("ERROR", message)
        else:
            _emit("WARN" if record.levelno >= logging.WARNING else "INFO", message)


@contextmanager
def _copying_logging() -> Iterator[None]:
    root, handler = logging.getLogger(), _Handler(logging.INFO)
    level = root.level
    root.setLevel(min(level, logging.INFO))
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)
        root.setLevel(level)
