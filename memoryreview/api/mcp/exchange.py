"""One HTTP request, passed from a WSGI thread through the SDK's stateless ASGI app."""

import logging
from functools import partial

import httpx2
import pydantic_core
from asgiref.sync import async_to_sync, sync_to_async
from django.http import HttpRequest, HttpResponse, JsonResponse
from mcp import types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from memoryreview.api.mcp import actions, protocol
from memoryreview.api.mcp.tools import Arguments
from memoryreview.api.root import CleaningParser
from memoryreview.core.access import Actor
from memoryreview.lib.errors import Invalid, Refusal

logger = logging.getLogger(__name__)

# The answer is always JSON and the body has been read as JSON, so a plain POST need not say either.
_MEDIA = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def exchange(request: HttpRequest, actor: Actor) -> HttpResponse:
    try:
        # The SDK's own parser would let NUL through to the database, and refuse half a surrogate pair.
        body = pydantic_core.to_json(CleaningParser().parse_body(request))
    except Invalid as refusal:
        error = {"code": types.PARSE_ERROR, "message": str(refusal)}
        return JsonResponse({"jsonrpc": "2.0", "id": None, "error": error}, status=400)
    own = {name: value for name, value in request.headers.items() if name.lower().startswith("mcp-")}
    headers = httpx2.Headers(own | _MEDIA, encoding="utf-8")
    answer = async_to_sync(_through_sdk)(httpx2.Request("POST", "/mcp", headers=headers, content=body), actor)
    return HttpResponse(answer.content, status=answer.status_code, content_type="application/json")


async def _through_sdk(request: httpx2.Request, actor: Actor) -> httpx2.Response:
    # `sync_to_async` goes back to the request's own thread, and so to its database connection.
    server = protocol.server(sync_to_async(partial(_perform, actor=actor)))
    # Django has applied our size limit, and cleaning may have lengthened the body since.
    manager = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=len(request.content)
    )
    async with manager.run():
        answer = await httpx2.ASGITransport(manager.handle_request).handle_async_request(request)
    await answer.aread()
    return answer


def _perform(tool: str, arguments: Arguments, *, actor: Actor) -> types.CallToolResult:
    try:
        return protocol.success(actions.perform(tool, arguments, actor=actor))
    except Refusal as refusal:
        return protocol.failure(str(refusal))
    except Exception:
        # An exception's own words may quote a row that this token must not read.
        logger.exception("The tool %s failed.", tool)
        return protocol.failure("The server failed, and has logged why.")
