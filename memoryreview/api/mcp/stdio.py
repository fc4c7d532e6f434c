"""Serves MCP on standard input and output, by forwarding to a server's `/mcp`. It does not load Django."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

import httpx2
from mcp import types
from mcp.server.stdio import stdio_server

from memoryreview.api.mcp import tools
from memoryreview.api.mcp.tools import Arguments
from memoryreview.client.calls import Call
from memoryreview.client.errors import Error, Forbidden, Unauthenticated, Unavailable
from memoryreview.client.wire import Wire

T = TypeVar("T")

# A two-stage recall waits for a model. The check at the start must end before a host gives up on us.
_CALL_SECONDS, _CHECK_SECONDS = 120, 5


def serve(url: str, *, warn: Callable[[str], None]) -> None:
    """Serve until standard input closes. Raise the client's `Error` for a bad URL or token."""
    asyncio.run(_serve(Wire(url, None, _CALL_SECONDS, retries=0, fail_open=False), warn))


async def _serve(wire: Wire, warn: Callable[[str], None]) -> None:
    async with httpx2.AsyncClient(**wire.options) as http:
        relay = _Relay(wire, http)
        try:
            await relay.check()
        except Unavailable as error:
            # Hosts seldom restart a server that exits, and ours may only be starting.
            warn(f"{str(error).rstrip('.')}. Each tool call will try it again.")
        server = tools.build_server(relay.run_tool)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())


class _Relay:
    def __init__(self, wire: Wire, http: httpx2.AsyncClient) -> None:
        self._wire, self._http = wire, http

    async def check(self) -> None:
        try:
            await self._request("ping", {}, types.EmptyResult.model_validate, _CHECK_SECONDS)
        except (Unauthenticated, Forbidden) as refusal:
            raise Error(f"The server at {self._wire.url} refused MEMORYREVIEW_TOKEN. {refusal}") from refusal

    async def run_tool(self, tool: str, arguments: Arguments) -> types.CallToolResult:
        params = {"name": tool, "arguments": arguments}
        try:
            return await self._request(
                "tools/call", params, types.CallToolResult.model_validate, _CALL_SECONDS
            )
        except Error as error:
            return tools.failure(str(error))

    async def _request(
        self, method: str, params: dict[str, Any], read: Callable[[Any], T], seconds: int
    ) -> T:
        """Send one POST. The server is stateless, so there is no handshake to repeat when it restarts."""
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        call = Call("POST", f"{self._wire.url}/mcp", message, lambda answer: read(answer["result"]))
        try:
            response = await self._http.request(**self._wire.request(call), timeout=seconds)
        except httpx2.RequestError as error:
            return self._wire.read(call, error)
        if problem := _protocol_error(response):
            raise Error(problem)
        return self._wire.read(call, response)


def _protocol_error(response: httpx2.Response) -> str | None:
    try:
        return types.JSONRPCError.model_validate_json(response.content).error.message
    except ValueError:
        return None
