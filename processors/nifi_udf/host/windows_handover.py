"""The two files through which windows cross between Windows.java and Python.

The members file has the members as kinds/reduce/groups.py describes, oldest first. Then come all
their offsets, and then all their queue dates. A member is known by its offset.

The outputs file has the contents, and then a manifest with an entry for each group of members:

    entry:   the members; the changes that make their outputs; the change to the members
    change:  relationship, offset and size of the content, attribute names and values

Numbers are big-endian. A list or a text follows its length, and -1 is no text. An entry with no
members ends the manifest. The files live for one trigger, so they carry no version.
"""

import os
import struct
import sys
from array import array
from collections.abc import Iterable, Sequence
from typing import IO, NamedTuple

from nifi_udf.core.spool import Span, Spool
from nifi_udf.core.udf import Emission

_COUNT = struct.Struct(">i")


class Entry(NamedTuple):
    members: Sequence[int]
    outputs: Sequence[Emission]
    change: Emission  # for `filtered`, of a copy: the members themselves go to `original`


def read_index(file: IO[bytes], count: int) -> tuple["array[int]", "array[int]"]:
    """The members' offsets, and their queue dates in milliseconds."""
    start, size = os.fstat(file.fileno()).st_size - 16 * count, 8 * count
    offsets, dates = (
        _swapped(array("q", Span(file, at, size).read())) for at in (start, start + size)
    )
    return offsets, dates


def write_manifest(spool: Spool, entries: Iterable[Entry]) -> int:
    """Finish the outputs file, and give its manifest's offset."""
    offset = spool.size
    for members, outputs, change in entries:
        spool.write(_COUNT.pack(len(members)) + _swapped(array("q", members)).tobytes())
        spool.write(_COUNT.pack(len(outputs)))
        for each in (*outputs, change):
            fields = [_text(text) for pair in each.attributes.items() for text in pair]
            sizes = struct.pack(">qqi", each.offset, each.size, len(each.attributes))
            spool.write(b"".join([_text(each.relationship), sizes, *fields]))
    spool.write(_COUNT.pack(0))
    spool.flush()
    return offset


def _text(text: str | None) -> bytes:
    if text is None:
        return _COUNT.pack(-1)
    data = text.encode(errors="replace")
    return _COUNT.pack(len(data)) + data


def _swapped(numbers: "array[int]") -> "array[int]":
    if sys.byteorder == "little":
        numbers.byteswap()
    return numbers
