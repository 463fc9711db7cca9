"""What a server has on the machine: processes, and files in its temporary folder."""

import contextlib
import os
import shutil
import subprocess

import psutil

from nifiapi_shim.live import NiFiError, wait_for


def processes_of(server):
    """Known by their environment, so that an orphan is found too."""
    return {
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("TMPDIR") == str(server.temp_dir)
    }


def hosts_of(server):
    """The Python processes that NiFi has started."""
    return set(psutil.Process(server.pid).children())


def assert_nothing_is_left(flow):
    """With the processors stopped: no worker, and no temporary file, named or only open."""
    for server in flow.servers:
        expected = {psutil.Process(server.pid), *hosts_of(server)}
        assert len(expected) <= len(flow.processors) + 2  # the JVM, and NiFi's own Python process
        try:  # asked no second time, as a validation may have a process for a moment
            wait_for(lambda s=server, e=expected: processes_of(s) == e, "workers to end", 30)
        except NiFiError as error:
            raise AssertionError(processes_of(server) ^ expected) from error
        assert list(server.temp_dir.iterdir()) == []
        assert [path for each in expected for path in _open_in(each, server.temp_dir)] == []
    assert list((flow.control / "jobs").rglob(".*")) == []


def _open_in(process, folder):
    for entry in os.scandir(f"/proc/{process.pid}/fd"):
        with contextlib.suppress(FileNotFoundError):
            if (target := os.readlink(entry)).startswith(f"{folder}/"):  # noqa: PTH115
                yield f"{process.name()}: {target}"


@contextlib.contextmanager
def own_disk(folder, size):
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(file):
    """Take every free block of the file's disk."""
    with contextlib.suppress(OSError), file.open("ab", buffering=0) as ballast:
        while True:
            ballast.write(bytes(1 << 20))
    assert shutil.disk_usage(file).free < 1 << 20
