"""The properties that name a processor's code."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from nifi_udf.core import json
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Need, Property, Settings
from nifi_udf.core.urls import checked, refuse_secrets
from nifi_udf.scripts.fetching import copy_path, refresh


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text.removeprefix("\ufeff").strip().encode() or b"{}")
    except ValueError as error:
        raise ValueError(f"is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise ValueError(
            f'must be a JSON object such as {{"limit": 3}}, not a {type(value).__name__}'
        )
    return value


def _https(text: str) -> str:
    if text := text.strip():
        parts = checked(text, ("https",), "https://host/script.py")
        refuse_secrets(parts, SCRIPT_PASSWORD.name, SCRIPT_QUERY.name)
    return text


def _query(text: str) -> str:
    if not re.fullmatch(r"([!$-~]+=[!$-~]*)?", text := text.strip().lstrip("?&")):
        raise ValueError("must look like token=VALUE, with any space or # percent-encoded")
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
SCRIPT_PASSWORD = Property(
    "Script Password",
    "The password or token for Script URL. It is sent as Basic authentication, with the user in "
    "https://user@host/.",
    str,
    sensitive=True,
    needs=Need(SCRIPT_URL),
)
SCRIPT_QUERY = Property(
    "Script Query",
    "The secret part of Script URL's query, such as token=VALUE. It is added to the address.",
    _query,
    sensitive=True,
    needs=Need(SCRIPT_URL),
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
CODE: tuple[Property[Any], ...] = (
    SCRIPT,
    SCRIPT_FILE,
    SCRIPT_URL,
    SCRIPT_PASSWORD,
    SCRIPT_QUERY,
    SCRIPT_PIN,
    FUNCTION,
    CONFIG,
)


def script_source(settings: Settings) -> str | Path:
    """The script's text or path. For Script URL, that is the copy that `fetch_script` made."""
    given = [each.name for each in (SCRIPT, SCRIPT_FILE, SCRIPT_URL) if settings[each].strip()]
    if len(given) > 1:
        raise ScriptError(f"{given[0]} and {given[1]} are both set; clear one of them")
    if not given:
        raise ScriptError(
            "Set Script to Python code, Script File to the path of a file or folder, or Script URL"
        )
    if url := _address(settings):
        return copy_path(url, settings[SCRIPT_PIN])
    if file := settings[SCRIPT_FILE]:
        return Path(file).expanduser().resolve()
    return settings[SCRIPT]


def fetch_script(settings: Settings) -> str:
    """Bring the copy of Script URL up to date, if there is one. Gives any warning."""
    url = _address(settings)
    return refresh(url, settings[SCRIPT_PIN], settings[SCRIPT_PASSWORD]) if url else ""


def _address(settings: Settings) -> str:
    """Script URL, with Script Query."""
    url, secret = settings[SCRIPT_URL], settings[SCRIPT_QUERY]
    if not (url and secret):
        return url
    parts = urlsplit(url)
    return parts._replace(query=f"{parts.query}&{secret}".lstrip("&")).geturl()
