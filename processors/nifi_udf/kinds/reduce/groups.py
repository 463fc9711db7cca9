"""Members in a file, so that memory holds only their keys and 8 bytes for each.

A member is the sizes of its attributes and of its content, then its attributes as UTF-8 with the
byte FF after each name and value, and then its content. Windows.java writes the same.
"""

import os
import struct
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import IO

from nifi_udf.core.attributes import as_attributes
from nifi_udf.core.flowfile import Attributes, FlowFile
from nifi_udf.core.spool import Span, Spool, chunks
from nifi_udf.core.text import UTF_8

KEY = "reduce.key"

_SIZES = struct.Struct(">qq")
_FIELD = "\udcff"  # as surrogateescape spells that byte
_FIRST_READ = 4096  # holds the whole of most events
_READ_AHEAD = 1 << 16


def read_members(
    file: IO[bytes],
    offsets: Iterable[int],
    character_set: str,
    *,
    with_attributes: bool = True,
    are_adjacent: bool = False,
) -> Iterator[FlowFile]:
    descriptor, attributes = file.fileno(), Attributes()
    ahead = _READ_AHEAD if are_adjacent else _FIRST_READ
    data, data_offset = b"", 0
    for offset in offsets:
        if not 0 <= (at := offset - data_offset) <= len(data) - _FIRST_READ:
            data, data_offset, at = os.pread(descriptor, ahead, offset), offset, 0
        described, size = _SIZES.unpack_from(data, at)
        start = at + _SIZES.size + described
        if with_attributes:
            data = data if start <= len(data) else Span(file, data_offset, start).read()
            text = data[at + _SIZES.size : start].decode("utf-8", "surrogateescape")
            fields = iter(text.split(_FIELD))
            attributes = Attributes(zip(fields, fields))  # noqa: B905 (slow)
        is_read = start + size <= len(data)
        content = data[start : start + size] if is_read else Span(file, data_offset + start, size)
        yield FlowFile(content, attributes, character_set)


def attributes_at(file: IO[bytes], offset: int) -> Mapping[str, str]:
    return next(read_members(file, [offset], UTF_8)).attributes


class Keys(dict[Hashable, Hashable]):
    """Gives each key's group, as the first key that is equal to it or has the same `reduce.key`."""

    def __init__(self) -> None:
        self._by_text: dict[str | None, Hashable] = {}

    def __missing__(self, key: Hashable) -> Hashable:
        self[key] = first = self._by_text.setdefault(as_attributes({KEY: key})[KEY], key)
        return first


class Groups:
    """A merged FlowFile's members. `offsets` has their places by key, in order of arrival."""

    def __init__(self, character_set: str) -> None:
        self._spool = Spool(tempfile.TemporaryFile())  # noqa: SIM115
        self._character_set = character_set
        self.offsets: defaultdict[Hashable, array[int]] = defaultdict(lambda: array("q"))

    def fill(self, members: Iterable[FlowFile], key_of: Callable[[FlowFile], Hashable]) -> None:
        keys = Keys()
        for member in members:
            self.offsets[keys[key_of(member)]].append(self._spool.size)
            fields = "".join(f"{k}{_FIELD}{v}{_FIELD}" for k, v in member.attributes.items())
            described = fields.encode(errors="surrogateescape")
            self._spool.write(_SIZES.pack(len(described), member.size) + described)
            for chunk in chunks(member.open()):
                self._spool.write(chunk)
        self._spool.flush()

    def members(self, key: Hashable) -> Iterator[FlowFile]:
        return read_members(self._spool.file, self.offsets[key], self._character_set)

    def close(self) -> None:
        self._spool.file.close()
