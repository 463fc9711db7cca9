"""The twin of java/nifiudf/Windows.java. Here no queue is swapped out, or full."""

import os
import struct
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from nifiapi_shim.java.bridge import call_python
from nifiapi_shim.java.contexts import ProcessContext
from nifiapi_shim.java.input_flowfile import InputFlowFile
from nifiapi_shim.java.objects import JavaObject
from nifiapi_shim.java.record import Record

CHUNK = 1 << 17


class Windows(JavaObject):
    def __init__(self) -> None:
        self._turns: dict[ProcessContext, Trigger] = {}
        self._monitor = threading.Condition()

    def start(self, context: ProcessContext, pid: int) -> None:
        """Here the queues are always in reach."""

    def trigger(self, flowfile: InputFlowFile, context: ProcessContext) -> "Trigger":
        return Trigger(self, flowfile, context)


class Trigger(JavaObject):
    """Also the FlowFileTransformResult that `leave` and `result` give."""

    def __init__(self, owner: Windows, flowfile: InputFlowFile, context: ProcessContext) -> None:
        self._turns, self._monitor = owner._turns, owner._monitor
        self._session, self._head = flowfile._session, flowfile._flowfile
        self._context, self._queue = context, context._queue
        self._members: list[Record] = []
        self._by_offset: dict[int, Record] = {}
        self._outputs: IO[bytes] | None = None
        self._yields = True  # also after an error
        self._manifest_offset = -1
        self._then: object = None

    def look(self) -> str | None:
        if self._turns.setdefault(self._context, self) is not self:
            return None
        with self._monitor:
            while self._queue.taken > 1:  # or a closed window could wait for a run that never comes
                self._monitor.wait(0.1)
            oldest = min(each.queued for each in (self._head, *self._queue.waiting()))
        return f"{self._queue.clock._milliseconds()}\n{oldest}"

    def take(self, end: int, most: int) -> int:
        members = self._members
        members += [self._head] if self._head.queued < end else []
        with self._monitor:
            while True:
                members += self._session.get_where(
                    lambda each: each.queued < end, most + 1 - len(members)
                )
                if len(members) > most:
                    return len(members)
                if self._queue.taken == len(members) + (self._head.queued >= end):
                    break
                self._monitor.wait(0.1)
            is_whole = all(each.queued >= end for each in self._queue.waiting())
        return len(members) if is_whole else -1

    def export(self, members_path: str, outputs_path: str) -> None:
        self._outputs = Path(outputs_path).open("rb")  # noqa: SIM115
        self._members.sort(key=lambda each: (each.queued, each.id))
        with Path(members_path).open("r+b") as file:
            for member in self._members:
                self._by_offset[file.tell()] = member
                texts = (text for pair in member.attributes.items() for text in pair)
                described = b"".join(text.encode() + b"\xff" for text in texts)
                file.write(struct.pack(">qq", len(described), member.size) + described)
                with self._session.read(member) as stream:
                    while chunk := stream.read(min(CHUNK, member.size)):
                        file.write(chunk)
            numbers = [*self._by_offset, *(each.queued for each in self._members)]
            file.write(struct.pack(f">{len(numbers)}q", *numbers))

    def leave(self, and_yield: bool) -> "Trigger":
        self._yields = and_yield
        return self

    def result(self, offset: int, counters: str, then: object) -> "Trigger":
        for name, amount in (line.split("=") for line in counters.splitlines()):
            self._session.adjust_counter(name, int(amount))
        self._manifest_offset, self._then = offset, then
        return self

    def getRelationship(self) -> str:
        return "failure"

    def getAttributes(self) -> None:
        return None

    def free(self) -> None:
        try:
            if self._outputs and self._manifest_offset >= 0:
                self._session.undo_transfer(self._head)
                self._settle(self._outputs)
                with self._monitor:
                    self._session.commit()
                self._yields = False
                if self._then:
                    call_python(self._then, "run")
        finally:
            self._close()
        with self._monitor:
            self._monitor.wait_for(lambda: self._context not in self._turns)

    def close(self) -> None:
        self._close()

    def _close(self) -> None:
        with self._monitor:
            self._session.rollback(penalize=False)
            if self._turns.get(self._context) is self:
                del self._turns[self._context]
                if self._yields:  # the clock stands still, so this run can do no more
                    self._queue.pause()
            self._monitor.notify_all()
        if self._outputs:
            self._outputs.close()

    def _settle(self, file: IO[bytes]) -> None:
        session = self._session
        file.seek(self._manifest_offset)
        while count := _numbers(file, ">i")[0]:
            group = [self._by_offset[offset] for offset in _numbers(file, f">{count}q")]
            created: list[Record] = []
            for _ in range(_numbers(file, ">i")[0]):
                created.append(session.create(created[0]) if created else session.join(group))
            for output in created:
                self._apply(file, output, *_change(file))
            change = _change(file)
            for member in group:
                if change[0] == "filtered":
                    self._apply(file, session.clone(member), *change)
                    session.transfer(member, "original")
                else:
                    self._apply(file, member, *change)
        if self._head not in self._members:
            session.requeue(self._head)

    def _apply(
        self, file: IO[bytes], record: Record, to: str, span: range, attributes: dict[Any, Any]
    ) -> None:
        self._session.put_attributes(record, attributes)
        self._session.remove_attributes(record, [k for k, v in attributes.items() if v is None])
        if span.start >= 0:
            self._session.write(record, _content(file, span))
        if to:
            self._session.transfer(record, to)


def _numbers(file: IO[bytes], layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _text(file: IO[bytes]) -> str | None:
    (length,) = _numbers(file, ">i")
    return None if length < 0 else file.read(length).decode()


def _change(file: IO[bytes]) -> tuple[str, range, dict[Any, Any]]:
    relationship = _text(file) or ""
    offset, size, count = _numbers(file, ">qqi")
    attributes = {_text(file): _text(file) for _ in range(count)}
    return relationship, range(offset, offset + size, CHUNK), attributes


def _content(file: IO[bytes], span: range) -> Iterator[bytes]:
    for start in span:
        yield os.pread(file.fileno(), min(CHUNK, span.stop - start), start)
