"""The twin of java/nifiudf/Mover.java, method for method."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from nifiapi_shim.java.contexts import ProcessContext
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.input_flowfile import InputFlowFile
from nifiapi_shim.java.objects import JavaObject
from nifiapi_shim.java.record import Record
from nifiapi_shim.java.session import Session

FIELD, RECORD, ABSENT = b"\xff", b"\xfe", b"\xfd"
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
        count_large: bool,
        inputs_path: str,
        outputs_path: str,
    ) -> "Batch":
        session, head = flowfile._session, flowfile._flowfile
        inputs, size = [head], _size_with_attributes(head, count_large)
        while len(inputs) < max_count and size < max_bytes and (record := session.get()):
            inputs.append(record)
            size += _size_with_attributes(record, count_large)
        with contextlib.ExitStack() as on_failure:
            contents = on_failure.enter_context(_open_and_unlink(inputs_path, "r+b"))
            _export(session, inputs, context, evaluated_names.splitlines(), contents)
            batch = Batch(session, inputs, contents, _open_and_unlink(outputs_path, "rb"))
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
    file: IO[bytes],
) -> None:
    for record in inputs:
        if record.size <= LARGE:
            _export_content(session, record, file)
    content_size = file.tell()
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
    file.write(content_size.to_bytes(8, "big"))
    file.flush()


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


class Batch(JavaObject):
    """Also the FlowFileTransformResult that `result` gives."""

    def __init__(
        self, session: Session, inputs: list[Record], contents: IO[bytes], outputs: IO[bytes]
    ) -> None:
        self._contents = contents
        self._session = session
        self._inputs = inputs
        self._outputs = outputs
        self._plans: list[list[_Emission]] = [[] for _ in inputs]

    def exportLarge(self, index: int) -> int:
        offset = self._contents.tell()
        _export_content(self._session, self._inputs[index], self._contents)
        self._contents.flush()
        return offset

    def removeAttributes(self, indexes: str, names: str) -> None:
        for index in indexes.splitlines():
            self._session.remove_attributes(self._inputs[int(index)], names.splitlines())

    def result(self, manifest_offset: int, counters: str, penalized: str) -> "Batch":
        self._contents.close()
        for position in penalized.splitlines():
            self._session.penalize(self._inputs[int(position)])
        for name, amount in (line.split("=") for line in counters.splitlines()):
            self._session.adjust_counter(name, int(amount))
        self._outputs.seek(manifest_offset)
        for line in self._outputs.read().split(RECORD)[:-1]:
            index, relationship, offset, size, *rest = line.split(FIELD)
            pairs = list(zip(rest[::2], rest[1::2], strict=True))
            attributes = {k.decode(): v.decode() for k, v in pairs if v != ABSENT}
            removed = [k.decode() for k, v in pairs if v == ABSENT]
            record = self._inputs[int(index)]
            self._plans[int(index)].append(
                _Emission(
                    relationship.decode(), int(offset), int(size), attributes, removed, record
                )
            )
        self._derive(self._plans[0])
        if self.getRelationship() == "failure":
            self._change(self._plans[0][0])
        return self

    def getRelationship(self) -> str:
        return self._plans[0][0].relationship

    def getAttributes(self) -> dict[str, str]:
        return self._plans[0][0].attributes

    def getContents(self) -> None:
        self._change(self._plans[0][0])

    def free(self) -> None:
        with self._outputs:
            for emission in self._plans[0][1:]:
                self._send(emission)
            for record, plan in zip(self._inputs[1:], self._plans[1:], strict=True):
                if not plan:
                    self._session.requeue(record)
                    continue
                if plan[0].relationship != "failure":
                    self._session.transfer(self._session.clone(record), "original")
                self._derive(plan)
                for emission in plan:
                    self._send(emission)

    def close(self) -> None:
        self._contents.close()
        self._outputs.close()

    def _derive(self, plan: list[_Emission]) -> None:
        for child in plan[1:]:
            derive = self._session.clone if child.offset < 0 else self._session.create
            child.record = derive(child.record)

    def _send(self, emission: _Emission) -> None:
        self._session.put_attributes(emission.record, emission.attributes)
        self._change(emission)
        self._session.transfer(emission.record, emission.relationship)

    def _change(self, emission: _Emission) -> None:
        if emission.removed:
            self._session.remove_attributes(emission.record, emission.removed)
        if emission.offset >= 0:
            self._session.write(emission.record, self._content(emission))

    def _content(self, emission: _Emission) -> Iterator[bytes]:
        end = emission.offset + emission.size
        for start in range(emission.offset, end, CHUNK):
            yield os.pread(self._outputs.fileno(), min(CHUNK, end - start), start)
