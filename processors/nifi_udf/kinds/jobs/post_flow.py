"""PostFlowUDF: writes a job's results, and calls the hook that delivers them."""

import json
import posixpath
import threading
from collections.abc import Iterable, Iterator

from nifi_udf.calling.properties import MAX_OUTPUTS
from nifi_udf.calling.results import discard
from nifi_udf.core.errors import ContentError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.status import ERROR, HELD, OK, REASONS
from nifi_udf.core.udf import Input, Udf
from nifi_udf.kinds.jobs.folder import RESULTS, JobFolder, Json, folder_of_job
from nifi_udf.kinds.jobs.job import (
    JOB_ATTRIBUTES,
    JOB_COUNT,
    JOB_FILE,
    JOB_ID,
    JOB_OUTPUT,
    JOB_RESUME,
    JOB_RUN,
    HookInput,
    Job,
    is_resumed,
    is_trigger,
)
from nifi_udf.kinds.jobs.proof import proven_job, save_proof
from nifi_udf.kinds.kind import Kind, udf_of
from nifi_udf.kinds.merged import LIMITS, TRIGGER, Members
from nifi_udf.kinds.variables import (
    FOLDERS,
    OUTPUT_FOLDER,
    bind_hook,
    configured,
    own_output_folder,
)
from nifi_udf.scripts.loading import Script

_OF_THE_RUN = (*JOB_ATTRIBUTES, JOB_RUN, JOB_COUNT, JOB_RESUME)
_NOT_KEPT_WHEN_HELD = ("uuid", "job.", "fragment.", "segment.", "merge.", "batch.output.", "udf.")

_Member = tuple[FlowFile, str]  # with its status


def build(script: Script, settings: Settings) -> Udf:
    hook = bind_hook(script, settings, "PostFlowUDF")
    updating = threading.Lock()

    def finish(item: Input) -> Output:
        run = _run_attributes(item.flowfile, _members(item, settings))
        job = proven_job(run, configured(OUTPUT_FOLDER, settings, item))
        with updating:
            job = job or _job_in_own_folder(run[JOB_ID], settings, item)
            content, can_resume = _update_results(job, _members(item, settings), is_resumed(run))
        discard(hook.call(HookInput.of(item, job)))
        unproven = dict.fromkeys(run.keys() & JOB_ATTRIBUTES)
        own = {"job.can_resume": can_resume, "mime.type": "application/json"}
        return Output(content, run | unproven | job.attributes | own, filename=RESULTS)

    return udf_of(script, hook.function, finish)


def _members(item: Input, settings: Settings) -> Iterator[_Member]:
    return Members(item.flowfile, settings).with_status() if item.flowfile.size else iter(())


def _run_attributes(merged: FlowFile, members: Iterable[_Member]) -> dict[str, str]:
    """The attributes of the run. Raises unless the members are all of one run's results."""
    run = {name: value for name in _OF_THE_RUN if (value := merged.attributes.get(name))}
    count = 0
    for member, _ in members:
        count += 1
        for name in _OF_THE_RUN:
            value = member.attributes.get(name)
            if value and run.setdefault(name, value) != value and name in (JOB_ID, JOB_OUTPUT):
                raise ContentError(
                    f"The members are of several jobs ({run[name]!r} and {value!r}); "
                    "merge them by Defragment after job_results"
                )
    if count < int(run.get(JOB_COUNT, 0)):
        raise ContentError(
            f"Only {count} of the job's {run[JOB_COUNT]} FlowFiles are here; "
            "set MergeContent's Merge Strategy to Defragment"
        )
    return run if JOB_OUTPUT in run else {JOB_ID: merged.attributes["uuid"]} | run


def _job_in_own_folder(job_id: str, settings: Settings, item: Input) -> Job:
    """The job of results that passed no PreFlowUDF."""
    path = folder_of_job(own_output_folder(settings, item), job_id)
    folder = JobFolder(path)
    folder.load(RESULTS)  # refuses another release's folder before anything is written to it
    if not (job := folder.job()):
        save_proof(job := Job(job_id, path))
    return job


def _update_results(job: Job, members: Iterable[_Member], resumed: bool) -> tuple[bytes, bool]:
    """Add a run's records to the earlier runs'. Gives the results, and whether any is held."""
    folder = JobFolder(job.output_folder)
    earlier = folder.records()
    arrived = [_record(folder, member, status) for member, status in members if status != TRIGGER]
    sources = {source for source, _ in arrived}
    paths = {record["ibocr_full_path"] for _, record in arrived}
    # A resumed run takes every held record along, unless it failed before it could read them.
    took_held = resumed and "" not in sources

    def is_superseded(source: str, record: Json) -> bool:
        if record["status"] == OK:
            return record["ibocr_full_path"] in paths
        return source in sources or (took_held and (record["status"] == HELD or not source))

    results: dict[str, Json] = {}
    for source, record in [*(each for each in earlier if not is_superseded(*each)), *arrived]:
        results.setdefault(source, {"records": []})["records"].append(record)
    records = [record for each in results.values() for record in each["records"]]
    can_resume = any(record["status"] == HELD for record in records)
    fields = {"job_id": job.id, "can_resume": can_resume, "results": results}
    content = folder.save(RESULTS, fields)
    current = {folder.file_of(record).name for record in records} if earlier else set()
    for _, record in earlier:
        if (file := folder.file_of(record)).name not in current and file.exists():
            file.remove()
    return content, can_resume


def _record(folder: JobFolder, member: FlowFile, status: str) -> tuple[str, Json]:
    """Store a member. Gives the file that it came from, or "" for the trigger, and its record."""
    attributes = member.attributes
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
            name: value
            for name, value in attributes.items()
            if not name.startswith(_NOT_KEPT_WHEN_HELD)
        }
    return source, record


POST_FLOW = Kind(build, (*FOLDERS, *LIMITS), without=(MAX_OUTPUTS,))
