"""Draws a flow definition. It has only the fields without which NiFi refuses an upload."""

import json
import textwrap
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from nifiapi_shim.live.assembly import DEFAULT_VERSION
from tools.generate.project import VERSION

Json = dict[str, Any]
Point = tuple[float, float]  # a centre, in columns and rows

COLUMN, ROW = 640, 240
SIZES = {
    "processors": (350, 130),
    "processGroups": (384, 176),
    "inputPorts": (240, 48),
    "outputPorts": (240, 48),
    "funnels": (48, 48),
}
TYPES = {
    "processors": "PROCESSOR",
    "inputPorts": "INPUT_PORT",
    "outputPorts": "OUTPUT_PORT",
    "funnels": "FUNNEL",
}
NOTE, RESULT = "#fff7d7", "#dff3e3"


@dataclass
class Canvas:
    name: str
    comments: str
    settings: Json = field(default_factory=dict)
    parts: dict[str, list[Json]] = field(default_factory=dict)

    @property
    def identifier(self) -> str:
        return str(uuid5(NAMESPACE_URL, self.name))

    def processor(
        self,
        at: Point,
        name: str,
        type_name: str,
        properties: dict[str, str],
        *,
        ends: tuple[str, ...] = ("original", "filtered"),
        **settings: object,
    ) -> Json:
        """One of ours or, with its package in `type_name`, one of NiFi's standard processors."""
        artifact, version = "python-extensions", VERSION
        if "." in type_name:
            artifact, version = "nifi-standard-nar", DEFAULT_VERSION
        fields = {
            "name": name,
            "type": type_name,
            "bundle": {"group": "org.apache.nifi", "artifact": artifact, "version": version},
            "properties": properties,
            "autoTerminatedRelationships": ends,
            "propertyDescriptors": {},
            "scheduledState": "ENABLED",
            "schedulingStrategy": "TIMER_DRIVEN",
            "schedulingPeriod": "0 sec",
            "concurrentlySchedulableTaskCount": 1,
            "runDurationMillis": 0,
            "executionNode": "ALL",
            "bulletinLevel": "WARN",
            "penaltyDuration": "30 sec",
            "yieldDuration": "1 sec",
        }
        return self._add("processors", at, fields | settings)

    def service(self, name: str, type_name: str, artifact: str, properties: dict[str, str]) -> str:
        """Gives the controller service's id, for a processor's property."""
        bundle = {"group": "org.apache.nifi", "artifact": artifact, "version": DEFAULT_VERSION}
        fields = {"name": name, "type": type_name, "bundle": bundle, "properties": properties}
        fields |= {"propertyDescriptors": {}, "scheduledState": "ENABLED", "bulletinLevel": "WARN"}
        return str(self._append("controllerServices", fields)["identifier"])

    def funnel(self, at: Point) -> Json:
        return self._add("funnels", at, {})

    def port(self, kind: str, at: Point, name: str) -> Json:
        fields = {"name": name, "concurrentlySchedulableTaskCount": 1, "scheduledState": "ENABLED"}
        return self._add(kind, at, fields)

    def group(self, at: Point, inner: "Canvas") -> None:
        self._add("processGroups", at, inner.contents())

    def label(self, at: Point, text: str, width: int, colour: str = NOTE) -> None:
        """NiFi wraps the text, and cuts off what the height has no room for."""
        lines = sum(len(textwrap.wrap(each, width // 7 - 2)) or 1 for each in text.split("\n"))
        size = {"width": width, "height": lines * 18 + 24}
        style = {"font-size": "14px", "background-color": colour}
        self._add("labels", at, {"label": text, "style": style} | size, tuple(size.values()))

    def connect(
        self,
        source: Json,
        destination: Json,
        *relationships: str,
        via: tuple[Point, ...] = (),
        limit: int = 10_000,
    ) -> None:
        """The queue's box is halfway along, or else at the first point of `via`."""
        usual = "success" if source["type"] == "PROCESSOR" else ""
        fields = {
            "source": source,
            "destination": destination,
            "selectedRelationships": relationships or [usual],
            "bends": [_position(each, (0, 0)) for each in via],
            "labelIndex": 0,
            "zIndex": 0,
            "backPressureObjectThreshold": limit,
            "backPressureDataSizeThreshold": "1 GB" if limit else "0 B",
            "flowFileExpiration": "0 sec",
        }
        self._append("connections", fields)

    def chain(self, *parts: Json, limit: int = 10_000) -> None:
        for source, destination in pairwise(parts):
            self.connect(source, destination, limit=limit)

    def contents(self) -> Json:
        own = {"identifier": self.identifier, "name": self.name, "comments": self.comments}
        return own | self.settings | self.parts

    def definition(self) -> str:
        return f'{{"flowEncodingVersion": "1.0", "flowContents": {_dump(self.contents(), "")}}}\n'

    def _add(self, kind: str, at: Point, fields: Json, size: Point | None = None) -> Json:
        """Gives the part as the end of a connection."""
        part = self._append(kind, {"position": _position(at, size or SIZES[kind])} | fields)
        return {"id": part["identifier"], "type": TYPES.get(kind), "groupId": self.identifier}

    def _append(self, kind: str, fields: Json) -> Json:
        parts = self.parts.setdefault(kind, [])
        identifier = uuid5(NAMESPACE_URL, f"{self.name}/{kind}/{len(parts)}")
        parts.append({"identifier": str(identifier)} | fields)
        return parts[-1]


def _position(centre: Point, size: Point) -> Json:
    return {"x": round(centre[0] * COLUMN - size[0] / 2), "y": round(centre[1] * ROW - size[1] / 2)}


def _dump(group: Json, margin: str) -> str:
    """JSON with a line for each part."""
    lines, inner = [], f"{margin}    "
    for key, value in group.items():
        text = json.dumps(value)
        if isinstance(value, list):
            parts = (_dump(e, inner) if key == "processGroups" else json.dumps(e) for e in value)
            text = "[\n" + ",\n".join(inner + each for each in parts) + f"\n{margin}  ]"
        lines.append(f'{margin}  "{key}": {text}')
    return "{\n" + ",\n".join(lines) + f"\n{margin}}}"
