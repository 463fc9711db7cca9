"""MessageSource. One call is one poll, which puts its messages into the outbox as they come."""

import contextlib
import pickle
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any

from nifi_udf.calling.results import each_result
from nifi_udf.core.attributes import as_attributes
from nifi_udf.core.errors import LimitError, UdfError, Unavailable
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input, Udf
from nifi_udf.kinds.kind import Kind, udf_of
from nifi_udf.kinds.messages import shape
from nifi_udf.kinds.messages.clients import Port, Stopped, port
from nifi_udf.kinds.messages.commits import calls_commit
from nifi_udf.kinds.messages.message import TIMESTAMP, Message, Serializer, as_message, as_output
from nifi_udf.kinds.messages.outbox import Outbox
from nifi_udf.kinds.messages.process import bind_process, predefine, whole_script
from nifi_udf.kinds.messages.properties import (
    MESSAGE_PROPERTIES,
    PAYLOAD_FORMAT,
    POLL_INTERVAL,
    POLL_ON,
)
from nifi_udf.kinds.messages.topics import Production
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import FUNCTION
from nifi_udf.services.session import Session, current_session
from nifi_udf.storage.scope import current_scope

RUN = "run"  # the attribute in which a poll's input names the run that it belongs to

HOLD_SECONDS = 1.0  # with no commit, a poll is all or nothing for this long after its first message
MOST_AFTER_STOP = 10_000
MAX_BYTES = 64 << 20  # a message crosses to Java as one base64 line
PAUSE_SECONDS = 0.05

_CUT_SHORT = (
    "The script was still producing well after the stop, or after another node had become "
    "primary, so it was cut short"
)


class _Pending:
    """The messages since the last `store.commit()`, in a file that a crash takes with it."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(1 << 20)  # noqa: SIM115
        self._count = 0
        self.close = self._file.close

    def add(self, attributes: Mapping[str, str | None], content: bytes) -> None:
        pickle.dump((attributes, content), self._file)
        self._count += 1

    def move_to(self, outbox: Outbox) -> None:
        if self._count:
            self._file.seek(0)
            outbox.put_all(pickle.load(self._file) for _ in range(self._count))
            self._file.seek(0)
            self._count = 0


class _Poll(Port):
    """One call. If its script commits, it alone says what is final, and else HOLD_SECONDS does."""

    def __init__(self, outbox: Outbox, tick: FlowFile, *, commits: bool) -> None:
        self._pending = _Pending() if commits else None
        self._outbox = outbox
        self._tick = tick
        self._scope = current_scope()
        self._transaction = self._scope.transaction
        self._session = current_session() or Session()
        self._session.begins_at_first_write = True  # a poll may wait for long, and never end
        self._production = Production(tick)
        self._due = 0.0
        self._after_stop = 0
        self._is_held = True
        self._hold = threading.Timer(HOLD_SECONDS, self._end_hold)
        self._hold.daemon = True
        self._lock = threading.RLock()

    def produce(self, result: Any, serialize: Serializer) -> None:
        message = as_message(result)
        output = as_output(message, serialize, self._tick)
        if len(output.content) > MAX_BYTES:
            raise LimitError(f"A source's message can't be larger than {MAX_BYTES:,} bytes")
        attributes = as_attributes({**(output.attributes or {}), TIMESTAMP: message.timestamp})
        with self._lock:
            if self._pending:
                self._pending.add(attributes, output.content)
            else:
                if not self._due:
                    self._due = time.time() + HOLD_SECONDS
                    self._hold.start()
                self._outbox.put(attributes, output.content, self._due)
                self._transaction.mark()
            self._production.keep(message, output.content)
        self._await_room()

    def commit(self) -> None:
        """What `store.commit()` does."""
        if not self._pending:
            raise UdfError(
                "This commit doesn't show in the script's code, so messages weren't held back for "
                "it. Write it as store.commit(), in the script or a module beside it"
            )
        with self._lock:
            if self._outbox.status()[0] != self._tick.attributes[RUN]:
                raise Stopped
            self._finish()
        self._await_room()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._transaction.rollback()  # of a poll that a crash has cut short
        self._scope.on_commit = self.commit
        try:
            yield
            self._finish()
        except Stopped:
            if self._pending:
                raise UdfError(f"{_CUT_SHORT}, and undone back to its last commit") from None
            self._finish()
            self._scope.warning = _CUT_SHORT
        except BaseException:
            with self._lock:
                if self._due and self._is_held and not self._outbox.withdraw(self._due):
                    self._end_hold()
                self._is_held = False
            raise
        finally:
            self._scope.on_commit = None
            self._hold.cancel()
            if self._pending:
                self._pending.close()

    def _finish(self) -> None:
        """Let all messages so far leave, and then make the writes final."""
        with self._lock:
            self._transaction.commit()  # raises for a fault of the store that the script caught
            if self._pending:
                self._pending.move_to(self._outbox)
            self._commit()
            self._outbox.release(self._due)

    def _end_hold(self) -> None:
        """The messages leave while the script is busy, and it may never yield again."""
        # The transaction keeps a fault, and the records wait for the next commit.
        with self._lock, contextlib.suppress(Unavailable):
            if self._is_held:
                self._is_held = False
                self._transaction.forget_to_mark()
                self._production.retain()

    def _commit(self) -> None:
        """The messages are in the outbox, so the writes that led to them can stand."""
        with self._lock:
            self._production.retain()
            self._transaction.forget()
            self._is_held = False
            self._session.commit_so_far()

    def _await_room(self) -> None:
        while True:
            if not self._pending and (not self._is_held or time.time() >= self._due):
                self._commit()
            run, is_stopping, has_room = self._outbox.status()
            self._after_stop += is_stopping
            if run != self._tick.attributes[RUN] or self._after_stop > MOST_AFTER_STOP:
                raise Stopped
            if has_room:
                return
            time.sleep(PAUSE_SECONDS)


def build(script: Script, settings: Settings) -> Udf:
    predefine(script, settings)
    outbox = script.on_close.enter_context(contextlib.closing(Outbox(settings)))
    serialize = settings[PAYLOAD_FORMAT][1]
    commits = calls_commit(script)

    def run_script(item: Input) -> None:
        poll = _Poll(outbox, item.flowfile, commits=commits)
        token = port.set(poll)
        try:
            with poll.running():
                _run_to_its_end(script)
        finally:
            port.reset(token)

    if shape.produces(script.parse(), settings[FUNCTION] or shape.PROCESS):
        return whole_script(script, run_script)
    process = bind_process(script, settings, lambda item: Message(), optional=True)

    def call(item: Input) -> None:
        poll = _Poll(outbox, item.flowfile, commits=commits)
        with poll.running(), contextlib.closing(each_result(process.call(item))) as messages:
            for message in messages:
                poll.produce(message, serialize)

    return udf_of(script, process.function, call)


def _run_to_its_end(script: Script) -> None:
    try:
        script.load(as_main=True)
    except SystemExit as end:
        if end.code:
            raise


SOURCE = Kind(build, (POLL_INTERVAL, POLL_ON, *MESSAGE_PROPERTIES), loads_script=True)
