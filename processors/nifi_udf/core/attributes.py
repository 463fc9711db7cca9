"""Python values as FlowFile attributes."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from nifi_udf.core.errors import ResultError
from nifi_udf.core.json import dumps, has_long_float, numpy_only

_PERMANENT = ("uuid", "filename", "path")


def as_attributes(given: Mapping[str, Any]) -> dict[str, str | None]:
    """Names and values that NiFi is sure to accept, so that no batch fails over one."""
    if not hasattr(given, "items"):
        raise ResultError(f"attributes must be a dict, not {type(given).__name__}")
    attributes: dict[str, str | None] = {}
    for name, value in given.items():
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise ResultError(f"An attribute's name must be printable text, not {name!r}")
        if type(value) is not str or not value.isascii():
            value = _text(name, value)
        attributes[name] = value
    attributes.pop("uuid", None)  # NiFi's own; it comes along when all attributes are copied
    return attributes


def _text(name: str, value: Any) -> str | None:
    if value is None:
        if name in _PERMANENT:
            raise ResultError(f"The attribute {name!r} can't be removed: every FlowFile has it")
        return None
    try:
        if isinstance(value, float | dict | list) and has_long_float(value):
            return dumps(value).decode()
        plain = to_jsonable_python(value, fallback=numpy_only)
        return (plain.encode() if isinstance(plain, str) else to_json(plain)).decode()
    except (PydanticSerializationError, ValueError):
        raise ResultError(
            f"The attribute {name!r} has a {type(value).__name__} that can't be written as UTF-8 "
            "text; convert it to a str"
        ) from None
