"""The folder that `nifi-udf pull` writes: `pulled.json`, `script.py` and `flowfiles/`."""

import json
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from nifi_udf.core.errors import ScriptError, explain

FORMAT = 1
MANIFEST = "pulled.json"
SCRIPT_COPY = "script.py"
FLOWFILES = "flowfiles"


class Service(BaseModel):
    type: str
    properties: dict[str, str] | None = None  # only a record reader's or writer's


class Saved(BaseModel):
    """One FlowFile."""

    file: str = Field(pattern=r"^[^/\\]+$")  # in FLOWFILES
    attributes: dict[str, str]


class Pulled(BaseModel):
    """What MANIFEST holds. A property is left out if it is unset or has its default."""

    format: int = FORMAT
    url: str
    processor: str
    version: str
    relationship: str
    properties: dict[str, str] = {}  # without Script, which is SCRIPT_COPY
    secrets: list[str] = []  # the names of the sensitive properties that are set
    parameters: dict[str, str] = {}
    services: dict[str, Service] = {}
    flowfiles: list[Saved] = []

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_text(self.model_dump_json(indent=2) + "\n", "utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Pulled":
        if not (file := folder / MANIFEST).is_file():
            raise ScriptError(f"{folder} has no {MANIFEST}; name a folder from `nifi-udf pull`")
        try:
            found = json.loads(file.read_bytes())
            if isinstance(found, dict) and found.get("format") != FORMAT:
                raise ScriptError(
                    f"{file} has format {found.get('format')}, and this nifi-udf reads format "
                    f"{FORMAT}; upgrade nifi-udf, or pull again"
                )
            return cls.model_validate(found)
        except ValueError as error:
            cause = explain(error) if isinstance(error, ValidationError) else error
            raise ScriptError(f"{file} is damaged ({cause}); mend it, or pull again") from None
