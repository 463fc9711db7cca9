"""What one task needs, and how many such tasks a machine holds."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from nifi_udf.core.errors import LimitError


class Hardware(NamedTuple):
    num_cpus: float = 0
    num_gpus: float = 0
    memory: float = 0

    def __str__(self) -> str:
        return f"num_cpus={self.num_cpus:g}, num_gpus={self.num_gpus:g}, memory={self.memory:.0f}"

    def slots(self, nodes: Iterable["Hardware"], most: int) -> int:
        """How many tasks of this need the nodes hold at once. Raises if it is none."""
        nodes = list(nodes)
        if total := sum(self._slots_on(node, most) for node in nodes):
            return min(total, most)
        offers = "; ".join(sorted(set(map(str, nodes)))[:10])
        raise LimitError(
            f"The function asks for {self}, which no machine has ({offers}); ask for less, or "
            "use a Ray cluster with a larger node"
        )

    def _slots_on(self, node: "Hardware", most: int) -> int:
        counts = [has / needs for has, needs in zip(node, self, strict=True) if needs]
        if 0 < self.num_gpus < 1:  # a fraction can't span two devices
            counts.append(node.num_gpus * self.tasks_per_gpu)
        return math.floor(min([most, *counts]) + 1e-9)

    @property
    def tasks_per_gpu(self) -> int:
        return max(1, math.floor(1 / self.num_gpus + 1e-9))


def this_machine() -> Hardware:
    import psutil

    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return Hardware(cores, len(gpus()), psutil.virtual_memory().total)


def gpus() -> list[str]:
    """This process's devices, as CUDA_VISIBLE_DEVICES names them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [each for each in visible.split(",") if each and not each.startswith("-")]
    return [str(number) for number, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]
