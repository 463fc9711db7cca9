"""Small things about the bridge to Java."""

import binascii
import contextlib
import functools
import os
import re
import threading
import time
from typing import Any

from py4j import protocol

from nifi_udf.core.errors import ScriptError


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
        proxy = _node(java_context).getProcessor()
        _private_field(proxy.getClass().getSuperclass(), "cachedDynamicDescriptors").set(
            proxy, None
        )


def terminate_if_unconnected(jvm: Any, java_context: Any, name: str) -> None:
    """Record a relationship as auto-terminated, as the Apply button of the processor's dialog does.

    NiFi calls a processor valid when a relationship is auto-terminated only by default, but its
    Python proxy can't transfer to that one.
    """
    if not _is_real(jvm):
        return
    relationship = jvm.org.apache.nifi.processor.Relationship.Builder().name(name).build()
    if java_context.hasConnection(relationship) or java_context.isAutoTerminated(relationship):
        return
    try:
        node = _node(java_context)
        terminated = jvm.java.util.HashSet(node.getAutoTerminatedRelationships())
        terminated.add(relationship)
        _private_field(node.getClass(), "undefinedRelationshipsToTerminate").get(node).set(
            terminated
        )
    except protocol.Py4JError:
        raise ScriptError(f"Connect the relationship {name!r}, or set it to terminate") from None


def slow_schedule(java_context: Any) -> str:
    """The processor's Run Schedule, if it is known and leaves a pause between triggers."""
    with contextlib.suppress(protocol.Py4JError):
        period = str(_node(java_context).getSchedulingPeriod())
        return "" if re.fullmatch(r"0+ ?[a-zA-Z]+", period) else period
    return ""


def exit_with_nifi(jvm: Any) -> None:
    """A killed NiFi leaves its Python processes behind, and they would keep their workers."""
    if _is_real(jvm):  # on the shim, the process is the user's
        _watch_parent()


@functools.cache
def _watch_parent() -> None:
    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()


def _is_real(jvm: Any) -> bool:
    return type(jvm).__module__.startswith("py4j.")


def _node(java_context: Any) -> Any:
    return _private_field(java_context.getClass(), "procNode").get(java_context)


def _private_field(java_class: Any, name: str) -> Any:
    field = java_class.getDeclaredField(name)
    field.setAccessible(True)
    return field
