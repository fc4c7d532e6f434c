"""An input's JSON Schema in the plain form that every host takes: no references, titles or null types."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from memoryreview.mcp.tools import HINTS
from memoryreview.schemas.base import Input


class _Plain(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        """Null is still accepted, but a model need only know that it may leave the field out."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") is None:
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def input_schema(model: type[Input]) -> dict[str, Any]:
    whole = model.model_json_schema(schema_generator=_Plain)
    schema: dict[str, Any] = _inlined(_bare(whole), whole.get("$defs", {}))
    for name in schema["properties"].keys() & HINTS.keys():
        field = schema["properties"][name]
        field["description"] = f"{HINTS[name]} {field.get('description', '')}".strip()
    return schema


def _bare(schema: dict[str, Any]) -> dict[str, Any]:
    """A class's name and docstring are written for programmers."""
    return {key: value for key, value in schema.items() if key not in ("title", "description", "$defs")}


def _inlined(node: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(node, list):
        return [_inlined(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    referred = _bare(definitions[node["$ref"].rpartition("/")[2]]) if "$ref" in node else {}
    return {key: _inlined(value, definitions) for key, value in (referred | node).items() if key != "$ref"}
