"""The properties that choose a processor's store."""

import importlib.util
import re
from pathlib import Path
from typing import NoReturn

from nifi_udf.core.errors import ScriptError, Unavailable
from nifi_udf.core.settings import Need, Property, Settings
from nifi_udf.core.state import state_folder
from nifi_udf.core.urls import checked, refuse_secrets
from nifi_udf.storage.backend import Backend
from nifi_udf.storage.sqlite import SqliteBackend

LOCAL = "local"
NOT_SHARED = (
    "On a cluster each node would have a store of its own, and miss the others' keys and topics. "
    f"Set Store URL to a Redis that they share or, if a store for each node is meant, to '{LOCAL}'"
)


def plain_name(text: str) -> str:
    """Check a name that becomes part of a file's name."""
    if not re.fullmatch(r"[\w.-]{0,100}", text := text.strip(), re.ASCII):
        raise ValueError(f"must be at most 100 letters, digits, '.', '_' and '-', not {text!r}")
    return text


def _location(text: str) -> str | Path | None:
    if not (text := text.strip()):
        return None
    if text == LOCAL:
        return _default_folder()
    if text.startswith("sqlite:///"):
        return Path(text.removeprefix("sqlite://")).resolve()
    example = f"redis://host:6379/0, rediss://host, sqlite:///folder or {LOCAL}"
    parts = checked(text, ("redis", "rediss"), example)
    refuse_secrets(parts, STORE_PASSWORD.name, STORE_PASSWORD.name)
    return text


STORE_URL = Property(
    "Store URL",
    "Where `store` and retained topics are kept: redis://host:6379/0 or rediss://..., which a "
    f"cluster's nodes share; or sqlite:///a/folder or '{LOCAL}', which are each node's own. By "
    f"default '{LOCAL}', in NiFi's state directory, but on a cluster you must choose.",
    _location,
)
STORE_PASSWORD = Property(
    "Store Password", "The password for Redis.", str, sensitive=True, needs=Need(STORE_URL)
)
STORE_NAME = Property(
    "Store Name",
    "Processors with the same Store Name and Store URL share their keys. By default each "
    "processor has its own.",
    plain_name,
)
STORE_PROPERTIES = STORE_URL, STORE_PASSWORD, STORE_NAME


def local_folder(settings: Settings) -> Path:
    """Where the processor's SQLite files are."""
    location = settings[STORE_URL]
    return location if isinstance(location, Path) else _default_folder()


def _default_folder() -> Path:
    return state_folder() / "stores"


def lacks_store(settings: Settings) -> bool:
    """Whether the processor is on a cluster, where Store URL has no default."""
    return settings.clustered and not settings[STORE_URL]


class _NoBackend:
    """Refuses only a real use, so that a function that has none runs with no Store URL."""

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise Unavailable(NOT_SHARED)

    read = update = keys = link = append = records = _refuse

    def keys_to_undo(self, delivery: bytes) -> list[str]:
        return []

    def forget(self, deliveries: object) -> None:
        pass

    def close(self) -> None:
        pass


def open_backend(settings: Settings, name: str) -> Backend:
    if lacks_store(settings):
        return _NoBackend()
    location = settings[STORE_URL]
    if not isinstance(location, str):
        return SqliteBackend(local_folder(settings) / f"{name}.sqlite")
    if not importlib.util.find_spec("redis"):
        raise ScriptError("Store URL needs the package redis; add it to Requirements")
    from nifi_udf.storage.redis import RedisBackend

    try:
        return RedisBackend(location, settings[STORE_PASSWORD], name)
    except (ValueError, TypeError):
        raise ScriptError("Store URL has an option that the redis package refuses") from None
