"""The small flow around one processor under test, which runners take turns to use."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from uuid import uuid4

from nifiapi_shim.live.api import Api
from nifiapi_shim.live.components import Connection, OutputPort, Port, Processor
from nifiapi_shim.live.group import FIFO
from nifiapi_shim.live.site_to_site import ADDED_ATTRIBUTES
from nifiapi_shim.live.subject import UNSUPPORTED, Subject
from nifiapi_shim.live.waiting import wait_for
from nifiapi_shim.results import FlowFile
from nifiapi_shim.settings import ControllerService, texts


class Rig:
    """Remote port -> FilterAttribute -> the processor -> a remote port per relationship."""

    def __init__(self, api: Api, type_name: str) -> None:
        api.full_type_name(type_name)  # An unknown type must leave nothing behind.
        self.type_name = type_name
        self._api = api
        self.group = api.root.add_group(f"LiveRunner of {type_name}")
        self._connect = partial(
            self.group.connect, max_count=0, max_size="0 B", prioritizers=[FIFO]
        )
        self._entrance = self.group.add_input_port(f"in {uuid4()}", remote=True)
        self._cleaner = self.group.add_processor(
            "FilterAttribute",
            {"Filter Mode": "Remove", "Filtered Attributes": ",".join(ADDED_ATTRIBUTES)},
            runDurationMillis=25,
        )
        self._connect(self._entrance, self._cleaner)
        self._exits: dict[str, OutputPort] = {}
        self._running: set[str] = set()
        self._outputs: dict[str, Connection] = {}
        self._services: dict[str, str] = {}  # ids, by the repr of what was asked for
        self._parameters: tuple[Mapping[str, str], Mapping[str, str]] = {}, {}
        self.inherited = False  # whether it was an earlier runner that last started the processor
        self._install_subject()

    @property
    def processor(self) -> Processor:
        return self.subject.processor

    def configure(
        self, properties: Mapping[str, str], sensitive: Collection[str], concurrent_tasks: int
    ) -> list[str]:
        """As `Subject.configure`, but with a new processor if the present one can't follow."""
        if not self.subject.accepts(properties, sensitive):
            self.replace_subject()
        problems = self.subject.configure(properties, sensitive, concurrent_tasks)
        # Once started, most Python processors reject dynamic properties that they didn't have then.
        if self.inherited and any(UNSUPPORTED in problem for problem in problems):
            self.replace_subject()
            problems = self.subject.configure(properties, sensitive, concurrent_tasks)
        return problems

    def replace_subject(self) -> None:
        self.pause()  # NiFi keeps a connection while either of its ends runs.
        if self._input:
            self._input.remove()
        self.processor.remove()
        self._outputs.clear()
        self.inherited = False
        self._install_subject()

    def service_id(self, wanted: ControllerService) -> str:
        if (key := repr(wanted)) not in self._services:
            values = {
                name: self.service_id(value) if isinstance(value, ControllerService) else value
                for name, value in wanted.properties.items()
            }
            self._services[key] = self.group.add_service(wanted.type, texts(values)).id
        return self._services[key]

    def set_parameters(self, plain: Mapping[str, str], sensitive: Mapping[str, str]) -> None:
        if (plain, sensitive) != self._parameters:
            self.group.set_parameters(plain, sensitive)
            self._parameters = plain, sensitive

    def connect_relationships(self) -> None:
        """Connecting makes NiFi validate again, which can bring out those that were late."""
        while names := self.processor.relationships - self._outputs.keys():
            for name in names:
                self._outputs[name] = self._connect(self.processor, self._exit(name), name)

    def feed(self, flowfiles: Sequence[FlowFile]) -> None:
        """Return once all of them wait in front of the processor."""
        assert self._input is not None
        self._keep_running(self._cleaner, self._entrance)
        self._api.send(self._entrance, flowfiles)
        self._input.wait_for_count(len(flowfiles))

    def progress(self) -> tuple[int, int]:
        """The inputs that are left, and the processor's tasks in progress."""
        activity = self.group.activity()
        left = activity.queued[self._input.id] if self._input else 0
        return left, activity.threads[self.processor.id]

    def collect(self) -> tuple[dict[str, list[FlowFile]], list[FlowFile]]:
        """Take the outputs, by relationship, and the inputs that are left."""
        queued = self.group.activity().queued
        outputs = {
            name: self._take(self._exits[name], queued[connection.id])
            for name, connection in self._outputs.items()
            if queued[connection.id]
        }
        if self._input is None or not queued[self._input.id]:
            return outputs, []
        side_exit = self._exit("")  # No relationship has this name.
        self._input.update(destination=side_exit.endpoint)
        left = self._take(side_exit, queued[self._input.id])
        self.pause()
        self._input.update(destination=self.processor.endpoint)
        return outputs, left

    def pause(self) -> None:
        """Stop the ports, each of which polls a hundred times a second."""
        if self._running:
            self.group.stop()
            self._running.clear()

    def remove(self) -> None:
        self.processor.terminate()
        self.group.remove()

    def _install_subject(self) -> None:
        self.subject = Subject(self.group, self.type_name)
        source = self.subject.is_source
        self._input = None if source else self._connect(self._cleaner, self.processor)

    def _exit(self, name: str) -> OutputPort:
        if name not in self._exits:
            self._exits[name] = self.group.add_output_port(f"{name} {uuid4()}", remote=True)
        return self._exits[name]

    def _take(self, port: OutputPort, count: int) -> list[FlowFile]:
        self._keep_running(port)
        flowfiles: list[FlowFile] = []

        def has_all() -> bool:
            flowfiles.extend(self._api.receive(port))  # A penalized FlowFile comes late.
            return len(flowfiles) >= count

        wait_for(has_all, f"{count} FlowFiles from {port}")
        return flowfiles

    def _keep_running(self, *components: Processor | Port) -> None:
        for component in components:
            if component.id not in self._running:
                component.start()
                self._running.add(component.id)
