"""Tells a job that our processors made from attributes that only name one."""

import functools
import hashlib
import posixpath
from collections.abc import Mapping
from pathlib import Path

from nifi_udf.core.errors import ContentError
from nifi_udf.core.state import jobs_folder
from nifi_udf.kinds.jobs.default_folder import current_path
from nifi_udf.kinds.jobs.folder import JOB_JSON, JobFolder
from nifi_udf.kinds.jobs.job import JOB_OUTPUT, JOB_RUN, Job


def save_proof(job: Job) -> None:
    """Write the job into its folder. Of a URL, also note on this node that it is ours."""
    if _is_url(job.output_folder):
        _note_of(posixpath.dirname(job.output_folder), jobs_folder(create=True)).touch()
    JobFolder(job.output_folder).save(JOB_JSON, {"attributes": job.attributes})


def proven_job(attributes: Mapping[str, str], own_output_folder: str = "") -> Job | None:
    """The job that the attributes name, if any. Raises ContentError unless its folder agrees."""
    if not attributes.get(JOB_OUTPUT):
        return None
    return _proven(Job.named_by(attributes), attributes.get(JOB_RUN), own_output_folder)


@functools.lru_cache(maxsize=64)
def _proven(named: Job, run: str | None, own_output_folder: str) -> Job:
    """`run` is only for the cache, as a job's id can be started again with other settings."""
    path = current_path(named.output_folder)
    named = named._replace(output_folder=path, input_folder=current_path(named.input_folder))
    parent = posixpath.dirname(path)
    # Anyone can put a job.json on a host of their own, so a strange URL is not even read.
    if _is_url(path) and not (
        parent == own_output_folder.rstrip("/") or _note_of(parent, jobs_folder()).exists()
    ):
        cause = "no job was started there from this node, and it is not in Output Folder"
    elif not (job := JobFolder(path).job()):
        cause = f"there is no {JOB_JSON}"
    elif differing := named.attributes.items() - job.attributes.items():
        cause = f"its {JOB_JSON} has another {min(differing)[0]}"
    else:
        return job
    raise ContentError(
        f"{JOB_OUTPUT} names {path[:300]!r}, but {cause}; start the job with PreFlowUDF, or "
        "remove the attributes job.* from a FlowFile that is in none"
    )


def _is_url(path: str) -> bool:
    return "://" in path


def _note_of(url: str, folder: Path) -> Path:
    return folder / f".url-{hashlib.sha256(url.encode()).hexdigest()[:32]}"
