"""The MCP tools as the model sees them, and the SDK server that offers them over either transport."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import pydantic_core
from mcp import types
from mcp.server import Server
from pydantic import Field
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from memoryreview.schemas.base import Input
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.fields import Name
from memoryreview.schemas.proposals import Sources
from memoryreview.schemas.recall import RecallIn
from memoryreview.schemas.sessions import ClaimIn, NoteIn, SessionIn

Arguments = dict[str, Any]

INSTRUCTIONS = """\
memoryreview holds long-term memory that is reviewed before it is used.

Before a task, call `recall` and read its `prompt`. Afterwards, `record` what happened. If you learnt \
something that would change a later answer, `propose` it, citing the episode.

You cannot write to memory, or approve anything. A proposal awaits review, and `recall` does not return it \
until it is accepted, which may be never. So tell the user that you proposed it, not that you will remember \
it. For what you need during this session, use `note`, and call `end_session` when the session is over."""


class ProposeIn(ClaimIn):
    """The fields of a proposal and of a claim together."""

    sources: Sources | None = Field(
        None, description="The ids or keys of the episodes that show it, from `record`."
    )


class StatusIn(Input):
    id: Name = Field(description="The proposal's id, from `propose` or `end_session`.")


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    arguments: type[Input]
    description: str
    read_only: bool = False
    destructive: bool = False


TOOLS = (
    Tool(
        "recall",
        "Recall approved memory",
        RecallIn,
        "Get the approved memory for a task. Call it before you start, with the task as `query`. Read the "
        "answer's `prompt`, which is empty when there is nothing, and keep its `receipt` for `record`. "
        "Proposals that await review are never included. With `session`, it adds your own notes from that "
        "session, marked unreviewed.",
        read_only=True,
    ),
    Tool(
        "record",
        "Record an episode",
        EpisodeIn,
        "Record one attempt at a task, or one conversation, as it happened: a failure too. It needs "
        "`family`, and `task` or `messages`. An episode is evidence for reviewers, and changes no memory. "
        "Answers with the `id` to cite in `propose`.",
    ),
    Tool(
        "propose",
        "Propose a change for review",
        ProposeIn,
        "Ask for a memory to be added, updated, merged or retired. This does not save a memory: while its "
        '`state` is "pending" the proposal awaits review, and `recall` is unchanged. Give `text`, '
        "`applies_when`, `confidence` and `sources`. With no sources it cites the episodes that you recorded "
        "in `session`; with none of those, the reviewer is told that the evidence is only your word. The "
        "answer's `findings` are what automatic checks made of it.",
    ),
    Tool(
        "note",
        "Keep a note for this session",
        NoteIn,
        "Keep a note for the rest of this session. It is saved at once, unreviewed, and comes back only to "
        "you, from a `recall` with the same `family`, `session` and `subject`. When the session ends, a "
        "`durable` note becomes a proposal that awaits review, and any other is deleted.",
    ),
    Tool(
        "end_session",
        "End a session",
        SessionIn,
        "Call it when a session is over, with the `session` and `subject` that its notes have. Durable notes "
        "become proposals that await review. All of the session's notes are then deleted.",
        destructive=True,
    ),
    Tool(
        "proposal_status",
        "Check on a proposal",
        StatusIn,
        'See what became of a proposal. Its `state` is "pending" while it awaits review, and then '
        '"approved", "downgraded", "rejected" or "withdrawn". `decision.reason` says why it was turned down, '
        "and `comments` hold a reviewer's requests. A review may take days: do not wait for it.",
        read_only=True,
    ),
)

# Descriptions for fields that the API leaves undescribed, because a model cannot read the manual.
HINTS = {
    "family": 'The kind of task, such as "refunds" or "code-review". Always spell it the same.',
    "subject": "An end user's id. Leave it out for what holds for everyone.",
    "session": "Any id that you keep to for one conversation or run.",
    "budget_tokens": "The most that `prompt` may take.",
    "text": "One statement that can be understood alone.",
    "applies_when": "The condition under which it holds.",
    "not_when": "Cases that look alike, where it does not hold.",
    "invalid_if": "What would make it untrue.",
    "confidence": "How sure you are, from 0 to 1.",
    "rationale": "Why, for the reviewer.",
    "targets": "For any `op` but add: each memory's id and version, from `recall`.",
}


class _CompactSchema(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        """Hide that null is accepted: a model only needs to know that the field is optional."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") is None:
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def input_schema(model: type[Input]) -> dict[str, Any]:
    whole = model.model_json_schema(schema_generator=_CompactSchema)
    schema: dict[str, Any] = _inline_references(_without_metadata(whole), whole.get("$defs", {}))
    for name in schema["properties"].keys() & HINTS.keys():
        field = schema["properties"][name]
        field["description"] = f"{HINTS[name]} {field.get('description', '')}".strip()
    return schema


def _without_metadata(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop the class's name and docstring, which are written for programmers, and its definitions."""
    return {key: value for key, value in schema.items() if key not in ("title", "description", "$defs")}


def _inline_references(node: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(node, list):
        return [_inline_references(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    referred = _without_metadata(definitions[node["$ref"].rpartition("/")[2]]) if "$ref" in node else {}
    return {
        key: _inline_references(value, definitions)
        for key, value in (referred | node).items()
        if key != "$ref"
    }


RunTool = Callable[[str, Arguments], Awaitable[types.CallToolResult]]


def _to_sdk_tool(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=input_schema(tool.arguments),
        annotations=types.ToolAnnotations(
            title=tool.title,
            read_only_hint=tool.read_only,
            destructive_hint=tool.destructive,
            # Repeating an episode, a note or a pending proposal creates no duplicate.
            idempotent_hint=True,
            open_world_hint=False,
        ),
    )


_SDK_TOOLS = [_to_sdk_tool(tool) for tool in TOOLS]
_SCHEMAS = {tool.name: tool.input_schema for tool in _SDK_TOOLS}
_VERSION = version("memoryreview")


def build_server(run_tool: RunTool) -> Server[Any]:
    """Return a server that passes each tool call to `run_tool`.

    This is the SDK's low-level server. Its `MCPServer` ignores unknown fields, and offers event streams,
    each of which would hold a thread.
    """

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_SDK_TOOLS)

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in _SCHEMAS:
            return failure(f"There is no such tool. The tools are: {', '.join(_SCHEMAS)}.")
        return await run_tool(params.name, params.arguments or {})

    return Server(
        "memoryreview",
        version=_VERSION,
        instructions=INSTRUCTIONS,
        get_tool_input_schema=_SCHEMAS.get,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def success(answer: dict[str, Any]) -> types.CallToolResult:
    """Return the answer as structured content, and as text for older clients."""
    encoded = pydantic_core.to_json(answer)
    return types.CallToolResult(
        content=[types.TextContent(text=encoded.decode())],
        structured_content=pydantic_core.from_json(encoded),
    )


def failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)
