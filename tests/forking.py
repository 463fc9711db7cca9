"""Forks workers, and validation's throwaway processes, from one that has done their imports.

A new Python would spend most of a test's time on imports. On a real NiFi, in the documented
examples and for a script with requirements, they are still new processes.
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

    def __init__(self, channel, command, environment, descriptors, stdout):
        self._channel, self._command = channel, command
        sent = {each: each for each in descriptors}  # by their numbers over there
        if stdout == subprocess.PIPE:
            reading, sent[1] = os.pipe()
            self.stdout, sent[2] = os.fdopen(reading, "rb"), sent[1]
        channel.send((command[-1], environment, Path.cwd(), list(sent)))
        for each in sent.values():
            send_handle(channel, each, None)
        self.pid = channel.recv()
        if self.stdout:
            os.close(sent[1])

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
def forked_children():
    usual = child._environment(child.Sandbox())
    requests, servers_end = Pipe()
    servers, lock = [], Lock()

    def start(command, *, env, stdout, pass_fds, **options):
        if env["PYTHONPATH"] != usual["PYTHONPATH"]:  # it may import other packages
            return subprocess.Popen(command, env=env, stdout=stdout, pass_fds=pass_fds, **options)
        channel, far_end = Pipe()
        with lock, far_end:
            if not servers:
                with servers_end:
                    streams = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
                    streams["stdin"] = servers_end.fileno()
                    servers.append(subprocess.Popen(SERVER, env=usual, **streams))
            send_handle(requests, far_end.fileno(), None)
        return Forked(channel, command, env, pass_fds, stdout)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(child, "subprocess", SimpleNamespace(**vars(subprocess) | {"Popen": start}))
        yield
    for server in servers:
        server.kill()
        server.wait()
