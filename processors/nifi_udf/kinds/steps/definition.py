"""A pipeline as Metalus writes it in JSON."""

import difflib
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from nifi_udf.core import json
from nifi_udf.core.errors import ScriptError, explain


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: Any) -> Any:
        """Designers' tools add keys of their own, so only a near miss of ours is refused."""
        if not isinstance(given, dict):
            return given
        known = {to_camel(name).lower(): to_camel(name) for name in cls.model_fields}
        for key in given.keys() - known.values():
            if near := difflib.get_close_matches(key.lower().replace("_", ""), known, 1, 0.85):
                raise ValueError(f"the key {key!r} is unknown; write {known[near[0]]!r}")
        return {key: value for key, value in given.items() if value is not None and value != ""}


class ParamDefinition(_Model):
    name: str
    type: str = "text"
    value: Any = None
    default_value: Any = None


class EngineMeta(_Model):
    spark: str = ""


class StepDefinition(_Model):
    id: str
    step_id: str = ""
    type: str = ""
    engine_meta: EngineMeta = EngineMeta()
    params: list[ParamDefinition] = []
    next_step_id: str = ""
    next_step_on_error: str = ""
    execute_if_empty: Any = None
    retry_limit: int = Field(0, le=100)


class PipelineDefinition(_Model):
    id: str = ""
    name: str = ""
    steps: list[StepDefinition] = Field(min_length=1)
    step_group_result: Any = None


def parse_pipelines(text: str) -> list[PipelineDefinition]:
    """One pipeline, a list of them, or `{"pipelines": [...]}`."""
    try:
        document = json.loads(text.removeprefix("\ufeff").encode())
    except ValueError as error:
        raise ScriptError(f"The pipeline is not JSON: {error}") from None
    if isinstance(document, dict) and "pipelines" in document:
        document = document["pipelines"]
    several = isinstance(document, list) and document
    return [pipeline_definition(each) for each in (document if several else [document])]


def pipeline_definition(given: Any) -> PipelineDefinition:
    try:
        return PipelineDefinition.model_validate(given)
    except ValidationError as error:
        raise ScriptError(f"The pipeline is malformed: {explain(error)}") from None
