"""Handles an MCP request in the web process. Each tool calls the same functions as its API route."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx2
import pydantic_core
from asgiref.sync import async_to_sync, sync_to_async
from django.http import HttpRequest, HttpResponse, JsonResponse
from mcp import types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from memoryreview.api.mcp import tools
from memoryreview.api.mcp.tools import TOOLS, Arguments, ProposeIn, StatusIn
from memoryreview.api.proposals import load_and_serialize_proposal
from memoryreview.api.root import CleaningParser
from memoryreview.core.access import PROPOSERS, READERS, Actor
from memoryreview.core.episodes.recorder import record_episodes
from memoryreview.core.notes import serialize_note
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.recall import layers
from memoryreview.review.propose import propose
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.schemas.recall import RecallIn
from memoryreview.schemas.sessions import ClaimIn, NoteIn, SessionIn
from memoryreview.sessions import claims, notes
from memoryreview.vocabulary import EVERY_FAMILY

logger = logging.getLogger(__name__)

# The SDK requires these headers. The body has been parsed as JSON already, so callers may omit them.
_MEDIA = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
_CLAIM_FIELDS = ClaimIn.model_fields.keys() - ProposalIn.model_fields.keys()

Answer = dict[str, Any]


def handle_request(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Pass one HTTP request from a WSGI thread through the SDK's stateless ASGI app."""
    try:
        # The SDK's own parser would let NUL through to the database, and refuse half a surrogate pair.
        body = pydantic_core.to_json(CleaningParser().parse_body(request))
    except Invalid as refusal:
        error = {"code": types.PARSE_ERROR, "message": str(refusal)}
        return JsonResponse({"jsonrpc": "2.0", "id": None, "error": error}, status=400)
    mcp_headers = {name: value for name, value in request.headers.items() if name.lower().startswith("mcp-")}
    headers = httpx2.Headers(mcp_headers | _MEDIA, encoding="utf-8")
    answer = async_to_sync(_call_sdk)(httpx2.Request("POST", "/mcp", headers=headers, content=body), actor)
    return HttpResponse(answer.content, status=answer.status_code, content_type="application/json")


async def _call_sdk(request: httpx2.Request, actor: Actor) -> httpx2.Response:
    # `sync_to_async` goes back to the request's own thread, and so to its database connection.
    server = tools.build_server(sync_to_async(partial(_run_tool, actor=actor)))
    # Django has applied our size limit, and cleaning may have lengthened the body since.
    manager = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=len(request.content)
    )
    async with manager.run():
        answer = await httpx2.ASGITransport(manager.handle_request).handle_async_request(request)
    await answer.aread()
    return answer


def _run_tool(tool: str, arguments: Arguments, *, actor: Actor) -> types.CallToolResult:
    try:
        return tools.success(_dispatch(tool, arguments, actor=actor))
    except Refusal as refusal:
        return tools.failure(str(refusal))
    except Exception:
        # An exception's message may quote a row that this token must not read.
        logger.exception("The tool %s failed.", tool)
        return tools.failure("The server failed, and has logged why.")


def recall(arguments: Arguments, actor: Actor) -> Answer:
    return layers.recall(RecallIn.read(arguments), actor=actor)


def record(arguments: Arguments, actor: Actor) -> Answer:
    """Return only a summary, because the model would pay tokens to read its own transcript again."""
    (recorded,) = record_episodes([EpisodeIn.read(arguments)], actor=actor)
    return {"id": recorded.id, "created": recorded.created}


def file_proposal(arguments: Arguments, actor: Actor) -> Answer:
    if arguments.get("sources") in (None, []):
        uncited = {name: value for name, value in arguments.items() if name != "sources"}
        filed = claims.claim(ClaimIn.read(uncited), actor=actor)
    else:
        filed = propose(_proposal_with_sources(arguments), actor=actor)
    return load_and_serialize_proposal(filed.proposal.pk, actor)


def _proposal_with_sources(arguments: Arguments) -> ProposalIn:
    """Drop the fields of a claim, which a model may send too, because one tool accepts both."""
    body = {name: value for name, value in arguments.items() if name not in _CLAIM_FIELDS}
    if any(arguments.get(name) for name in _CLAIM_FIELDS) and ProposeIn.read(arguments).every_family:
        body["family"] = EVERY_FAMILY
    return ProposalIn.read(body)


def note(arguments: Arguments, actor: Actor) -> Answer:
    saved, _ = notes.add_note(NoteIn.read(arguments), actor=actor)
    return serialize_note(saved)


def end_session(arguments: Arguments, actor: Actor) -> Answer:
    ending = notes.end_session(SessionIn.read(arguments), actor=actor)
    return {
        "proposals": [load_and_serialize_proposal(each.pk, actor) for each in ending.proposals],
        "lapsed": ending.lapsed,
    }


def proposal_status(arguments: Arguments, actor: Actor) -> Answer:
    return load_and_serialize_proposal(StatusIn.read(arguments).id, actor)


_HANDLERS: dict[str, Callable[[Arguments, Actor], Answer]] = {
    "recall": recall,
    "record": record,
    "propose": file_proposal,
    "note": note,
    "end_session": end_session,
    "proposal_status": proposal_status,
}
_ROLES = {tool.name: READERS if tool.read_only else PROPOSERS for tool in TOOLS}


def _dispatch(tool: str, arguments: Arguments, *, actor: Actor) -> Answer:
    # As in the API, check the role before validating the fields.
    actor.require(_ROLES[tool])
    return _HANDLERS[tool](arguments, actor)
