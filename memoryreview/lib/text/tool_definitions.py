"""Reads tool definitions in OpenAI's, Anthropic's or MCP's form, and infers them from calls."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from genson import SchemaBuilder

from memoryreview.lib.text.conversation import as_text
from memoryreview.lib.text.tool_calls import Call

Definition = dict[str, Any]

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_MAX_DEPTH = 6


def functions(definitions: Iterable[Definition]) -> list[Definition]:
    """Return each tool's name, description and parameters. A provider's own, unnamed tools are left out."""
    by_name: dict[str, Definition] = {}
    for definition in definitions:
        tool = definition["function"] if isinstance(definition.get("function"), dict) else definition
        if name := as_text(tool.get("name")):
            schemas = (tool[key] for key in _SCHEMA_KEYS if isinstance(tool.get(key), dict))
            schema: Definition = next(schemas, {})
            by_name[name] = {
                "name": name,
                "description": as_text(tool.get("description")),
                "parameters": {"type": "object", "properties": {}} | schema,
            }
    return list(by_name.values())


def infer(own: Iterable[Call], others: Iterable[Call]) -> list[Definition]:
    """Return definitions, in OpenAI's form, that fit one episode's calls and those of other episodes.

    Of the others only the arguments' names and types are used, since a deeper key may be somebody's data.
    """
    builders: defaultdict[str, SchemaBuilder] = defaultdict(lambda: SchemaBuilder(schema_uri=None))
    for calls, depth in ((own, _MAX_DEPTH), (others, 1)):
        for each in calls:
            builders[each.call.tool or "tool"].add_object(_pruned(each.input, depth))
    return [
        {"type": "function", "function": {"name": name, "parameters": _with_items(builder.to_schema())}}
        for name, builder in sorted(builders.items())
    ]


def _pruned(value: Any, depth: int) -> Any:
    if isinstance(value, dict):
        return {key: _pruned(item, depth - 1) for key, item in value.items() if depth}
    if isinstance(value, list):
        return [_pruned(item, depth - 1) for item in value if depth]
    return value


def _with_items(schema: Any) -> Any:
    """OpenAI refuses the schema of an array that has no `items`."""
    if isinstance(schema, list):
        return list(map(_with_items, schema))
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    is_array = kind == "array" or (isinstance(kind, list) and "array" in kind)
    return ({"items": {}} if is_array else {}) | {key: _with_items(item) for key, item in schema.items()}
