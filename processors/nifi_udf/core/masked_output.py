"""Masks the secrets of running processors in all that their process logs and prints.

Workers' output passes through NiFi's Python too. Processors may share a process, and a script may
start threads, so each processor's secrets are masked in everyone's output.
"""

import collections
import contextlib
import logging
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO

from nifi_udf.core.masking import masked
from nifi_udf.core.output_filter import MAX_LINE, OutputFilter

_lock = threading.RLock()
_hooks = contextlib.ExitStack()
_in_use: list[frozenset[str]] = []
_recent: collections.deque[frozenset[str]] = collections.deque(maxlen=4)  # a worker's output lags
_secrets: frozenset[str] = frozenset()
_filter: OutputFilter | None = None


def mask_file_descriptors() -> None:
    """Have `masked_output` cover descriptors 1 and 2 as well, for the rest of the process."""
    global _filter
    _filter = OutputFilter()


@contextlib.contextmanager
def masked_output(secrets: Iterable[str]) -> Iterator[None]:
    """Mask these secrets in the log, `sys.stdout` and `sys.stderr` while the block runs."""
    global _secrets
    if not (own := frozenset(filter(None, secrets))):
        yield
        return
    with _lock:
        if _filter:
            _filter.mask(own.union(*_in_use))
        if not _in_use:
            _hooks.enter_context(_masking_records())
            _hooks.enter_context(_masking_stream("stdout"))
            _hooks.enter_context(_masking_stream("stderr"))
        _in_use.append(own)
        _secrets = own.union(*_in_use, *_recent)
    try:
        yield
    finally:
        with _lock:
            _in_use.remove(own)
            _recent.append(own)
            if not _in_use:
                _hooks.close()
                _recent.clear()


def secrets_in_use() -> frozenset[str]:
    return _secrets if _in_use else frozenset()


def without_secrets(text: str) -> str:
    """`text` with the secrets of the running processors masked."""
    return masked(text, _secrets) if _in_use else text


class MaskedLog:
    """A processor's log in NiFi, whose warnings and errors are bulletins."""

    def __init__(self, log: Any) -> None:
        self._log = log

    def __getattr__(self, level: str) -> Callable[[str], None]:
        return lambda message: getattr(self._log, level)(without_secrets(message))


@contextlib.contextmanager
def _masking_records() -> Iterator[None]:
    """Records are masked as they are made, so that it holds for a script's own handlers too."""
    make = logging.getLogRecordFactory()

    def make_masked(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        try:
            message = record.getMessage()
        except Exception:  # logging would report the mistake, with the arguments
            message = f"{record.msg} {record.args}"
        if (safe := without_secrets(message)) != message:
            record.msg, record.args = safe, ()
        if record.exc_info:
            trace = logging.Formatter().formatException(record.exc_info)
            if (safe := without_secrets(trace)) != trace:
                record.exc_info, record.exc_text = None, safe
        return record

    logging.setLogRecordFactory(make_masked)
    try:
        yield
    finally:
        if logging.getLogRecordFactory() is make_masked:
            logging.setLogRecordFactory(make)


@contextlib.contextmanager
def _masking_stream(name: str) -> Iterator[None]:
    stream = getattr(sys, name)
    setattr(sys, name, masking := _MaskingStream(stream))
    try:
        yield
    finally:
        masking.finish()
        if getattr(sys, name) is masking:
            setattr(sys, name, stream)


class _MaskingStream:
    """Passes on whole lines, masked, since a secret may be written in pieces."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._unfinished: dict[int, str] = {}  # by thread

    def write(self, text: str) -> int:
        thread = threading.get_ident()
        pending = self._unfinished.pop(thread, "") + text
        end = pending.rfind("\n") + 1 if len(pending) < MAX_LINE and _in_use else len(pending)
        if pending[end:]:
            self._unfinished[thread] = pending[end:]
        if end:
            self._stream.write(masked(pending[:end], _secrets))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def finish(self) -> None:
        while self._unfinished:
            self._stream.write(masked(self._unfinished.popitem()[1], _secrets))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
