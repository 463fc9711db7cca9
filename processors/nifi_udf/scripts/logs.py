"""Sends what a script logs and prints to its processor's log, where a warning is a bulletin."""

import builtins
import contextlib
import io
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from nifi_udf.core.masked_output import without_secrets
from nifi_udf.storage.scope import current

Send = Callable[[int, str], object]  # takes a level of `logging`, and a message

WINDOW_SECONDS = 10
MOST_WARNINGS = 250  # in a window, and as many errors
MOST_OTHERS = 2_000
MAX_MESSAGE = 100_000
_TAKEN = "nifi_udf_taken"  # on a record that a processor's log has got


class ProcessorLog(logging.Handler):
    """Adds the FlowFile's uuid to each record, and leaves out those past a limit."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self.send = send
        self._window_ends = 0.0
        self._counts: dict[int, int] = {}

    def handle(self, record: logging.LogRecord) -> bool:
        if self.filter(record) and self.admits(record.levelno):
            try:
                self.write(record.levelno, self.format(record))
            except Exception:
                self.handleError(record)
        return True

    def admits(self, level: int) -> bool:
        if (now := time.monotonic()) > self._window_ends:
            self._window_ends, self._counts = now + WINDOW_SECONDS, {}
        count = self._counts[level] = self._counts.get(level, 0) + 1
        most = MOST_WARNINGS if level >= logging.WARNING else MOST_OTHERS
        if count == most + 1:
            name = logging.getLevelName(level)
            self.send(
                level,
                f"The script has logged {most:,} records at {name} within {WINDOW_SECONDS} "
                "seconds; more in that time are left out",
            )
        return count <= most

    def write(self, level: int, message: str) -> None:
        uuid = (scope := current.get()) and scope.uuid
        self.send(level, message[:MAX_MESSAGE] + (f" (uuid {uuid})" if uuid else ""))


_lock = threading.Lock()
_by_processor: dict[str, ProcessorLog] = {}


@contextlib.contextmanager
def attached(identifier: str, send: Send) -> Iterator[None]:
    """While the block runs, records that are made in the processor's calls go to `send` alone."""
    root = logging.getLogger()
    with _lock:
        others = [each for each in root.handlers if each is not _DISPATCHER]
        for handler in others:
            handler.addFilter(_is_left)
        root.handlers = [_DISPATCHER, *others]  # first, to mark the records that it takes
        log = _by_processor[identifier] = ProcessorLog(send)
    try:
        yield
    finally:
        with _lock:
            if _by_processor.get(identifier) is log:  # after Terminate, it is its successor's
                del _by_processor[identifier]
            if not _by_processor:
                root.removeHandler(_DISPATCHER)


def log_of(identifier: str) -> ProcessorLog | None:
    return _by_processor.get(identifier)


def print(*values: object, file: Any = None, **options: Any) -> None:
    """A script's `print`. In a processor, each call is one record."""
    if file not in (None, sys.stdout, sys.stderr) or not (log := _current_log()):
        builtins.print(*values, file=file, **options)
    elif log.admits(logging.INFO):
        builtins.print(*values, file=(text := io.StringIO()), **options)
        log.write(logging.INFO, without_secrets(text.getvalue().removesuffix("\n")))


def _current_log() -> ProcessorLog | None:
    scope = current.get()
    return _by_processor.get(scope.stores.settings.identifier) if scope else None


def _is_left(record: logging.LogRecord) -> bool:
    return not hasattr(record, _TAKEN)


class _Dispatcher(logging.Handler):
    def handle(self, record: logging.LogRecord) -> bool:
        # py4j logs while it carries a record to Java.
        if record.name.startswith("py4j") or not (log := _current_log()):
            return False
        setattr(record, _TAKEN, True)
        return log.handle(record)


_DISPATCHER = _Dispatcher()
