"""Every use of something private in NiFi. The reflection itself is in Internals.java.

Each use is tried at the processor's start. One that fails gives one bulletin with what is lost.
"""

import json
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from nifiapi.__jvm__ import JvmHolder
from py4j.protocol import Py4JError

from nifi_udf.core.errors import ScriptError
from nifi_udf.host.bundle import JAR
from nifi_udf.host.java import cause_of, java_relationship

T = TypeVar("T")

_SOURCE_PROXY = "org.apache.nifi.python.processor.FlowFileSourceProxy"
_MOST_EVENTS = 256

_RUN_DURATION = (
    "Run Duration isn't set to 0. Do that yourself, or a full content repository can leave "
    "FlowFiles with no content. The store also keeps each write's undo record for 30 days"
)
_SCHEDULE = "one message leaves at each trigger. Set Run Schedule to 0 sec, and use Poll Interval"
_SESSION = (
    "the store keeps each write's undo record for 30 days. Under Direct, a slow batch can change "
    "a queue's order, and under Portable, an input that fails again isn't penalized"
)
_NODE = (
    "a function's parameters must be added as dynamic properties. On a cluster, set Store URL, "
    "and a source's Execution, or each node has a store of its own and polls"
)

# py4j caches methods by class name, so a second load of a class in one process can't be called.
_loaded: dict[str, tuple[Any, Any]] = {}
_loading = threading.Lock()


class Internals:
    """One processor's uses. `context` is always the ProcessContext of the present call."""

    def __init__(self, jvm: Any, logger: Any) -> None:
        self._jvm = jvm
        self._logger = logger
        self._lost: set[str] = set()

    def mover(self) -> Any:
        """The process's Mover, without which Direct can't run."""
        try:
            return self._load("Mover")
        except Py4JError as error:
            raise ScriptError(
                f"The Direct transport doesn't work on this NiFi ({cause_of(error)}); "
                "set Transport to Portable"
            ) from None

    def services(self) -> Any:
        """The process's Services, which uses only NiFi's public API."""
        return self._load("Services")

    def windows(self, context: Any, pid: int) -> Any:
        """The process's Windows. Only the queues themselves know what they have swapped out."""
        try:
            windows = self._load("Windows")
            windows.start(context.java_context, pid)
        except Py4JError as error:
            raise ScriptError(
                f"Window doesn't work on this NiFi ({cause_of(error)}); clear it, and put "
                "MergeContent before this processor"
            ) from None
        return windows

    def runnable(self, then: Callable[[], None]) -> Any:
        """For Windows.java to call after its commit, unless NiFi would report that too early."""
        return None if _RUN_DURATION in self._lost else _Runnable(then)

    def keep_inputs_if_python_dies(self, context: Any, pid: int, identifier: str) -> None:
        self._attempt(
            lambda: self._load("Watchdog").watch(pid, identifier, context.java_context),
            "if Python dies, inputs can go to failure, unchanged and with no error attributes",
        )

    def end_run_duration(self, context: Any) -> bool:
        """Make each trigger commit by itself. Gives whether that worked.

        Within a Run Duration, NiFi buffers several triggers' content. If a full disk fails a later
        one, it drops the buffer, and still commits the earlier ones' FlowFiles, with no content.
        """
        self._call("endRunDuration", context.java_context, loss=_RUN_DURATION)
        return _RUN_DURATION not in self._lost

    def probe_session(self, context: Any) -> None:
        self._call("probeSession", context.java_context, loss=_SESSION)

    def penalize(self, flowfile: Any) -> None:
        self._call("penalize", flowfile, loss=_SESSION)

    def rollback(self, flowfile: Any, context: Any) -> Any:
        """A result for `transform` that rolls back with no bulletin from NiFi, or None."""
        return self._call("rollback", flowfile, context.java_context, loss=_SESSION)

    def after_commit(self, flowfile: Any, result: Any, then: Callable[[], None]) -> Any:
        """Make `transform`'s result call `then`, if and when NiFi has committed its session."""
        if _RUN_DURATION in self._lost:  # NiFi then reports a commit before it has made it
            return result
        calling = self._call("afterCommit", flowfile, result, _Runnable(then), loss=_SESSION)
        return result if calling is None else calling

    def allow_new_dynamic_properties(self, context: Any) -> None:
        """Clear the cache of dynamic properties that NiFi fills at a start and never empties."""
        loss = "this processor will refuse new dynamic properties. To add one, copy and paste it"
        self._call("clearDynamicDescriptors", context.java_context, loss=loss)

    def terminate_if_unconnected(self, context: Any, name: str) -> None:
        """Record a relationship as auto-terminated, as Apply in the processor's dialog does.

        NiFi calls a processor valid when a relationship is auto-terminated only by default, but
        its Python proxy can't transfer to that one.
        """
        java_context = context.java_context
        relationship = java_relationship(self._jvm, name)
        if java_context.hasConnection(relationship) or java_context.isAutoTerminated(relationship):
            return
        try:
            self._load("Internals").autoTerminate(java_context, name)
        except Py4JError:
            raise ScriptError(
                f"Connect the relationship {name!r}, or set it to terminate"
            ) from None

    def count_waiting(self, context: Any) -> int:
        """The number of FlowFiles in the incoming queues that no task has taken."""
        loss = "max_skip_fraction counts only the inputs taken so far, and not those that wait"
        return int(self._call("countWaiting", context.java_context, loss=loss) or 0)

    def runs_on_swapped_queue(self, context: Any) -> bool:
        loss = "a slow batch can change the order of a queue that NiFi has swapped out"
        return bool(self._call("runsOnSwappedQueue", context.java_context, loss=loss))

    def run_schedule(self, context: Any) -> float:
        """The Run Schedule in seconds, or -1 if it is a CRON expression."""
        return float(self._call("runSchedule", context.java_context, loss=_SCHEDULE) or 0)

    def end_pause(self, context: Any) -> bool:
        """Have NiFi trigger with no pause from its next yield on. Gives whether it had one."""
        return bool(self._call("endPause", context.java_context, loss=_SCHEDULE))

    def show_state(self, context: Any, prefix: str, lines: str) -> bool:
        """Replace the local state's entries that start with `prefix`. Gives whether it did."""
        loss = "View State doesn't follow the store. Use nifi-udf store"
        return bool(self._call("showState", context.java_context, prefix, lines, loss=loss))

    def node(self) -> "Node | None":
        """The way to the processor's properties. None is reported by `probe_node`."""
        try:
            return self._node()
        except (Py4JError, TypeError):
            return None

    def probe_node(self) -> None:
        self._attempt(self._node, _NODE)

    def is_primary(self) -> bool:
        """Whether this node is its cluster's primary one now. True if that can't be told."""
        loss = "every node polls. Set Execution to Primary node"
        return self._call("isPrimary", self._logger, loss=loss) is not False

    def is_in_history(self, name: str) -> bool:
        """Whether NiFi's Flow Configuration History shows a property's present value."""
        loss = "a secret that was entered as plain isn't refused, though NiFi's history shows it"
        return bool(self._call("isInHistory", self._logger, name, loss=loss))

    def _node(self) -> "Node | None":
        internals = self._load("Internals")
        text = internals.configured(self._logger)
        return Node(internals, self._logger, json.loads(text)) if text else None

    def source_log(self, identifier: str) -> "SourceLog | None":
        return self._attempt(
            lambda: SourceLog(self._jvm, identifier),
            "a message that NiFi fails to write, as to a full content repository, is lost",
        )

    def _call(self, method: str, *arguments: object, loss: str) -> Any:
        """Call a method of Internals.java. If NiFi lacks what it needs, this gives None."""
        return self._attempt(lambda: getattr(self._load("Internals"), method)(*arguments), loss)

    def _attempt(self, use: Callable[[], T], loss: str) -> T | None:
        if loss in self._lost:
            return None
        try:
            return use()
        except (Py4JError, TypeError) as error:  # py4j takes a missing class for a package
            self._lost.add(loss)
            self._logger.warn(
                f"This NiFi lacks something that nifi-udf uses ({cause_of(error)}), so {loss}."
            )
            return None

    def _load(self, name: str) -> Any:
        """The process's one instance of a class in our jar."""
        jvm = self._jvm
        with _loading:
            if name not in _loaded or _loaded[name][0] is not jvm:
                urls = JvmHolder.gateway.new_array(jvm.java.net.URL, 1)
                urls[0] = jvm.java.io.File(str(JAR)).toURI().toURL()
                # That of py4j's threads knows the interfaces of the standard services.
                parent = jvm.java.lang.Thread.currentThread().getContextClassLoader()
                loader = jvm.java.net.URLClassLoader(urls, parent)
                _loaded[name] = jvm, loader.loadClass(f"nifiudf.{name}").newInstance()
            return _loaded[name][1]


