"""Tries a script out in a throwaway process, where a hang or a crash harms nobody."""

import functools
import os
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

from nifi_udf.core.errors import ScriptError, location
from nifi_udf.workers.child import Child, Ended, Sandbox

T = TypeVar("T")

LOAD_SECONDS_VARIABLE = "NIFI_UDF_LOAD_SECONDS"
OVERTIME = 300  # seconds for which loading may go on once validation has stopped waiting


class StillLoading(ScriptError):
    """The process has no answer yet."""


class Trial(Generic[T]):
    """Calls one function that loads a script, in a process of its own."""

    def __init__(self, function: Callable[[], T], sandbox: Sandbox) -> None:
        self._child = Child(functools.partial(_answer, function), sandbox, log_to=None)
        self._deadline = time.monotonic() + load_seconds()
        self.close = self._child.kill

    def answer(self) -> T:
        """The function's result. Raises StillLoading once `load_seconds` have passed."""
        try:
            answer: T = await_loading(self._child, self._deadline - time.monotonic())
        except StillLoading as error:
            if time.monotonic() > self._deadline + OVERTIME:
                raise ScriptError(str(error)) from None
            raise
        return answer


def load_seconds() -> float:
    """How long validation waits for a script to load."""
    return float(os.environ.get(LOAD_SECONDS_VARIABLE, 15))


def await_loading(child: Child, timeout: float) -> Any:
    """The child's first message, or a ScriptError that names the line which held it up."""
    if not child.has_answered(timeout):
        raise StillLoading(
            f"{_subject(child)} is still running after {load_seconds():g} seconds. Move endless "
            f"work into the function. If it is only slow, wait, or raise {LOAD_SECONDS_VARIABLE}"
        )
    try:
        answer = child.receive()
    except Ended as ending:
        raise ScriptError(f"{_subject(child)} {ending}") from None
    if isinstance(answer, ScriptError):
        raise answer
    return answer


def _subject(child: Child) -> str:
    top_level = [
        frame for frame in child.frames() if frame.function == "<module>" and frame.file[0] != "<"
    ]
    where = f"{location(top_level[-1].file, top_level[-1].line)}: " if top_level else ""
    return f"{where}the script's top-level code"


def _answer(function: Callable[[], object], connection: Connection) -> None:
    connection.send(function())
