"""Carries what a child process prints and logs to its parent's output and log."""

import json
import logging
import sys
from typing import IO

_MARK = "\x1enifi-udf "
_MAX_LINE = 1 << 20


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = _MARK + json.dumps([record.name, record.levelno, self.format(record)[:100_000]])
            print(line, file=sys.__stdout__, flush=True)
        except Exception:
            self.handleError(record)


def send_logs(level: int) -> None:
    """In the child."""
    logging.basicConfig(level=level, format="%(message)s", handlers=[_Handler()])
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True, encoding="utf-8")  # type: ignore[union-attr]


def relay(output: IO[bytes]) -> None:
    """In the parent, until the child's output ends."""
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
