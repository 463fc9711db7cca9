"""Declaring properties, and reading their values."""

import copy
import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from nifiapi.componentstate import StateManager
from nifiapi_shim.java import validators as _validators
from nifiapi_shim.results import NiFiWarning

ExpressionLanguageScope = Enum("ExpressionLanguageScope", "NONE ENVIRONMENT FLOWFILE_ATTRIBUTES")
TimeUnit = Enum("TimeUnit", "NANOSECONDS MICROSECONDS MILLISECONDS SECONDS MINUTES HOURS DAYS")
DataUnit = Enum("DataUnit", "B KB MB GB TB")

# NiFi takes a value that merely starts like `${name}` for that attribute alone, and doesn't ask
# Java. So `${filename}.json` loses its suffix and `${now()}` is empty. A name that starts with
# "d" escapes this, as NiFi's pattern excludes that letter where it means to exclude digits.
_SPECIAL = r"${}\[\],:;/*'\t\r\n"
_FIRST = rf"[^{_SPECIAL} \\d]"
_FAST_PATH = re.compile(rf"\$\{{(?:({_FIRST}[^{_SPECIAL} ]*)|'({_FIRST}[^{_SPECIAL}]*)')\}}")


class StandardValidators:
    ALWAYS_VALID = _validators.always_valid
    BOOLEAN_VALIDATOR = _validators.boolean
    DATA_SIZE_VALIDATOR = _validators.data_size
    FILE_EXISTS_VALIDATOR = _validators.file_exists
    HOSTNAME_PORT_LIST_VALIDATOR = _validators.hostname_port_list
    INTEGER_VALIDATOR = _validators.integer
    LONG_VALIDATOR = _validators.long
    NON_EMPTY_EL_VALIDATOR = _validators.non_empty
    NON_EMPTY_VALIDATOR = _validators.non_empty
    NON_NEGATIVE_INTEGER_VALIDATOR = _validators.non_negative_integer
    NUMBER_VALIDATOR = _validators.number
    PORT_VALIDATOR = _validators.port
    POSITIVE_INTEGER_VALIDATOR = _validators.positive_integer
    POSITIVE_LONG_VALIDATOR = _validators.positive_long
    REGULAR_EXPRESSION_VALIDATOR = _validators.regular_expression
    REGULAR_EXPRESSION_WITH_EL_VALIDATOR = _validators.regular_expression_with_el
    TIME_PERIOD_VALIDATOR = _validators.time_period
    URI_VALIDATOR = _validators.uri
    URL_VALIDATOR = _validators.url


class PropertyDependency:
    """Met when the other property has one of the values or, with none given, any value."""

    def __init__(self, property_descriptor: "PropertyDescriptor", *dependent_values: str) -> None:
        self.property_descriptor = property_descriptor
        self.dependent_values = dependent_values


@dataclass
class ResourceDefinition:
    allow_multiple: bool = False
    allow_file: bool = True
    allow_url: bool = False
    allow_directory: bool = False
    allow_text: bool = False


class PropertyDescriptor:
    def __init__(
        self,
        name: str,
        description: str,
        required: bool = False,
        sensitive: bool = False,
        display_name: str | None = None,
        default_value: object = None,
        allowable_values: Sequence[str] | None = None,
        dependencies: Sequence[PropertyDependency] | None = None,
        expression_language_scope: ExpressionLanguageScope = ExpressionLanguageScope.NONE,
        dynamic: bool = False,
        validators: Sequence[_validators.Validator] | None = None,
        resource_definition: ResourceDefinition | None = None,
        controller_service_definition: str | None = None,
    ) -> None:
        self.name = name
        self.displayName = display_name
        self.description = description
        self.required = required
        self.sensitive = sensitive
        self.dynamic = dynamic
        self.defaultValue = None if default_value is None else str(default_value)
        self.allowableValues = allowable_values
        self.validators = [_validators.always_valid] if validators is None else validators
        self.dependencies = dependencies
        self.expressionLanguageScope = expression_language_scope
        self.resourceDefinition = resource_definition
        self.controllerServiceDefinition = controller_service_definition


@dataclass
class ValidationResult:
    subject: str = ""
    explanation: str = ""
    valid: bool = False
    input: str | None = None


