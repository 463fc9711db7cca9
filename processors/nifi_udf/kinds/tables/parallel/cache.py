"""Keeps tasks' results on disk. Those used longest ago make room for new ones."""

import contextlib
import functools
import hashlib
import logging
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import diskcache

LAYOUT = "v2"  # a value is the SHA-256 of its key and result, and that result as Arrow streams

_log = logging.getLogger("nifi_udf")


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """Never unpickles, since whoever can write to a shared folder could run code that way."""

    def fetch(self, mode: int, *place: Any) -> Any:
        return None if mode == diskcache.core.MODE_PICKLE else super().fetch(mode, *place)


class Cache:
    """Processes may share a folder. A fault in it costs time, and never a result."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder / f"results-{LAYOUT}", limit
        self._has_warned = False

    def get(self, key: str) -> bytes | None:
        with self._tolerating_faults():
            stored = self._entries.get(key)
            if isinstance(stored, bytes) and stored[:32] == _checksum(key, result := stored[32:]):
                return result
        return None

    def put(self, key: str, result: bytes) -> None:
        with self._tolerating_faults():
            if len(result) < self._limit:
                self._entries.set(key, _checksum(key, result) + result)
            if self._entries.volume() > self._limit:
                self._entries.cull()

    @functools.cached_property
    def _entries(self) -> diskcache.Cache:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        policy = {"size_limit": self._limit, "eviction_policy": "least-recently-used"}
        return diskcache.Cache(self._folder, timeout=5, disk=_BytesOnly, cull_limit=0, **policy)

    @contextlib.contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, diskcache.Timeout) as error:
            if not self._has_warned:
                _log.warning("Results are not cached (%s); check or delete %s", error, self._folder)
            self._has_warned = True


def _checksum(key: str, result: bytes) -> bytes:
    return hashlib.sha256(key.encode() + result).digest()
