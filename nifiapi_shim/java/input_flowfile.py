"""The FlowFile as `transform` gets it."""

import io
from typing import BinaryIO

from nifiapi_shim.java.containers import UnmodifiableMap
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.objects import Binding, JavaObject, no_such_method, to_java
from nifiapi_shim.java.record import Record
from nifiapi_shim.java.session import Session

LARGEST_ARRAY = 2**31 - 1


class BufferedReader(JavaObject):
    def __init__(self, stream: BinaryIO) -> None:
        self._text = io.TextIOWrapper(stream, encoding="utf-8", errors="replace")

    def readLine(self) -> str | None:
        if self._text.closed:
            raise JavaError("java.io.IOException", "Stream closed")
        line = self._text.readline()
        return line.removesuffix("\n") if line else None

    def close(self) -> None:
        self._text.close()


class AttributeMap(JavaObject):
    def __init__(self, flowfile: Record) -> None:
        self._flowfile = flowfile
        self._binding = Binding()

    def getAttribute(self, name: str) -> str | None:
        self._binding.check()
        if not isinstance(to_java(name), str | None):
            raise no_such_method(self, "getAttribute", name)
        return self._flowfile.attributes.get(name)

    def getAttributes(self) -> UnmodifiableMap:
        self._binding.check()
        return UnmodifiableMap(self._flowfile.attributes)


class InputFlowFile(AttributeMap):
    def __init__(self, session: Session, flowfile: Record) -> None:
        super().__init__(flowfile)
        self._session = session
        self._reader: BufferedReader | None = None

    def getContentsAsBytes(self) -> bytes:
        if (size := self.getSize()) > LARGEST_ARRAY:
            raise JavaError("java.io.IOException", f"{size} bytes don't fit in a byte array")
        with self._session.read(self._flowfile) as stream:
            return stream.read()

    def getContentsAsReader(self) -> BufferedReader:
        self._binding.check()
        self._close_reader()
        self._reader = BufferedReader(self._session.read(self._flowfile))
        return self._reader

    def getSize(self) -> int:
        self._binding.check()
        return self._flowfile.size

    def __str__(self) -> str:
        return str(self._flowfile)

    def _end_call(self) -> None:
        self._binding.alive = False
        self._close_reader()

    def _close_reader(self) -> None:
        if self._reader:
            self._reader.close()