class _Runnable:
    def __init__(self, run: Callable[[], None]) -> None:
        self.run = run

    class Java:
        implements = ("java.lang.Runnable", "org.apache.nifi.python.PythonObjectProxy")


class Node:
    """A processor's properties as NiFi holds them at one moment, and the ways to change them."""

    def __init__(self, internals: Any, logger: Any, found: dict[str, Any]) -> None:
        self._internals = internals
        self._logger = logger
        self.values: dict[str, str] = found["values"]  # as typed, and with no defaults
        self.sensitive = set(found["sensitive"])  # NiFi's list of sensitive dynamic properties
        self.set_as_sensitive = set(found["setAsSensitive"])  # by their descriptors at the time
        self.is_clustered: bool = found["clustered"]

    def mark_sensitive(self, name: str) -> None:
        self._internals.markSensitive(self._logger, name)
        self.sensitive.add(name)

    def unset(self, name: str, value: str) -> None:
        if self.values.get(name) == value:
            self._internals.unset(self._logger, name, self.values.pop(name))

    def refresh(self, *, validate_again: bool) -> None:
        self._internals.refresh(self._logger, validate_again)

    def custom_validator(self) -> Any:
        return self._internals.customValidator(self._logger)


class SourceLog:
    """Listens to NiFi's log, which alone says that a source's trigger or commit has failed."""

    def __init__(self, jvm: Any, identifier: str) -> None:
        self._identifier = identifier
        self._log = jvm.org.slf4j.LoggerFactory.getLogger(_SOURCE_PROXY)
        if not self._log.isErrorEnabled():
            raise Py4JError(f"logback.xml turns off the errors of {_SOURCE_PROXY}")
        self._log.detachAppender(identifier)  # a dead process's
        self._events = jvm.ch.qos.logback.core.read.CyclicBufferAppender()
        self._events.setName(identifier)
        self._events.setMaxSize(_MOST_EVENTS)
        self._events.start()
        self._log.addAppender(self._events)

    def has_failure(self) -> bool:
        """Whether NiFi has logged an exception of this source since the last call."""
        if not (count := self._events.getLength()):
            return False
        events = [self._events.get(index) for index in range(count)]
        self._events.reset()
        # All sources share the log, and only NiFi's own errors have an exception.
        return count == _MOST_EVENTS or any(
            self._identifier in event.getFormattedMessage() and event.getThrowableProxy()
            for event in events
        )

    def close(self) -> None:
        self._log.detachAppender(self._events)  # not by name, which a successor shares
