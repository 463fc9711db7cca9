"""Runs the tasks into which a function splits one input, on Ray's nodes."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

from nifi_udf.core.errors import Failure, LimitError, Relayed, Unavailable
from nifi_udf.workers.hardware import Hardware
from nifi_udf.workers.ray_session import restore_home
from nifi_udf.workers.supervisor import Disconnected
from nifi_udf.workers.tasks import ATTEMPTS, RunTask

MOST_SLOTS = 1024
RECHECK_SECONDS = 5  # a task would wait for ever for a node that has gone


class RayTaskPool:
    """Runs tasks as WorkerTaskPool does, in a worker that has joined Ray."""

    def __init__(self, run: RunTask, needs: Hardware, location: str) -> None:
        self._run, self._needs, self._location = run, needs, location

    def slots(self) -> int:
        with _using_ray() as ray:
            offers = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        nodes = [Hardware(*(each.get(n, 0) for n in ("CPU", "GPU", "memory"))) for each in offers]
        try:
            return self._needs.slots(nodes, MOST_SLOTS)
        except LimitError as error:  # the node that had room may be down
            raise Unavailable(str(error)) from None

    def submit(self, task: Any, cancelled: threading.Event) -> Callable[[], Any]:
        # A task is never cancelled: `ray.cancel` can abort this process if it ends just then.
        with _using_ray():
            return functools.partial(self._result, self._remote(task))

    def _result(self, future: Any) -> Any:
        with _using_ray() as ray:
            try:
                while not ray.wait([future], timeout=RECHECK_SECONDS)[0]:
                    self.slots()
                return ray.get(future)
            except ray.exceptions.WorkerCrashedError:
                failure = "WorkerCrash", f"The call ended its Ray worker {ATTEMPTS} times"
            except ray.exceptions.OutOfMemoryError:
                failure = "MemoryError", "The call took more memory than its Ray node has"
        self.slots()  # a cluster that is going down ends its workers too
        raise Relayed(Failure(*failure, self._location))

    @functools.cached_property
    def _remote(self) -> Any:
        import ray

        needs = self._needs._asdict() | {"memory": self._needs.memory or None}
        function = ray.remote(max_retries=ATTEMPTS - 1, **needs)(_run)
        return functools.partial(function.remote, ray.put(self._run))


@contextlib.contextmanager
def _using_ray() -> Iterator[Any]:
    """Gives Ray, and keeps the input queued whatever it raises. Its client uses builtin errors."""
    import ray

    try:
        yield ray
    except Exception as error:
        cause = getattr(error, "cause", error)  # what a task has raised, without its traceback
        if isinstance(cause, Unavailable):
            raise cause from None
        raise Disconnected(f"Ray can't run the function: {str(cause)[-1000:]}") from None


def _run(run: RunTask, task: Any) -> Any:
    restore_home()
    return run(task)
