"""Process groups, through which flows are built, run and torn down."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple, TypeVar
from uuid import uuid4

from nifiapi_shim.live.components import (
    Component,
    Connectable,
    Connection,
    Funnel,
    InputPort,
    OutputPort,
    Processor,
    Properties,
    Service,
    drop_flowfiles,
    property_values,
)
from nifiapi_shim.live.errors import NiFiError
from nifiapi_shim.live.rest import REVISION, Json
from nifiapi_shim.live.waiting import wait_for
from nifiapi_shim.records.names import name_among

C = TypeVar("C", bound=Component)
FIFO = "org.apache.nifi.prioritizer.FirstInFirstOutPrioritizer"

Concurrency = Literal["UNBOUNDED", "SINGLE_FLOWFILE_PER_NODE", "SINGLE_BATCH_PER_NODE"]
OutboundPolicy = Literal["STREAM_WHEN_AVAILABLE", "BATCH_OUTPUT"]


class Activity(NamedTuple):
    """A group at one moment, with the groups inside it."""

    queued: dict[str, int]  # FlowFiles, by connection id
    threads: dict[str, int]  # tasks in progress, by processor id


class Group(Component):
    """As a context manager, it removes itself and everything in it at the end."""

    resource = "process-groups"

    def __enter__(self) -> "Group":
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def add_group(
        self,
        name: str,
        *,
        concurrency: Concurrency = "UNBOUNDED",
        outbound: OutboundPolicy = "STREAM_WHEN_AVAILABLE",
    ) -> "Group":
        group = self._add(Group, name=name)
        group.update(flowfileConcurrency=concurrency, flowfileOutboundPolicy=outbound)
        return group

    def add_processor(
        self,
        type_name: str,
        properties: Properties | None = None,
        *,
        name: str | None = None,
        sensitive: Collection[str] = (),
        concurrent_tasks: int = 1,
        every: str = "0 sec",
        auto_terminate: Collection[str] = (),
        **config: object,
    ) -> Processor:
        """Add a processor by its short type name. `config` is as for `Processor.configure`."""
        full_name = self.rest.full_type_name(type_name)
        processor = self._add(Processor, type=full_name, name=name or type_name)
        processor.validation_errors()  # Until Python has loaded, NiFi takes any name for dynamic.
        if auto_terminate:
            config["autoTerminatedRelationships"] = list(auto_terminate)
        processor.configure(
            properties or {},
            sensitive=sensitive,
            concurrentlySchedulableTaskCount=concurrent_tasks,
            schedulingPeriod=every,
            **config,
        )
        return processor

    def add_service(self, type_name: str, properties: Properties | None = None) -> Service:
        """Add a controller service, such as CSVReader, and enable it."""
        service = self._add(Service, type=self.rest.full_type_name(type_name))
        if properties:
            known = service.describe()["descriptors"]
            named = {name_among(name, known): value for name, value in properties.items()}
            service.update(properties=property_values(named))
        service.enable()
        return service

    def set_parameters(self, plain: Mapping[str, str], sensitive: Mapping[str, str]) -> None:
        """Bind the group to a new parameter context or, given no parameters, to none."""
        parameters = [
            {"parameter": {"name": name, "value": value, "sensitive": name in sensitive}}
            for name, value in {**plain, **sensitive}.items()
        ]
        body = {"revision": REVISION, "component": {"name": str(uuid4()), "parameters": parameters}}
        context = self.rest.post("parameter-contexts", body)["id"] if parameters else None
        self.update(parameterContext={"id": context})

    def add_funnel(self) -> Funnel:
        return self._add(Funnel)

    def add_input_port(self, name: str, *, remote: bool = False) -> InputPort:
        """A `remote` port is for `Api.send`. Its name must be unique in the whole flow."""
        return self._add(InputPort, name=name, allowRemoteAccess=remote)

    def add_output_port(self, name: str, *, remote: bool = False) -> OutputPort:
        """A `remote` port is for `Api.receive`. Its name must be unique in the whole flow."""
        return self._add(OutputPort, name=name, allowRemoteAccess=remote)

    def connect(
        self,
        source: Connectable,
        destination: Connectable,
        *relationships: str,
        max_count: int = 10_000,
        max_size: str = "1 GB",
        prioritizers: Collection[str] = (),
    ) -> Connection:
        """Connect a processor's relationships (by default `success`), or a port or funnel.

        Back pressure begins at `max_count` or `max_size`; 0 and "0 B" turn it off.
        """
        if isinstance(source, Processor) and not relationships:
            relationships = ("success",)
        return self._add(
            Connection,
            source=source.endpoint,
            destination=destination.endpoint,
            selectedRelationships=relationships,
            backPressureObjectThreshold=max_count,
            backPressureDataSizeThreshold=max_size,
            prioritizers=list(prioritizers),
        )

    def processors(self) -> dict[str, Processor]:
        """The processors in this group and in those inside it, by name."""
        return dict(self._named_processors())

    def queue(self, source: Connectable, relationship: str = "success") -> Connection:
        """The one connection of that relationship."""
        (found,) = (
            each["id"]
            for each in self.rest.get(f"{self.path}/connections")["connections"]
            if each["sourceId"] == source.id
            and relationship in each["component"]["selectedRelationships"]
        )
        return Connection(self.rest, found, self.id)

    def start(self) -> None:
        """Start all that is enabled. An invalid processor, which NiFi passes over, is an error."""
        for name, processor in self._named_processors():
            if not processor.disabled and (problems := processor.obstacles()):
                raise NiFiError(f"{name} is invalid: {'; '.join(problems)}")
        self._schedule("RUNNING")

    def stop(self) -> None:
        self._schedule("STOPPED")
        wait_for(lambda: not self._snapshot()["activeThreadCount"], f"{self} to stop")

    def enable_services(self) -> None:
        self._set_services("ENABLED")

    def activity(self) -> Activity:
        snapshot = self._snapshot()
        return Activity(
            {each["id"]: each["flowFilesQueued"] for each in _statuses(snapshot, "connection")},
            {each["id"]: each["activeThreadCount"] for each in _statuses(snapshot, "processor")},
        )

    def empty_queues(self) -> None:
        drop_flowfiles(self.rest, f"{self.path}/empty-all-connections-requests")

    def download(self) -> Json:
        """The flow definition, as the canvas's Download gives it."""
        return self.rest.get(f"{self.path}/download")

    def upload(self, definition: Json, name: str, *, x: int = 0, y: int = 0) -> "Group":
        """Add a flow definition as a group inside this one. Its services arrive disabled."""
        # On a type's first use, each of its processors would run pip into the same folder at once.
        for type_name, count in Counter(_python_types(definition["flowContents"])).items():
            if count > 1 and type_name not in self.rest.installed_types:
                self.add_processor(type_name).remove()
        form = {"groupName": name, "positionX": x, "positionY": y, "clientId": REVISION["clientId"]}
        file = {"file": ("flow.json", json.dumps(definition).encode())}
        path = f"{self.path}/process-groups/upload"
        reply = self.rest.request("POST", path, data=form, files=file)
        return Group(self.rest, reply.json()["id"], self.id)

    def remove(self) -> None:
        self.stop()
        self._set_services("DISABLED")
        self.empty_queues()
        super().remove()

    def _add(self, kind: type[C], **fields: object) -> C:
        body = {"revision": REVISION, "component": {"position": {"x": 0, "y": 0}, **fields}}
        return kind(self.rest, self.rest.post(f"{self.path}/{kind.resource}", body)["id"], self.id)

    def _named_processors(self) -> Iterator[tuple[str, Processor]]:
        for each in _statuses(self._snapshot(), "processor"):
            yield each["name"], Processor(self.rest, each["id"], each["groupId"])

    def _schedule(self, state: str) -> None:
        self.rest.put(f"flow/{self.path}", {"id": self.id, "state": state})

    def _set_services(self, state: str) -> None:
        path = f"flow/{self.path}/controller-services"

        def all_have_state() -> bool:
            reply = self.rest.get(path, includeAncestorGroups=False, includeDescendantGroups=True)
            states = {each["component"]["state"] for each in reply["controllerServices"]}
            if states - {state} and not states & {"ENABLING", "DISABLING"}:
                # Asked again because NiFi passes over a service that it is still validating.
                self.rest.put(path, {"id": self.id, "state": state})
            return states <= {state}

        wait_for(all_have_state, f"the services of {self} to be {state.lower()}")

    def _snapshot(self) -> Json:
        status = self.rest.get(f"flow/{self.path}/status", recursive=True)
        return dict(status["processGroupStatus"]["aggregateSnapshot"])


def _python_types(contents: Json) -> Iterator[str]:
    for each in contents.get("processors", ()):
        if each["bundle"]["artifact"] == "python-extensions":
            yield each["type"]
    for inner in contents.get("processGroups", ()):
        yield from _python_types(inner)


def _statuses(group: Json, kind: str) -> Iterator[Json]:
    for entry in group[f"{kind}StatusSnapshots"]:
        yield entry[f"{kind}StatusSnapshot"]
    for entry in group["processGroupStatusSnapshots"]:
        yield from _statuses(entry["processGroupStatusSnapshot"], kind)
