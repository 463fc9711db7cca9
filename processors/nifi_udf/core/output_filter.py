"""Masks secrets in what is written straight to file descriptors 1 and 2, as C libraries do.

The filter is a process, for which this file is the program. A thread would never run while C code
that holds the GIL waits on a full pipe, and would die before it had passed on a crash's last words.
"""

import contextlib
import os
import re
import runpy
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path

MAX_LINE = 1 << 16  # an unfinished line is held back until it is this long
MOST_SECRETS = 5_000  # old ones are kept too, as C may flush its buffer at any later time
_LEVEL = re.compile(r"(?m)(^PY4JLOG \d\d )")  # which NiFi parses
# Run as a script, this file would put our json.py in the place of Python's.
_PROGRAM = (
    f"import sys; del sys.path[0]; import runpy; runpy.run_path({__file__!r}, None, '__main__')"
)


class OutputFilter:
    """Stands between this process and its standard output, which is also its standard error."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._secrets: dict[str, None] = {}  # the latest last
        self._process: subprocess.Popen[bytes] | None = None

    def mask(self, secrets: Iterable[str]) -> None:
        """Mask these too, in all that is written from now on. The first call starts the filter."""
        with self._lock:
            latest = dict.fromkeys(secrets)
            are_known = latest.keys() <= self._secrets.keys()
            older = [each for each in self._secrets if each not in latest]
            self._secrets = dict.fromkeys(older[-MOST_SECRETS:]) | latest
            if not self._process:
                self._take_over()
            elif not are_known:
                self._send()

    def _take_over(self) -> None:
        unmasked, into_filter = os.pipe()
        output = os.dup(1)
        self._start(unmasked, output)
        for descriptor in 1, 2:
            os.dup2(into_filter, descriptor)
        os.close(into_filter)
        threading.Thread(target=self._keep_running, args=[unmasked, output], daemon=True).start()

    def _start(self, unmasked: int, output: int) -> None:
        far_end, self._connection = Pipe(duplex=False)
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-S", "-c", _PROGRAM, str(far_end.fileno())],
                stdin=unmasked,
                stdout=output,
                stderr=output,
                pass_fds=[far_end.fileno()],
            )
        self._send()

    def _send(self) -> None:
        with contextlib.suppress(BrokenPipeError):  # its successor will get them
            self._connection.send(list(self._secrets))

    def _keep_running(self, unmasked: int, output: int) -> None:
        """With no filter, whoever prints would soon wait for ever."""
        while self._process:
            self._process.wait()
            time.sleep(1)
            with self._lock, contextlib.suppress(OSError):
                self._start(unmasked, output)


def _filter(connection: Connection) -> None:
    # By its path, since importing our package would make the process much larger.
    masked = runpy.run_path(str(Path(__file__).with_name("masking.py")))["masked"]
    secrets, pending = connection.recv(), b""
    sources: list[Connection | int] = [0, connection]
    while True:
        chunk = os.read(0, MAX_LINE) if 0 in wait(sources) else None
        # A secret is sent before it is used, so those that the chunk may hold are here by now.
        try:
            while connection in sources and connection.poll():
                secrets = connection.recv()
        except (EOFError, OSError):
            sources.remove(connection)
        pending += chunk or b""
        end = pending.rfind(b"\n") + 1
        if chunk == b"" or len(pending) - end >= MAX_LINE:
            end = len(pending)
        parts = _LEVEL.split(pending[:end].decode(errors="replace"))
        parts[::2] = [each and masked(each, secrets) for each in parts[::2]]
        sys.stdout.buffer.write("".join(parts).encode())
        sys.stdout.buffer.flush()
        pending = pending[end:]
        if chunk == b"":
            return


if __name__ == "__main__":
    _filter(Connection(int(sys.argv[1]), writable=False))
