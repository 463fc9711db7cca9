"""Instabase's input variables, made from a FlowFile and the processor's properties."""

import posixpath
import re
import tempfile
from typing import Any

from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Property, Settings
from nifi_udf.core.udf import Input
from nifi_udf.scripts.binding import Source

INPUT_FOLDER = Property(
    "Input Folder",
    "The variable INPUT_FOLDER. By default the attribute absolute.path, as GetFile sets it.",
    str,
    expressions=True,
)
OUTPUT_FOLDER = Property(
    "Output Folder",
    "The variable ROOT_OUTPUT_FOLDER, with STEP_FOLDER inside it. By default a folder in the "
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


def record_variable(settings: Settings) -> dict[str, Source]:
    def record(item: Input) -> dict[str, Any]:
        return input_record(item.flowfile, settings.text(INPUT_FOLDER.name, item.evaluated))

    return {"INPUT_RECORD": record}


def job_variables(settings: Settings) -> dict[str, Source]:
    step = re.sub(r"[^\w-]+", "_", settings.processor_name)

    def input_folder(item: Input) -> str:
        configured = settings.text(INPUT_FOLDER.name, item.evaluated)
        return configured or item.flowfile.attributes.get("absolute.path", "")

    def output_folder(item: Input) -> str:
        configured = settings.text(OUTPUT_FOLDER.name, item.evaluated)
        return configured or f"{tempfile.gettempdir()}/nifi-udf-{settings.identifier}"

    return {
        "JOB_ID": lambda item: item.flowfile.attributes.get("job.id", settings.identifier),
        "INPUT_FOLDER": input_folder,
        "ROOT_OUTPUT_FOLDER": output_folder,
        "STEP_FOLDER": lambda item: posixpath.join(output_folder(item), step),
    }
