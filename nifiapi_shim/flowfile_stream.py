"""FlowFile Stream v3, the format in which MergeContent keeps attributes."""

import io
from collections.abc import Iterable

from nifiapi_shim.results import FlowFile

MAGIC = b"NiFiFF3"
LONG_LENGTH = 0xFFFF  # a short length of this value says that four more bytes hold the real one


def pack(flowfiles: Iterable[FlowFile]) -> bytes:
    """Merge FlowFiles as MergeContent does."""
    parts = []
    for flowfile in flowfiles:
        parts += [MAGIC, _length(len(flowfile.attributes))]
        for pair in flowfile.attributes.items():
            for text in map(str.encode, pair):
                parts += [_length(len(text)), text]
        parts += [flowfile.size.to_bytes(8, "big"), flowfile.content]
    return b"".join(parts)


def unpack(package: bytes) -> list[FlowFile]:
    """The FlowFiles in a package, with the attributes that it holds."""
    stream = io.BytesIO(package)

    def take(size: int) -> bytes:
        if len(data := stream.read(size)) < size:
            raise ValueError("The FlowFile Stream is cut short")
        return data

    def length() -> int:
        short = int.from_bytes(take(2), "big")
        return int.from_bytes(take(4), "big") if short == LONG_LENGTH else short

    flowfiles = []
    while magic := stream.read(len(MAGIC)):
        if magic != MAGIC:
            raise ValueError("The content is not a FlowFile Stream v3")
        attributes = {take(length()).decode(): take(length()).decode() for _ in range(length())}
        flowfiles.append(FlowFile(take(int.from_bytes(take(8), "big")), attributes))
    return flowfiles


def _length(value: int) -> bytes:
    if value < LONG_LENGTH:
        return value.to_bytes(2, "big")
    return LONG_LENGTH.to_bytes(2, "big") + value.to_bytes(4, "big")
