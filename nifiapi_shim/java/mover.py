"""The twin of java/nifiudf/Mover.java, method for method. It has no second thread."""

import contextlib
import itertools
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from nifiapi_shim.java.contexts import ProcessContext
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.input_flowfile import InputFlowFile
from nifiapi_shim.java.objects import JavaObject
from nifiapi_shim.java.record import Record
from nifiapi_shim.java.session import Session

FIELD, RECORD, ABSENT = b"\xff", b"\xfe", b"\xfd"
HEADER = struct.Struct(">qqq")
CHUNK = 1 << 17
LARGE = 1 << 20


class Mover(JavaObject):
    def closeFilesWhenEnded(self, pid: int) -> None:
        """Here Java ends with Python."""

    def take(
        self,
        flowfile: InputFlowFile,
        context: ProcessContext,
        evaluated_names: str,
        max_count: int,
        max_bytes: int,
        part_count: int,
        part_bytes: int,
        count_large: bool,
        large_up_to: int,
        inputs_path: str,
        outputs_path: str,
    ) -> "Batch":
        session = flowfile._session
        parts: list[_Part] = []
        count = size = 0
        record: Record | None = flowfile._flowfile
        while record:
            if not parts or len(parts[-1].inputs) >= part_count or parts[-1].size >= part_bytes:
                parts.append(_Part())
            parts[-1].inputs.append(record)
            parts[-1].size += (more := _size_with_attributes(record, count_large))
            count, size = count + 1, size + more
            record = session.get() if count < max_count and size < max_bytes else None
        batch = Batch(session, context, evaluated_names.splitlines(), parts)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(batch.close)
            batch._export(0, large_up_to, inputs_path, outputs_path)
            on_failure.pop_all()
        return batch


def _size_with_attributes(record: Record, count_large: bool) -> int:
    size = record.size if count_large or record.size <= LARGE else 0
    return size + sum(map(len, itertools.chain(*record.attributes.items())))


def _open_and_unlink(path: str, mode: str) -> IO[bytes]:
    file = Path(path).open(mode)  # noqa: SIM115
    Path(path).unlink()
    return file


def _export(
    session: Session,
    inputs: list[Record],
    context: ProcessContext,
    names: list[str],
    behind: int,
    file: IO[bytes],
) -> None:
    file.seek(HEADER.size)
    for record in inputs:
        if record.size <= LARGE:
            _export_content(session, record, file)
    manifest = file.tell()
    expressions = [context.getProperty(name) for name in names]
    for record in inputs:
        fields = [b"%d" % record.size]
        for expression in expressions:
            try:
                value = expression.evaluateAttributeExpressions(record).getValue()
                fields.append((value or "").encode(errors="replace"))
            except JavaError as error:
                fields.append(ABSENT + str(error).encode())
        fields += map(str.encode, itertools.chain(*record.attributes.items()))
        file.write(FIELD.join([*fields, RECORD]))
    file.flush()
    os.pwrite(file.fileno(), HEADER.pack(manifest, file.tell(), behind), 0)


def _export_content(session: Session, record: Record, file: IO[bytes]) -> None:
    with session.read(record) as stream:
        while chunk := stream.read(min(CHUNK, record.size)):
            file.write(chunk)


@dataclass
class _Emission:
    relationship: str
    offset: int
    size: int
    attributes: dict[str, str]
    removed: list[str]
    record: Record
    file: IO[bytes]


@dataclass
class _Part:
    inputs: list[Record] = field(default_factory=list)
    size: int = 0
    large_offsets: dict[int, int] = field(default_factory=dict)
    inputs_file: IO[bytes] = field(init=False)
    outputs_file: IO[bytes] = field(init=False)


