"""What all services share, and how a parameter's annotation asks for one."""

import types
import typing
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar

from nifi_udf.core.errors import ScriptError
from nifi_udf.services.session import Session, current_session

S = TypeVar("S", bound="Service")


class Service:
    """The controller service that a property names. Any thread of a call may use it."""

    _interface: ClassVar[str] = ""  # Java's
    _name = ""  # the property's
    _address = ""
    _in_resource = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name!r})"  # the address is a secret

    def __deepcopy__(self, memo: object) -> Any:
        return self

    def _request(self, *request: Any) -> Any:
        if session := current_session():
            return session.request(self._address, self._name, *request)
        with Session() as alone:
            return alone.request(self._address, self._name, *request)

    def _session(self, *, writes: bool) -> Session | None:
        session = current_session()
        if writes and not (session or self._in_resource):
            raise ScriptError(
                f"{self._name} can only be read here, as a write could not be undone with its "
                "input. In a table function, set Workers to 1. Start a thread with "
                "contextvars.copy_context().run"
            )
        return session


def service(kind: type[S], name: str, address: str, *, in_resource: bool = False) -> S:
    made = kind()
    made._name, made._address, made._in_resource = name, address, in_resource
    return made


class Wanted(NamedTuple):
    type: type[Service]
    interface: str
    is_optional: bool


def wanted_by(annotation: Any) -> Wanted | None:
    """The service that an annotation asks for, if it does."""
    interface, is_optional = "", False
    while origin := typing.get_origin(annotation):
        first, *rest = typing.get_args(annotation) or [None]
        if origin is Annotated:
            annotation = first
            interface = next((each for each in rest if isinstance(each, str)), interface)
        elif origin in (typing.Union, types.UnionType) and types.NoneType in (first, *rest[:1]):
            annotation, is_optional = rest[0] if first is types.NoneType else first, True
        else:
            return None
    if not (isinstance(annotation, type) and issubclass(annotation, Service)):
        return None
    if not (interface := annotation._interface or interface):
        raise ScriptError(
            "JavaService needs the name of the service's Java interface, as in "
            'Annotated[JavaService, "org.apache.nifi.ssl.SSLContextService"]'
        )
    return Wanted(annotation, interface, is_optional)
