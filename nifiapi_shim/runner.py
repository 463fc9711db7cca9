"""Configure a processor, enqueue, run, and look at the result."""

import itertools
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from nifiapi_shim import api_finder, tasks
from nifiapi_shim.clock import Clock
from nifiapi_shim.java import bridge
from nifiapi_shim.java.component_log import ComponentLog
from nifiapi_shim.java.content import refer_to, store
from nifiapi_shim.java.flow import InputQueue, Outputs
from nifiapi_shim.java.jvm import Gateway
from nifiapi_shim.java.parameters import Parameters
from nifiapi_shim.java.proxies import proxy_for
from nifiapi_shim.java.record import new_record, settable
from nifiapi_shim.java.session import Session
from nifiapi_shim.java.state import StateManager
from nifiapi_shim.loading import file_of, find_file, require_listed
from nifiapi_shim.log_capture import capture_into
from nifiapi_shim.results import InvalidProcessor, LogRecord, Result
from nifiapi_shim.settings import texts


class Runner:
    """Runs one Python processor as NiFi would, with every relationship connected.

    Args:
        processor: A bundled processor's name, a processor class, or a processor file's path.
        properties: Values by name. Changes to `runner.properties` apply at the next run. For
            a controller service, give a `ControllerService` or any object that stands for it.
        sensitive: The names of the dynamic properties that are sensitive.
        concurrent_tasks: The number of threads that trigger the processor.
        parameters: The values of `#{name}`.
        sensitive_parameters: Those for sensitive properties.
        clustered: Run as a cluster's primary node, which keeps local and cluster state apart.
        java_classes: Python stand-ins for Java classes, by qualified name.
        resources: Values to use in place of a script's resources, by name.

    Raises:
        LookupError: NiFi wouldn't list the processor, or couldn't load it.
    """

    def __init__(
        self,
        processor: str | os.PathLike[str] | type,
        properties: Mapping[str, Any] | None = None,
        *,
        sensitive: Iterable[str] = (),
        concurrent_tasks: int = 1,
        parameters: Mapping[str, object] | None = None,
        sensitive_parameters: Mapping[str, object] | None = None,
        clustered: bool = False,
        java_classes: Mapping[str, Any] | None = None,
        resources: Mapping[str, Any] | None = None,
    ) -> None:
        if concurrent_tasks < 1:
            raise ValueError(f"concurrent_tasks must be at least 1, not {concurrent_tasks}")
        # This imports nifiapi, which must wait until we know that it is ours.
        api_finder.require_ours()
        from nifiapi_shim.process import PythonProcess

        self.properties = dict(properties or {})
        self.sensitive = set(sensitive)
        self.concurrent_tasks = concurrent_tasks
        self.parameters = dict(parameters or {})
        self.sensitive_parameters = dict(sensitive_parameters or {})
        self._resources = dict(resources or {})
        self._clustered = clustered
        self._state = StateManager(clustered=clustered)
        self._queue = InputQueue()
        self._logs: list[LogRecord] = []
        self._bulletins: list[LogRecord] = []
        self._process = PythonProcess(Gateway(java_classes))
        self._file: Path | None = None
        if not isinstance(processor, type):
            self._file = find_file(processor)
            self._source = self._file.read_bytes()
            processor = self._process.load(self._file)
        elif proxy_for(processor) and (file := file_of(processor)):
            require_listed(file)
        self._create(processor)

    @property
    def state(self) -> Mapping[str, dict[str, str]]:
        """The processor's state by scope, "LOCAL" or "CLUSTER". A test may change the entries."""
        return MappingProxyType(self._state._by_scope())

    @property
    def clock(self) -> Clock:
        """The time for ReduceUDF's `Window`. A run leaves an open window's members queued."""
        return self._queue.clock

    @property
    def takes_input(self) -> bool:
        return self._node.proxy.takes_input

    def enqueue(
        self, content: bytes | str | Path = b"", attributes: Mapping[str, str] | None = None
    ) -> None:
        """Queue a FlowFile. A Path's content stays on disk; its name is the default filename."""
        if not self.takes_input:
            raise TypeError(f"{type(self.processor).__name__} is a source, and takes no input")
        for name, value in (attributes or {}).items():
            if not isinstance(value, str):
                raise TypeError(f"An attribute's value is text, but {name!r} has {value!r}")
        given = settable(attributes or {})
        if isinstance(content, Path):
            record = new_record({"filename": content.name, **given}, refer_to(content))
        elif isinstance(content, str | bytes | bytearray):
            data = content.encode() if isinstance(content, str) else bytes(content)
            record = new_record(given, store([data]))
        else:
            raise TypeError(f"content must be bytes, str or a Path, not {type(content).__name__}")
        self._queue.put(record)

    def validate(self) -> list[str]:
        """What the canvas would hold against the processor; empty when it is valid."""
        self._reload_if_edited()
        with self._process.active():
            self._configure()
            return self._node.validate()

    @property
    def relationships(self) -> set[str]:
        """The relationships on the canvas, which validation may have changed."""
        self.validate()
        with self._process.active():
            return self._node.relationships()

    def run(
        self, on_progress: Callable[[int], object] | None = None, *, triggers: int = 1
    ) -> Result:
        """Validate, start, work through the queue, and stop.

        Args:
            on_progress: Gets the number of inputs that each commit finished.
            triggers: How often a source is triggered.

        Raises:
            InvalidProcessor: NiFi would refuse to start it.
        """
        self._reload_if_edited()
        self._logs.clear()
        self._bulletins.clear()
        outputs = Outputs(frozenset())
        try:
            with self._process.active(), capture_into(self._logs):
                self._configure()
                if problems := self._node.validate():
                    raise InvalidProcessor(problems)
                try:
                    if self._node.start(self._queue, self.concurrent_tasks):
                        outputs = Outputs(self._node.relationships())
                        self._trigger(outputs, triggers, on_progress)
                finally:
                    self._node.stop()  # also after a failed start, as in NiFi
        finally:
            queued = self._queue.end_penalties()
        return Result(
            {
                name: [record.as_result() for record in queue]
                for name, queue in outputs.queues.items()
            },
            [record.as_result() for record in queued],
            list(self._logs),
            list(self._bulletins),
            outputs.provenance.copy,
            outputs.counters,
            outputs.round_trips,
        )

    def close(self) -> None:
        """Drop what is still queued. Results stay usable."""
        self._queue = InputQueue()

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _declaration_faults(self) -> list[str]:
        """NiFi only logs these, and shows the processor without properties or relationships."""
        with self._process.active():
            self._configure()
            self._node.configuration()
            self._node.relationships()
        parts = [each.message.partition(": ") for each in self._bulletins]
        return [f"{what}: {cause.splitlines()[-1]}" for what, _, cause in parts if cause]

    def _create(self, processor: type) -> None:
        from nifiapi_shim.java.node import ProcessorNode  # it imports nifiapi too

        if (proxy := proxy_for(processor)) is None:
            raise TypeError(
                f"{processor.__name__} needs an inner class Java whose `implements` names "
                "org.apache.nifi.python.processor.FlowFileTransform, RecordTransform or "
                "FlowFileSource"
            )
        with self._process.active():
            self.processor: Any = processor(jvm=self._process.gateway.jvm)
        if self._resources:
            self.processor.replaced_resources = self._resources
        log = ComponentLog(self._logs, self._bulletins)
        self._node = ProcessorNode(
            self.processor, proxy, log, self._state, self._process.gateway.logger
        )
        self._node.clustered = self._clustered

    def _reload_if_edited(self) -> None:
        if self._file and (source := self._file.read_bytes()) != self._source:
            self._create(self._process.load(self._file))
            self._source = source

    def _configure(self) -> None:
        values = {name: value for name, value in self.properties.items() if value is not None}
        parameters = Parameters(texts(self.parameters), texts(self.sensitive_parameters))
        self._node.configure(values, self.sensitive, parameters)

    def _trigger(
        self, outputs: Outputs, triggers: int, on_progress: Callable[[int], object] | None
    ) -> None:
        attempts, reporting = itertools.count(), threading.Lock()

        def step() -> bool:
            if not (self._queue if self.takes_input else next(attempts) < triggers):
                return False
            with bridge.counting() as trips:
                finished = self._node.trigger(Session(self._queue, outputs))
            outputs.tally(outputs.round_trips, trips)
            if finished and on_progress:
                with reporting:
                    on_progress(finished)
            return True

        tasks.repeat(step, self.concurrent_tasks)