class Batch(JavaObject):
    """Also the FlowFileTransformResult that `result` gives."""

    def __init__(
        self, session: Session, context: ProcessContext, names: list[str], parts: list[_Part]
    ) -> None:
        self._session = session
        self._context = context
        self._names = names
        self._parts = parts
        self._running = 0
        self._plans: list[list[_Emission]] = []
        self._files = contextlib.ExitStack()

    def exportNext(self, large_up_to: int, inputs_path: str, outputs_path: str) -> None:
        self._export(self._running + 1, large_up_to, inputs_path, outputs_path)

    def exportLarge(self, index: int) -> int:
        return self._export_large(self._parts[self._running], index)

    def removeAttributes(self, indexes: str, names: str) -> None:
        for record in self._inputs_at(indexes):
            self._session.remove_attributes(record, names.splitlines())

    def penalize(self, indexes: str) -> None:
        for record in self._inputs_at(indexes):
            self._session.penalize(record)

    def advance(self, manifest_offset: int) -> None:
        self._end_part(manifest_offset)
        self._running += 1

    def result(self, manifest_offset: int, counters: str) -> "Batch":
        self._end_part(manifest_offset)
        for name, amount in (line.split("=") for line in counters.splitlines()):
            self._session.adjust_counter(name, int(amount))
        if self.getRelationship() == "failure":
            self.getContents()
        return self

    def getRelationship(self) -> str:
        return self._plans[0][0].relationship

    def getAttributes(self) -> None:
        """`getContents` sets them."""

    def getContents(self) -> None:
        self._make(self._plans[0])

    def free(self) -> None:
        inputs = [record for part in self._parts for record in part.inputs]
        with self._files:
            self._transfer(self._plans[0][1:])
            for record, plan in zip(inputs[1:], self._plans[1:], strict=False):
                if plan[0].relationship != "failure":
                    self._session.transfer(self._session.clone(record), "original")
                self._make(plan)
                self._transfer(plan)
            for record in inputs[len(self._plans) :]:
                self._session.requeue(record)

    def close(self) -> None:
        self._files.close()

    def _export(self, at: int, large_up_to: int, inputs_path: str, outputs_path: str) -> None:
        part, behind = self._parts[at], sum(len(each.inputs) for each in self._parts[at + 1 :])
        part.inputs_file = self._files.enter_context(_open_and_unlink(inputs_path, "r+b"))
        part.outputs_file = self._files.enter_context(_open_and_unlink(outputs_path, "rb"))
        _export(self._session, part.inputs, self._context, self._names, behind, part.inputs_file)
        for index, record in enumerate(part.inputs):
            if LARGE < record.size <= large_up_to:
                self._export_large(part, index)

    def _export_large(self, part: _Part, index: int) -> int:
        if index not in part.large_offsets:
            offset = part.inputs_file.tell()
            _export_content(self._session, part.inputs[index], part.inputs_file)
            part.inputs_file.flush()
            part.large_offsets[index] = offset
        return part.large_offsets[index]

    def _inputs_at(self, indexes: str) -> list[Record]:
        return [self._parts[self._running].inputs[int(index)] for index in indexes.splitlines()]

    def _end_part(self, manifest_offset: int) -> None:
        part = self._parts[self._running]
        part.inputs_file.close()
        if manifest_offset < 0:
            return
        plans: dict[int, list[_Emission]] = {}
        part.outputs_file.seek(manifest_offset)
        for line in part.outputs_file.read().split(RECORD)[:-1]:
            index, relationship, offset, size, *rest = line.split(FIELD)
            pairs = list(zip(rest[::2], rest[1::2], strict=True))
            attributes = {k.decode(): v.decode() for k, v in pairs if v != ABSENT}
            removed = [k.decode() for k, v in pairs if v == ABSENT]
            changes = relationship.decode(), int(offset), int(size), attributes, removed
            emission = _Emission(*changes, part.inputs[int(index)], part.outputs_file)
            plans.setdefault(int(index), []).append(emission)
        self._plans += plans.values()

    def _make(self, plan: list[_Emission]) -> None:
        for child in plan[1:]:
            derive = self._session.clone if child.offset < 0 else self._session.create
            child.record = derive(child.record)
        for emission in plan:
            self._session.put_attributes(emission.record, emission.attributes)
            if emission.removed:
                self._session.remove_attributes(emission.record, emission.removed)
            if emission.offset >= 0:
                self._session.write(emission.record, _content(emission))

    def _transfer(self, emissions: list[_Emission]) -> None:
        for emission in emissions:
            self._session.transfer(emission.record, emission.relationship)


def _content(emission: _Emission) -> Iterator[bytes]:
    end = emission.offset + emission.size
    for start in range(emission.offset, end, CHUNK):
        yield os.pread(emission.file.fileno(), min(CHUNK, end - start), start)
