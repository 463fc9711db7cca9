"""The Consumer and the Producer of a script that has its own loop."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from nifi_udf.core.errors import UdfError
from nifi_udf.kinds.messages.message import (
    Deserializer,
    JsonDeserializer,
    JsonSerializer,
    Message,
    Serializer,
)
from nifi_udf.kinds.messages.properties import brick_variable

C = TypeVar("C", bound="_Client")


class Stopped(BaseException):
    """Ends a script that goes on after its processor's stop. `except Exception` lets it pass."""


class Port:
    """What the clients talk to. This one is for a script that has no loop."""

    def receive(self, deserialize: Deserializer) -> Message | None:
        """The next message, or None at a stop."""
        raise UdfError(
            "A Consumer can only be iterated by the top-level code of a MessageTransform or "
            "MessageAction, with `for msg in consumer`"
        )

    def ack(self, message: Message) -> None:
        raise UdfError("`process` acks its message by returning; remove the call of ack")

    def produce(self, result: Any, serialize: Serializer) -> None:
        raise UdfError("`process` produces by returning or yielding; remove the call of produce")


port: ContextVar[Port | None] = ContextVar("port", default=None)


class _Client:
    def __init__(self, variable: str, topic: str | None, convert: Callable[[Any], Any]) -> None:
        own = brick_variable(variable)
        if topic and topic != own:
            raise UdfError(
                f"The topic {topic!r} is not {variable}. A topic is a connection on the canvas; "
                f"to give it that name, add the dynamic property {variable}"
            )
        self._port = port.get() or Port()
        self._convert = convert
        self._closed = False

    def close(self) -> None:
        self._closed = True

    def __enter__(self: C) -> C:
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()


class Consumer(_Client):
    """The processor's inputs, until it stops. Ack each before asking for the next."""

    @classmethod
    def connect(
        cls,
        host: str | None = None,
        subscription: str | None = None,
        topic: str | None = None,
        name: str | None = None,
        deserializer: Deserializer = JsonDeserializer,
    ) -> "Consumer":
        return cls("TOPIC_IN", topic, deserializer)

    def __iter__(self) -> "Consumer":
        return self

    def __next__(self) -> Message:
        if self._closed or (message := self._port.receive(self._convert)) is None:
            raise StopIteration
        return message

    def ack(self, message: Message) -> None:
        self._port.ack(message)


class Producer(_Client):
    """Sends to `success`. In a loop, that commits with the ack of the message in hand."""

    @classmethod
    def connect(
        cls,
        host: str | None = None,
        topic: str | None = None,
        name: str | None = None,
        serializer: Serializer = JsonSerializer,
    ) -> "Producer":
        return cls("TOPIC_OUT", topic, serializer)

    def produce(self, message: Message) -> None:
        self._port.produce(message, self._convert)
