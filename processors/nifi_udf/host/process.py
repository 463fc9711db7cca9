"""Sets up the Python process that NiFi has started for its processors."""

import functools
import gc
import os
import threading
import time
from typing import Any

from nifi_udf.core.masked_output import mask_file_descriptors


def set_up_process(jvm: Any) -> None:
    """Set up a child process of NiFi. Any other isn't ours to touch."""
    if (nifi := jvm.java.lang.ProcessHandle.current().pid()) == os.getppid():
        _set_up(nifi)


@functools.cache  # a later freeze would keep old scripts for ever
def _set_up(nifi: int) -> None:
    gc.freeze()  # or every other batch has the collector walk through all of our modules
    gc.set_threshold(20_000)  # above what a batch of small FlowFiles keeps alive
    mask_file_descriptors()
    threading.Thread(target=_exit_after, args=[nifi], daemon=True).start()


def _exit_after(nifi: int) -> None:
    """Exit once NiFi has. A killed one leaves its Python processes behind, with their workers."""
    while os.getppid() == nifi:
        time.sleep(1)
    os._exit(1)
