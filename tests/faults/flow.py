"""One flow with a lane for each kind of UDF, so that one fault hits them all."""

import dataclasses
import shutil
from pathlib import Path

from nifiapi_shim.live import FIFO, wait_for
from nifiapi_shim.live.rest import REVISION
from tests.support import await_saved

SCRIPTS = Path(__file__).with_name("scripts")
PATIENCE = 300


class Flow:
    """Each lane is a port, a queue, a processor and a queue. The last queues share one exit."""

    def __init__(self, servers, control, lanes):
        self.servers, self.control, self.lanes = servers, control, lanes
        self.scripts = shutil.copytree(SCRIPTS, control / "scripts")
        self.api = servers[0].api
        # Each held call keeps one of NiFi's threads.
        threads = {"maxTimerDrivenThreadCount": len(lanes) + 10}
        self.api.put("controller/config", {"revision": REVISION, "component": threads})
        self.group = self.api.root.add_group("faults")
        self.exit = self.group.add_output_port("exit", remote=True)
        self.processors, self.entrances, self.inputs, self.outputs = {}, {}, {}, {}
        self.balancers = {}
        self.isolation = "In Process"
        write_whole(control / "order", "nothing 0")
        for lane in lanes:
            self._add(lane)
        for port in (*self.entrances.values(), self.exit):
            port.start()

    def start(self, isolation=None):
        if isolation not in (None, self.isolation):
            self.isolation = isolation
            for processor in self.processors.values():
                processor.configure({"Isolation": isolation})
        for processor in self.processors.values():
            assert not (problems := processor.obstacles()), problems
        self._schedule("RUNNING")

    def ask_to_stop(self):
        self._schedule("STOPPED")

    def stop(self):
        self.ask_to_stop()
        wait_for(lambda: not any(self.group.activity().threads.values()), "a stop", PATIENCE)

    def reset(self):
        """Stopped and empty, even after a test that has failed."""
        write_whole(self.control / "order", "nothing 0")
        for gate in self.control.glob("*/*/gate"):
            write_whole(gate, "1000000")
        self.stop()
        self.group.empty_queues()
        for file in self.servers[0].work_dir.glob("repositories/udf/stores/outbox-*"):
            file.unlink()

    def limit_outputs(self, count):
        self.exit.stop()
        wait_for(lambda: self.exit.describe()["state"] == "STOPPED", "the exit to stop")
        for queue in self.outputs.values():
            queue.update(backPressureObjectThreshold=count)
        self.exit.start()

    def await_saved(self):
        for server in self.servers:
            await_saved(server, self.group)

    def queued(self, connections):
        """By lane, at one moment."""
        queued = self.group.activity().queued
        return {name: queued[connection.id] for name, connection in connections.items()}

    def drain(self):
        received = []

        def is_empty():
            for server in self.servers:
                received.extend(server.api.receive(dataclasses.replace(self.exit, rest=server.api)))
            return not any(self.queued(self.outputs).values())

        wait_for(is_empty, "the outputs", PATIENCE)
        return received

    def _schedule(self, state):
        """In one request, and with the ports left running."""
        components = {processor.id: REVISION for processor in self.processors.values()}
        body = {"id": self.group.id, "state": state, "components": components}
        self.api.put(f"flow/{self.group.path}", body)

    def _add(self, lane):
        name = lane.name
        properties = {"Script File": str(self.scripts / lane.script), "Store Name": name}
        if lane.processor in ("PreFlowUDF", "PostFlowUDF"):
            properties["Output Folder"] = str(self.control / "jobs")
        processor = self.group.add_processor(
            lane.processor, properties | lane.properties, name=name
        )
        self.processors[name] = processor
        if lane.transport == "Portable":  # a validation of the earlier settings may end last
            wait_for(lambda: "packaged" in processor.relationships, f"{name} to offer packaged")
        routes = processor.relationships - {"original"}
        self.outputs[name] = self.group.connect(processor, self.exit, *routes, max_count=0)
        if not lane.content:
            return
        feed = self.entrances[name] = self.group.add_input_port(name, remote=True)
        if len(self.servers) > 1:  # not on the processor's own queue: see docs/running.md
            feed = self.group.add_funnel()
            self.balancers[name] = self.group.connect(self.entrances[name], feed)
            self.balancers[name].update(loadBalanceStrategy="ROUND_ROBIN")
        self.inputs[name] = self.group.connect(feed, processor, max_count=0, prioritizers=[FIFO])


def write_whole(path, text):
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(path)
