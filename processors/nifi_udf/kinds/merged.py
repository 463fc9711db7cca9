"""What the processors that take a merged FlowFile share."""

from collections.abc import Iterator

from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.members import MAX_EXPANDED, MAX_MEMBERS, members
from nifi_udf.core.settings import Property, Settings, positive_integer

MEMBER_LIMIT = Property(
    "Max Members",
    "An input with more members than this goes to failure.",
    positive_integer,
    default=str(MAX_MEMBERS),
)
SIZE_LIMIT = Property(
    "Max Expanded Bytes",
    "A zip or tar whose members add up to more than this goes to failure.",
    positive_integer,
    default=str(MAX_EXPANDED),
)
LIMITS = (MEMBER_LIMIT, SIZE_LIMIT)


def members_within_limits(flowfile: FlowFile, settings: Settings) -> Iterator[FlowFile]:
    return members(flowfile, settings[MEMBER_LIMIT], settings[SIZE_LIMIT])
