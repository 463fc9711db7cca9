"""What a run gives back, the same from the shim and from a real NiFi."""

import io
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple


class InvalidProcessor(Exception):
    """NiFi would refuse to start the processor."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = list(problems)


@dataclass
class FlowFile:
    """A FlowFile in a queue. Large content stays in a file, which `owner` keeps alive."""

    data: bytes | Path
    attributes: dict[str, str]
    owner: object = field(default=None, repr=False, compare=False)

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else self.data.open("rb")

    @property
    def size(self) -> int:
        return len(self.data) if isinstance(self.data, bytes) else self.data.stat().st_size

    @property
    def content(self) -> bytes:
        return self.data if isinstance(self.data, bytes) else self.data.read_bytes()

    @property
    def text(self) -> str:
        return self.content.decode()

    def json(self) -> Any:
        return json.loads(self.content)


class LogRecord(NamedTuple):
    level: str  # TRACE, DEBUG, INFO, WARN or ERROR
    message: str


class ProvenanceEvent(NamedTuple):
    type: str  # such as FORK or CLONE
    uuid: str
    children: tuple[str, ...] = ()


@dataclass
class Result:
    """`result["success"]` lists the FlowFiles that went there; an unused relationship gives []."""

    transferred: Mapping[str, list[FlowFile]]
    queued: list[FlowFile] = field(default_factory=list)
    logs: list[LogRecord] = field(default_factory=list, repr=False)
    bulletins: list[LogRecord] = field(default_factory=list)
    read_provenance: Callable[[], list[ProvenanceEvent]] = field(default=list, repr=False)

    def __getitem__(self, relationship: str) -> list[FlowFile]:
        return self.transferred.get(relationship, [])

    @property
    def counts(self) -> dict[str, int]:
        """The number of FlowFiles on each relationship that got any."""
        return {name: len(flowfiles) for name, flowfiles in self.transferred.items() if flowfiles}

    @cached_property
    def provenance(self) -> list[ProvenanceEvent]:
        return self.read_provenance()
