"""Runs a script that loops over a Consumer, on a thread of its own.

To the host, one turn of the loop is one call: it lasts from the moment the script gets a message
until it asks for the next, or ends. So the two threads take turns, and never run together.
"""

import contextvars
import queue
import threading
from dataclasses import dataclass, field
from typing import Any

from nifi_udf.calling.properties import MAX_OUTPUTS
from nifi_udf.core.errors import LimitError, ScriptError, UdfError, Unavailable
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.masking import masked
from nifi_udf.core.output import Output
from nifi_udf.kinds.messages.clients import Port, Stopped, port
from nifi_udf.kinds.messages.message import Deserializer, Message, Serializer, received
from nifi_udf.kinds.messages.topics import Production
from nifi_udf.scripts.loading import Script
from nifi_udf.storage.scope import Scope, Stores, current, current_scope
from nifi_udf.workers.trial import load_seconds

STOP_SECONDS = 10


class NotAcknowledged(UdfError):
    """The loop had the message, and didn't ack it."""


@dataclass(slots=True)
class _Turn:
    production: Production
    scope: Scope
    outputs: list[Output] = field(default_factory=list)
    is_acked: bool = False
    error: BaseException | None = None


class Loop:
    def __init__(self, script: Script, stores: Stores) -> None:
        self._script = script
        self._stores = stores
        self._lock = threading.Lock()
        self._run: _Run | None = None

    def start(self) -> "_Run | None":
        """Run the script up to where it asks for a message. Gives None if that takes long."""
        run = self._run = self._run or _Run(self._script, self._stores)
        if not run.paused.wait(load_seconds()):
            return None
        if run.has_ended:
            self._run = None
            raise ScriptError(f"The loop ended before it took a message: {self._cause(run)}")
        return run

    def hand(self, flowfile: FlowFile) -> list[Output]:
        """What the script produced for this input, if it acked it."""
        turn = _Turn(Production(flowfile), current_scope())
        with self._lock:
            try:
                run = self.start()
            except ScriptError as error:
                raise Unavailable(str(error)) from None
            if not run:
                raise Unavailable(f"{self._script.name} hasn't asked for a message yet")
            run.play(turn)
            if has_ended := run.has_ended:
                self._run = None
        if not turn.is_acked or (has_ended and turn.error):  # as with an ack in `finally`
            raise (has_ended and run.error) or turn.error or _not_acknowledged(has_ended)
        if has_ended:
            turn.scope.warning = f"The loop ended, and starts again: {self._cause(run)}"
        turn.production.retain()
        return turn.outputs

    def stop(self) -> None:
        if self._run:
            self._run.stop()

    def _cause(self, run: "_Run") -> str:
        cause = self._script.explain(run.error) if run.error else "the script came to its end"
        return masked(cause, self._stores.settings.secrets({}))


class _Run(Port):
    """The script, from its first line to its end."""

    def __init__(self, script: Script, stores: Stores) -> None:
        self.paused = threading.Event()  # while it waits for a message, and once it has ended
        self.has_ended = False
        self.error: BaseException | None = None
        self._max_outputs = stores.settings[MAX_OUTPUTS]
        self._between_turns = Scope(stores)
        self._turns: queue.SimpleQueue[_Turn | None] = queue.SimpleQueue()
        self._turn: _Turn | None = None
        self._asked_after_stop = 0
        self._thread = threading.Thread(
            target=contextvars.Context().run, args=[self._main, script], daemon=True
        )
        self._thread.start()

    # The host's side.

    def play(self, turn: _Turn) -> None:
        self.paused.clear()
        self._turns.put(turn)
        self.paused.wait()

    def stop(self) -> None:
        self._turns.put(None)
        self._thread.join(STOP_SECONDS)

    # The script's side.

    def receive(self, deserialize: Deserializer) -> Message | None:
        while not self._asked_after_stop:
            self._turn = None
            current.set(self._between_turns)
            self.paused.set()
            if (turn := self._turns.get()) is None:
                break
            current.set(turn.scope)
            self._turn = turn
            try:
                return received(turn.production.source, deserialize)
            except Exception as error:
                turn.error = error
        self._asked_after_stop += 1
        if self._asked_after_stop > 100:  # as in `while True: for msg in consumer`
            raise Stopped
        return None

    def ack(self, message: Message) -> None:
        identity = getattr(message, "ack_id", message)
        if not (self._turn and identity == self._turn.production.source.attributes["uuid"]):
            raise UdfError("Only the message in hand can be acked; ack each before the next")
        self._turn.is_acked = True

    def produce(self, result: Any, serialize: Serializer) -> None:
        if not (turn := self._turn):
            raise UdfError("A loop can only produce while it has a message in hand")
        try:
            if len(turn.outputs) >= self._max_outputs:
                raise LimitError.of_outputs(self._max_outputs)
            turn.outputs.append(turn.production.output_of(result, serialize))
        except Exception as error:
            turn.error, turn.is_acked = error, False  # the cause, should the script swallow it
            raise

    def _main(self, script: Script) -> None:
        port.set(self)
        current.set(self._between_turns)
        try:
            script.load(as_main=True)
        except BaseException as error:
            self.error = None if isinstance(error, SystemExit) and not error.code else error
        finally:
            self.has_ended = True
            self.paused.set()


def _not_acknowledged(has_ended: bool) -> NotAcknowledged:
    if has_ended:
        return NotAcknowledged(
            "The loop ended without acking this message, and starts again; "
            "what the script printed is in NiFi's log"
        )
    return NotAcknowledged(
        "The loop asked for the next message without acking this one; call consumer.ack(msg) first"
    )
