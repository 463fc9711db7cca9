"""Carries what a child process prints and logs to its parent's output and log."""

import json
import logging
import sys
from typing import IO

_MARK = "\x1enifi-udf "
_MAX_LINE = 1 << 20


class _AsMarkedLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _MARK + json.dumps([record.name, record.levelno, super().format(record)[:100_000]])


def send_logs(level: int) -> None:
    """Makes the child print its log in the form that `relay` reads."""
    logging.basicConfig(level=level, stream=sys.stdout)
    logging.root.handlers[0].setFormatter(_AsMarkedLine())
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True, encoding="utf-8")  # type: ignore[union-attr]


def relay(output: IO[bytes]) -> None:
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
                    name, level, message = json.loads(logged)
                    logging.getLogger(name).log(level, "%s", message)
            except (ValueError, OSError):  # the child would block if we stopped reading
                continue
