"""The Java contexts, which Python's hold as `java_context`."""

from typing import Any

from nifiapi_shim.java.component_log import ComponentLog
from nifiapi_shim.java.configuration import Configuration
from nifiapi_shim.java.containers import HashMap
from nifiapi_shim.java.flow import InputQueue
from nifiapi_shim.java.objects import Binding, JavaObject, to_java
from nifiapi_shim.java.property_value import PropertyValue
from nifiapi_shim.java.state import StateManager


class ValidationContext(JavaObject):
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration

    def getAllProperties(self) -> HashMap:
        values = HashMap()
        for name, value in self._configuration.values.items():
            values[name] = value
        return values

    def newPropertyValue(self, text: str | None) -> PropertyValue:
        return PropertyValue(to_java(text), self._configuration.parameters.plain)


class ProcessContext(ValidationContext):
    def __init__(
        self,
        configuration: Configuration,
        name: str,
        log: ComponentLog,
        state: StateManager,
        node: Any,
        queue: InputQueue,
        concurrent_tasks: int,
    ) -> None:
        super().__init__(configuration)
        self._name = name
        self._log = log
        self._state = state
        self._node = node
        self._queue = queue
        self._concurrent_tasks = concurrent_tasks
        self._binding = Binding()

    def getName(self) -> str:
        return self._name

    def getProperty(self, name: str) -> PropertyValue:
        return self._configuration.property_value(to_java(name))

    def getStateManager(self) -> StateManager:
        self._binding.check()
        return self._state

    def getMaxConcurrentTasks(self) -> int:
        self._binding.check()
        return self._concurrent_tasks

    def hasConnection(self, relationship: object) -> bool:
        return True

    def isAutoTerminated(self, relationship: object) -> bool:
        return False

    def isRelationshipRetried(self, relationship: object) -> bool:
        return False

    def getRetryCount(self) -> int:
        return 10

    def _yield(self) -> None:
        self._log._add("DEBUG", "The processor yielded")  # NiFi would pause it; a test needn't wait
