"""The twins of Internals.java and Watchdog.java."""

import json
from typing import Any

from nifiapi_shim.java.bridge import call_python
from nifiapi_shim.java.component_log import ComponentLog
from nifiapi_shim.java.containers import HashMap
from nifiapi_shim.java.contexts import ProcessContext
from nifiapi_shim.java.input_flowfile import InputFlowFile
from nifiapi_shim.java.objects import JavaObject
from nifiapi_shim.java.session import Session
from nifiapi_shim.java.validators import Validator
from nifiapi_shim.settings import texts


class Internals(JavaObject):
    def endRunDuration(self, context: ProcessContext) -> None:
        """Here each trigger commits by itself already."""

    def runSchedule(self, context: ProcessContext) -> float:
        return 0.0

    def endPause(self, context: ProcessContext) -> bool:
        return False

    def showState(self, context: ProcessContext, prefix: str, lines: str) -> bool:
        state, shown = HashMap(), lines.split("\n")
        with context._state._lock:
            old = context._state._by_scope()["LOCAL"]
            kept = [(key, value) for key, value in old.items() if not key.startswith(prefix)]
            for key, value in (*kept, *zip(shown[::2], shown[1::2], strict=True)):
                state[key] = value
            context._state.setState(state, "LOCAL")
        return True

    def countWaiting(self, context: ProcessContext) -> int:
        return context._queue.count_waiting()

    def runsOnSwappedQueue(self, context: ProcessContext) -> bool:
        return False

    def configured(self, log: ComponentLog) -> str | None:
        node = log._node
        found = {
            "values": texts(node.values or {}),
            "sensitive": sorted(node.sensitive),
            "setAsSensitive": sorted(node.set_as_sensitive),
            "clustered": node.clustered,
        }
        return None if node.values is None else json.dumps(found)

    def isPrimary(self, log: ComponentLog) -> bool:
        return bool(log._node.clustered)

    def markSensitive(self, log: ComponentLog, name: str) -> None:
        log._node.marked.add(name)

    def isInHistory(self, log: ComponentLog, name: str) -> bool:
        """A Runner's properties come with the processor, as in an imported flow."""
        return False

    def unset(self, log: ComponentLog, name: str, value: str) -> None:
        del log._node.values[name]

    def refresh(self, log: ComponentLog, validate_again: bool) -> None:
        log._node.validate_again |= validate_again

    def customValidator(self, log: ComponentLog) -> Validator:
        return Validator(lambda value: log._node.validate_in_python())

    def clearDynamicDescriptors(self, context: ProcessContext) -> None:
        context._node.cached_dynamic_descriptors = None

    def probeSession(self, context: ProcessContext) -> None:
        """Here the session is always in reach."""

    def penalize(self, flowfile: InputFlowFile) -> None:
        flowfile._session.penalize(flowfile._flowfile)

    def rollback(self, flowfile: InputFlowFile, context: ProcessContext) -> "_Rollback | None":
        session = flowfile._session
        return _Rollback(session) if flowfile._flowfile.id in session._taken else None

    def afterCommit(self, flowfile: InputFlowFile, result: Any, then: object) -> Any:
        flowfile._session.after_commit(lambda: call_python(then, "run"))
        return result


class _Rollback(JavaObject):
    def __init__(self, session: Session) -> None:
        self._session = session

    def getRelationship(self) -> str:
        return "failure"

    def getAttributes(self) -> None:
        return None

    def free(self) -> None:
        self._session.rollback()


class Watchdog(JavaObject):
    def watch(self, pid: int, identifier: str, context: ProcessContext) -> None:
        """Here Java ends with Python."""
