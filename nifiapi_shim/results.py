"""What a run gives back, the same from the shim and from a real NiFi."""

import io
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

REPORTED = 10  # FlowFiles per relationship, and bulletins
PREVIEW_BYTES = 120

# Each is told of every result. The pytest plugin listens for as long as a test runs.
listeners: list[Callable[["Result"], object]] = []


class NiFiWarning(UserWarning):
    """The shim does as NiFi does, and that is probably not what was meant."""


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


@dataclass(repr=False)
class Result:
    """`result["success"]` lists the FlowFiles that went there; an unused relationship gives [].

    Attributes:
        queued: The inputs that were rolled back, or never taken.
        counters: What the run added to NiFi's counters.
        round_trips: The calls between Python and Java while FlowFiles were processed, by method.
            Only the shim counts them.
    """

    transferred: Mapping[str, list[FlowFile]]
    queued: list[FlowFile] = field(default_factory=list)
    logs: list[LogRecord] = field(default_factory=list)
    bulletins: list[LogRecord] = field(default_factory=list)
    read_provenance: Callable[[], list[ProvenanceEvent]] = field(default=list)
    counters: Counter[str] = field(default_factory=Counter)
    round_trips: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        for listener in listeners:
            listener(self)

    def __repr__(self) -> str:
        return f"Result({self.counts}, queued={len(self.queued)}, bulletins={len(self.bulletins)})"

    def __getitem__(self, relationship: str) -> list[FlowFile]:
        return self.transferred.get(relationship, [])

    @property
    def counts(self) -> dict[str, int]:
        """The number of FlowFiles on each relationship that got any."""
        return {name: len(flowfiles) for name, flowfiles in self.transferred.items() if flowfiles}

    @cached_property
    def provenance(self) -> list[ProvenanceEvent]:
        return self.read_provenance()

    def report(self) -> str:
        """Where each FlowFile went, and the bulletins with their tracebacks."""
        lines = []
        for place, flowfiles in [*self.transferred.items(), ("(still queued)", self.queued)]:
            lines += [f"{place}: {len(flowfiles)}"] if flowfiles else []
            lines += [f"  {_preview(each)}" for each in flowfiles[:REPORTED]]
        lines = lines or ["No FlowFile came out."]
        return "\n".join(lines + [" ".join(each) for each in self.bulletins[:REPORTED]])


def _preview(flowfile: FlowFile) -> str:
    try:
        with flowfile.open() as stream:
            start = stream.read(PREVIEW_BYTES + 1)
    except OSError:  # a test may have removed the file that it enqueued
        start = b"(gone)"
    more = "..." if len(start) > PREVIEW_BYTES else ""
    shown = {k: v[:PREVIEW_BYTES] for k, v in flowfile.attributes.items() if k != "uuid"}
    if error := flowfile.attributes.get("udf.error.message"):  # its bulletin has the traceback
        shown = {k: v for k, v in shown.items() if not k.startswith("udf.")}
        cause = f"{flowfile.attributes.get('udf.error.type')}: {error}"
        return f"{cause}\n    {start[:PREVIEW_BYTES]!r}{more} {shown}"
    return f"{start[:PREVIEW_BYTES]!r}{more} {shown}"
