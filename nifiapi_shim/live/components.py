"""The things on NiFi's canvas, apart from process groups."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar

from nifiapi_shim.live.errors import NiFiError
from nifiapi_shim.live.rest import REVISION, Json, Rest
from nifiapi_shim.live.waiting import wait_for
from nifiapi_shim.results import FlowFile, InvalidProcessor

# Until a Python processor has loaded, its one validation error has one of these phrases.
STILL_LOADING = ("Initializing runtime environment", "In the process of")
LOAD_TIMEOUT = 600  # The first processor of a type installs its dependencies.


@dataclass(frozen=True)
class Component:
    """A handle on something in the flow. It holds no state: each question goes to the server."""

    rest: Rest = field(repr=False, compare=False)
    id: str
    group_id: str

    resource: ClassVar[str]

    @property
    def path(self) -> str:
        return f"{self.resource}/{self.id}"

    def describe(self) -> Json:
        """NiFi's own description of the component."""
        return dict(self.rest.get(self.path)["component"])

    def update(self, **fields: object) -> Json:
        """Change fields of that description, and return the new one."""
        body = {"revision": REVISION, "component": {"id": self.id, **fields}}
        return dict(self.rest.put(self.path, body)["component"])

    def remove(self) -> None:
        self.rest.delete(self.path, **REVISION)

    def _set_run_status(self, state: str) -> None:
        self.rest.put(f"{self.path}/run-status", {"revision": REVISION, "state": state})


class Connectable(Component):
    kind: ClassVar[str]

    @property
    def endpoint(self) -> Json:
        return {"id": self.id, "groupId": self.group_id, "type": self.kind}


class Funnel(Connectable):
    resource = "funnels"
    kind = "FUNNEL"


class Port(Connectable):
    def start(self) -> None:
        self._set_run_status("RUNNING")

    def stop(self) -> None:
        self._set_run_status("STOPPED")


class InputPort(Port):
    resource = "input-ports"
    kind = "INPUT_PORT"


class OutputPort(Port):
    resource = "output-ports"
    kind = "OUTPUT_PORT"


class Service(Component):
    """A controller service. Use it as the value of a processor's property."""

    resource = "controller-services"

    def enable(self) -> None:
        def validated() -> Json | None:
            service = self.describe()
            return service if service["validationStatus"] != "VALIDATING" else None

        service = wait_for(validated, f"{self} to be validated")
        if problems := service.get("validationErrors"):
            raise NiFiError(f"{service['name']} is invalid: {'; '.join(problems)}")
        self._change_state("ENABLED")

    def disable(self) -> None:
        self._change_state("DISABLED")

    def _change_state(self, state: str) -> None:
        self._set_run_status(state)
        wait_for(lambda: self.describe()["state"] == state, f"{self} to be {state.lower()}")


Properties = Mapping[str, str | Service | None]


def property_values(properties: Properties) -> Json:
    return {k: v.id if isinstance(v, Service) else v for k, v in properties.items()}


