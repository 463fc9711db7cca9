"""JSON Schema in draft 7, which is what Metalus's tools read."""

from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema


class _Draft7(GenerateJsonSchema):
    def tuple_schema(self, schema: Any) -> dict[str, Any]:
        result = super().tuple_schema(schema)
        if "prefixItems" in result:
            if "items" in result:
                result["additionalItems"] = result["items"]
            result["items"] = result.pop("prefixItems")
        return result

    def json_or_python_schema(self, schema: Any) -> dict[str, Any]:
        """Marks `Secret[T]` as pydantic marks `SecretStr`."""
        serializer = schema.get("serialization", {}).get("function")
        is_secret = getattr(serializer, "__name__", "") == "_serialize_secret"
        return super().json_or_python_schema(schema) | ({"writeOnly": True} if is_secret else {})


def draft_7(annotation: Any) -> dict[str, Any]:
    try:
        schema = pydantic.TypeAdapter(annotation).json_schema(
            ref_template="#/definitions/{model}", schema_generator=_Draft7
        )
    except pydantic.PydanticUserError:
        return {}
    if "$defs" in schema:
        schema["definitions"] = schema.pop("$defs")
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema}
