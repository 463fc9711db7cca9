"""Counts the calls that would cross py4j's socket. Each costs NiFi about 130 microseconds."""

import functools
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class _Thread(threading.local):
    trips: Counter[str] | None = None
    in_python = False  # the shim's Java side calls its own objects for nothing


_thread = _Thread()


@contextmanager
def counting() -> Iterator[Counter[str]]:
    outer = _thread.trips, _thread.in_python
    _thread.trips, _thread.in_python = Counter(), False
    try:
        yield _thread.trips
    finally:
        _thread.trips, _thread.in_python = outer


def count(name: str, times: int = 1) -> None:
    if _thread.in_python and _thread.trips is not None:
        _thread.trips[name] += times


def java_method(owner: type, name: str, method: Any) -> Callable[..., Any]:
    """Count a method's calls from the Python side."""
    label = f"{owner.__name__}.{name}"

    @functools.wraps(method)
    def counted(self: object, *arguments: Any, **options: Any) -> Any:
        if not _thread.in_python:
            return method.__get__(self, owner)(*arguments, **options)
        count(label)
        _thread.in_python = False
        try:
            return method.__get__(self, owner)(*arguments, **options)
        finally:
            _thread.in_python = True

    return counted


def call_python(target: object, name: str, *arguments: object) -> Any:
    """A call from the Java side to a Python object."""
    outer, _thread.in_python = _thread.in_python, True
    try:
        count(name)
        return getattr(target, name)(*arguments)
    finally:
        _thread.in_python = outer
