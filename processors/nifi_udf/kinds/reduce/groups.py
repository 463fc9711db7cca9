"""Sorts members into groups on disk, so that memory holds only the keys and 8 bytes a member."""

import pickle
import struct
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import Span, Spool, chunks

_SIZES = struct.Struct("qq")  # of a member's attributes and of its content


class Groups:
    """Members in a temporary file. `offsets` has their places by key, in order of arrival."""

    def __init__(self) -> None:
        self._spool = Spool(tempfile.TemporaryFile())  # noqa: SIM115
        self.offsets: defaultdict[Hashable, array[int]] = defaultdict(lambda: array("q"))

    def fill(self, members: Iterable[FlowFile], key_of: Callable[[FlowFile], Hashable]) -> None:
        for member in members:
            self.offsets[key_of(member)].append(self._spool.size)
            described = pickle.dumps((dict(member.attributes), member.character_set))
            self._spool.write(_SIZES.pack(len(described), member.size) + described)
            for chunk in chunks(member.open()):
                self._spool.write(chunk)
        self._spool.flush()

    def members(self, key: Hashable) -> Iterator[FlowFile]:
        file = self._spool.file
        for offset in self.offsets[key]:
            header, size = _SIZES.unpack(Span(file, offset, _SIZES.size).read())
            described = pickle.loads(Span(file, offset + _SIZES.size, header).read())
            yield FlowFile(Span(file, offset + _SIZES.size + header, size), *described)

    def close(self) -> None:
        self._spool.file.close()
