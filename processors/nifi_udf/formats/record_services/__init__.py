"""Between Arrow and the blocks in which rows cross to and from NiFi's record services.

A block is an Arrow IPC message with no schema before it, and has one struct column. A tree of
`Node`s stands for the schema. Each has a `type`, which is mostly the name of one of NiFi's, and
`children`. The blocks live for one call, so they carry no version.

    type                                          in a block
    boolean; bytes                                bool; binary
    byte, short, int, long                        int64
    float, double                                 float64
    string, enum, uuid, char, decimal, bigint     string
    date; time                                    int64: days; milliseconds
    timestamp                                     int64, with `perSecond` in a second
    array; map; record                            list; list of key and value; struct
    choice                                        struct with one value, or string if `spelled`

What Java has read is laid out by the values that it found, and not by the reader's schema: each
field is a choice, with a child for each type of value so far. There a timestamp is in microseconds,
and one that needs more has the type `nanos`.
"""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

Node = dict[str, Any]

INTEGER_BITS = {"byte": 8, "short": 16, "int": 32, "long": 64}


def offsets_of(lengths: pa.Array) -> pa.Array:
    """Where the lists of these lengths start, and the last one ends."""
    ends = pc.cumulative_sum(lengths.cast(pa.int32()).fill_null(0))
    return pa.concat_arrays([pa.array([0], pa.int32()), ends])
