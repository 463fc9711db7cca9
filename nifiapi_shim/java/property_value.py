"""Java's PropertyValue."""

from collections.abc import Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any

from nifiapi_shim.expressions import prepare
from nifiapi_shim.java import services, units
from nifiapi_shim.java.containers import HashMap
from nifiapi_shim.java.errors import ILLEGAL_ARGUMENT, JavaError
from nifiapi_shim.java.objects import JavaObject, no_such_method, to_java
from nifiapi_shim.java.record import Record
from nifiapi_shim.java.resources import ResourceReference, ResourceReferences

if TYPE_CHECKING:
    from nifiapi.properties import ResourceDefinition


class PropertyValue(JavaObject):
    def __init__(
        self,
        text: str | None,
        parameters: Mapping[str, str] | None = None,
        resource: "ResourceDefinition | None" = None,
        service: object = None,
        *,
        evaluated: bool = False,
    ) -> None:
        self._text = text
        self._parameters = parameters or {}
        self._resource = resource
        self._service = service
        self._template = None if text is None or evaluated else prepare(text)

    def getValue(self) -> str | None:
        return self._text

    def isSet(self) -> bool:
        return self._text is not None

    def isExpressionLanguagePresent(self) -> bool:
        return self._template is not None and self._template.has_expressions

    def evaluateAttributeExpressions(
        self, source: HashMap | Record | None = None
    ) -> "PropertyValue":
        variables: Mapping[str, str]
        if isinstance(source, Record):  # a FlowFile offers more than its attributes
            variables = source.attributes | {
                "fileSize": str(source.size),
                "flowFileId": str(source.id),
            }
        elif isinstance(to_java(source), HashMap | None):
            variables = source or {}
        else:
            raise no_such_method(self, "evaluateAttributeExpressions", source)
        if self._template is None:
            return self
        text = self._template.evaluate(variables, self._parameters)
        return PropertyValue(text, resource=self._resource, evaluated=True)

    def asControllerService(self) -> Any:
        return services.resolve(self._service)

    def asResource(self) -> ResourceReference | None:
        if self._resource is None or not (self._text or "").strip():
            return None
        return ResourceReference(self._text or "", self._resource)

    def asResources(self) -> ResourceReferences | None:
        return ResourceReferences(self._text, self._resource) if self._resource else None

    def asTimePeriod(self, unit: Enum) -> int | None:
        if self._text is None:
            return None
        if (period := units.nanoseconds(self._text.strip())) is None:
            raise JavaError(ILLEGAL_ARGUMENT, f"Value '{self._text}' is not a valid time duration")
        name = unit.name.lower()
        length = 1000 if name == "microseconds" else units.NANOSECONDS_IN[name]
        return period // length

    def asDataSize(self, unit: Enum) -> float | None:
        if self._text is None:
            return None
        if (size := units.byte_count(self._text.strip())) is None:
            raise JavaError(ILLEGAL_ARGUMENT, f"Invalid data size: {self._text}")
        return size / units.BYTES_IN[unit.name]
