"""Small things about the bridge to Java."""

import binascii
import contextlib
import functools
import os
import re
import threading
import time
from typing import Any

from nifiapi.__jvm__ import JvmHolder
from py4j import protocol

from nifi_udf.core.errors import ScriptError
from nifi_udf.host.bundle import JAR

_SOURCE_PROXY = "org.apache.nifi.python.processor.FlowFileSourceProxy"
_MOST_EVENTS = 256

# py4j caches methods by class name, so a second load of a class in one process can't be called.
_loaded: dict[str, tuple[Any, Any]] = {}
_loading = threading.Lock()


def from_jar(jvm: Any, name: str) -> Any:
    """The process's one instance of a class of ours."""
    with _loading:
        if name not in _loaded or _loaded[name][0] is not jvm:
            urls = JvmHolder.gateway.new_array(jvm.java.net.URL, 1)
            urls[0] = jvm.java.io.File(str(JAR)).toURI().toURL()
            loader = jvm.java.net.URLClassLoader(urls)
            _loaded[name] = jvm, loader.loadClass(f"nifiudf.{name}").newInstance()
        return _loaded[name][1]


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


def end_run_duration(jvm: Any, java_context: Any) -> None:
    """Make each trigger commit by itself.

    Within a Run Duration, NiFi buffers several triggers' content. If a full disk fails a later
    one, it drops the buffer, and still commits the earlier ones' FlowFiles, with no content.
    """
    if _is_real(jvm):
        with contextlib.suppress(protocol.Py4JError):  # Portable must run on any NiFi
            _node(java_context).setRunDuration(0, jvm.java.util.concurrent.TimeUnit.NANOSECONDS)


def slow_schedule(java_context: Any) -> str:
    """The processor's Run Schedule, if it is known and leaves a pause between triggers."""
    with contextlib.suppress(protocol.Py4JError):
        period = str(_node(java_context).getSchedulingPeriod())
        return "" if re.fullmatch(r"0+ ?[a-zA-Z]+", period) else period
    return ""


def commits_each_trigger(jvm: Any, java_context: Any) -> bool:
    """Whether it is known that NiFi has settled one trigger before it begins the next."""
    if not _is_real(jvm):
        return True
    with contextlib.suppress(protocol.Py4JError):
        run_duration = _node(java_context).getRunDuration(
            jvm.java.util.concurrent.TimeUnit.NANOSECONDS
        )
        return java_context.getMaxConcurrentTasks() == 1 and not run_duration
    return False


class SessionFailures:
    """Tells that a source's trigger or commit has failed, which NiFi says only in its log."""

    def __init__(self, jvm: Any, identifier: str) -> None:
        self._identifier = identifier
        self._events: Any = None
        if _is_real(jvm):
            # Where the classes are missing, py4j takes their names for packages.
            with contextlib.suppress(protocol.Py4JError, TypeError):
                self._log = jvm.org.slf4j.LoggerFactory.getLogger(_SOURCE_PROXY)
                self._log.detachAppender(identifier)  # a dead process's
                events = jvm.ch.qos.logback.core.read.CyclicBufferAppender()
                events.setName(identifier)
                events.setMaxSize(_MOST_EVENTS)
                events.start()
                self._log.addAppender(events)
                self._events = events

    def happened(self) -> bool:
        """Since it was last asked. The log is that of all sources, and only NiFi logs a cause."""
        if self._events is None or not (count := self._events.getLength()):
            return False
        events = [self._events.get(index) for index in range(count)]
        self._events.reset()
        return count == _MOST_EVENTS or any(
            self._identifier in event.getFormattedMessage() and event.getThrowableProxy()
            for event in events
        )

    def close(self) -> None:
        if self._events is not None:
            self._log.detachAppender(self._identifier)


def keep_inputs_if_python_dies(jvm: Any, identifier: str, java_context: Any) -> None:
    if _is_real(jvm):  # on the shim, Java dies with Python
        with contextlib.suppress(protocol.Py4JError):  # Portable must run on any NiFi
            from_jar(jvm, "Watchdog").watch(os.getpid(), identifier, java_context)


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
