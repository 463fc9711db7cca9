"""Starts a Python process that can't outlive this one, and tells where it was when it ended."""

import contextlib
import faulthandler
import fcntl
import logging
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NamedTuple

from nifi_udf.core.errors import ScriptError
from nifi_udf.workers import landlock, relay

POLL_SECONDS = 0.02
_BRIDGE_VARIABLES = ("JAVA_PORT", "AUTH_TOKEN")  # they open NiFi's JVM to whoever has them
_TEMPORARY = (os.devnull, "/dev/shm")


class Sandbox(NamedTuple):
    """What a child process may import and write."""

    packages: Path | None = None  # goes before all others on the path
    writable: tuple[Path, ...] = ()  # if any, the only folders besides the temporary one


class Frame(NamedTuple):
    file: str
    line: int
    function: str


class Ended(Exception):
    """The process is gone. The message says how, to follow a subject."""


class Child:
    """A process that calls `target` with its end of `connection`, or sends its ScriptError.

    Its log goes to the processor with the id `log_to`. With None, all its output is dropped.
    """

    def __init__(
        self, target: Callable[[Connection], object], sandbox: Sandbox, log_to: str | None
    ) -> None:
        self._resources = contextlib.ExitStack()
        self.kill = weakref.finalize(self, self._resources.close)
        self.connection, far_end = Pipe()
        self._resources.callback(self.connection.close)
        self._stack = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        lifeline, held_end = os.pipe()
        self._resources.callback(os.close, held_end)
        shared = far_end.fileno(), lifeline, self._stack.fileno()
        program = f"import sys; del sys.path[0]; from {__name__} import main; main{shared}"
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", program],
                env=_environment(sandbox),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if log_to is None else subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=shared,
                start_new_session=True,
            )
        finally:
            far_end.close()
            os.close(lifeline)
        self.pid = self._process.pid
        if self._process.stdout:
            reader = threading.Thread(
                target=relay.relay, args=[self._process.stdout, log_to], daemon=True
            )
            reader.start()
            self._resources.callback(reader.join, 1)
        self._resources.callback(_kill_group, self._process)
        with contextlib.suppress(OSError):  # `receive` will tell how it ended
            self.connection.send(
                (sandbox.writable, log_to, logging.getLogger().getEffectiveLevel())
            )
            self.connection.send(target)

    def has_answered(self, timeout: float) -> bool:
        """Whether `receive` will now return or raise at once."""
        deadline = time.monotonic() + timeout
        # A process that the script has forked keeps the connection open, so look at both.
        while not self.connection.poll(POLL_SECONDS) and self._process.poll() is None:
            if time.monotonic() >= deadline:
                return False
        return True

    def receive(self) -> Any:
        with contextlib.suppress(EOFError, OSError):
            if self.connection.poll():
                return self.connection.recv()
        try:
            status = self._process.wait(1)
        except subprocess.TimeoutExpired:
            raise Ended("closed its connection to the processor") from None
        if status >= 0:
            raise Ended(f"ended Python with exit status {status}")
        raise Ended(f"ended Python by signal {-status} ({signal.strsignal(-status)})")

    def resident_bytes(self) -> int:
        import psutil

        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(self.pid).memory_info().rss
        return 0

    def frames(self) -> list[Frame]:
        """Where its threads are, or were when it crashed; each one's innermost frame first."""
        if self._process.poll() is None:
            self._process.send_signal(signal.SIGUSR1)
            time.sleep(0.1)
        size = os.fstat(self._stack.fileno()).st_size
        dump = os.pread(self._stack.fileno(), size, 0).decode("unicode_escape", errors="replace")
        found = re.findall(r'File "(.*)", line (\d+) in (.*)', dump)
        return [Frame(file, int(line), function) for file, line, function in found]

    def close(self, seconds: float) -> None:
        """Give it time to end by itself, so that the script's resources and files are closed."""
        self.connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        self.kill()


def main(connection_number: int, lifeline: int, stack: int) -> None:
    """The child's program."""
    for descriptor in (connection_number, lifeline, stack):
        os.set_inheritable(descriptor, False)
    faulthandler.enable(stack)
    faulthandler.register(signal.SIGUSR1, stack)
    if sys.platform == "linux":
        # When the parent's end closes, the kernel kills us and our children: no thread of ours
        # could while the script holds the interpreter lock.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    connection = Connection(connection_number)
    writable, log_to, log_level = connection.recv()
    if writable:
        temporary = filter(Path.exists, map(Path, (tempfile.gettempdir(), *_TEMPORARY)))
        landlock.confine_writes([*writable, *temporary])
    with relay.sending_logs(log_to, log_level):
        try:
            connection.recv()(connection)
        except ScriptError as error:
            connection.send(error)


def _environment(sandbox: Sandbox) -> dict[str, str]:
    path = [*filter(None, [sandbox.packages]), *(Path(each).absolute() for each in sys.path)]
    kept = {name: value for name, value in os.environ.items() if name not in _BRIDGE_VARIABLES}
    return kept | {"PYTHONPATH": os.pathsep.join(map(str, path))}


def _kill_group(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
