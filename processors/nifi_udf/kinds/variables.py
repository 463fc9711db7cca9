"""Instabase's input variables, made from a FlowFile and the processor's properties."""

import functools
import posixpath
import re
import tempfile
from collections.abc import Mapping
from typing import Any

from nifi_udf.calling.parameters import Argument, Binder
from nifi_udf.compat.instabase.clients import Clients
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


class RecordText(str):
    """A record's text. Instabase documents it as a string, but scripts also `decode()` it."""

    _raw: bytes

    def __new__(cls, raw: bytes) -> "RecordText":
        text = super().__new__(cls, raw, "utf-8-sig")
        text._raw = raw
        return text

    def decode(self, encoding: str = "utf-8-sig", errors: str = "strict") -> str:
        return (
            str(self)
            if encoding.lower() in ("utf-8", "utf8")
            else self._raw.decode(encoding, errors)
        )

    def __bytes__(self) -> bytes:
        return self._raw

    def __reduce__(self) -> tuple[Any, ...]:
        return RecordText, (self._raw,)


def input_record(flowfile: FlowFile, folder: str) -> dict[str, Any]:
    try:
        content: str | bytes = RecordText(flowfile.content)
    except UnicodeDecodeError:
        content = flowfile.content
    folder = flowfile.attributes.get("absolute.path", folder)
    return {
        "input_filepath": posixpath.join(folder, flowfile.filename.lstrip("/")),
        "content": content,
        "output_filename": flowfile.filename,
    }


def record_variable(settings: Settings) -> dict[str, Argument]:
    return {"INPUT_RECORD": lambda item: input_record(item.flowfile, input_folder(settings, item))}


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


def flow_binder(settings: Settings, own: Mapping[str, Argument]) -> Binder:
    """Binds a kind's `own` variables, and those that every flow UDF has."""
    step = re.sub(r"[^\w-]+", "_", settings.processor_name)
    clients = Clients()

    def output_folder(item: Input) -> str:
        return item.flowfile.attributes.get(JOB_OUTPUT) or configured_output(settings, item)

    @functools.cache
    def registry() -> object:
        from nifi_udf.compat.instabase.clients.tokens import TokenFrameworkRegistry

        return TokenFrameworkRegistry()

    shared: dict[str, Argument] = {
        "JOB_ID": lambda item: item.flowfile.attributes.get(JOB_ID, settings.identifier),
        "INPUT_FOLDER": lambda item: input_folder(settings, item),
        "ROOT_OUTPUT_FOLDER": output_folder,
        "STEP_FOLDER": lambda item: posixpath.join(output_folder(item), step),
        "CLIENTS": lambda item: clients,
        "TOKEN_FRAMEWORK_REGISTRY": lambda item: registry(),
    }
    return Binder(settings, {**own, **shared}, inherited_config=_job_config)


def _job_config(item: Input) -> dict[str, Any]:
    try:
        return CONFIG.parse(item.flowfile.attributes.get(JOB_CONFIG, ""))
    except ValueError as error:
        raise ContentError(f"The attribute {JOB_CONFIG} {error}") from None
