"""What stands between two Python processors in a flow: MergeContent, and a group's Batch Output."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from nifiapi_shim.flowfile_stream import pack
from nifiapi_shim.results import FlowFile


class StalledBin(Exception):
    """MergeContent would wait for ever, or send the fragments to failure."""


def merge(flowfiles: Iterable[FlowFile]) -> FlowFile:
    """One bin as a FlowFile Stream v3, with the attributes that all its members share."""
    if not (members := list(flowfiles)):
        raise ValueError("MergeContent makes nothing of no FlowFiles")
    first = members[0].attributes
    common = {
        name: value
        for name, value in first.items()
        if name != "uuid" and all(each.attributes.get(name) == value for each in members)
    }
    name = first.get("filename" if len(members) == 1 else "segment.original.filename", "merged")
    own = {
        "filename": f"{name}.pkg",
        "mime.type": "application/flowfile-v3",
        "merge.count": str(len(members)),
    }
    folder = tempfile.TemporaryDirectory(prefix="nifiapi-shim-")
    with (path := Path(folder.name, "merged")).open("wb") as file:
        for member in members:
            file.write(pack([member]))
    return FlowFile(path, common | own, owner=folder)


def defragment(flowfiles: Iterable[FlowFile]) -> list[FlowFile]:
    """Merge each whole's fragments, in their order.

    Raises:
        StalledBin: Some fragments are missing, repeated or too many.
    """
    bins = defaultdict(list)
    for flowfile in flowfiles:
        for name in ("fragment.identifier", "fragment.index"):
            if name not in flowfile.attributes:
                raise StalledBin(f"{flowfile.attributes.get('filename')!r} has no {name}")
        bins[flowfile.attributes["fragment.identifier"]].append(flowfile)
    for identifier, fragments in bins.items():
        counts = {each.attributes.get("fragment.count") for each in fragments} - {None}
        if counts != {str(len(fragments))}:
            raise StalledBin(
                f"{len(fragments)} fragments of {identifier} arrived, but fragment.count is "
                f"{' or '.join(map(str, counts)) or 'not set'}; merge failure and filtered too"
            )
        if len({each.attributes["fragment.index"] for each in fragments}) < len(fragments):
            raise StalledBin(f"Several fragments of {identifier} have the same fragment.index")
        fragments.sort(key=lambda each: int(each.attributes["fragment.index"]))
    return [merge(fragments) for fragments in bins.values()]


def batch_output(flowfiles: Iterable[FlowFile], port: str = "done") -> list[FlowFile]:
    """One batch as it leaves a process group with Batch Output, through one port."""
    batch = list(flowfiles)
    stamp = {f"batch.output.{port}": str(len(batch))}
    return [replace(each, attributes=each.attributes | stamp) for each in batch]
