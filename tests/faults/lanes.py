"""Each kind of UDF under each transport: what it is given, and what it must give."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from nifiapi_shim import FlowFile
from nifiapi_shim.flowfile_stream import pack


@dataclass(frozen=True)
class Lane:
    name: str
    processor: str
    script: str
    properties: dict[str, str]
    content: Callable[[str], bytes] | None  # of the input with this key; a source takes none
    outputs: Callable[[str], list[object]]
    read: Callable[[bytes], object] = field(default=bytes.decode)

    @property
    def transport(self):
        return self.properties.get("Transport")

    def input(self, key):
        return FlowFile(self.content(key), {"key": key, "job.id": key, "filename": "input"})


def _parts(key):
    return pack(FlowFile(part.encode(), {"filename": part}) for part in key.split("."))


def _quoted(key):
    return json.dumps(key).encode()


def _seen(key):
    return [f"seen {key}"]


def _same(key):
    return [key]


def _results(content):
    results = json.loads(content)
    return results["job_id"], sorted(results["results"])


def _function(name, processor, function, *rest):
    return Lane(name, processor, "functions.py", {"Function": function}, *rest)


_KINDS = [
    _function("map", "MapUDF", "split", str.encode, lambda key: [f"seen {key}", f"and {key}"]),
    _function("reduce", "ReduceUDF", "join", _parts, _seen),
    _function("pre", "PreFlowUDF", "hook", str.encode, _same),
    _function("checkpoint", "CheckpointUDF", "check", str.encode, _same),
    _function(
        "post", "PostFlowUDF", "hook", _parts, lambda key: [(key, sorted(key.split(".")))], _results
    ),
    _function("transform", "MessageTransform", "process", _quoted, _seen, json.loads),
    _function("action", "MessageAction", "process", _quoted, _same, json.loads),
    Lane("loop", "MessageTransform", "loop.py", {}, _quoted, _seen, json.loads),
    Lane(
        "table",
        "TableUDF",
        "rows.py",
        {"Input Format": "CSV", "Output Format": "JSON Lines"},
        lambda key: f"key\n{key}\n".encode(),
        _seen,
        lambda content: json.loads(content)["seen"],
    ),
    Lane(
        "steps",
        "StepGroup",
        "steps.py",
        {"Pipeline": '{"steps": [{"id": "SEE", "stepId": "see"}]}'},
        str.encode,
        _seen,
    ),
]
SOURCE = _function("source", "MessageSource", "poll", None, _seen, json.loads)
LANES = [
    *(
        replace(kind, name=f"{kind.name}-{each}", properties=kind.properties | {"Transport": each})
        for kind in _KINDS
        for each in ("Direct", "Portable")
    ),
    SOURCE,
]
