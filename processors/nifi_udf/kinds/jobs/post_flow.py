"""Writes a job's results, and calls the hook that delivers them."""

import json
import posixpath
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from nifi_udf.calling.properties import MAX_OUTPUTS
from nifi_udf.calling.results import discard
from nifi_udf.core.errors import ContentError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input, Udf
from nifi_udf.kinds.jobs.folder import RESULTS, JobFolder, Json, folder_of_job
from nifi_udf.kinds.kind import Kind, choose_and_bind, udf_of
from nifi_udf.kinds.merged import LIMITS, members_within_limits
from nifi_udf.kinds.status import ERROR, HELD, JOB_FILE, OK, REASONS, is_trigger, status_of
from nifi_udf.kinds.variables import (
    FOLDERS,
    JOB_CONFIG,
    JOB_COUNT,
    JOB_ID,
    JOB_INPUT,
    JOB_OUTPUT,
    JOB_RESUME,
    configured_output,
    is_resumed,
    job_binder,
    with_attributes,
)
from nifi_udf.scripts.catalog import Spec
from nifi_udf.scripts.loading import Script

_OF_THE_JOB = (JOB_ID, JOB_INPUT, JOB_OUTPUT, JOB_CONFIG, JOB_COUNT, JOB_RESUME)
_OF_THE_RUN = ("uuid", "job.", "fragment.", "segment.", "merge.", "batch.output.", "udf.")


@dataclass(frozen=True)
class PostFlowSpec(Spec):
    processor: ClassVar[str] = "PostFlowUDF"


def build(script: Script, settings: Settings) -> Udf:
    hook, _ = choose_and_bind(script, job_binder(settings), PostFlowSpec())
    updating = threading.Lock()

    def finish(item: Input) -> Any:
        def members() -> Iterable[FlowFile]:
            return members_within_limits(item.flowfile, settings) if item.flowfile.size else ()

        job = _job_of(item.flowfile, members)
        own_folder = folder_of_job(configured_output(settings, item), job[JOB_ID])
        folder = JobFolder(job.setdefault(JOB_OUTPUT, own_folder))
        with updating:
            content, can_resume = _update_results(folder, job, members())
        attributes = job | {"job.can_resume": can_resume, "mime.type": "application/json"}
        discard(hook.call(with_attributes(item, job)))
        return Output(content, attributes, filename=RESULTS)

    return udf_of(script, hook.function, finish)


def _job_of(merged: FlowFile, members: Callable[[], Iterable[FlowFile]]) -> dict[str, str]:
    """The job's attributes, once the input is known to be sound, whole and of one job."""
    job = {name: value for name in _OF_THE_JOB if (value := merged.attributes.get(name))}
    count = 0
    for member in members():
        count += 1
        for name in _OF_THE_JOB:
            value = member.attributes.get(name)
            if value and job.setdefault(name, value) != value and name in (JOB_ID, JOB_OUTPUT):
                raise ContentError(
                    f"The members are of several jobs ({job[name]!r} and {value!r}); "
                    "merge them by Defragment after job_results"
                )
    if count < int(job.get(JOB_COUNT, 0)):
        raise ContentError(
            f"Only {count} of the job's {job[JOB_COUNT]} FlowFiles are here; "
            "set MergeContent's Merge Strategy to Defragment"
        )
    return {JOB_ID: merged.attributes["uuid"]} | job


def _update_results(
    folder: JobFolder, job: dict[str, str], members: Iterable[FlowFile]
) -> tuple[bytes, bool]:
    """Add one run's records to those of the job's earlier runs."""
    earlier = folder.records()
    arrived = [
        _record(folder, member)
        for member in members
        if not is_trigger(member) or status_of(member.attributes) == ERROR
    ]
    sources = {source for source, _ in arrived}
    paths = {record["ibocr_full_path"] for _, record in arrived}
    # A resumed run takes every held record along, unless it failed before it could read them.
    took_held = is_resumed(job) and "" not in sources

    def is_superseded(source: str, record: Json) -> bool:
        if record["status"] == OK:
            return record["ibocr_full_path"] in paths
        return source in sources or (took_held and (record["status"] == HELD or not source))

    results: dict[str, Json] = {}
    for source, record in [*(each for each in earlier if not is_superseded(*each)), *arrived]:
        results.setdefault(source, {"records": []})["records"].append(record)
    records = [record for each in results.values() for record in each["records"]]
    can_resume = any(record["status"] == HELD for record in records)
    fields = {"job_id": job[JOB_ID], "can_resume": can_resume, "results": results}
    content = folder.save(RESULTS, fields)
    current = {folder.file_of(record).name for record in records} if earlier else set()
    for _, record in earlier:
        if (file := folder.file_of(record)).name not in current and file.exists():
            file.remove()
    return content, can_resume


def _record(folder: JobFolder, member: FlowFile) -> tuple[str, Json]:
    """A member's entry in the results, under its source: "" stands for the job as a whole."""
    attributes, status = member.attributes, status_of(member.attributes)
    path = posixpath.normpath(f"./{attributes.get('path', '')}/{member.filename}")
    source = "" if is_trigger(member) else attributes.get(JOB_FILE) or path
    record: Json = {
        "status": status,
        "filename": member.filename,
        "ibocr_full_path": folder.store(source, member, status).name,
    }
    if status == ERROR:
        parts = ("type", "message", "location")
        record["error"] = {part: attributes.get(f"udf.error.{part}") for part in parts}
    if status == HELD:
        record["reasons"] = json.loads(attributes[REASONS])
        record["attributes"] = {
            name: value for name, value in attributes.items() if not name.startswith(_OF_THE_RUN)
        }
    return source, record


POST_FLOW = Kind(build, (*FOLDERS, *LIMITS), without=(MAX_OUTPUTS,))
