"""Spreads the parts of one call over Ray's nodes."""

import functools
from collections.abc import Iterable
from typing import Any

from nifi_udf.core.errors import Failure, LimitError, Relayed, Unavailable
from nifi_udf.workers.ray_session import restore_home
from nifi_udf.workers.resources import Resources
from nifi_udf.workers.tasks import ATTEMPTS, Perform

MOST_SLOTS = 1024
RECHECK_SECONDS = 5  # a task would wait for ever for a node that has gone


class RayTasks:
    def __init__(self, perform: Perform, needs: Resources, fallback: str) -> None:
        self._perform, self._needs, self._fallback = perform, needs, fallback

    def slots(self) -> int:
        offers = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        nodes = [Resources(*(each.get(n, 0) for n in ("CPU", "GPU", "memory"))) for each in offers]
        return self._needs.slots(nodes, MOST_SLOTS)

    def submit(self, task: Any) -> Any:
        return self._remote(task)

    def result(self, ticket: Any) -> Any:
        ray, errors = self._ray, self._ray.exceptions
        try:
            while not ray.wait([ticket], timeout=RECHECK_SECONDS)[0]:
                self.slots()
            return ray.get(ticket)
        except errors.WorkerCrashedError:
            failure = "WorkerCrash", f"The call ended its Ray worker {ATTEMPTS} times"
        except errors.OutOfMemoryError:
            failure = "MemoryError", "The call took more memory than its Ray node has"
        except (errors.RayError, LimitError) as error:
            raise Unavailable(f"Ray can't run the function: {str(error)[-1000:]}") from None
        raise Relayed(Failure(*failure, self._fallback))

    def cancel(self, tickets: Iterable[Any]) -> None:
        """They run to their end: `ray.cancel` can abort this process if a task ends just then."""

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
        return functools.partial(function.remote, self._ray.put(self._perform))


def _run(perform: Perform, task: Any) -> Any:
    restore_home()
    return perform(task)
