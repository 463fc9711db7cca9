"""A processor's descriptors with their values, and the checks that NiFi makes on them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from nifiapi_shim.expressions import contains_expression
from nifiapi_shim.java import resources, services
from nifiapi_shim.java.parameters import Parameters
from nifiapi_shim.java.property_value import PropertyValue
from nifiapi_shim.java.validators import Reason
from nifiapi_shim.settings import as_text

if TYPE_CHECKING:
    from nifiapi.properties import PropertyDescriptor


def invalid(subject: str, explanation: str, value: str | None = None) -> str:
    """A problem, as the canvas shows it."""
    against = "" if value is None else f" validated against '{value}'"
    return f"'{subject}'{against} is invalid because {explanation}"


class Configuration:
    def __init__(
        self,
        descriptors: Iterable["PropertyDescriptor"],
        given: Mapping[str, object],
        parameters: Parameters,
    ) -> None:
        self.parameters = parameters
        self._descriptors = {descriptor.name: descriptor for descriptor in descriptors}
        self._given = given
        self.values = {name: self._value(found) for name, found in self._descriptors.items()}

    def property_value(self, name: str) -> PropertyValue:
        if (descriptor := self._descriptors.get(name)) is None:
            return PropertyValue(None)
        service = self._given.get(name) if descriptor.controllerServiceDefinition else None
        return PropertyValue(
            self.values[name], self.parameters.plain, descriptor.resourceDefinition, service
        )

    def applicable(self) -> list["PropertyDescriptor"]:
        """The descriptors whose dependencies are met."""
        return [found for name, found in self._descriptors.items() if self._applies(name)]

    def problems(self) -> Iterator[str]:
        """While a reference to a parameter is wrong, NiFi looks no further."""
        if wrong_references := list(self._parameter_problems()):
            yield from wrong_references
            return
        for descriptor in self.applicable():
            name, shown = descriptor.name, descriptor.displayName or descriptor.name
            if (value := self.values[name]) is None:
                if descriptor.required:
                    yield invalid(shown, f"{shown} is required")
            elif interface := descriptor.controllerServiceDefinition:
                if reason := services.reason_against(self._given.get(name, value), interface):
                    yield invalid(name, reason, value)
            elif found := _reason_against(descriptor, value):
                yield invalid(name, *found)

    def _parameter_problems(self) -> Iterator[str]:
        for each in self.applicable():
            if isinstance(text := self._given.get(each.name), str):
                shown = each.displayName or each.name
                reasons = self.parameters.reasons_against(text, shown, sensitive=each.sensitive)
                yield from (invalid(shown, reason) for reason in reasons)

    def _value(self, descriptor: "PropertyDescriptor") -> str | None:
        if descriptor.name not in self._given:
            return descriptor.defaultValue
        text = as_text(self._given[descriptor.name])
        if "#{" not in text:
            return text
        return self.parameters.substitute(text, el_supported=_supports_expressions(descriptor))

    def _applies(self, name: str, dependents: tuple[str, ...] = ()) -> bool:
        if name not in self._descriptors or name in dependents:
            return False
        for dependency in self._descriptors[name].dependencies or ():
            other, wanted = dependency.property_descriptor.name, dependency.dependent_values
            value = self.values.get(other)
            met = value in wanted if wanted else value is not None
            if not (met and self._applies(other, (*dependents, name))):
                return False
        return True


def _reason_against(descriptor: "PropertyDescriptor", value: str) -> Reason | None:
    name, allowed = descriptor.name, descriptor.allowableValues
    if allowed and value not in allowed:
        return Reason(f"Given value not found in allowed set '{', '.join(allowed)}'", value)
    el_supported = _supports_expressions(descriptor)
    resource = descriptor.resourceDefinition
    known = not (el_supported and contains_expression(value))
    if resource and known and (reason := resources.reason_against(value, resource)):
        return Reason(reason, value)
    if not (allowed or resource or descriptor.validators):
        unknown = "is not a supported property or has no Validator associated with it"
        return Reason(f"'{name}' {unknown}", value)
    reasons = (validator.explain(name, value, el_supported) for validator in descriptor.validators)
    return next(filter(None, reasons), None)


def _supports_expressions(descriptor: "PropertyDescriptor") -> bool:
    return descriptor.expressionLanguageScope.name != "NONE"
