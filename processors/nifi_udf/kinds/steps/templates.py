"""Step templates, in the layout of Metalus's `steps.json`."""

import dataclasses
import inspect
import json
import re
import types
import typing
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

from nifi_udf.kinds.steps.docstrings import description_of
from nifi_udf.kinds.steps.library import Library, Step
from nifi_udf.kinds.steps.parameters import EMPTY, Hint, Parameter
from nifi_udf.kinds.steps.schemas import draft_7
from nifi_udf.scripts.imports import PRIVATE_PREFIX
from nifi_udf.scripts.loading import Script

Json = dict[str, Any]

_PARAMETER_TYPES = (
    *("text", "string", "boolean", "integer", "list", "object", "script", "scalascript", "result"),
    *("int", "long", "float", "double", "byte", "short", "bigint", "bigdecimal", "char"),
)


def document(script: Script) -> Json:
    """The templates of a loaded script's steps."""
    steps, source = Library(script).steps, Path(script.source)
    parameters = (each for step in steps for each in step.parameters)
    models = {_class_name(each): model for each in parameters if (model := _model(each.hint))}
    found = {
        "pkgs": list(dict.fromkeys(step.owner.__module__ for step in steps)),
        "steps": [template(step, source.name) for step in steps],
        "pkgObjs": [
            {"id": name, "schema": json.dumps(schema)}
            for name, model in models.items()
            if (schema := draft_7(model))
        ],
    }
    # Without the private package that the script was loaded into.
    public = json.dumps(source.name)[1:-1] if source.is_dir() else ""
    private = rf"{PRIVATE_PREFIX}\d+" + ("" if public else r"\.")
    return dict(json.loads(re.sub(private, lambda _: public, json.dumps(found))))


def template(step: Step, script_name: str) -> Json:
    spec = step.spec
    secondary = {name: _name(each) for name, each in (spec.secondary_types or {}).items()}
    primary = _name(spec.primary_type or step.returns)
    results = _without_unset(primaryType=primary, secondaryTypes=secondary or None)
    return {
        "id": str(spec.id),
        "displayName": spec.display_name or _in_words(step.function.name),
        "description": spec.description or description_of(step.function.call),
        "type": spec.type,
        "category": spec.category or step.owner.__name__,
        "params": [
            *map(_parameter, step.parameters),
            *({"type": "result", "name": name, "required": False} for name in step.results),
        ],
        "engineMeta": _without_unset(
            spark=step.qualified_name, pkg=step.owner.__module__, results=results or None
        ),
        "tags": list(dict.fromkeys([*map(str, spec.tags), script_name])),
    }


def _parameter(parameter: Parameter) -> Json:
    override = parameter.override
    return _without_unset(
        type=override.type_override or _template_type(parameter.hint),
        name=parameter.name,
        required=parameter.required and not override.content,
        defaultValue=parameter.default_text,
        language=override.language,
        className=_class_name(parameter),
        parameterType=_name(override.parameter_type or parameter.annotation),
        description=parameter.description or None,
    )


def _class_name(parameter: Parameter) -> str | None:
    return _name(parameter.override.class_name or _model(parameter.hint))


def _name(annotation: Any) -> str | None:
    bare = Hint.of(annotation).type
    if bare in (EMPTY, None, types.NoneType):
        return None
    if isinstance(bare, str):
        return bare
    return re.sub(r"\bnifi_udf(\.[a-z_]+)+\.", "nifi_udf.", inspect.formatannotation(bare))


def objections(template: Json) -> Iterator[str]:
    """What pipeline designers' tools would reject. Any GUID is an id that they accept."""
    for field, least in (("displayName", 4), ("description", 5)):
        if len(template[field]) < least:
            yield f"{field} should have at least {least} characters"
    for parameter in template["params"]:
        if len(parameter["name"]) < 2:
            yield f"the name {parameter['name']!r} should have at least 2 characters"
        if str(parameter["type"]).lower() not in _PARAMETER_TYPES:
            yield f"the type {parameter['type']!r} of {parameter['name']!r} is not one of Metalus's"


def _template_type(hint: Hint) -> str:
    base = typing.get_origin(hint.type) or hint.type
    if base is bool:
        return "boolean"
    if base is int:
        return "integer"
    if not inspect.isclass(base) or issubclass(base, str | bytes):
        return "text"
    if _is_model(base) or issubclass(base, Mapping):
        return "object"
    return "list" if issubclass(base, Sequence | Set) else "text"


def _model(hint: Hint) -> Any:
    """The model that a parameter is, or is a list of."""
    candidate = Hint.of(hint.item).type if _template_type(hint) == "list" else hint.type
    return candidate if _is_model(candidate) else None


def _is_model(candidate: Any) -> bool:
    return dataclasses.is_dataclass(candidate) or hasattr(candidate, "model_json_schema")


def _without_unset(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _in_words(name: str) -> str:
    return re.sub(r"_|(?<=[a-z0-9])(?=[A-Z])", " ", name).capitalize()
