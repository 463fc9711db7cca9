"""What the kinds of processor, and their results, have in common."""

from collections.abc import Mapping
from typing import Any

from nifiapi.__jvm__ import JvmHolder, _hash_map
from nifiapi.properties import ProcessContext


class Processor:
    # NiFi sets both after the constructor has run.
    identifier: Any = None
    logger: Any = None

    def __init__(self) -> None:
        self.arrayList = JvmHolder.jvm.java.util.ArrayList

    def setContext(self, context: Any) -> None:
        self.process_context = ProcessContext(context)


class FlowFileResult:
    def __init__(
        self,
        relationship: str,
        attributes: Mapping[str, str] | None = None,
        contents: bytes | str | None = None,
    ) -> None:
        self.relationship = relationship
        self.attributes = attributes
        self.contents = contents.encode() if isinstance(contents, str) else contents

    def getRelationship(self) -> str:
        return self.relationship

    def getAttributes(self) -> Any:
        return None if self.attributes is None else _hash_map(self.attributes)

    def getContents(self) -> bytes | None:
        return self.contents
