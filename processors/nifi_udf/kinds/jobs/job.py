"""A job, and the attributes that its FlowFiles carry."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import chunks
from nifi_udf.core.udf import Input

JOB_ID = "job.id"
JOB_OUTPUT = "job.output.folder"
JOB_INPUT = "job.input.folder"
JOB_CONFIG = "job.config"
JOB_ATTRIBUTES = JOB_ID, JOB_OUTPUT, JOB_INPUT, JOB_CONFIG  # in the order of Job's fields

JOB_RUN = "job.run"
JOB_RESUME = "job.resume"
JOB_COUNT = "job.count"
JOB_FILE = "job.file"
JOB_TRIGGER = "job.trigger"


class Job(NamedTuple):
    """What PreFlowUDF starts. It has one run, and another each time that it resumes."""

    id: str
    output_folder: str
    input_folder: str = ""
    config: str = ""  # a JSON object

    @classmethod
    def named_by(cls, attributes: Mapping[str, str]) -> "Job":
        """Take the attributes at their word. `proven_job` doesn't."""
        return cls(*(attributes.get(name, "") for name in JOB_ATTRIBUTES))

    @property
    def attributes(self) -> dict[str, str]:
        return {name: value for name, value in zip(JOB_ATTRIBUTES, self, strict=True) if value}


@dataclass(slots=True, kw_only=True)
class HookInput(Input):
    """The input of a pre-flow or post-flow hook, whose processor knows the job already."""

    job: Job

    @classmethod
    def of(cls, item: Input, job: Job) -> "HookInput":
        given = item.flowfile
        attributes = {**given.attributes, **job.attributes}
        return cls(FlowFile(given.stored, attributes, given.character_set), item.evaluated, job=job)


def is_resumed(attributes: Mapping[str, str]) -> bool:
    return attributes.get(JOB_RESUME, "").strip().lower() == "true"


def fingerprint(name: str, flowfile: FlowFile) -> str:
    """A short hash of the name and the content."""
    digest = hashlib.sha256(name.encode() + b"\0")
    for chunk in chunks(flowfile.open()):
        digest.update(chunk)
    return digest.hexdigest()[:16]


def is_trigger(flowfile: FlowFile) -> bool:
    """Whether it is a job's trigger, unchanged. A mere flag would pass to the job's files."""
    attributes = flowfile.attributes
    return (
        JOB_TRIGGER in attributes
        and not attributes.get(JOB_FILE)
        and attributes[JOB_TRIGGER] == fingerprint(flowfile.filename, flowfile)
    )
