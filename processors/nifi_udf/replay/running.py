"""Sets up a Runner as the pulled processor was, but away from the server's own data."""

import contextlib
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nifi_udf.core.errors import ERROR_ATTRIBUTES, ScriptError
from nifi_udf.core.state import jobs_folder
from nifi_udf.host.bundle import is_bundled
from nifi_udf.kinds.jobs.job import JOB_OUTPUT, Job
from nifi_udf.kinds.jobs.proof import save_proof
from nifi_udf.kinds.reduce.windows import LONGEST_DAYS
from nifi_udf.replay.folder import FLOWFILES, SCRIPT_COPY, Pulled
from nifi_udf.scripts import properties as code
from nifi_udf.storage.properties import STORE_PASSWORD
from nifi_udf.workers.properties import ISOLATION, RAY, WORKER
from nifiapi_shim import ControllerService, FlowFile, Runner
from nifiapi_shim.flowfile_stream import pack, unpack
from nifiapi_shim.java.services import with_services

STAND_IN = "a-secret-that-was-not-pulled"

# Places that a replay must not write to, or that only the server has. By name, as the tables'
# declarations need pyarrow.
_THE_SERVERS = (
    "Output Folder",
    "Ray Address",
    "Result Cache Folder",
    "Store URL",
    "Wheel Folders",
    "Writable Folders",
)
_SOURCES = code.SCRIPT, code.SCRIPT_FILE, code.SCRIPT_URL, code.SCRIPT_PIN
_NO_STAND_IN = code.SCRIPT_PASSWORD.name, code.SCRIPT_QUERY.name, STORE_PASSWORD.name


class Replay:
    """A pulled folder, ready to run. `given` are properties that win over the pulled ones."""

    def __init__(
        self,
        folder: Path,
        script: Path | None = None,
        given: Mapping[str, Any] | None = None,
        processor: Path | None = None,
    ) -> None:
        self.pulled = pulled = Pulled.read(folder)
        given = dict(given or {})
        given |= with_services({k: v for k, v in given.items() if isinstance(v, str)})
        if not (processor or is_bundled(pulled.processor)):
            raise ScriptError(f"{pulled.processor} isn't bundled; name its file as the processor")
        self.processor = str(processor or pulled.processor)
        self.left_out = [e for e in _THE_SERVERS if e in pulled.properties and e not in given]
        self.stood_in = [e for e in pulled.secrets if e not in given and e not in _NO_STAND_IN]
        own: dict[str, Any] = {k: v for k, v in pulled.properties.items() if k not in _THE_SERVERS}
        if own.get(ISOLATION.name) == RAY:
            own[ISOLATION.name] = WORKER
        own |= dict.fromkeys(self.stood_in, STAND_IN) | self._services(given)
        self.properties = self._with_script(own, folder, script, given) | given
        self.flowfiles = [
            FlowFile(
                folder / FLOWFILES / each.file,
                {k: v for k, v in each.attributes.items() if k not in ERROR_ATTRIBUTES},
            )
            for each in pulled.flowfiles
        ]
        if not self.flowfiles:
            raise ScriptError(f"{folder} lists no FlowFile, so there is nothing to replay")

    def runner(self, **options: Any) -> Runner:
        """A Runner with the FlowFiles queued, and their window over."""
        own: dict[str, Any] = {
            "sensitive": self.pulled.secrets,
            "parameters": self.pulled.parameters | dict(options.pop("parameters", {})),
        }
        runner = Runner(self.processor, self.properties, **own | options)
        jobs: dict[str, str] = {}
        for flowfile in self.flowfiles:
            data = flowfile.data
            if self.pulled.processor == "PostFlowUDF":  # its members name the job too
                with contextlib.suppress(ValueError):  # only a FlowFile Stream has attributes
                    data = pack(
                        FlowFile(each.data, _in_local_job(each.attributes, jobs))
                        for each in unpack(flowfile.content)
                    )
            runner.enqueue(data, _in_local_job(flowfile.attributes, jobs))
        end_windows(runner)
        return runner

    def _services(self, given: Mapping[str, Any]) -> dict[str, ControllerService]:
        wanted = {name: each for name, each in self.pulled.services.items() if name not in given}
        for name, each in wanted.items():
            if each.properties is None:
                raise ScriptError(
                    f"{name!r} is a {each.type} on the server, which a replay doesn't reach; "
                    "set that property to a stand-in"
                )
        return {k: ControllerService(v.type, v.properties or {}) for k, v in wanted.items()}

    def _with_script(
        self, own: dict[str, Any], folder: Path, script: Path | None, given: Mapping[str, Any]
    ) -> dict[str, Any]:
        others = {k: v for k, v in own.items() if all(k != each.name for each in _SOURCES)}
        if any(each.name in given for each in _SOURCES[:3]):
            return others
        is_inline = (folder / SCRIPT_COPY).is_file()
        if not (script := script or (folder / SCRIPT_COPY if is_inline else None)):
            path = own.get(code.SCRIPT_FILE.name)
            if path and not Path(path).exists():
                raise ScriptError(
                    f"The script is the file {path} on the server; name your copy as the script"
                )
            return own
        if is_inline and script.is_file() and b"#{" in (text := script.read_bytes()):
            return others | {code.SCRIPT.name: text.decode()}  # NiFi fills in its parameters
        return others | {code.SCRIPT_FILE.name: str(script)}


def end_windows(runner: Runner) -> None:
    """Move the clock past any Window and its grace."""
    runner.clock.advance(hours=2 * 24 * LONGEST_DAYS)


def _in_local_job(attributes: dict[str, str], jobs: dict[str, str]) -> dict[str, str]:
    """Give a job's FlowFile an empty folder in place of the server's. `jobs` has those so far."""
    if not (servers := attributes.get(JOB_OUTPUT)):
        return attributes
    if servers not in jobs:
        jobs[servers] = str(jobs_folder(create=True) / f"replay-{uuid.uuid4()}")
        save_proof(Job.named_by(attributes | {JOB_OUTPUT: jobs[servers]}))
    return attributes | {JOB_OUTPUT: jobs[servers]}
