"""Decides from a processor's settings where its function runs."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from nifi_udf.calling.batch import InProcess
from nifi_udf.calling.executor import Executor
from nifi_udf.core.errors import ScriptError, debuggers
from nifi_udf.core.settings import Settings
from nifi_udf.core.state import jobs_folder
from nifi_udf.core.udf import Load
from nifi_udf.storage.properties import local_folder
from nifi_udf.workers import landlock, properties
from nifi_udf.workers.child import Sandbox
from nifi_udf.workers.environment import Environment
from nifi_udf.workers.pool import Pool
from nifi_udf.workers.ray_session import on_ray, scratch_folder
from nifi_udf.workers.trial import Trial

T = TypeVar("T")


class Placement:
    """Whether a function runs in this process or in workers, and with which packages."""

    def __init__(
        self, settings: Settings, script_requirements: Sequence[str], more: Sequence[str] = ()
    ) -> None:
        self._settings = settings
        requirements = [*(settings[properties.REQUIREMENTS] or script_requirements), *more]
        wheels = settings[properties.WHEEL_FOLDERS]
        self.environment = Environment(requirements, wheels) if requirements else None
        writable = tuple(settings[properties.WRITABLE_FOLDERS])
        if writable:
            if not landlock.version():
                raise ScriptError(
                    "Writable Folders needs Linux 5.13 or later with Landlock enabled, and this "
                    "machine has none; clear the property"
                )
            local_folder(settings).mkdir(mode=0o700, parents=True, exist_ok=True)
            writable += (local_folder(settings), jobs_folder(create=True))
        self.sandbox = Sandbox(self.environment.folder if self.environment else None, writable)
        self.in_worker = not debuggers and bool(
            requirements
            or settings[properties.ISOLATION] != properties.IN_PROCESS
            or any(settings.values.get(each.name, "").strip() for each in properties.NEED_A_WORKER)
        )

    def try_out(self, function: Callable[[], T]) -> T:
        """Calls a function that loads the script in a throwaway process, with its packages."""
        if self.environment:
            self.environment.build()
        with contextlib.closing(Trial(function, self.sandbox)) as trial:
            return trial.answer()

    @contextlib.contextmanager
    def start(self, load: Load) -> Iterator[Executor]:
        if self.environment:
            self.environment.build()
        if not self.in_worker:
            if self.environment:  # only under a debugger
                sys.path.insert(0, str(self.environment.folder))
            with load({}) as udf, contextlib.closing(InProcess(udf, self._settings)) as executor:
                yield executor
            return
        with contextlib.ExitStack() as stack:
            if self._settings[properties.ISOLATION] == properties.RAY:
                address = self._settings[properties.RAY_ADDRESS]
                scratch = Path(stack.enter_context(scratch_folder()))
                load = functools.partial(on_ray, load, address, scratch)
                if self.sandbox.writable:
                    self.sandbox = self.sandbox._replace(writable=(*self.sandbox.writable, scratch))
            yield stack.enter_context(contextlib.closing(Pool(load, self._settings, self.sandbox)))
