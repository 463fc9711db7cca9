"""The variables that tell a function of its job and folders, and the properties behind them."""

import posixpath
import re
import tempfile
from collections.abc import Mapping
from typing import Any

from nifi_udf.calling.parameters import Argument, Binder
from nifi_udf.core.errors import ContentError
from nifi_udf.core.files import absolute
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Property, Settings
from nifi_udf.core.udf import Input
from nifi_udf.scripts.properties import CONFIG

JOB_ID = "job.id"
JOB_INPUT = "job.input.folder"
JOB_OUTPUT = "job.output.folder"
JOB_CONFIG = "job.config"
JOB_RUN = "job.run"
JOB_RESUME = "job.resume"
JOB_COUNT = "job.count"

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
    "makes a folder in it for each job, which later steps use instead. By default a folder in the "
    "temporary directory.",
    str,
    expressions=True,
)
FOLDERS = (INPUT_FOLDER, OUTPUT_FOLDER)


def is_resumed(attributes: Mapping[str, str]) -> bool:
    return attributes.get(JOB_RESUME, "").strip().lower() == "true"


def input_folder(settings: Settings, item: Input) -> str:
    attributes = item.flowfile.attributes
    return (
        attributes.get(JOB_INPUT)
        or absolute(settings.text(INPUT_FOLDER.name, item.evaluated))
        or attributes.get("absolute.path", "")
    )


def configured_output(settings: Settings, item: Input) -> str:
    configured = absolute(settings.text(OUTPUT_FOLDER.name, item.evaluated))
    return configured or f"{tempfile.gettempdir()}/nifi-udf-{settings.identifier}"


def job_binder(settings: Settings) -> Binder:
    """A Binder that offers the job's variables."""
    step = re.sub(r"[^\w-]+", "_", settings.processor_name)

    def output_folder(item: Input) -> str:
        return item.flowfile.attributes.get(JOB_OUTPUT) or configured_output(settings, item)

    variables: dict[str, Argument] = {
        "JOB_ID": lambda item: item.flowfile.attributes.get(JOB_ID, settings.identifier),
        "INPUT_FOLDER": lambda item: input_folder(settings, item),
        "ROOT_OUTPUT_FOLDER": output_folder,
        "STEP_FOLDER": lambda item: posixpath.join(output_folder(item), step),
    }
    return Binder(settings, variables, inherited_config=_job_config)


def with_attributes(item: Input, attributes: Mapping[str, str]) -> Input:
    flowfile = item.flowfile
    merged = {**flowfile.attributes, **attributes}
    return Input(FlowFile(flowfile.stored, merged, flowfile.character_set), item.evaluated)


def _job_config(item: Input) -> dict[str, Any]:
    try:
        return CONFIG.parse(item.flowfile.attributes.get(JOB_CONFIG, ""))
    except ValueError as error:
        raise ContentError(f"The attribute {JOB_CONFIG} {error}") from None
