"""Turns content and property text into the types that a function's annotations name."""

import contextlib
import inspect
import operator
from collections.abc import Callable
from typing import Any, Optional

from pydantic_core import ValidationError

from nifi_udf.core import json
from nifi_udf.core.errors import ContentError, PropertyError, ScriptError, explain
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.text import as_utf_8

_PLAIN: list[tuple[Any, Callable[[FlowFile], Any]]] = [
    (inspect.Parameter.empty, lambda flowfile: flowfile),
    (Any, lambda flowfile: flowfile),
    (FlowFile, lambda flowfile: flowfile),
    (bytes, operator.attrgetter("content")),
    (str, operator.attrgetter("text")),
]
# The types in pydantic's schemas that get no more from a number than a float holds.
_NO_DIGITS = {
    *("int", "float", "str", "bool", "none", "literal", "enum", "uuid", "date", "time", "datetime"),
    *("list", "tuple", "set", "dict", "nullable", "default", "union"),
    *("model", "model-fields", "model-field", "definitions", "definition-ref"),
}


def content_reader(annotation: Any) -> Callable[[FlowFile], Any]:
    """Gives a FlowFile as itself, as bytes, as text, or as JSON of the annotated type."""
    for plain, reader in _PLAIN:
        if annotation in (plain, Optional[plain]):  # noqa: UP045 (Any has no | in 3.10)
            return reader
    adapter = _adapter(annotation)
    validate_json, keeps_digits = (
        adapter.validator.validate_json,
        _keeps_digits(adapter.core_schema),
    )

    def read(flowfile: FlowFile) -> Any:
        data = as_utf_8(flowfile.content, flowfile.character_set)
        try:
            value = validate_json(data)
            if keeps_digits and json.would_round(data):  # as pydantic does even for a Decimal
                return adapter.validate_python(json.loads(data), strict=False)
            return value
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            if first["type"] == "json_invalid" and not first["loc"]:
                raise flowfile.not_json(first["ctx"]["error"]) from None
            raise ContentError(
                f"The content is not a valid {_named(annotation)}: {explain(error)}"
            ) from None

    def read_untyped(flowfile: FlowFile) -> Any:
        """pydantic would parse it and then copy it. It is asked only to word an error."""
        try:
            value = json.loads(as_utf_8(flowfile.content, flowfile.character_set))
        except ValueError:
            value = None
        return value if type(value) is annotation else read(flowfile)

    return read_untyped if annotation in (dict, list) else read


def value_converter(name: str, annotation: Any) -> Callable[[Any], Any]:
    """Converts a property's text, or a value from Config. Structures are written as JSON."""
    if annotation in (inspect.Parameter.empty, Any):
        return lambda value: value
    adapter = _adapter(annotation)

    def convert(value: Any) -> Any:
        try:
            return adapter.validate_python(value)
        except ValidationError as error:
            reason = explain(error)
        if isinstance(value, str):
            # An attribute that is missing evaluates to "", which fits an optional parameter.
            with contextlib.suppress(ValidationError):
                converted = adapter.validate_json(value or "null")
                if value and json.would_round(value.encode()):
                    return adapter.validate_python(json.loads(value.encode()), strict=False)
                return converted
        raise PropertyError(f"The value of {name!r} is not a valid {_named(annotation)}: {reason}")

    return convert


def _keeps_digits(schema: Any) -> bool:
    """Whether a long number may reach the user's code whole. Looking for one doubles a parse."""
    if not isinstance(schema, dict):
        return isinstance(schema, list | tuple) and any(map(_keeps_digits, schema))
    return bool(
        (isinstance(name := schema.get("type"), str) and name not in _NO_DIGITS)
        or "allow" in (schema.get("extra_behavior"), schema.get("extra_fields_behavior"))
        or schema.get("coerce_numbers_to_str")
        or schema.get("custom_init")
        or any(map(_keeps_digits, schema.values()))
    )


def _adapter(annotation: Any) -> Any:
    import pydantic  # slow to import, and functions of bytes or text never need it

    try:
        adapter = pydantic.TypeAdapter(annotation)
        adapter.rebuild(raise_errors=True)
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
        raise ScriptError(
            f"{_named(annotation)} can't be read from text or JSON; use bytes, str, a number, a "
            f"dict, a list or a pydantic model ({error.message.partition('. ')[0]})"
        ) from None
    return adapter


def _named(annotation: Any) -> str:
    generic = hasattr(annotation, "__args__")
    return str(annotation) if generic else getattr(annotation, "__name__", str(annotation))
