"""The SDK's server over our tools. The transports differ only in what carries a call out."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

import pydantic_core
from mcp import types
from mcp.server import Server

from memoryreview.api.mcp.tools import INSTRUCTIONS, TOOLS, Arguments, Tool, input_schema

Perform = Callable[[str, Arguments], Awaitable[types.CallToolResult]]


def _listed(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=input_schema(tool.takes),
        annotations=types.ToolAnnotations(
            title=tool.title,
            read_only_hint=tool.read_only,
            destructive_hint=tool.destructive,
            # An equal episode, note or pending proposal is the same one.
            idempotent_hint=True,
            open_world_hint=False,
        ),
    )


_LISTED = [_listed(tool) for tool in TOOLS]
_SCHEMAS = {tool.name: tool.input_schema for tool in _LISTED}
_VERSION = version("memoryreview")


def server(perform: Perform) -> Server[Any]:
    """The low-level server: `MCPServer` ignores unknown fields, and offers streams that hold a thread."""

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_LISTED)

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in _SCHEMAS:
            return failure(f"There is no such tool. The tools are: {', '.join(_SCHEMAS)}.")
        return await perform(params.name, params.arguments or {})

    return Server(
        "memoryreview",
        version=_VERSION,
        instructions=INSTRUCTIONS,
        get_tool_input_schema=_SCHEMAS.get,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def success(answer: dict[str, Any]) -> types.CallToolResult:
    """As text too, for the clients that predate structured content."""
    encoded = pydantic_core.to_json(answer)
    return types.CallToolResult(
        content=[types.TextContent(text=encoded.decode())],
        structured_content=pydantic_core.from_json(encoded),
    )


def failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)
