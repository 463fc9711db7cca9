"""Reads what NiFi adds to its log."""

import re
from pathlib import Path

from nifiapi_shim.results import LogRecord

# Date, level, thread and logger. A message runs on to the next such line, as a traceback does.
HEADER = re.compile(r"^\d{4}-\d\d-\d\d [\d:,]+ ([A-Z]+) \[.*?\] \S+ ", re.MULTILINE)


class LogTail:
    """The part of a log that is written after this object was made."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = path.stat().st_size if path.exists() else 0

    def text(self) -> str:
        if not self._path.exists():
            return ""
        with self._path.open("rb") as log:
            log.seek(self._offset)
            return log.read().decode(errors="replace")

    def records(self) -> list[LogRecord]:
        _, *fields = HEADER.split(self.text())
        return [
            LogRecord(level, message.removesuffix("\n"))
            for level, message in zip(fields[::2], fields[1::2], strict=True)
        ]
