"""PreFlowUDF: a trigger starts a job, or resumes one."""

import json
from collections.abc import Mapping

from nifi_udf.calling.properties import MAX_OUTPUTS
from nifi_udf.calling.results import discard
from nifi_udf.calling.survey import note_takes_any
from nifi_udf.core.errors import ContentError, LimitError, PropertyError
from nifi_udf.core.files import Location
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input, Udf
from nifi_udf.kinds.jobs.folder import RESULTS, JobFolder, folder_of_job
from nifi_udf.kinds.jobs.job import (
    JOB_ATTRIBUTES,
    JOB_FILE,
    JOB_ID,
    JOB_RESUME,
    JOB_RUN,
    JOB_TRIGGER,
    HookInput,
    Job,
    fingerprint,
    is_resumed,
)
from nifi_udf.kinds.jobs.proof import save_proof
from nifi_udf.kinds.kind import Kind, udf_of
from nifi_udf.kinds.variables import FOLDERS, INPUT_FOLDER, bind_hook, configured, own_output_folder
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import CONFIG

MAX_CONFIG = 64_000  # every FlowFile of the job carries it


def build(script: Script, settings: Settings) -> Udf:
    hook = bind_hook(script, settings, "PreFlowUDF")
    note_takes_any()  # for the job's config

    def on_trigger(item: Input) -> Output:
        trigger = item.flowfile
        job_id = trigger.attributes.get(JOB_ID) or trigger.attributes["uuid"]
        job = Job(job_id, folder_of_job(own_output_folder(settings, item), job_id))
        folder = JobFolder(job.output_folder)
        _check_resume_flag(trigger.attributes, job, folder)
        if is_resumed(trigger.attributes):
            folder.refuse_renamed()
            job = folder.job() or job
        else:
            job = job._replace(config=_public_config(settings, item))
            job = job._replace(input_folder=_prepared_input_folder(settings, item, job))
            discard(hook.call(HookInput.of(item, job)))
            if folder.job():  # only now, as the hook may refuse to run a finished job again
                folder.clear_results()
        save_proof(job)
        of_another_job = dict.fromkeys(trigger.attributes.keys() & {*JOB_ATTRIBUTES, JOB_FILE})
        run = {
            JOB_RUN: trigger.attributes["uuid"],
            JOB_TRIGGER: fingerprint(trigger.filename, trigger),
        }
        return Output(attributes=of_another_job | job.attributes | run)

    return udf_of(script, hook.function, on_trigger)


def _check_resume_flag(attributes: Mapping[str, str], job: Job, folder: JobFolder) -> None:
    """Raise unless job.resume is true for a job that is stopped at a checkpoint, and only then."""
    flag, resumed = attributes.get(JOB_RESUME, ""), is_resumed(attributes)
    # Taken for false, a misspelling would start a finished job afresh and clear its results.
    if not resumed and flag.lower() not in ("", "false"):
        raise ContentError(f"{JOB_RESUME} must be true or false, not {flag[:100]!r}")
    if folder.load(RESULTS).get("can_resume", False) != resumed:
        raise ContentError(
            f"The job {job.id!r} is not stopped at a checkpoint, so it can't resume"
            if resumed
            else f"The job {job.id!r} is stopped at a checkpoint; set {JOB_RESUME} to true, "
            f"use another job.id, or delete {job.output_folder}"
        )


def _prepared_input_folder(settings: Settings, item: Input, job: Job) -> str:
    """Make the job's folder. Gives Input Folder, or else a new one in it for the hook to fill."""
    path = configured(INPUT_FOLDER, settings, item)
    if path and f"{job.output_folder}/".startswith(f"{path.rstrip('/')}/"):
        raise PropertyError("Output Folder lies in Input Folder, so a job would read results")
    new = Location(job.output_folder if path else f"{job.output_folder}/input")
    new.fs.makedirs(new.path, exist_ok=True)
    return path or f"{job.output_folder}/input"


def _public_config(settings: Settings, item: Input) -> str:
    """Config and the dynamic properties, less the sensitive ones, as JSON."""
    public = (name for name in settings.dynamic if name not in settings.sensitive)
    config = settings[CONFIG] | {name: settings.text(name, item.evaluated) for name in public}
    if len(text := json.dumps(config)) > MAX_CONFIG:
        raise LimitError(
            f"The job's config is longer than {MAX_CONFIG:,} characters; have the hook write "
            "large data to a file in ROOT_OUTPUT_FOLDER"
        )
    return text


PRE_FLOW = Kind(build, FOLDERS, without=(MAX_OUTPUTS,))
