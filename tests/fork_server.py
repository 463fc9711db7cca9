"""The program that `forking.py` starts. Its standard input brings a channel for each process."""

import contextlib
import fcntl
import gc
import importlib
import os
import sys
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

import pandas  # noqa: F401 (Arrow imports it when it first meets a Python value)
import pydantic

KINDS = "jobs.checkpoint jobs.post_flow jobs.pre_flow messages.source messages.transform"
KINDS += " reduce.kind steps.group tables.kind tables.decorators tables.columns.decorator"


def serve():
    """Returns only in a forked process, with its channel."""
    requests = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    while True:
        channel = Connection(recv_handle(requests))
        if not os.fork():
            break
        channel.close()
        os.waitpid(-1, os.WNOHANG)  # one that has ended, if any
    requests.close()
    if not (pid := os.fork()):
        return channel
    with contextlib.suppress(OSError):  # this one stays, to tell how the other ended
        channel.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def become(channel):
    """Take on what Popen would have given a new process, and return its program."""
    with channel:
        program, environment, folder, numbers = channel.recv()
        received = [recv_handle(channel) for _ in numbers]
        os.setsid()
        channel.send(os.getpid())
    above = [fcntl.fcntl(each, fcntl.F_DUPFD, max(numbers) + 1) for each in received]
    for each in received:
        os.close(each)
    for each, number in zip(above, numbers, strict=True):
        os.dup2(each, number)
        os.close(each)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)  # it may be a pipe now
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", errors="backslashreplace", closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    return program


def main():
    for name in ("host.validation", *(f"kinds.{each}" for each in KINDS.split())):
        importlib.import_module(f"nifi_udf.{name}")
    pydantic.create_model("First", value=(int, 0))  # which looks for pydantic's plugins
    gc.freeze()
    exec(become(serve()), {"__name__": "__main__"})
