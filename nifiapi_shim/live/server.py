"""Starts and stops a real NiFi."""

import atexit
import fcntl
import logging
import os
import signal
import socket
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from nifiapi_shim.live import workdir
from nifiapi_shim.live.api import Api
from nifiapi_shim.live.assembly import nifi_home
from nifiapi_shim.live.errors import NiFiError, SetupError
from nifiapi_shim.live.log import LogTail
from nifiapi_shim.live.tools import find_java, find_python
from nifiapi_shim.live.waiting import wait_for

LOOPBACK = "127.0.0.1"
START_TIMEOUT = 240
STOP_TIMEOUT = 30
# NiFi runs pip for each processor type. Most of what that would compile is never imported.
QUICK_PIP = {"PIP_COMPILE": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "true"}

logger = logging.getLogger(__name__)


class Server:
    """A NiFi on loopback that keeps all its state in `work_dir`.

    It gets the environment variables as they are when this object is made.

    Args:
        work_dir: Using one again keeps the flow, and the processors' Python environments.
        extensions: Folders of Python processors, which each start copies into the server.
        port: The HTTP port. By default, a free one.
        fresh: Begin with no flow and empty repositories. Later restarts keep both.
        settings: Overrides for nifi.properties.
        preinstall: Install all processors' dependencies before the start. NiFi would install
            each type's at its first use.
    """

    def __init__(
        self,
        work_dir: Path | str,
        extensions: Iterable[Path | str] = (),
        *,
        port: int | None = None,
        fresh: bool = False,
        settings: Mapping[str, str] | None = None,
        preinstall: bool = False,
    ) -> None:
        self.work_dir = Path(work_dir).resolve()
        self.extensions = [Path(folder).resolve() for folder in extensions]
        self.log_path = self.work_dir / "logs/nifi-app.log"
        self.temp_dir = self.work_dir / "tmp"
        self.port = port or _free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.api = Api(self.url, self.log_path)
        # Fixed now, so that a restart in the middle of a test finds the same files.
        self._environment = QUICK_PIP | os.environ | {"TMPDIR": str(self.temp_dir)}
        self._environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start compiles it all
        self._fresh = fresh
        self._preinstall = preinstall
        self._settings = dict(settings or {})
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        """The id of the JVM, and of the process group that it shares with its children."""
        if self._process is None:
            raise NiFiError("The server is not running")
        return self._process.pid

    def start(self) -> None:
        """Start NiFi, and return once it has loaded its flow."""
        if self.running:
            return
        self.kill()  # A JVM that died leaves its Python processes behind.
        java, python, home = find_java(), find_python(), nifi_home()
        with self._lock_work_dir() as lock, ExitStack() as on_failure:
            _free_port(self.port)
            self._prepare(home, python)
            logger.info("Starting NiFi in %s", self.work_dir)
            log = LogTail(self.log_path)
            on_failure.callback(self.kill)
            self._launch(java, lock)
            wait_for(lambda: self._has_started(log), f"NiFi: see {self.log_path}", START_TIMEOUT)
            on_failure.pop_all()

    def stop(self) -> None:
        """Let NiFi shut down in good order, then end whatever is left of it."""
        try:
            if self._process is not None:
                self._process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(STOP_TIMEOUT)
        finally:
            self.kill()

    def kill(self) -> None:
        """End NiFi and its Python processes at once, as a power cut would."""
        if self._process is None:
            return
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._process = None
        self.api.disconnect()
        atexit.unregister(self.kill)

    def restart(self) -> None:
        self.stop()
        self.start()

    def _lock_work_dir(self) -> IO[str]:
        """The JVM inherits this lock, so it holds for exactly as long as the server lives."""
        lock_path = self.work_dir / "nifi.pid"
        if not lock_path.exists() and any(self.work_dir.glob("*")):
            # Starting replaces folders with names as common as `conf` and `tmp`.
            raise SetupError(f"{self.work_dir} holds other files: name an empty work folder.")
        self.work_dir.mkdir(parents=True, exist_ok=True)
        lock = lock_path.open("a")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise SetupError(
                f"A NiFi (process {lock_path.read_text()}) is using {self.work_dir}: "
                "stop it, or name another work folder."
            ) from None
        return lock

    def _prepare(self, home: Path, python: Path) -> None:
        if self._fresh:
            workdir.forget_flow(self.work_dir)
            self._fresh = False
        workdir.install_nifi(self.work_dir, home)
        wanted = workdir.install_extensions(self.work_dir, self.extensions, python)
        if self._preinstall:
            workdir.install_dependencies(wanted, python, self.temp_dir)
        self.api.installed_types = workdir.installed_types(wanted)
        self._environment["UV_PYTHON"] = str(python)  # NiFi 2.4 runs uv without naming a Python
        own = {"nifi.web.http.port": str(self.port), "nifi.python.command": str(python)}
        workdir.write_conf(self.work_dir, self._settings | own)

    def _launch(self, java: Path, lock: IO[str]) -> None:
        command = [
            str(java),
            "-Xms1g",
            "-Xmx1g",
            "-Djava.awt.headless=true",
            "-Djava.net.preferIPv4Stack=true",
            f"-Djava.io.tmpdir={self.work_dir / 'work/java-tmp'}",
            "-Dnifi.properties.file.path=conf/nifi.properties",
            f"-Dorg.apache.nifi.management.server.address={LOOPBACK}:{_free_port()}",
            "--class-path=conf:lib/*",
            "org.apache.nifi.NiFi",
        ]
        with self.log_path.with_name("console.log").open("w") as console:
            self._process = subprocess.Popen(
                command,
                cwd=self.work_dir,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                pass_fds=[lock.fileno()],
            )
        atexit.register(self.kill)
        lock.truncate(0)
        lock.write(str(self.pid))
        lock.flush()

    def _has_started(self, log: LogTail) -> bool:
        news = log.text()
        # A JVM whose start has failed may stay alive, and never listen.
        if not self.running or "Start Server failed" in news or "Starting NiFi failed" in news:
            raise SetupError(f"NiFi failed to start: see {self.log_path.parent}.")
        return "Started Application in" in news


def _free_port(port: int = 0) -> int:
    """Check that a loopback port is free, or with 0, find one that is."""
    try:
        with socket.create_server((LOOPBACK, port)) as listener:
            return int(listener.getsockname()[1])
    except (OSError, OverflowError):
        raise SetupError(f"Port {port} is not available: choose another.") from None
