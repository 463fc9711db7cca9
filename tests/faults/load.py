"""Numbered inputs for every lane, a gate that holds their calls, and the account afterwards."""

import contextlib
import itertools
import json
from collections import defaultdict
from typing import NamedTuple

from nifi_udf import store
from nifi_udf.core.settings import Settings
from nifi_udf.storage.scope import Scope, Stores
from nifiapi_shim.flowfile_stream import unpack
from nifiapi_shim.live import wait_for
from tests.faults.flow import PATIENCE, write_whole
from tests.faults.lanes import SOURCE

_rounds = itertools.count()


class Call(NamedTuple):
    number: int
    pid: int
    edition: int
    is_new: bool  # to the store


class Load:
    """A call is held when its input's number is at or past its lane's gate."""

    def __init__(self, flow, count=80, gate=12):
        self.flow, self.count, self.name = flow, count, f"r{next(_rounds)}"
        self.received = []
        self._gates = {}
        for lane in flow.lanes:
            self._folder(lane).mkdir(parents=True)
            (self._folder(lane) / "calls").touch()
            self._set_gate(lane, gate)
        self._send(range(count))

    def add(self, count):
        self.count += count
        self._send(range(self.count - count, self.count))

    def calls(self, lane):
        lines = (self._folder(lane) / "calls").read_text().split("\n")[:-1]
        return [Call(*json.loads(line)) for line in lines]

    def hold_in_mid_batch(self):
        """Gives each lane's held call. Under Direct, finished calls wait uncommitted with it."""
        held = {}

        def all_are_held():
            last = {lane.name: self.calls(lane)[-1:] for lane in self.flow.lanes}
            committed = self.flow.queued(self.flow.outputs)
            for lane in self.flow.lanes:
                for call in last[lane.name]:
                    if call.number < self._gates[lane.name]:
                        continue
                    finished = len({each.number for each in self.calls(lane)}) - 1
                    waiting = finished - committed[lane.name] / len(lane.outputs("a.b.0"))
                    if lane.transport == "Direct" and not waiting:  # the first of its batch
                        self._set_gate(lane, call.number + 4)
                    elif lane is not SOURCE or not waiting:  # a poll's messages leave meanwhile
                        held[lane.name] = call
            return len(held) == len(self.flow.lanes)

        try:
            wait_for(all_are_held, "a held call in each lane", PATIENCE)
        except Exception as error:
            raise AssertionError(f"Not held: {self._gates.keys() - held.keys()}") from error
        return held

    def let_through(self, more=1_000_000):
        for lane in self.flow.lanes:
            self._set_gate(lane, self._gates[lane.name] + more)

    def finish(self):
        """Open the gates, and collect all that comes out."""
        self.let_through()
        expected = {self.key(lane, n) for lane in self.flow.lanes for n in range(self.count)}

        def is_through():
            is_empty = not any(self.flow.queued(self.flow.inputs).values())
            self.received += self.flow.drain()
            return is_empty and expected <= {each.attributes["key"] for each in self.received}

        wait_for(is_through, "every input to come out", 2 * PATIENCE)

    def account(self, *, repeats=0):
        """Each input came out once: as its exact outputs, or unchanged on `failure`.

        Gives the failed ones by lane. The source may send `repeats` messages a second time.
        """
        uuids = [each.attributes["uuid"] for each in self.received]
        assert len(set(uuids)) == len(uuids)
        by_key = defaultdict(list)
        for each in self.received:
            is_package = each.attributes.get("mime.type") == "application/flowfile-v3"
            by_key[each.attributes["key"]] += unpack(each.content) if is_package else [each]
        failed = defaultdict(list)
        for lane, number in itertools.product(self.flow.lanes, range(self.count)):
            key = self.key(lane, number)
            outputs = by_key.pop(key)
            if lane is SOURCE and repeats and len(outputs) == 2:
                assert outputs.pop().content == outputs[0].content
                repeats -= 1
            if any(map(_has_failed, outputs)):
                assert [each.content for each in outputs] == [lane.content(key)], key
                failed[lane.name] += outputs
            else:
                assert [lane.read(each.content) for each in outputs] == lane.outputs(key), key
        assert not by_key
        self._check_stores(failed)
        return dict(failed)

    def key(self, lane, number):
        return f"{lane.name}.{self.name}.{number}"

    def _check_stores(self, failed):
        """However often it was called, an input was new to the store, and counted once."""
        for lane in self.flow.lanes:
            calls = self.calls(lane)
            assert all(call.is_new for call in calls), lane.name
            undone = {
                each.attributes["key"]
                for each in failed.get(lane.name, ())
                if "udf.error.type" in each.attributes
            }
            counted = {self.key(lane, call.number) for call in calls} - undone
            total = sum(self._stored_count(server, lane) for server in self.flow.servers)
            assert total == len(counted), lane.name

    def _stored_count(self, server, lane):
        url = f"sqlite://{server.work_dir}/repositories/udf/stores"
        settings = Settings({"Store Name": lane.name, "Store URL": url})
        with contextlib.closing(Stores(settings)) as stores, Scope(stores):
            return store.get(self.name, 0)

    def _send(self, numbers):
        for lane in self.flow.lanes:
            if lane is SOURCE:
                write_whole(self.flow.control / "order", f"{lane.name}.{self.name} {self.count}")
            else:
                inputs = [lane.input(self.key(lane, number)) for number in numbers]
                self.flow.api.send(self.flow.entrances[lane.name], inputs)

    def _set_gate(self, lane, number):
        self._gates[lane.name] = number
        write_whole(self._folder(lane) / "gate", str(number))

    def _folder(self, lane):
        return self.flow.control / lane.name / self.name


def _has_failed(flowfile):
    """NiFi's own proxy fails an input without adding any attribute."""
    return "udf.error.type" in flowfile.attributes or "udf.name" not in flowfile.attributes
