"""Ways to look at results, under both transports, and at a server."""

import gzip
import json
import subprocess
import time

import psutil
import pytest
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from nifiapi_shim.flowfile_stream import unpack
from nifiapi_shim.live import wait_for
from nifiapi_shim.live.tools import find_java


def fanned_out(result, relationship="success"):
    """The outputs of a many-output function, out of their packages under Portable."""
    members = [each for package in result["packaged"] for each in unpack(package.content)]
    return result[relationship] + [
        each
        for each in members
        if each.attributes.get("udf.relationship", "success") == relationship
    ]


def texts(flowfiles):
    return [each.text for each in flowfiles]


def error_of(flowfile):
    return tuple(
        flowfile.attributes[f"udf.error.{part}"] for part in ("type", "message", "location")
    )


def assert_all_end(pids):
    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(300):
        if not any(map(is_alive, pids)):
            return
        time.sleep(0.1)
    pytest.fail(f"Still running: {list(filter(is_alive, pids))}")


def live_objects(server):
    """The JVM's table of classes, with the count and bytes of their live objects."""
    jcmd = [find_java().resolve().with_name("jcmd"), str(server.pid), "GC.class_histogram"]
    return subprocess.run(jcmd, check=True, capture_output=True, text=True).stdout


# To save its flow, NiFi deletes the file and then renames the new one.
@retry(
    retry=retry_if_exception_type(FileNotFoundError),
    wait=wait_fixed(0.05),
    stop=stop_after_delay(30),
    reraise=True,
)
def saved_flow(server):
    """The JSON that a running server has last saved."""
    return gzip.decompress((server.work_dir / "flow/flow.json.gz").read_bytes()).decode()


def await_saved(server, group):
    """NiFi writes its flow a moment after a change, such as the start of the group's processors."""

    def all_run():
        saved = json.loads(saved_flow(server))
        return {"RUNNING"} == {
            processor["scheduledState"]
            for each in saved["rootGroup"]["processGroups"]
            if each["instanceIdentifier"] == group.id
            for processor in each["processors"]
        }

    wait_for(all_run, "the flow to be saved")
