"""The properties that name a processor's code."""

from pathlib import Path
from typing import Any

from pydantic_core import from_json

from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Property, Settings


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


SCRIPT = Property("Script", "Python source code. Set either this or Script File.", str)
SCRIPT_FILE = Property(
    "Script File",
    "The path of a Python file, or of a folder that is loaded as a package. An edit takes effect "
    "at the processor's next start.",
    str.strip,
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


def script_source(settings: Settings) -> str | Path:
    text, file = settings[SCRIPT], settings[SCRIPT_FILE]
    if text.strip() and file:
        raise ScriptError("Script and Script File are both set; clear one of them")
    if file:
        return Path(file).expanduser().resolve()
    if text.strip():
        return text
    raise ScriptError("Set Script to Python code, or Script File to the path of a file or folder")
