"""Raven's client library."""

from nifi_udf.messages.clients import Consumer, Producer
from nifi_udf.messages.message import (
    JsonDeserializer,
    JsonSerializer,
    Message,
    RawDeserializer,
    RawSerializer,
)
from nifi_udf.messages.topics import Reader

__all__ = [
    "Consumer",
    "JsonDeserializer",
    "JsonSerializer",
    "Message",
    "Producer",
    "RawDeserializer",
    "RawSerializer",
    "Reader",
]
