"""Tells, from their times, which overlapping calls may have seen a store write that is undone."""

import math
from collections import defaultdict
from collections.abc import Mapping

from nifi_udf.core.udf import Prefix, StoreUse


def dirty_reads(
    uses: Mapping[int, StoreUse], failed: set[int], final: set[int]
) -> tuple[set[int], set[int]]:
    """Find the calls that may have seen undone writes, and the calls that made those writes."""
    dirty = [(i, key, *span) for i, use in uses.items() for key, span in use.undone.items()]
    users: defaultdict[str | Prefix, dict[int, tuple[float, float]]] = defaultdict(dict)
    for index, use in uses.items() if dirty else ():
        for used, span in use.accessed.items():
            users[used][index] = span
    prefixes = [each for each in users if isinstance(each, Prefix)]
    readers, writers = set[int](), set[int]()
    while dirty:
        writer, key, since, until = dirty.pop()
        found = set[int]()
        for spans in (users[key], *(users[e] for e in prefixes if key.startswith(e.text))):
            candidates = (spans.keys() - readers if writer in readers else set(spans)) - {writer}
            found |= {i for i in candidates if since <= spans[i][1] and spans[i][0] <= until}
        if found:
            writers.add(writer)
            found |= {writer} - failed - final  # all of its writes go, not only that attempt's
        found -= readers
        readers |= found
        dirty += [(i, k, at, math.inf) for i in found - final for k, at in uses[i].written.items()]
    return readers, writers
