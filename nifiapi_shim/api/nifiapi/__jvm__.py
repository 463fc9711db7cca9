"""The way to Java."""

from collections.abc import Iterable, Mapping
from typing import Any

from nifiapi_shim.java.jvm import Gateway


class JvmHolder:
    """A Runner puts its own gateway here while it calls its processor."""

    gateway: Any = Gateway()
    jvm: Any = gateway.jvm


def ArrayList(list: Iterable[object]) -> Any:
    java_list = JvmHolder.jvm.java.util.ArrayList()
    for item in list:
        java_list.add(item)
    return java_list


def _hash_map(entries: Mapping[str, object]) -> Any:
    java_map = JvmHolder.jvm.java.util.HashMap()
    for key, value in entries.items():
        java_map.put(key, value)
    return java_map
