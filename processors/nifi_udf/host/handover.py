"""The two files through which a part of a batch crosses between Mover.java and Python.

Each holds the contents side by side, and then a manifest of UTF-8 fields. Its separators are
bytes that UTF-8 never uses, so nothing needs escaping.

    inputs:   size, the evaluated properties, attribute names and values
    outputs:  the input's index, relationship, offset, size, attribute names and values

The inputs file begins with three numbers of eight bytes: its manifest's start and end, and how many
inputs the later parts have. Large contents follow the manifest, as the Mover appends them. Outputs
are in their inputs' order, and the inputs after the last with a record go back to their queue. The
files live for one batch, so they carry no version.
"""

import functools
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import IO

from nifi_udf.core.errors import PropertyError
from nifi_udf.core.flowfile import Attributes, FlowFile
from nifi_udf.core.spool import Deferred, Span, Spool
from nifi_udf.core.udf import Input, Outcome

# The bytes FF, FE and FD, as surrogateescape spells them.
FIELD, RECORD = "\udcff", "\udcfe"
ABSENT = "\udcfd"  # an attribute to remove, or the start of an expression's error
HEADER = struct.Struct(">qqq")
LARGE = 1 << 20  # as in Inputs.java
SMALL = 4096  # up to this mean size, one read of all contents beats a read of each


def count_behind(file: IO[bytes]) -> int:
    return int(HEADER.unpack(Span(file, 0, HEADER.size).read())[2])


def read_inputs(
    file: IO[bytes], evaluated_names: Sequence[str], fetch: Callable[[int], Span]
) -> list[Input]:
    """`fetch` gives the large content of the input at an index."""
    start, end, _ = HEADER.unpack(Span(file, 0, HEADER.size).read())
    manifest = Span(file, start, end - start).read().decode(errors="surrogateescape")
    records = manifest.split(FIELD + RECORD)[:-1]
    contents = Span(file, 0, start).read() if start <= SMALL * len(records) else None
    inputs: list[Input] = []
    offset = HEADER.size
    for record in records:
        fields = iter(record.split(FIELD))
        if (size := int(next(fields))) > LARGE:
            content: bytes | Span | Deferred = Deferred(size, functools.partial(fetch, len(inputs)))
        else:
            content = contents[offset : offset + size] if contents else Span(file, offset, size)
            offset += size
        evaluated = dict(zip(evaluated_names, fields, strict=False)) if evaluated_names else {}
        item = Input(FlowFile(content, Attributes(zip(fields, fields))), evaluated)  # noqa: B905 (slow)
        for name, value in evaluated.items():
            if value.startswith(ABSENT):
                item.problem = PropertyError.in_expression(name, value[1:])
        inputs.append(item)
    return inputs


def write_manifest(spool: Spool, outcomes: Mapping[int, Outcome]) -> int:
    """Finish the outputs file, and give its manifest's offset."""
    records = []
    for index, outcome in outcomes.items():
        for each in outcome.emissions:
            fields = [str(index), each.relationship, str(each.offset), str(each.size)]
            for name, value in each.attributes.items():
                fields += name, ABSENT if value is None else value
            records.append(FIELD.join(fields))
    offset = spool.size
    spool.write((RECORD.join(records) + RECORD).encode(errors="surrogateescape"))
    spool.flush()
    return offset
