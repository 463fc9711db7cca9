"""The variables that only Instabase's scripts use: records, clients and the token registry."""

import functools
import posixpath
from typing import Any

from nifi_udf.calling.parameters import Argument, Constant
from nifi_udf.compat.instabase.clients import Clients
from nifi_udf.compat.instabase.clients.tokens import TokenFrameworkRegistry
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input
from nifi_udf.kinds.variables import input_folder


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


def input_record(settings: Settings, item: Input, flowfile: FlowFile) -> dict[str, Any]:
    """`flowfile`, which is the input or one of its members, as a record."""
    try:
        content: str | bytes = RecordText(flowfile.content)
    except UnicodeDecodeError:
        content = flowfile.content
    folder = flowfile.attributes.get("absolute.path", input_folder(settings, item))
    return {
        "input_filepath": posixpath.join(folder, flowfile.filename.lstrip("/")),
        "content": content,
        "output_filename": flowfile.filename,
    }


def offered(settings: Settings, processor: str) -> dict[str, Argument]:
    record = functools.partial(input_record, settings)
    variables: dict[str, Argument] = {
        "CLIENTS": Constant(Clients()),
        "TOKEN_FRAMEWORK_REGISTRY": Constant(TokenFrameworkRegistry()),
    }
    if processor in ("MapUDF", "CheckpointUDF"):
        variables["INPUT_RECORD"] = lambda item: record(item, item.flowfile)
    if processor == "ReduceUDF":
        variables["INPUT_RECORDS"] = lambda group: (record(group, each) for each in group.members())
    return variables
