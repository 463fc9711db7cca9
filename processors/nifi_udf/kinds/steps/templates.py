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

from nifi_udf.kinds.steps.docstrings import Descriptions
from nifi_udf.kinds.steps.library import Step
from nifi_udf.kinds.steps.parameters import EMPTY, Hint, Parameter
from nifi_udf.kinds.steps.schemas import draft_7
from nifi_udf.scripts.imports import PRIVATE_PREFIX

Json = dict[str, Any]

_PARAMETER_TYPES = (
    *("text", "string", "boolean", "integer", "list", "object", "script", "scalascript", "result"),
    *("int", "long", "float", "double", "byte", "short", "bigint", "bigdecimal", "char"),
)


class Templates:
    def __init__(self, source: Path) -> None:
        self._source = source

    def document(self, steps: Sequence[Step]) -> Json:
        templates = [self.template(step) for step in steps]
        models = {
            self._class_name(parameter): model
            for step in steps
            for parameter in step.parameters
            if (model := _model(parameter.hint))
        }
        return {
            "pkgs": list(dict.fromkeys(each["engineMeta"]["pkg"] for each in templates)),
            "steps": templates,
            "pkgObjs": [
                {"id": name, "schema": json.dumps(schema)}
                for name, model in models.items()
                if (schema := draft_7(model))
            ],
        }

    def template(self, step: Step) -> Json:
        spec, descriptions = step.spec, Descriptions(step.function.call)
        return {
            "id": str(spec.id),
            "displayName": spec.display_name or _in_words(step.function.name),
            "description": spec.description or descriptions.of_function,
            "type": spec.type,
            "category": spec.category or step.owner.__name__,
            "params": [
                *(self._parameter(each, descriptions.of(each)) for each in step.parameters),
                *({"type": "result", "name": name, "required": False} for name in step.results),
            ],
            "engineMeta": _without_unset(
                spark=step.qualified_name,
                pkg=self._public(step.owner.__module__),
                results=self._results(step),
            ),
            "tags": list(dict.fromkeys([*map(str, spec.tags), self._source.name])),
        }

    def _parameter(self, parameter: Parameter, description: str) -> Json:
        override = parameter.override
        return _without_unset(
            type=override.type_override or _template_type(parameter.hint),
            name=parameter.name,
            required=parameter.required and not override.content,
            defaultValue=parameter.default_text,
            language=override.language,
            className=self._class_name(parameter),
            parameterType=self._name(override.parameter_type or parameter.annotation),
            description=description or None,
        )

    def _class_name(self, parameter: Parameter) -> str | None:
        return self._name(parameter.override.class_name or _model(parameter.hint))

    def _results(self, step: Step) -> Json | None:
        secondary = {
            name: self._name(each) for name, each in (step.spec.secondary_types or {}).items()
        }
        primary = self._name(step.spec.primary_type or step.returns)
        return _without_unset(primaryType=primary, secondaryTypes=secondary or None) or None

    def _name(self, annotation: Any) -> str | None:
        bare = Hint.of(annotation).type
        if bare in (EMPTY, None, types.NoneType):
            return None
        if isinstance(bare, str):
            return bare
        name = inspect.formatannotation(bare)
        return self._public(re.sub(r"\bnifi_udf(\.[a-z_]+)+\.", "nifi_udf.", name))

    def _public(self, name: str) -> str:
        """Without the private package that the script was loaded into."""
        if self._source.is_dir():
            return re.sub(rf"{PRIVATE_PREFIX}\d+", lambda _: self._source.name, name)
        return re.sub(rf"{PRIVATE_PREFIX}\d+\.", "", name)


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