@dataclass(eq=False)
class PythonPropertyValue:
    property_value: Any  # Java's PropertyValue, which evaluates every expression correctly
    value: str | None
    el_supported: bool
    el_present: bool
    referenced_attribute: str | None

    def getValue(self) -> str | None:
        return self.value

    def isSet(self) -> bool:
        return self.value is not None

    def isExpressionLanguagePresent(self) -> bool:
        return self.el_present

    def asInteger(self) -> int | None:
        return None if self.value is None else int(self.value)

    def asFloat(self) -> float | None:
        return None if self.value is None else float(self.value)

    def asBoolean(self) -> bool | None:
        return None if self.value is None else self.value.lower() == "true"

    def asTimePeriod(self, time_unit: TimeUnit) -> Any:
        return self.property_value.asTimePeriod(time_unit)

    def asDataSize(self, data_unit: DataUnit) -> Any:
        return self.property_value.asDataSize(data_unit)

    def asControllerService(self) -> Any:
        return self.property_value.asControllerService()

    def asResource(self) -> Any:
        return self.property_value.asResource()

    def asResources(self) -> Any:
        return self.property_value.asResources()

    def evaluateAttributeExpressions(self, attributeMap: Any = None) -> "PythonPropertyValue":
        """As in NiFi, an expression with no FlowFile to read from raises AttributeError."""
        if not (self.el_supported and self.el_present):
            return self
        if self.referenced_attribute is None:
            java_value = self.property_value.evaluateAttributeExpressions(
                attributeMap.getAttributes()
            )
            text = java_value.getValue()
        else:
            java_value = self.property_value
            text = attributeMap.getAttribute(self.referenced_attribute) or ""
            self._warn_if_misread(text)
        return PythonPropertyValue(java_value, text, True, False, None)

    def _warn_if_misread(self, text: str) -> None:
        name = self.referenced_attribute or ""
        whole = _FAST_PATH.fullmatch(self.value or "") and not set(name) & set('("')
        if not whole or (not text and name in os.environ):
            message = (
                f"NiFi's Expression Language fast path takes {self.value} for the attribute {name} "
                "alone. For the true value, call .property_value.evaluateAttributeExpressions("
                "flowfile.getAttributes()).getValue()"
            )
            warnings.warn(message, NiFiWarning, stacklevel=3)


class PropertyContext:
    """The properties whose dependencies are met. NiFi before 2.7 gives the others too."""

    def __init__(self, java_context: Any) -> None:
        self.java_context = java_context
        self.property_values: dict[str, PythonPropertyValue] = {}
        self.descriptor_value_map: dict[PropertyDescriptor, str | None] = {}
        for descriptor in java_context._configuration.applicable():
            value = _python_value(
                java_context._configuration.property_value(descriptor.name),
                el_supported=descriptor.expressionLanguageScope is not ExpressionLanguageScope.NONE,
            )
            self.property_values[descriptor.name] = value
            # NiFi rebuilds each descriptor, so the processor's own are no keys of this map.
            rebuilt = copy.copy(descriptor)
            rebuilt.displayName = descriptor.displayName or descriptor.name
            rebuilt.expressionLanguageScope = descriptor.expressionLanguageScope.name
            self.descriptor_value_map[rebuilt] = value.getValue()

    def getProperty(self, descriptor: PropertyDescriptor | str) -> PythonPropertyValue | Any:
        """None for an unknown property. The type says Any, so that callers needn't check."""
        name = descriptor if isinstance(descriptor, str) else descriptor.name
        return self.property_values.get(name)

    def getProperties(self) -> dict[PropertyDescriptor, str | None]:
        return self.descriptor_value_map

    def newPropertyValue(self, value: str | None) -> PythonPropertyValue:
        return _python_value(self.java_context.newPropertyValue(value), el_supported=True)


class ValidationContext(PropertyContext):
    """What `customValidate` gets."""


class ProcessContext(PropertyContext):
    """What a processor gets from `onScheduled` to `onStopped`."""

    def __init__(self, java_context: Any) -> None:
        super().__init__(java_context)
        self.name: str = java_context.getName()

    def getName(self) -> str:
        return self.name

    def yield_resources(self) -> None:
        self.java_context._yield()

    def getStateManager(self) -> StateManager:
        return StateManager(self.java_context.getStateManager())


def _python_value(java_value: Any, *, el_supported: bool) -> PythonPropertyValue:
    text, el_present = java_value.getValue(), java_value.isExpressionLanguagePresent()
    shortcut = _FAST_PATH.match(text) if el_present else None
    attribute = (shortcut[1] or shortcut[2]) if shortcut else None
    return PythonPropertyValue(java_value, text, el_supported, el_present, attribute)
