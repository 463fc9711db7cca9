"""Helpers for py4j, the bridge to Java."""

import binascii
from typing import Any

from py4j import protocol


def cause_of(error: Exception) -> str:
    """The error in one line: a Java exception without py4j's wrapping and the stack trace."""
    java_exception = getattr(error, "java_exception", None)
    return str(error) if java_exception is None else str(java_exception.toString())


def java_relationship(jvm: Any, name: str) -> Any:
    return jvm.org.apache.nifi.processor.Relationship.Builder().name(name).build()


def speed_up_bytes() -> None:
    """Decode base64 with binascii, twenty times faster than py4j's Python loop."""
    protocol.OUTPUT_CONVERTER[protocol.BYTES_TYPE] = lambda text, _: binascii.a2b_base64(text)


def stay_queued(error: Exception) -> str:
    """The bulletin for an error that rolls a session back."""
    return f"The inputs stay queued: {type(error).__name__}: {cause_of(error)}"
