"""The properties that choose a processor's store."""

import importlib.util
import re
from pathlib import Path

from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Need, Property, Settings
from nifi_udf.core.state import state_folder
from nifi_udf.core.urls import checked, refuse_secrets
from nifi_udf.storage.backend import Backend
from nifi_udf.storage.sqlite import SqliteBackend


def plain_name(text: str) -> str:
    """Check a name that becomes part of a file's name."""
    if not re.fullmatch(r"[\w.-]{0,100}", text := text.strip(), re.ASCII):
        raise ValueError(f"must be at most 100 letters, digits, '.', '_' and '-', not {text!r}")
    return text


def _location(text: str) -> str | Path | None:
    if not (text := text.strip()):
        return None
    if text.startswith("sqlite:///"):
        return Path(text.removeprefix("sqlite://")).resolve()
    example = "redis://host:6379/0, rediss://host or sqlite:///folder"
    parts = checked(text, ("redis", "rediss"), example)
    refuse_secrets(parts, STORE_PASSWORD.name, STORE_PASSWORD.name)
    return text


STORE_URL = Property(
    "Store URL",
    "Where `store` and retained topics are kept: redis://host:6379/0 or rediss://..., which a "
    "cluster's nodes share, or sqlite:///a/folder. By default, SQLite files on each node.",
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
    return location if isinstance(location, Path) else state_folder() / "stores"


def open_backend(settings: Settings, name: str) -> Backend:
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
