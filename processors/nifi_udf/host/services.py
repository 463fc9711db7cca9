"""Lists controller services in the dialog, and opens the chosen ones to the function."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from nifiapi.properties import PropertyDescriptor
from py4j.protocol import Py4JJavaError

from nifi_udf.core.settings import Settings
from nifi_udf.host.internals import Internals
from nifi_udf.services.link import close_links


class FindsInterfaces(PropertyDescriptor):
    """NiFi finds only an interface that a service implements directly, unlike LookupService."""

    def to_java_descriptor(self, gateway: Any, cs_type_lookup: Any) -> Any:
        def lookup(interface: str) -> Any:
            loader = gateway.jvm.java.lang.Thread.currentThread().getContextClassLoader()
            try:
                return loader.loadClass(interface)
            except Py4JJavaError:  # it isn't among the standard ones
                return cs_type_lookup.lookup(interface)

        return super().to_java_descriptor(gateway, SimpleNamespace(lookup=lookup))  # type: ignore[misc]


def mismatch(settings: Settings, internals: Internals, context: Any) -> str:
    """NiFi takes any service from a bundle that knows the interface, even of another sort."""
    if name := settings.services and internals.services().mismatched(context.java_context):
        return f"{name!r} names another sort of controller service than it takes; choose again"
    return ""


@contextlib.contextmanager
def serving(settings: Settings, internals: Internals, context: Any, log: Any) -> Iterator[Settings]:
    """Gives the settings with the address at which any process can use their services."""
    if not settings.services:
        yield settings
        return
    server, token = internals.services(), secrets.token_hex(32)
    port = server.open(token, os.getpid(), context.java_context, log, "\n".join(settings.services))
    try:
        yield replace(settings, service_address=f"{port} {token}")
    finally:
        close_links(f"{port} {token}")
        server.close(token)
