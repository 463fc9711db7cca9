"""A processor's descriptors with their values, and the checks that NiFi makes on them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from nifiapi_shim.java.property_value import PropertyValue

if TYPE_CHECKING:
    from nifiapi.properties import PropertyDescriptor


def invalid(subject: str, explanation: str, value: str | None = None) -> str:
    """A problem, as the canvas shows it."""
    against = "" if value is None else f" validated against '{value}'"
    return f"'{subject}'{against} is invalid because {explanation}"


class Configuration:
    def __init__(
        self, descriptors: Iterable["PropertyDescriptor"], values: Mapping[str, str]
    ) -> None:
        self._descriptors = {descriptor.name: descriptor for descriptor in descriptors}
        defaults = {name: found.defaultValue for name, found in self._descriptors.items()}
        self._values = {**defaults, **values}

    def property_value(self, name: str) -> PropertyValue:
        return PropertyValue(self._values.get(name))

    def applicable(self) -> list["PropertyDescriptor"]:
        """The descriptors whose dependencies are met."""
        return [found for name, found in self._descriptors.items() if self._applies(name)]

    def problems(self) -> Iterator[str]:
        for descriptor in self.applicable():
            if (value := self._values[descriptor.name]) is not None:
                if reason := _reason_against(descriptor, value):
                    yield invalid(descriptor.name, reason, value)
            elif descriptor.required:
                shown = descriptor.displayName or descriptor.name
                yield invalid(shown, f"{shown} is required")

    def _applies(self, name: str, dependents: tuple[str, ...] = ()) -> bool:
        if name not in self._descriptors or name in dependents:
            return False
        for dependency in self._descriptors[name].dependencies or ():
            other, wanted = dependency.property_descriptor.name, dependency.dependent_values
            value = self._values.get(other)
            met = value in wanted if wanted else value is not None
            if not (met and self._applies(other, (*dependents, name))):
                return False
        return True


def _reason_against(descriptor: "PropertyDescriptor", value: str) -> str | None:
    name, allowed = descriptor.name, descriptor.allowableValues
    if allowed and value not in allowed:
        return f"Given value not found in allowed set '{', '.join(allowed)}'"
    if not (allowed or descriptor.validators):
        return f"'{name}' is not a supported property or has no Validator associated with it"
    el_supported = descriptor.expressionLanguageScope.name != "NONE"
    reasons = (validator.explain(name, value, el_supported) for validator in descriptor.validators)
    return next(filter(None, reasons), None)
