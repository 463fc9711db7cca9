"""Concurrent tasks."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def repeat(step: Callable[[], bool], tasks: int) -> None:
    """Call `step` on each task until it gives False. An exception ends all tasks, and is raised."""
    stopping = threading.Event()

    def work() -> None:
        try:
            while not stopping.is_set() and step():
                pass
        except BaseException:
            stopping.set()
            raise

    if tasks == 1:
        work()  # on the caller's thread, where a debugger expects it
        return
    with ThreadPoolExecutor(tasks, thread_name_prefix="processor-task") as pool:
        try:
            for task in [pool.submit(work) for _ in range(tasks)]:
                task.result()
        finally:
            stopping.set()
