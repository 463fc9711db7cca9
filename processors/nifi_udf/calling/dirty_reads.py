"""Tells, from their times, which overlapping calls may have seen a store write that is undone."""

import math
from collections import defaultdict
from collections.abc import Mapping

from nifi_udf.core.udf import StoreUse


def dirty_reads(
    uses: Mapping[int, StoreUse], failed: set[int], final: set[int]
) -> tuple[set[int], set[int]]:
    """Find the calls that may have seen undone writes, and the calls that made those writes."""
    dirty = [(i, key, *span) for i, use in uses.items() for key, span in use.undone.items()]
    users: defaultdict[str, set[int]] = defaultdict(set)
    for index, use in uses.items() if dirty else ():
        for key in use.accessed:
            users[key].add(index)
    readers, writers = set[int](), set[int]()
    while dirty:
        writer, key, since, until = dirty.pop()
        candidates = users[key] - readers if writer in readers else users[key]
        found = {
            index
            for index in candidates - {writer}
            if since <= uses[index].accessed[key][1] and uses[index].accessed[key][0] <= until
        }
        if found:
            writers.add(writer)
            found |= {writer} - failed - final  # all of its writes go, not only that attempt's
        found -= readers
        readers |= found
        dirty += [(i, k, at, math.inf) for i in found - final for k, at in uses[i].written.items()]
    return readers, writers
