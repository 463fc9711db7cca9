"""Map functions that bring a job's files into its process group, and count them out again."""

import itertools
import posixpath
import random
from collections.abc import Iterator

from nifi_udf.core.errors import ContentError
from nifi_udf.core.files import Location
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.status import HELD, STATUS_ATTRIBUTES
from nifi_udf.kinds.jobs.folder import JobFolder
from nifi_udf.kinds.jobs.job import JOB_COUNT, JOB_FILE, JOB_INPUT, JOB_OUTPUT, JOB_RUN, is_resumed
from nifi_udf.kinds.jobs.proof import proven_job
from nifi_udf.kinds.map import map_udf

RELEASED = "released"

# MergeContent wants a whole's indices to differ and to fit a Java int, but they may have gaps.
# The random start keeps processes apart, as when one restarts in the middle of a job.
_INDEX_RANGE = 1 << 31
_INDICES = itertools.count(random.SystemRandom().randrange(_INDEX_RANGE))


@map_udf(relationships=[RELEASED])
def job_files(trigger: FlowFile) -> Iterator[Output]:
    """The files in a job's input folder or, when it resumes, its held records on `released`."""
    if not (job := proven_job(trigger.attributes)):
        raise _not_in_a_job(JOB_OUTPUT)
    if is_resumed(trigger.attributes):
        results = JobFolder(job.output_folder)
        for source, record in results.records():
            if record["status"] == HELD and (file := results.file_of(record)).exists():
                attributes = record["attributes"] | {JOB_FILE: source}
                yield Output(file.open(), attributes, relationship=RELEASED)
        return
    if not job.input_folder:
        raise _not_in_a_job(JOB_INPUT)
    folder = Location(job.input_folder)
    for name in folder.walk():
        file = folder / name
        parent, filename = posixpath.split(name)
        attributes = {
            JOB_FILE: name,
            "path": f"{parent or '.'}/",
            "absolute.path": file.name.removesuffix(filename),
        }
        stale = trigger.attributes.keys() & {"mime.type", "record.count"}
        yield Output(file.open(), attributes | dict.fromkeys(stale), filename=filename)


@map_udf
def job_results(flowfile: FlowFile) -> Output:
    """Makes all that a process group released together into the fragments of one whole."""
    attributes = flowfile.attributes
    ports = [name for name in attributes if name.startswith("batch.output.") and attributes[name]]
    if not ports:
        raise ContentError(
            "There is no attribute batch.output.*; job_results must follow a process group with "
            "Single FlowFile Per Node and Batch Output"
        )
    if not attributes.get(JOB_RUN):
        raise _not_in_a_job(JOB_RUN)
    count = sum(int(attributes[name]) for name in ports)
    fragment = {
        "fragment.identifier": attributes[JOB_RUN],
        "fragment.index": next(_INDICES) % _INDEX_RANGE,
        "fragment.count": count,
        JOB_COUNT: count,
    }
    # A processor drops an earlier one's status, unless the function sets it again.
    status = {name: attributes[name] for name in STATUS_ATTRIBUTES if name in attributes}
    return Output(attributes=fragment | status | dict.fromkeys(ports, ""))


def _not_in_a_job(missing: str) -> ContentError:
    return ContentError(f"There is no attribute {missing}; start the job with PreFlowUDF")
