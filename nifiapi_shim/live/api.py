"""The entry point to a running NiFi's flow."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from nifiapi_shim.live import provenance, site_to_site
from nifiapi_shim.live.components import Component, InputPort, OutputPort
from nifiapi_shim.live.errors import NiFiError
from nifiapi_shim.live.group import Group
from nifiapi_shim.live.rest import Json, Rest
from nifiapi_shim.live.waiting import wait_for
from nifiapi_shim.results import FlowFile, LogRecord, ProvenanceEvent


class Api(Rest):
    """Build flows from `root`. For anything else there are `get`, `post`, `put` and `delete`."""

    @property
    def root(self) -> Group:
        return Group(self, self.get("process-groups/root")["id"], group_id="")

    def processor_types(self) -> set[str]:
        listed = self.get("flow/processor-types")["processorTypes"]
        return {entry["type"].rpartition(".")[2] for entry in listed}

    def upload_nar(self, file: Path) -> None:
        """Install a NAR, and return once its processors can be added."""
        nars = "controller/nar-manager/nars"
        headers = {"Filename": file.name, "Content-Type": "application/octet-stream"}
        reply = self.request("POST", f"{nars}/content", content=file.read_bytes(), headers=headers)
        path = f"{nars}/{reply.json()['narSummary']['identifier']}"

        def ended() -> Json | None:
            summary: Json = self.get(path)["narSummary"]
            return summary if summary["installComplete"] or summary.get("failureMessage") else None

        if failure := wait_for(ended, f"NiFi to load {file}").get("failureMessage"):
            raise NiFiError(f"{file} failed to install: {failure}")

    def send(self, port: InputPort, flowfiles: Iterable[FlowFile]) -> None:
        """Feed a running remote port. NiFi adds the attributes s2s.host and s2s.address."""
        site_to_site.send(port, flowfiles)

    def receive(self, port: OutputPort) -> list[FlowFile]:
        """Take all that waits at a running remote port."""
        return site_to_site.receive(port)

    def bulletins(self, source: Component, *, after: int = -1) -> list[LogRecord]:
        """A component's bulletins, oldest first. NiFi keeps the last five, for five minutes."""
        return [
            LogRecord("WARN" if each["level"] == "WARNING" else each["level"], each["message"])
            for each in self._bulletins(source)
            if each["id"] > after
        ]

    def last_bulletin_id(self, source: Component) -> int:
        return max((each["id"] for each in self._bulletins(source)), default=-1)

    def provenance(
        self, source: Component, since: datetime, until: datetime = datetime.max
    ) -> list[ProvenanceEvent]:
        """A component's events between two times as `datetime.now()` gives them, oldest first."""
        return provenance.events(source, since, until)

    def _bulletins(self, source: Component) -> list[Json]:
        board = self.get("flow/bulletin-board", sourceId=source.id)["bulletinBoard"]["bulletins"]
        return sorted((entry["bulletin"] for entry in board), key=lambda each: each["id"])
