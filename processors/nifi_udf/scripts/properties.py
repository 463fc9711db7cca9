"""The properties that name a processor's code."""

import re
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Need, Property, Settings
from nifi_udf.core.urls import checked
from nifi_udf.scripts.fetching import copy_path, refresh


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = from_json(text.removeprefix("\ufeff").strip() or "{}")
    except ValueError as error:
        raise ValueError(f"is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise ValueError(
            f'must be a JSON object such as {{"limit": 3}}, not a {type(value).__name__}'
        )
    return value


def _https(text: str) -> str:
    if text := text.strip():
        checked(text, ("https",), "https://host/script.py")
    return text


def _sha256(text: str) -> str:
    if not re.fullmatch("([0-9a-f]{64})?", text := text.strip().lower()):
        raise ValueError("must be 64 hexadecimal digits, as sha256sum prints them")
    return text


SCRIPT = Property("Script", "Python source code. Set this, Script File or Script URL.", str)
SCRIPT_FILE = Property(
    "Script File",
    "The path of a Python file, or of a folder that is loaded as a package. An edit takes effect "
    "at the processor's next start.",
    str.strip,
)
SCRIPT_URL = Property(
    "Script URL",
    "The HTTPS address of a Python file, or of a gist's page. It is fetched at each start; while "
    "its host is down, the last good copy runs.",
    _https,
)
SCRIPT_PIN = Property(
    "Script SHA-256",
    "If set, what Script URL gives must have this hash to be run.",
    _sha256,
    needs=Need(SCRIPT_URL),
)
FUNCTION = Property(
    "Function",
    "The function's name, or a formula such as f(INPUT_RECORD, STEP_FOLDER). Optional when the "
    "script has one candidate.",
    str.strip,
)
CONFIG = Property(
    "Config",
    "A JSON object. Its keys fill the function's parameters of the same name, and it is the "
    "variable CONFIG. Dynamic properties win over it.",
    _json_object,
)
CODE: tuple[Property[Any], ...] = SCRIPT, SCRIPT_FILE, SCRIPT_URL, SCRIPT_PIN, FUNCTION, CONFIG


def script_source(settings: Settings) -> str | Path:
    """For Script URL, the copy that `fetch_script` has made."""
    given = [each.name for each in (SCRIPT, SCRIPT_FILE, SCRIPT_URL) if settings[each].strip()]
    if len(given) > 1:
        raise ScriptError(f"{given[0]} and {given[1]} are both set; clear one of them")
    if not given:
        raise ScriptError(
            "Set Script to Python code, Script File to the path of a file or folder, or Script URL"
        )
    if url := settings[SCRIPT_URL]:
        return copy_path(url, settings[SCRIPT_PIN])
    if file := settings[SCRIPT_FILE]:
        return Path(file).expanduser().resolve()
    return settings[SCRIPT]


def fetch_script(settings: Settings) -> str:
    """Bring the copy of Script URL up to date, if there is one. Gives any warning."""
    url = settings[SCRIPT_URL]
    return refresh(url, settings[SCRIPT_PIN]) if url else ""
