"""Calls the methods of any controller service, from any process."""

import contextlib
import functools
import queue
from collections.abc import Callable
from typing import Any

from nifi_udf.core.settings import Settings
from nifi_udf.services.service import Service, service
from nifi_udf.services.values import decode, encode


class JavaService(Service):
    """Any other controller service, by its Java interface, with that interface's methods.

    >>> from typing import Annotated
    >>> Tokens = Annotated[JavaService, "org.apache.nifi.oauth2.OAuth2AccessTokenProvider"]
    >>> def token(flowfile, tokens: Tokens):
    ...     return tokens.getAccessDetails().getAccessToken()
    """

    _tagged: dict[str, str] | None = None

    def __init__(self) -> None:
        self._dropped = queue.SimpleQueue[str]()  # objects that Java needn't keep any longer

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return functools.partial(self._call, method)

    def _call(self, method: str, *arguments: Any) -> Any:
        dropped = []
        with contextlib.suppress(queue.Empty):
            while True:
                dropped.append(self._dropped.get_nowait())
        request = "call", self._name, self._tagged, method, encode(arguments), dropped
        return decode(self._request(*request), functools.partial(_JavaObject, self))


class _JavaObject(JavaService):
    """What a method gave, if Python has no type for it."""

    def __init__(self, source: JavaService, number: str) -> None:
        self._name, self._address = source._name, source._address
        self._number, self._tagged, self._dropped = number, {"object": number}, source._dropped

    def __del__(self) -> None:
        self._dropped.put(self._number)


def call_in_jar(
    settings: Settings, java_class: str, method: str, name: str, *arguments: Any
) -> Any:
    """Call a method of a class in our jar with the property's service, the log and `arguments`."""
    named = service(Service, name, settings.service_address)
    return decode(named._request("call in jar", name, java_class, method, encode(arguments)))