class Processor(Connectable):
    resource = "processors"
    kind = "PROCESSOR"

    @property
    def relationships(self) -> set[str]:
        self.validation_errors()  # A Python processor may choose them as it validates.
        return {relationship["name"] for relationship in self.describe()["relationships"]}

    @property
    def disabled(self) -> bool:
        return bool(self._status()["runStatus"] == "Disabled")

    def configure(
        self, properties: Properties, *, sensitive: Collection[str] = (), **config: object
    ) -> Json:
        """Set properties (None removes one) and fields of NiFi's ProcessorConfigDTO.

        NiFi validates again afterwards, even if nothing has changed.
        """
        config["properties"] = property_values(properties)
        config["sensitiveDynamicPropertyNames"] = list(sensitive)
        return self.update(config=config)

    def validation_errors(self) -> list[str]:
        """The errors of the latest configuration, once the processor has loaded."""

        def settled() -> Json | None:
            status = self._status()
            problems = " ".join(status.get("validationErrors") or [])
            if any(f"because {phrase}" in problems for phrase in STILL_LOADING):
                with suppress(NiFiError):  # a cluster can't describe what only some nodes have
                    self.configure({})  # Left alone, NiFi would look again in five seconds.
                return None
            return status if status["runStatus"] != "Validating" else None

        status = wait_for(settled, f"{self} to load and validate", LOAD_TIMEOUT)
        return sorted(status.get("validationErrors") or [])

    def obstacles(self) -> list[str]:
        """Why it can't start. NiFi's verdict may predate a connection, so a bad one is renewed."""
        if self.validation_errors():
            self.configure({})
        return self.validation_errors()

    def start(self) -> None:
        self._require_valid()
        self._set_run_status("RUNNING")

    def stop(self) -> None:
        """Stop, and wait until the last task and `onStopped` have returned."""
        self._set_run_status("STOPPED")
        self._wait_until_stopped()

    def terminate(self) -> None:
        """Stop, and abandon the tasks in progress."""
        if not self.disabled:
            self._set_run_status("STOPPED")
            self.rest.delete(f"{self.path}/threads")

    def run_once(self) -> None:
        self._require_valid()
        self._set_run_status("RUN_ONCE")
        self._wait_until_stopped()

    def disable(self) -> None:
        self._set_run_status("DISABLED")

    def enable(self) -> None:
        self._set_run_status("STOPPED")

    def state(self) -> dict[str, str]:
        """A single node keeps both scopes in this one map. NiFi shows its first 500 entries."""
        local = self.rest.get(f"{self.path}/state")["componentState"].get("localState") or {}
        return {entry["key"]: entry["value"] for entry in local.get("state", ())}

    def counters(self) -> Counter[str]:
        listed = self.rest.get("counters")["counters"]["aggregateSnapshot"].get("counters") or ()
        return Counter({c["name"]: c["valueCount"] for c in listed if self.id in c["context"]})

    def clear_state(self) -> None:
        self.rest.post(f"{self.path}/state/clear-requests")

    def _require_valid(self) -> None:
        if problems := self.obstacles():
            raise InvalidProcessor(problems)

    def _wait_until_stopped(self) -> None:
        def stopped() -> bool:
            status = self._status()
            return status["runStatus"] != "Running" and not status["activeThreadCount"]

        wait_for(stopped, f"{self} to stop")

    def _status(self) -> Json:
        """Far cheaper than `describe`, which asks Python for every property descriptor."""
        reply = self.rest.post("processors/run-status-details/queries", {"processorIds": [self.id]})
        return dict(reply["runStatusDetails"][0]["runStatusDetails"])


class Connection(Component):
    resource = "connections"

    @property
    def queued(self) -> int:
        """The FlowFiles in the queue now, counting those that its destination is working on."""
        status = self.rest.get(f"flow/{self.path}/status")["connectionStatus"]
        return int(status["aggregateSnapshot"]["flowFilesQueued"])

    def wait_for_count(self, count: int, timeout: float = 120) -> None:
        wait_for(lambda: self.queued == count, f"{count} FlowFiles in {self}", timeout)

    def peek(self) -> list[FlowFile]:
        """The first hundred FlowFiles, as List Queue shows them. They stay queued."""
        queue = f"flowfile-queues/{self.id}"
        listing = _finished(self.rest, f"{queue}/listing-requests", "listingRequest")
        return [
            FlowFile(
                self.rest.request("GET", f"{path}/content").content,
                self.rest.get(path)["flowFile"]["attributes"],
            )
            for path in (f"{queue}/flowfiles/{e['uuid']}" for e in listing["flowFileSummaries"])
        ]

    def empty(self) -> None:
        drop_flowfiles(self.rest, f"flowfile-queues/{self.id}/drop-requests")


def drop_flowfiles(rest: Rest, requests_path: str) -> None:
    _finished(rest, requests_path, "dropRequest")


def _finished(rest: Rest, requests_path: str, key: str) -> Json:
    """Make one of NiFi's asynchronous requests, and give its last state."""
    path = f"{requests_path}/{rest.post(requests_path)[key]['id']}"
    try:
        wait_for(lambda: rest.get(path)[key]["finished"], f"{path} to finish")
        return dict(rest.get(path)[key])
    finally:
        rest.delete(path)
