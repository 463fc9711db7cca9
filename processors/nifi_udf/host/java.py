"""Small things about the bridge to Java."""

import binascii
import contextlib
import functools
import os
import threading
import time
from typing import Any

from py4j import protocol


def cause_of(error: protocol.Py4JError) -> str:
    """The Java exception's one line, without py4j's wrapping and the stack trace."""
    java_exception = getattr(error, "java_exception", None)
    return str(error) if java_exception is None else str(java_exception.toString())


def speed_up_bytes() -> None:
    """py4j decodes base64 in a Python loop, twenty times slower than binascii does."""
    protocol.OUTPUT_CONVERTER[protocol.BYTES_TYPE] = lambda text, _: binascii.a2b_base64(text)


def allow_new_dynamic_properties(java_context: Any) -> None:
    """Clear a cache that NiFi fills at a start and never empties.

    While it is filled, a dynamic property that the user adds is "not a supported property".
    """
    with contextlib.suppress(protocol.Py4JError):  # a convenience: nothing depends on it
        node = _private_field(java_context.getClass(), "procNode").get(java_context)
        proxy = node.getProcessor()
        _private_field(proxy.getClass().getSuperclass(), "cachedDynamicDescriptors").set(
            proxy, None
        )


def exit_with_nifi(jvm: Any) -> None:
    """A killed NiFi leaves its Python processes behind, and they would keep their workers."""
    if type(jvm).__module__.startswith("py4j."):  # on the shim, the process is the user's
        _watch_parent()


@functools.cache
def _watch_parent() -> None:
    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()


def _private_field(java_class: Any, name: str) -> Any:
    field = java_class.getDeclaredField(name)
    field.setAccessible(True)
    return field
