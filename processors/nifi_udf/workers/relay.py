"""Carries what a child process prints and logs to its parent's output and log."""

import contextlib
import json
import logging
import sys
from collections.abc import Iterator
from typing import IO

from nifi_udf.scripts import logs

_MARK = "\x1enifi-udf "
_MAX_LINE = 1 << 20


@contextlib.contextmanager
def sending_logs(identifier: str, level: int) -> Iterator[None]:
    """Makes the child print its log in the form that `relay` reads."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True, encoding="utf-8")  # type: ignore[union-attr]
    logging.basicConfig(level=level, format="%(message)s", handlers=[logs.ProcessorLog(_send)])
    with logs.attached(identifier, _send):
        yield


def _send(level: int, message: str) -> None:
    assert sys.__stdout__
    sys.__stdout__.write(f"{_MARK}{json.dumps([level, message])}\n")


def relay(output: IO[bytes], identifier: str) -> None:
    """Prints and logs a child's output in the parent, until it ends."""
    with output:
        while line := output.readline(_MAX_LINE):
            printed, mark, logged = (
                line.decode(errors="replace").removesuffix("\n").partition(_MARK)
            )
            try:
                if printed:
                    print(printed, flush=True)
                if mark:
                    log = logs.log_of(identifier)
                    (log.send if log else logging.log)(*json.loads(logged))
            except Exception:  # the child would block if we stopped reading
                continue
