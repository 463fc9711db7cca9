"""What the last function made of a FlowFile, as its attributes tell."""

from collections.abc import Mapping

from nifi_udf.core.errors import ERROR_ATTRIBUTES
from nifi_udf.core.udf import FILTERED_MARK

OK, HELD, ERROR, FILTERED = "OK", "HELD", "ERROR", "FILTERED"

REASONS, CHECKPOINT_NAME = HELD_ATTRIBUTES = "checkpoint.reasons", "checkpoint.name"
STATUS_ATTRIBUTES = (*ERROR_ATTRIBUTES, FILTERED_MARK, *HELD_ATTRIBUTES)


def status_of(attributes: Mapping[str, str]) -> str:
    """An empty attribute counts as removed, since the Portable transport can only empty one."""
    if attributes.get(FILTERED_MARK):
        return FILTERED
    if attributes.get(ERROR_ATTRIBUTES[0]):
        return ERROR
    return HELD if attributes.get(REASONS) else OK
