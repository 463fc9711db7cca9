"""Runs one processor on a real NiFi, with the interface of the shim's Runner."""

import time
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path
from types import MappingProxyType

from nifiapi_shim.live import pool
from nifiapi_shim.live.log import LogTail
from nifiapi_shim.live.rig import Rig
from nifiapi_shim.live.server import Server
from nifiapi_shim.live.services import LocalServices
from nifiapi_shim.live.waiting import wait_for
from nifiapi_shim.results import FlowFile, InvalidProcessor, Result
from nifiapi_shim.settings import ControllerService, texts

IDLE_SIGHTINGS = 5


class LiveRunner:
    """Configure, enqueue, run, inspect; then `close`, or use it as a context manager.

    A closed runner's processor goes to the next runner of its type, with new properties and
    no NiFi state, but with whatever its Python object and process remember. With `fresh`, a
    runner gets a new processor, which costs a Python process.

    Attributes:
        properties: Changes apply at the next `validate` or `run`.
        patience: Seconds without progress after which inputs that keep rolling back are given
            up. It must cover the restart of a crashed Python process, if the run is to go on.
        timeout: Seconds after which a run that is still busy raises NiFiError.
    """

    patience: float = 10
    timeout: float = 240

    def __init__(
        self,
        server: Server,
        processor: str,
        properties: Mapping[str, object] | None = None,
        *,
        sensitive: Collection[str] = (),
        concurrent_tasks: int = 1,
        parameters: Mapping[str, object] | None = None,
        sensitive_parameters: Mapping[str, object] | None = None,
        fresh: bool = False,
    ) -> None:
        self.server = server
        self.properties = dict(properties or {})
        self.sensitive = set(sensitive)
        self.concurrent_tasks = concurrent_tasks
        self.parameters = dict(parameters or {})
        self.sensitive_parameters = dict(sensitive_parameters or {})
        self._inputs: list[FlowFile] = []
        self._broke_off = False
        self._services = LocalServices()
        rig = pool.acquire(server, processor, texts(self.properties), self.sensitive)
        if fresh and rig.inherited:
            rig.replace_subject()
        self._rig: Rig | None = rig

    def __enter__(self) -> "LiveRunner":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def relationships(self) -> set[str]:
        self.validate()
        return self._open_rig().processor.relationships

    @property
    def state(self) -> Mapping[str, Mapping[str, str]]:
        """The processor's state by scope, "LOCAL" or "CLUSTER". NiFi lets only it write there."""
        entries = MappingProxyType(self._open_rig().processor.state())
        return MappingProxyType({"LOCAL": entries, "CLUSTER": entries})

    @property
    def takes_input(self) -> bool:
        return not self._open_rig().subject.is_source

    def enqueue(
        self, content: bytes | str | Path = b"", attributes: Mapping[str, str] | None = None
    ) -> None:
        """Queue a FlowFile. A Path is streamed at the next run, and names the FlowFile."""
        rig, attributes = self._open_rig(), dict(attributes or {})
        if rig.subject.is_source:
            raise TypeError(f"{rig.type_name} is a source, and takes no input")
        if isinstance(content, Path):
            self._inputs.append(FlowFile(content, {"filename": content.name} | attributes))
        elif isinstance(content, str | bytes | bytearray):
            data = content.encode() if isinstance(content, str) else bytes(content)
            self._inputs.append(FlowFile(data, attributes))
        else:
            raise TypeError(f"content must be bytes, str or a Path, not {type(content).__name__}")

    def validate(self) -> list[str]:
        """NiFi's validation errors, apart from those about connections."""
        rig = self._open_rig()
        rig.set_parameters(texts(self.parameters), texts(self.sensitive_parameters))
        values = {
            name: rig.service_id(self._services.completed(value))
            if isinstance(value, ControllerService)
            else value
            for name, value in self.properties.items()
        }
        return rig.configure(texts(values), self.sensitive, self.concurrent_tasks)

    def run(self, *, triggers: int = 1) -> Result:
        """Validate, start, work through the queue, and stop. A source does so for each trigger."""
        api, rig = self.server.api, self._open_rig()
        log, last_bulletin = LogTail(self.server.log_path), api.last_bulletin_id(rig.processor)
        if problems := self.validate():
            raise InvalidProcessor(problems)

        began, counters = datetime.now(), rig.processor.counters()
        rig.inherited = False
        self._broke_off = True  # Until the end, FlowFiles may be anywhere in the rig.
        rig.connect_relationships()
        if self._inputs:
            rig.feed(self._inputs)
        rig.subject.start(triggers)
        self._wait_for_inputs(rig)
        rig.processor.stop()
        transferred, self._inputs = rig.collect()
        self._broke_off = False

        return Result(
            transferred,
            queued=list(self._inputs),
            bulletins=api.bulletins(rig.processor, after=last_bulletin),
            logs=log.records(),
            read_provenance=partial(api.provenance, rig.processor, began, datetime.now()),
            counters=rig.processor.counters() - counters,
        )

    def close(self) -> None:
        rig, self._rig = self._rig, None
        self._services.close()
        if rig is None or not self.server.running:
            return
        if self._broke_off:
            rig.remove()
        else:
            pool.release(self.server, rig)

    def _open_rig(self) -> Rig:
        if self._rig is None or self._broke_off:
            raise ValueError("The runner is closed, or its last run broke off")
        return self._rig

    def _wait_for_inputs(self, rig: Rig) -> None:
        """A slow processor is always seen at work. One that rolls back is seen idle in between."""
        fewest, last_progress, idle_sightings = len(self._inputs), time.monotonic(), 0

        def finished_or_stuck() -> bool:
            nonlocal fewest, last_progress, idle_sightings
            left, tasks = rig.progress()
            if left < fewest:
                fewest, last_progress, idle_sightings = left, time.monotonic(), 0
            idle_sightings += not tasks
            stalled = time.monotonic() - last_progress > self.patience
            return not left or (stalled and idle_sightings >= IDLE_SIGHTINGS)

        wait_for(finished_or_stuck, f"{rig.type_name} to finish its inputs", self.timeout)
