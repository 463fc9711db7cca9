"""What became of a FlowFile on its way to a merge, as its attributes tell."""

import hashlib
from collections.abc import Mapping

from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import chunks
from nifi_udf.core.udf import FILTERED_MARK

OK, HELD, ERROR, FILTERED = "OK", "HELD", "ERROR", "FILTERED"

REASONS = "checkpoint.reasons"
JOB_FILE = "job.file"
JOB_TRIGGER = "job.trigger"


def status_of(attributes: Mapping[str, str]) -> str:
    if attributes.get(FILTERED_MARK):
        return FILTERED
    if attributes.get("udf.error.type"):
        return ERROR
    return HELD if attributes.get(REASONS) else OK


def fingerprint(name: str, flowfile: FlowFile) -> str:
    digest = hashlib.sha256(name.encode() + b"\0")
    for chunk in chunks(flowfile.open()):
        digest.update(chunk)
    return digest.hexdigest()[:16]


def is_trigger(flowfile: FlowFile) -> bool:
    """Whether it is a job's trigger, unchanged. A mere flag would pass to the job's files."""
    attributes = flowfile.attributes
    return (
        JOB_TRIGGER in attributes
        and JOB_FILE not in attributes
        and attributes[JOB_TRIGGER] == fingerprint(flowfile.filename, flowfile)
    )
