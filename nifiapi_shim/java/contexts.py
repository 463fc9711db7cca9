"""The Java contexts, which Python's hold as `java_context`."""

from nifiapi_shim.java.component_log import ComponentLog
from nifiapi_shim.java.configuration import Configuration
from nifiapi_shim.java.objects import JavaObject, to_java
from nifiapi_shim.java.property_value import PropertyValue


class ValidationContext(JavaObject):
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration

    def newPropertyValue(self, text: str | None) -> PropertyValue:
        return PropertyValue(to_java(text))


class ProcessContext(ValidationContext):
    def __init__(self, configuration: Configuration, name: str, log: ComponentLog) -> None:
        super().__init__(configuration)
        self._name = name
        self._log = log

    def getName(self) -> str:
        return self._name

    def getProperty(self, name: str) -> PropertyValue:
        return self._configuration.property_value(to_java(name))

    def isAutoTerminated(self, relationship: object) -> bool:
        return False  # every relationship counts as connected

    def _yield(self) -> None:
        self._log.debug("The processor yielded")  # NiFi would pause it; a test needn't wait
