"""Results on disk. Those used longest ago make room for new ones."""

import contextlib
import hashlib
import logging
import os
import tempfile
from pathlib import Path

LAYOUT = "v1"  # a file is the SHA-256 of a result, and that result as an Arrow stream
_BLOCK = 4096  # the least that a file takes
_SLACK = 0.1  # of the limit: so much is written between two looks at the folder

_log = logging.getLogger("nifi_udf")


def digest(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in pieces)).hexdigest()


class Cache:
    """Processes may share a folder. A fault in it costs time, and never a result."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder / f"results-{LAYOUT}", limit
        self._room = 0.0
        self._has_warned = False

    def get(self, key: str) -> bytes | None:
        with contextlib.suppress(OSError):
            stored = (self._folder / key).read_bytes()
            if hashlib.sha256(result := stored[32:]).digest() == stored[:32]:
                os.utime(self._folder / key)
                return result
        return None

    def put(self, key: str, result: bytes) -> None:
        if (size := max(32 + len(result), _BLOCK)) > self._limit:
            return
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if size > self._room:
                self._room = min(self._limit, size + self._limit * _SLACK)
                self._shrink_to(self._limit - self._room)
            self._room -= size
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as draft:
                draft.writelines([hashlib.sha256(result).digest(), result])
            Path(draft.name).replace(self._folder / key)
        except OSError as error:
            if not self._has_warned:
                _log.warning("Results are not cached (%s); check Result Cache Folder", error)
            self._has_warned = True

    def _shrink_to(self, size: float) -> None:
        files = []
        for file in self._folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                status = file.stat()
                files.append((status.st_mtime_ns, max(status.st_size, _BLOCK), file))
        for _, taken, file in sorted(files, reverse=True):
            if (size := size - taken) < 0:
                file.unlink(missing_ok=True)
