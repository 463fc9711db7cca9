"""FlowFile Stream v3: several FlowFiles in one, with their attributes."""

import struct
from collections.abc import Mapping

MIME_TYPE = "application/flowfile-v3"
MAGIC = b"NiFiFF3"
WIDE = 0xFFFF  # in place of a 16-bit number, announces a 32-bit one


def member_header(attributes: Mapping[str, str], size: int) -> bytes:
    """What stands before a member's `size` bytes of content."""
    texts = (text.encode() for pair in attributes.items() for text in pair)
    fields = b"".join(_number(len(text)) + text for text in texts)
    return MAGIC + _number(len(attributes)) + fields + struct.pack(">q", size)


def _number(value: int) -> bytes:
    return struct.pack(">H", value) if value < WIDE else struct.pack(">HI", WIDE, value)
