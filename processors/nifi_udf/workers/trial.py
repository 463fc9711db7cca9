"""Loads a script in a throwaway process, where a hang or a crash harms nobody."""

import faulthandler
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from typing import IO, Generic, TypeVar

from nifi_udf.core.errors import ScriptError, location

T = TypeVar("T")

PATIENCE_VARIABLE = "NIFI_UDF_LOAD_SECONDS"
OVERTIME = 300  # seconds for which a trial goes on once nobody waits for it


class StillLoading(ScriptError):
    """The process has no answer yet."""


class Trial(Generic[T]):
    def __init__(self, job: Callable[[], T]) -> None:
        # The files have no name, and close with the process when this object goes.
        self._answer, self._stack = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        files = self._answer.fileno(), self._stack.fileno()
        self._process = subprocess.Popen(
            [sys.executable, "-c", f"from {__name__} import serve; serve{files}"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=files,
        )
        self._deadline = time.monotonic() + patience()
        self.close = weakref.finalize(self, _end, self._process, self._answer, self._stack)
        assert self._process.stdin
        pickle.dump(job, self._process.stdin)
        self._process.stdin.flush()

    def answer(self) -> T:
        """The job's result. Waits only during the trial's first seconds."""
        try:
            status = self._process.wait(max(0.0, self._deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise StillLoading(
                f"{self._subject()} is still running after {patience():g} seconds. Move endless "
                f"work into the function. If it is only slow, wait, or raise {PATIENCE_VARIABLE}"
            ) from None
        if pickled := _read(self._answer):
            answer: T = pickle.loads(pickled)
            return answer
        if status == -signal.SIGALRM:
            raise ScriptError(f"{self._subject()} was stopped, still running after minutes")
        raise ScriptError(f"{self._subject()} ended Python, with status {status}")

    def _subject(self) -> str:
        stack = _read(self._stack).decode(errors="replace")
        frames = re.findall(r'File "([^<].*)", line (\d+) in <module>', stack)
        where = f"{location(frames[-1][0], int(frames[-1][1]))}: " if frames else ""
        return f"{where}the script's top-level code"


def patience() -> float:
    return float(os.environ.get(PATIENCE_VARIABLE, 15))


def serve(answer: int, stack: int) -> None:
    signal.alarm(int(patience()) + OVERTIME)
    faulthandler.enable(stack)
    faulthandler.dump_traceback_later(patience() / 5, repeat=True, file=stack)
    lifeline = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # input() must fail, not wait
    job = pickle.load(lifeline)
    threading.Thread(target=_die_with_parent, args=[lifeline], daemon=True).start()
    with os.fdopen(answer, "wb") as file:
        pickle.dump(job(), file)
    os._exit(0)  # threads that the job started must not keep us


def _die_with_parent(lifeline: IO[bytes]) -> None:
    lifeline.read()
    os._exit(1)


def _read(file: IO[bytes]) -> bytes:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


def _end(process: "subprocess.Popen[bytes]", *files: IO[bytes]) -> None:
    with process:
        process.kill()
    for file in files:
        file.close()
