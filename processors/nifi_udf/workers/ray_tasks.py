"""Runs the tasks into which a function splits one input, on Ray's nodes."""

import functools
import threading
from collections.abc import Callable
from typing import Any

from nifi_udf.core.errors import Failure, LimitError, Relayed, Unavailable
from nifi_udf.workers.ray_session import restore_home
from nifi_udf.workers.resources import Resources
from nifi_udf.workers.tasks import ATTEMPTS, RunTask

MOST_SLOTS = 1024
RECHECK_SECONDS = 5  # a task would wait for ever for a node that has gone


class RayTaskPool:
    """Runs tasks as WorkerTaskPool does, in a worker that has joined Ray."""

    def __init__(self, run: RunTask, needs: Resources, location: str) -> None:
        self._run, self._needs, self._location = run, needs, location

    def slots(self) -> int:
        offers = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        nodes = [Resources(*(each.get(n, 0) for n in ("CPU", "GPU", "memory"))) for each in offers]
        return self._needs.slots(nodes, MOST_SLOTS)

    def submit(self, task: Any, cancelled: threading.Event) -> Callable[[], Any]:
        # A task is never cancelled: `ray.cancel` can abort this process if it ends just then.
        return functools.partial(self._result, self._remote(task))

    def _result(self, future: Any) -> Any:
        ray, errors = self._ray, self._ray.exceptions
        try:
            while not ray.wait([future], timeout=RECHECK_SECONDS)[0]:
                self.slots()
            return ray.get(future)
        except errors.WorkerCrashedError:
            failure = "WorkerCrash", f"The call ended its Ray worker {ATTEMPTS} times"
        except errors.OutOfMemoryError:
            failure = "MemoryError", "The call took more memory than its Ray node has"
        except (errors.RayError, LimitError) as error:
            cause = str(getattr(error, "cause", error))  # without the traceback of a task's error
            raise Unavailable(f"Ray can't run the function: {cause[-1000:]}") from None
        raise Relayed(Failure(*failure, self._location))

    @functools.cached_property
    def _ray(self) -> Any:
        import ray

        if not ray.is_initialized():  # or else its first use would start one, with its defaults
            raise Unavailable("This process has not joined Ray")
        return ray

    @functools.cached_property
    def _remote(self) -> Any:
        needs = self._needs._asdict() | {"memory": self._needs.memory or None}
        function = self._ray.remote(max_retries=ATTEMPTS - 1, **needs)(_run)
        return functools.partial(function.remote, self._ray.put(self._run))


def _run(run: RunTask, task: Any) -> Any:
    restore_home()
    return run(task)
