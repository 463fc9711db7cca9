"""A trigger starts a job, or resumes one."""

import json
from dataclasses import dataclass
from typing import Any, ClassVar

from nifi_udf.calling.properties import MAX_OUTPUTS
from nifi_udf.calling.results import discard
from nifi_udf.core.errors import ContentError, LimitError, PropertyError
from nifi_udf.core.files import Location, absolute
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input, Udf
from nifi_udf.kinds.jobs.folder import JOB, RESULTS, JobFolder, folder_of_job
from nifi_udf.kinds.kind import Kind, choose_and_bind, udf_of
from nifi_udf.kinds.status import JOB_FILE, JOB_TRIGGER, fingerprint
from nifi_udf.kinds.variables import (
    FOLDERS,
    INPUT_FOLDER,
    JOB_CONFIG,
    JOB_ID,
    JOB_INPUT,
    JOB_OUTPUT,
    JOB_RESUME,
    JOB_RUN,
    configured_output,
    is_resumed,
    job_binder,
    with_attributes,
)
from nifi_udf.scripts.catalog import Spec
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import CONFIG

MAX_CONFIG = 64_000  # every FlowFile of the job carries it
_FALSE = ("", "false")


@dataclass(frozen=True)
class PreFlowSpec(Spec):
    processor: ClassVar[str] = "PreFlowUDF"


def build(script: Script, settings: Settings) -> Udf:
    hook, _ = choose_and_bind(script, job_binder(settings), PreFlowSpec())

    def start(item: Input) -> Any:
        trigger = item.flowfile
        job_id = trigger.attributes.get(JOB_ID) or trigger.attributes["uuid"]
        path = folder_of_job(configured_output(settings, item), job_id)
        folder, resumed = JobFolder(path), is_resumed(trigger.attributes)
        # Taken for false, a misspelling would start a finished job afresh and clear its results.
        if not resumed and (flag := trigger.attributes.get(JOB_RESUME, "")).lower() not in _FALSE:
            raise ContentError(f"{JOB_RESUME} must be true or false, not {flag[:100]!r}")
        run = {
            JOB_RUN: trigger.attributes["uuid"],
            JOB_TRIGGER: fingerprint(trigger.filename, trigger),
            JOB_FILE: None,  # another job's, if one of its files is the trigger
        }
        run = {name: value for name, value in run.items() if value or name in trigger.attributes}
        if folder.load(RESULTS).get("can_resume", False) != resumed:
            raise ContentError(
                f"The job {job_id!r} is not stopped at a checkpoint, so it can't resume"
                if resumed
                else f"The job {job_id!r} is stopped at a checkpoint; set {JOB_RESUME} to true, "
                f"use another job.id, or delete {path}"
            )
        if resumed:
            folder.refuse_renamed()
            return Output(attributes=folder.load(JOB).get("attributes", {}) | run)
        configured_input = absolute(settings.text(INPUT_FOLDER.name, item.evaluated))
        if configured_input and f"{path}/".startswith(f"{configured_input.rstrip('/')}/"):
            raise PropertyError("Output Folder lies in Input Folder, so a job would read results")
        job = {
            JOB_ID: job_id,
            JOB_INPUT: configured_input or f"{path}/input",
            JOB_OUTPUT: path,
            JOB_CONFIG: _public_config(settings, item),
        }
        if folder.load(JOB):
            folder.clear_results()
        folder.save(JOB, {"attributes": job})
        if not configured_input:
            inbox = Location(job[JOB_INPUT])
            inbox.fs.makedirs(inbox.path, exist_ok=True)
        discard(hook.call(with_attributes(item, job)))
        return Output(attributes=job | run)

    return udf_of(script, hook.function, start)


def _public_config(settings: Settings, item: Input) -> str:
    public = (name for name in settings.dynamic if name not in settings.sensitive)
    config = settings[CONFIG] | {name: settings.text(name, item.evaluated) for name in public}
    if len(text := json.dumps(config)) > MAX_CONFIG:
        raise LimitError(
            f"The job's config is longer than {MAX_CONFIG:,} characters; have the hook write "
            "large data to a file in ROOT_OUTPUT_FOLDER"
        )
    return text


PRE_FLOW = Kind(build, FOLDERS, without=(MAX_OUTPUTS,))
