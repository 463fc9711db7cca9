"""The variables that tell a function of its job and folders, and the properties behind them."""

import posixpath
import re
from typing import Any

from nifi_udf.calling.parameters import Argument, Binder, Subject
from nifi_udf.core.files import absolute
from nifi_udf.core.settings import Property, Settings
from nifi_udf.core.udf import Input
from nifi_udf.kinds.jobs.default_folder import default_folder
from nifi_udf.kinds.jobs.job import JOB_ID, JOB_OUTPUT, HookInput, Job
from nifi_udf.kinds.jobs.proof import proven_job
from nifi_udf.kinds.kind import BoundFunction, choose_and_bind
from nifi_udf.scripts.catalog import Spec
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import CONFIG

INPUT_FOLDER = Property(
    "Input Folder",
    "The variable INPUT_FOLDER: a path or a URL. After PreFlowUDF, the job's own folder counts "
    "instead. By default the attribute absolute.path, as GetFile sets it.",
    str,
    expressions=True,
)
OUTPUT_FOLDER = Property(
    "Output Folder",
    "The variable ROOT_OUTPUT_FOLDER, with STEP_FOLDER inside it: a path or a URL. PreFlowUDF "
    "makes a folder in it for each job, which later steps use instead. By default a folder in "
    "NiFi's state directory.",
    str,
    expressions=True,
)
FOLDERS = (INPUT_FOLDER, OUTPUT_FOLDER)


def configured(folder: Property[str], settings: Settings, item: Input) -> str:
    """A folder property's value for one input, as an absolute path or a URL; empty if unset."""
    return absolute(settings.text(folder.name, item.evaluated))


def own_output_folder(settings: Settings, item: Input) -> str:
    """The processor's Output Folder, or its default, whatever job the input is in."""
    return configured(OUTPUT_FOLDER, settings, item) or default_folder(settings.identifier)


def input_folder(settings: Settings, item: Input) -> str:
    job = _job_of(settings, item)
    return (
        (job and job.input_folder)
        or configured(INPUT_FOLDER, settings, item)
        or item.flowfile.attributes.get("absolute.path", "")
    )


def job_binder(script: Script, settings: Settings) -> Binder:
    """A Binder that offers the job's variables."""
    step = re.sub(r"[^\w-]+", "_", settings.processor_name)

    def output_folder(item: Input) -> str:
        job = _job_of(settings, item)
        return job.output_folder if job else own_output_folder(settings, item)

    def config(item: Input) -> dict[str, Any]:
        job = _job_of(settings, item)
        return CONFIG.parse(job.config) if job else {}

    variables: dict[str, Argument] = {
        "JOB_ID": lambda item: item.flowfile.attributes.get(JOB_ID, settings.identifier),
        "INPUT_FOLDER": lambda item: input_folder(settings, item),
        "ROOT_OUTPUT_FOLDER": output_folder,
        "STEP_FOLDER": lambda item: posixpath.join(output_folder(item), step),
    }
    return Binder(script, settings, variables, inherited_config=config)


def bind_hook(
    script: Script, settings: Settings, processor: str, subject: Subject | None = None
) -> BoundFunction:
    """Choose and bind the function of one of a job's processors."""
    spec = Spec.without_decorator(processor)
    return choose_and_bind(script, job_binder(script, settings), spec, subject)[0]


def _job_of(settings: Settings, item: Input) -> Job | None:
    if isinstance(item, HookInput):
        return item.job
    if JOB_OUTPUT not in (attributes := item.flowfile.attributes):
        return None
    return proven_job(attributes, configured(OUTPUT_FOLDER, settings, item))
