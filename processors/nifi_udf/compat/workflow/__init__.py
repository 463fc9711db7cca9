"""Raven's client library."""

from nifi_udf.kinds.messages.clients import Consumer, Producer
from nifi_udf.kinds.messages.message import (
    JsonDeserializer,
    JsonSerializer,
    Message,
    RawDeserializer,
    RawSerializer,
)
from nifi_udf.kinds.messages.topics import Reader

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
