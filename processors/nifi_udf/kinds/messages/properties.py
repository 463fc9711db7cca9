"""The message processors' properties, and the variables that scripts get from them."""

from typing import Any

from nifi_udf.core.settings import Need, Property, Settings, positive_integer
from nifi_udf.core.units import seconds
from nifi_udf.kinds.messages.message import (
    Deserializer,
    JsonDeserializer,
    JsonSerializer,
    RawDeserializer,
    RawSerializer,
    Serializer,
)
from nifi_udf.scripts.properties import CONFIG
from nifi_udf.storage.properties import plain_name
from nifi_udf.storage.scope import current

_FORMATS: dict[str, tuple[Deserializer, Serializer]] = {
    "JSON": (JsonDeserializer, JsonSerializer),
    "Raw": (RawDeserializer, RawSerializer),
}

PAYLOAD_FORMAT = Property(
    "Payload Format",
    "How `process` gets and gives payloads: as parsed JSON, or as bytes. A Consumer and a "
    "Producer choose for themselves.",
    _FORMATS.__getitem__,
    default="JSON",
    choices=tuple(_FORMATS),
)
RETAIN_TOPIC = Property(
    "Retain Topic",
    "Keep what leaves on success under this name, for a Reader with the same Store URL.",
    plain_name,
)
RETAIN_COUNT = Property(
    "Retain Count",
    "The most messages that Retain Topic keeps.",
    positive_integer,
    default="10000",
    needs=Need(RETAIN_TOPIC),
)
RETAIN_AGE = Property(
    "Retain Age",
    "For how long Retain Topic keeps a message.",
    seconds,
    default="24 hours",
    needs=Need(RETAIN_TOPIC),
)
POLL_INTERVAL = Property(
    "Poll Interval",
    "The least time from one call of `process` to the next. By default, the Run Schedule. A "
    "call's messages leave at once either way.",
    seconds,
)
PRIMARY_NODE = "Primary Node"
POLL_ON = Property(
    "Poll On",
    "Which nodes of a cluster call `process`. Choose All Nodes only if each gets messages of its "
    "own, as from a local folder or a consumer group. Leave Execution at All nodes either way, so "
    "that a former primary node still sends the messages that it holds.",
    str,
    default=PRIMARY_NODE,
    choices=(PRIMARY_NODE, "All Nodes"),
)
MESSAGE_PROPERTIES: tuple[Property[Any], ...] = (
    PAYLOAD_FORMAT,
    RETAIN_TOPIC,
    RETAIN_COUNT,
    RETAIN_AGE,
)

# `__getattr__` gives those of the processor that imports them.
NAME: str
RAVEN_URL: str
SUBSCRIPTION: str
TOPIC_IN: str
TOPIC_OUT: str


def brick_variables(settings: Settings) -> dict[str, str]:
    """A dynamic property or a Config key of the same name replaces each."""
    name = settings.identifier or "brick"
    defaults = {
        "RAVEN_URL": "nifi://local",
        "NAME": name,
        "SUBSCRIPTION": name,
        "TOPIC_IN": f"{name}-in",
        "TOPIC_OUT": settings[RETAIN_TOPIC] or f"{name}-out",
    }
    given = {**settings[CONFIG], **settings.values}
    return {key: str(given.get(key, default)) for key, default in defaults.items()}


def brick_variable(name: str) -> str:
    """The running processor's, or else the default."""
    running = current.get()
    return brick_variables(running.stores.settings if running else Settings({}))[name]


def __getattr__(name: str) -> str:
    if name not in brick_variables(Settings({})):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return brick_variable(name)
