"""Forks validation's throwaway processes from one that has done their imports.

Nearly every test on the shim validates a script, and a new Python would spend most of the test's
time on imports. Workers are still new processes, and so is everything on a real NiFi.
"""

import os
import subprocess
import sys
from multiprocessing.connection import Pipe
from multiprocessing.reduction import send_handle
from pathlib import Path
from threading import Lock
from types import SimpleNamespace

import pytest

from nifi_udf.workers import child

SERVER = [sys.executable, "-c", "from tests.fork_server import main; main()"]


class Forked:
    """As much of Popen as `Child` uses."""

    stdout = returncode = None

    def __init__(self, channel, command, environment, descriptors):
        self._channel, self._command = channel, command
        channel.send((command[-1], environment, Path.cwd(), descriptors))
        for each in descriptors:
            send_handle(channel, each, None)
        self.pid = channel.recv()

    def poll(self, timeout=0):
        if self.returncode is None and self._channel.poll(timeout):
            self.returncode = self._channel.recv()
            self._channel.close()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self._command, timeout)
        return self.returncode

    def send_signal(self, number):
        os.kill(self.pid, number)


@pytest.fixture(scope="session", autouse=True)
def forked_validation():
    usual = child._environment(child.Sandbox())
    requests, servers_end = Pipe()
    servers, lock = [], Lock()

    def start(command, *, env, stdout, pass_fds, **options):
        is_a_worker = stdout != subprocess.DEVNULL
        if is_a_worker or env["PYTHONPATH"] != usual["PYTHONPATH"]:  # it may import other packages
            return subprocess.Popen(command, env=env, stdout=stdout, pass_fds=pass_fds, **options)
        channel, far_end = Pipe()
        with lock, far_end:
            if not servers:
                with servers_end:
                    streams = {"stdin": servers_end.fileno(), "stdout": stdout, "stderr": stdout}
                    servers.append(subprocess.Popen(SERVER, env=usual, **streams))
            send_handle(requests, far_end.fileno(), None)
        return Forked(channel, command, env, pass_fds)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(child, "subprocess", SimpleNamespace(**vars(subprocess) | {"Popen": start}))
        yield
    for server in servers:
        server.kill()
        server.wait()
