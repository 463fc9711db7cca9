"""One worker process, from both sides.

A share of a batch crosses as three open files and one message each way: the inputs' content,
a file for the outputs, and a board in shared memory that shows since when each call has run.
"""

import contextlib
import functools
import gc
import mmap
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import IO, Any

from nifi_udf.calling.batch import InProcess
from nifi_udf.core.errors import Failure, ScriptError, Unavailable, location
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Span, Spool
from nifi_udf.core.udf import CodeByFile, Emission, Input, Load, Outcome, Profile
from nifi_udf.workers.child import Child, Ended, Sandbox
from nifi_udf.workers.properties import MEMORY_LIMIT, TIMEOUT
from nifi_udf.workers.trial import OVERTIME, await_loading, load_seconds


class WorkerLost(Exception):
    """`suspects` are the calls that were in progress. It is `proven` if one alone is to blame."""

    def __init__(self, failure: Failure, suspects: list[int], proven: bool) -> None:
        super().__init__(str(failure))
        self.failure = failure
        self.suspects = suspects
        self.proven = proven and len(suspects) == 1


class Worker:
    profile: Profile

    def __init__(
        self, load: Load, sources: CodeByFile, settings: Settings, sandbox: Sandbox
    ) -> None:
        self._child = Child(functools.partial(_serve, load, sources, settings), sandbox)
        self._settings = settings
        self._timeout = settings[TIMEOUT]
        self._memory_limit = settings[MEMORY_LIMIT]
        self._is_fresh = True
        self.kill, self.close = self._child.kill, self._child.close

    def await_ready(self) -> CodeByFile:
        """Gives the code that it has loaded."""
        answer = await_loading(self._child, load_seconds() + OVERTIME)
        if isinstance(answer, ScriptError):
            raise answer
        if self.is_over_its_memory():
            raise ScriptError(f"Loading the script takes more than {self._named(MEMORY_LIMIT)}")
        self.profile, sources = answer
        return dict(sources)

    def run(self, inputs: Sequence[Input], outputs: IO[bytes]) -> dict[int, Outcome]:
        """Raises WorkerLost, after which this worker is of no more use."""
        with tempfile.TemporaryFile() as file, _board(file, len(inputs)) as started:
            try:
                self._send(inputs, outputs, file)
                while not self._child.has_news(0):
                    self._check_limits(started)
                answer = self._child.receive()
            except Ended as ending:
                raise self._lost("WorkerCrash", str(ending), started) from None
        self._is_fresh = False
        if isinstance(answer, Unavailable):
            raise answer
        return {
            index: Outcome([Emission(*each) for each in emissions], *rest)
            for index, emissions, rest in answer
        }

    def is_over_its_memory(self) -> bool:
        if self._memory_limit is None:
            return False
        import psutil

        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(self._child.pid).memory_info().rss > self._memory_limit
        return False

    def _send(self, inputs: Sequence[Input], outputs: IO[bytes], board: IO[bytes]) -> None:
        rows, contents = [], outputs  # any open file will do, if no content lies in one
        for item in inputs:
            content: Any = item.flowfile.stored
            if isinstance(content, Span):
                contents, content = content.file, content[1:]
            rows.append((content, dict(item.flowfile.attributes), item.evaluated, item.problem))
        with contextlib.suppress(ConnectionError):  # `receive` will tell how it ended
            self._child.connection.send(rows)
            for file in (contents, outputs, board):
                send_handle(self._child.connection, file.fileno(), self._child.pid)

    def _check_limits(self, started: Sequence[float]) -> None:
        if self.is_over_its_memory():
            # Earlier calls may have left the memory behind, so only a first call is to blame.
            first_call = self._is_fresh and bool(started[0])
            what = f"took more than {self._named(MEMORY_LIMIT)}"
            raise self._lost("MemoryError", what, started, first_call)
        if self._timeout:
            overdue = time.monotonic() - self._timeout
            if any(0 < since < overdue for since in started):
                raise self._lost("TimeoutError", f"ran past {self._named(TIMEOUT)}", started)

    def _lost(
        self, kind: str, what: str, started: Sequence[float], proven: bool = True
    ) -> WorkerLost:
        suspects = [index for index, since in enumerate(started) if since]
        own = [frame for frame in self._child.frames() if frame.file in self.profile.files]
        where = location(own[0].file, own[0].line) if own else self.profile.location
        return WorkerLost(Failure(kind, f"The call {what}", where), suspects, proven)

    def _named(self, limit: Any) -> str:
        return f"the {limit.name} of {self._settings.values[limit.name].strip()}"


@contextlib.contextmanager
def _board(file: IO[bytes], calls: int) -> Iterator[Any]:
    # Written, not sized: on a full disk, touching a mapped hole kills the process with SIGBUS.
    if not os.fstat(file.fileno()).st_size:
        file.write(bytes(8 * calls))
        file.flush()
    with mmap.mmap(file.fileno(), 0) as memory, memoryview(memory).cast("d") as board:
        yield board


def _serve(load: Load, sources: CodeByFile, settings: Settings, connection: Connection) -> None:
    with contextlib.ExitStack() as stack:
        try:
            udf = stack.enter_context(load(sources))
        except ScriptError as error:
            connection.send(error)
            return
        executor = stack.enter_context(contextlib.closing(InProcess(udf, settings)))
        gc.freeze()  # what is loaded stays to the end, so the collector needn't walk through it
        connection.send((executor.profile, sources))
        with contextlib.suppress(EOFError):
            while True:
                try:
                    _answer_share(executor, connection)
                except Unavailable as error:
                    connection.send(error)


def _answer_share(executor: InProcess, connection: Connection) -> None:
    """It answers before it returns, so that the processor needn't wait while all is freed."""
    rows = connection.recv()
    with (
        os.fdopen(recv_handle(connection), "rb") as contents,
        Spool(os.fdopen(recv_handle(connection), "wb", buffering=1 << 17)) as spool,
        os.fdopen(recv_handle(connection), "rb") as file,
        _board(file, len(rows)) as started,
    ):
        inputs = [
            Input(FlowFile(Span(contents, *at) if type(at) is tuple else at, attributes), *rest)
            for at, attributes, *rest in rows
        ]
        outcomes = executor.run(inputs, spool, started)
        spool.flush()
    # Plain tuples pickle several times faster than our classes.
    connection.send(
        [
            (index, [(e.relationship, e.attributes, e.offset, e.size) for e in emissions], rest)
            for index, (emissions, *rest) in outcomes.items()
        ]
    )
