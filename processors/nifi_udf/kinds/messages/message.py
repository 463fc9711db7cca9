"""A message, and its way from and to a FlowFile."""

import time
import uuid
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from pydantic_core import PydanticSerializationError

from nifi_udf.core import json
from nifi_udf.core.errors import ResultError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output

Serializer = Callable[[Any], Any]
Deserializer = Callable[[bytes], Any]

TIMESTAMP = "message.timestamp"

_BINARY = (bytes, bytearray, memoryview)
_AS_JSON = {"mime.type": "application/json", "record.count": "1"}


@dataclass(slots=True)
class Message:
    """What a message script takes and gives.

    Args:
        payload: The deserialized content.
        attributes: The FlowFile's, to read and to change. A new message adds to its input's.
        message_id: The FlowFile's uuid.
        ack_id: The same for a received message, and None for a new one.
        timestamp: Seconds since 1970: when a source made the message, or else when it arrived.
    """

    payload: Any = None
    attributes: dict[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    message_id: str = field(default_factory=lambda: str(uuid.uuid4()), compare=False)
    ack_id: str | None = field(default=None, compare=False)
    timestamp: float = field(default_factory=time.time, compare=False)


def JsonDeserializer(data: bytes) -> Any:
    """One JSON document in UTF-8."""
    return FlowFile(data).json()


def JsonSerializer(payload: Any) -> bytes:
    """Anything that a map function may return as JSON, and plain values."""
    if isinstance(payload, _BINARY):
        raise ResultError(
            "A payload of bytes is not JSON; set Payload Format to Raw, or use RawSerializer"
        )
    try:
        return json.dumps(payload)
    except (PydanticSerializationError, ValueError) as error:
        raise ResultError(f"The payload can't be written as JSON: {error}") from None


def RawDeserializer(data: bytes) -> bytes:
    """The content as it is."""
    return data


def RawSerializer(payload: bytes | str) -> bytes | str:
    """Bytes as they are, and text as UTF-8."""
    return payload


class _InputAttributes(dict[str, Any]):
    """A received message's own, whose deletions count in any message that is given them."""


def received(flowfile: FlowFile, deserialize: Deserializer) -> Message:
    attributes = _InputAttributes(flowfile.attributes)
    try:
        timestamp = float(attributes.get(TIMESTAMP) or time.time())
    except ValueError:  # another system's attribute of that name
        timestamp = time.time()
    identity = attributes["uuid"]
    payload = flowfile.json() if deserialize is JsonDeserializer else deserialize(flowfile.content)
    return Message(payload, attributes, message_id=identity, ack_id=identity, timestamp=timestamp)


def as_message(result: Any) -> Message:
    if isinstance(result, Message):
        return result
    if isinstance(result, dict):
        return Message(result)
    hint = "yield each message" if isinstance(result, list | tuple) else "use Message(payload)"
    raise ResultError(f"Expected a Message or None, not {type(result).__name__}; {hint}")


def as_output(message: Message, serialize: Serializer, source: FlowFile) -> Output:
    """With bytes for content, and only the attributes that differ from the input's."""
    content = serialize(message.payload)
    if isinstance(content, str):
        content = content.encode()
    elif not isinstance(content, _BINARY):
        name = getattr(serialize, "__name__", type(serialize).__name__)
        raise ResultError(
            f"The serializer {name} gave a {type(content).__name__}, but must give bytes or text; "
            "for JSON, use JsonSerializer"
        )
    changes: dict[str, Any] = {}
    if serialize is JsonSerializer:
        changes |= _AS_JSON
        if isinstance(message.payload, list):
            changes["record.count"] = str(len(message.payload))
    given, inherited = message.attributes, source.attributes
    identity = given.get("uuid") if type(given) is _InputAttributes else None
    if inherited["uuid"] not in (message.ack_id, identity):
        changes |= given
    elif given != inherited:
        changes |= dict.fromkeys(inherited.keys() - given.keys() - {"uuid"})
        changes |= {name: value for name, value in given.items() if inherited.get(name) != value}
    return Output(bytes(content), changes)
