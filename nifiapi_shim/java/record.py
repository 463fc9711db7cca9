"""One version of a FlowFile, and NiFi's rules for attributes."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple
from uuid import uuid4

from nifiapi_shim.java.content import EMPTY, Content
from nifiapi_shim.java.errors import CLASS_CAST, ILLEGAL_ARGUMENT, JavaError
from nifiapi_shim.results import FlowFile

REQUIRED_ATTRIBUTES = frozenset({"uuid", "filename", "path"})
BLANK = "".join(map(chr, range(0x21)))  # what Java's trim() removes

_ids = itertools.count(1)


class Record(NamedTuple):
    """Never changed: each change makes a new version with the same id."""

    id: int
    attributes: dict[str, str]
    content: Content
    queued: int = 0  # when it entered the input queue, in milliseconds

    @property
    def size(self) -> int:
        return self.content.size

    @property
    def uuid(self) -> str:
        return self.attributes["uuid"]

    def as_result(self) -> FlowFile:
        return FlowFile(self.content.data, dict(self.attributes), owner=self.content)

    def __str__(self) -> str:
        return f"FlowFile[id={self.uuid}, filename={self.attributes['filename']}, size={self.size}]"


def new_record(attributes: Mapping[str, str], content: Content = EMPTY) -> Record:
    uuid = str(uuid4())
    return Record(next(_ids), {"filename": uuid, "path": "./", **attributes, "uuid": uuid}, content)


def settable(attributes: Mapping[Any, Any]) -> dict[str, str]:
    """The entries that NiFi would put. It skips `uuid` and null values, and rejects the unfit."""
    accepted = {}
    for key, value in attributes.items():
        if key is None:
            raise JavaError(ILLEGAL_ARGUMENT, "Invalid attribute key: null")
        if not isinstance(key, str) or not (value is None or isinstance(value, str)):
            entry = f"{key!r} with its {type(value).__name__} value"
            raise JavaError(CLASS_CAST, f"attribute {entry} cannot be cast to java.lang.String")
        if not key.strip(BLANK):
            raise JavaError(ILLEGAL_ARGUMENT, "Invalid attribute key: <Empty String>")
        if value is not None and key != "uuid":
            accepted[key] = value
    return accepted
