"""A processor's properties: how one is declared, and the values that the user gave."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from nifi_udf.core.errors import PropertyError, ScriptError

T = TypeVar("T")


@dataclass(frozen=True)
class Property(Generic[T]):
    """The one declaration of a property. `parse` raises ValueError, saying what it expects."""

    name: str
    description: str
    parse: Callable[[str], T]
    default: str = ""
    choices: tuple[str, ...] = ()
    expressions: bool = False  # whether Expression Language may read the input's attributes
    sensitive: bool = False
    needs: "Need | None" = None  # unless it is met, the property is hidden and has its default
    service: str = ""  # the Java interface of the controller service that it names

    def read(self, text: str) -> T:
        try:
            return self.parse(text or self.default)
        except ValueError as error:
            raise PropertyError(f"{self.name} {error}") from None


@dataclass(frozen=True)
class Need:
    """That another property has one of these values or, given none, that it is set."""

    other: Property[Any]
    values: tuple[str, ...] = ()

    def is_met(self, given: Mapping[str, str]) -> bool:
        value = given.get(self.other.name) or self.other.default
        return value in self.values if self.values else bool(value.strip())


@dataclass(frozen=True)
class Settings:
    """The values of one processor's properties, as plain data that can leave the process."""

    values: Mapping[str, str]
    dynamic: tuple[str, ...] = ()
    per_input: tuple[str, ...] = ()  # those whose value holds Expression Language
    sensitive: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()  # the names of the processor's own properties
    clustered: bool = False  # whether NiFi is a node of a cluster
    identifier: str = field(default="", compare=False)
    processor_name: str = field(default="", compare=False)
    replaced_resources: Mapping[str, Any] = field(default_factory=dict)  # by a test, by name
    services: tuple[str, ...] = field(default=(), compare=False)  # those that name one
    service_address: str = field(default="", compare=False)  # a secret; see services/link.py

    def __getitem__(self, declared: Property[T]) -> T:
        try:
            return declared.read(self.values.get(declared.name, ""))
        except PropertyError as error:
            raise ScriptError(str(error)) from None

    def text(self, name: str, evaluated: Mapping[str, str]) -> str:
        """A property's text for one input, given that input's evaluated expressions."""
        return evaluated[name] if name in evaluated else self.values.get(name, "")

    def secrets(self, evaluated: Mapping[str, str]) -> list[str]:
        """The values of the sensitive properties, as typed and as evaluated for one input."""
        return [self.text(name, source) for name in self.sensitive for source in ({}, evaluated)]

    def __repr__(self) -> str:
        return f"Settings({', '.join(self.values)})"  # names only: values may be secret


def positive_integer(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ValueError(f"must be a whole number above 0, not {text!r}")
    return int(text)
