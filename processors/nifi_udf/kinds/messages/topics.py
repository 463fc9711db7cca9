"""Retained messages, and the Reader of them. A record is a line of JSON, then the content."""

import contextlib
import json
import time
from collections.abc import Iterator
from typing import Any

from nifi_udf.core.attributes import as_attributes
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.kinds.messages.message import (
    Deserializer,
    JsonDeserializer,
    Message,
    Serializer,
    as_message,
    as_output,
)
from nifi_udf.kinds.messages.properties import (
    RETAIN_AGE,
    RETAIN_COUNT,
    RETAIN_TOPIC,
    brick_variable,
)
from nifi_udf.storage.backend import Backend
from nifi_udf.storage.properties import plain_name
from nifi_udf.storage.scope import current_scope

POLL_SECONDS = 0.05
EVERYTHING = (1 << 31) - 1


class Production:
    """Turns one call's messages into outputs, and keeps them for Retain Topic, if that is set."""

    def __init__(self, source: FlowFile) -> None:
        self.source = source
        self._stores = current_scope().stores
        self.retains = bool(self._stores.settings.values.get(RETAIN_TOPIC.name, "").strip())
        self._records: list[bytes] = []

    def output_of(self, result: Any, serialize: Serializer) -> Output:
        output = as_output(message := as_message(result), serialize, self.source)
        self.keep(message, output.content)
        return output

    def keep(self, message: Message, content: bytes) -> None:
        if self.retains:
            self._records.append(record_of(message, content))

    def retain(self) -> None:
        """Add what has been kept to the topic, once the call has succeeded."""
        if self._records:
            settings = self._stores.settings
            log = self._stores.topic(settings[RETAIN_TOPIC])
            log.append(self._records, settings[RETAIN_COUNT], settings[RETAIN_AGE] or 0.0)
            self._records.clear()


def record_of(message: Message, content: bytes) -> bytes:
    attributes = {k: v for k, v in as_attributes(message.attributes).items() if v is not None}
    header = [message.message_id, message.timestamp, attributes]
    return json.dumps(header).encode() + b"\n" + content


class Reader(contextlib.AbstractContextManager["Reader"]):
    """Reads a retained topic, and takes nothing from it. Iterating gives the latest batch."""

    def __init__(self, log: Backend, timeout: float, deserializer: Deserializer) -> None:
        self._log = log
        self._timeout = timeout
        self._deserialize = deserializer
        self._batch: list[Message] | None = None

    @classmethod
    def connect(
        cls,
        host: str | None = None,
        topic: str | None = None,
        name: str | None = None,
        *,
        timeout: float = 0,
        deserializer: Deserializer = JsonDeserializer,
    ) -> "Reader":
        """`topic` is by default TOPIC_IN. An empty batch is waited on for `timeout` seconds."""
        try:
            topic = plain_name(topic or brick_variable("TOPIC_IN"))
        except ValueError as error:
            raise ValueError(f"A topic's name {error}") from None
        return cls(current_scope().stores.topic(topic), timeout, deserializer)

    def batch_get(self, size: int, offset: int = 0) -> list[Message]:
        """Skip `offset` messages and get `size`: oldest first or, if negative, newest first."""
        if type(size) is not int or type(offset) is not int or offset < 0:
            raise ValueError(
                f"batch_get takes whole numbers, and an offset from 0; not {size!r}, {offset!r}"
            )
        wanted = min(abs(size), EVERYTHING), min(offset, EVERYTHING), size < 0
        deadline = time.monotonic() + self._timeout
        while not (records := self._log.records(*wanted)) and size and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        self._batch = [self._message(record) for record in records]
        return self._batch

    def __iter__(self) -> Iterator[Message]:
        return iter(self.batch_get(EVERYTHING) if self._batch is None else self._batch)

    def close(self) -> None:
        self._batch = []

    def __exit__(self, *error: Any) -> None:
        self.close()

    def _message(self, record: bytes) -> Message:
        header, _, content = record.partition(b"\n")
        identity, timestamp, attributes = json.loads(header)
        payload = self._deserialize(content)
        return Message(payload, attributes, message_id=identity, timestamp=timestamp)
