from dataclasses import asdict
from datetime import datetime
from typing import Any

import orjson
from django.http import HttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.memories import MemoryOut
from memoryreview.api.sessions import NoteOut
from memoryreview.core.access import Actor
from memoryreview.recall import layers, routing
from memoryreview.schemas.recall import RecallIn, RouteIn
from memoryreview.vocabulary import Outcome

router = Router(tags=["Recall"])


class ExampleOut(BaseModel):
    id: str
    outcome: Outcome
    text: str


class ConversationOut(BaseModel):
    id: str
    at: datetime
    text: str


class RecallOut(BaseModel):
    memories: list[MemoryOut]
    episodes: list[ExampleOut]
    notes: list[NoteOut] = Field(description="This session's own. Nobody has reviewed them.")
    prompt: str = Field(description="Ready for a system prompt. Empty when there is nothing.")
    omitted: int = Field(description="How many memories were left out.")
    seq: int = Field(description="The last change to what this recall draws on.")
    receipt: str = Field(description="Send it with the episode, to link use to outcome.")
    digest: list[ConversationOut] = []
    cut_short: list[str] = Field(
        [], description='Which of "notes", "profile" and "digest" did not fit whole.'
    )
    hybrid: str | None = Field(None, description='With embeddings on: "applied", or why they were not.')
    two_stage: str | None = Field(None, description='"applied", or why the model\'s choice was not.')


@router.post("/recall", response=RecallOut, auth=auth.readers)
def recall(request: Request, body: RecallIn) -> HttpResponse:
    """Get the approved memory for one task, within a token budget."""
    return HttpResponse(answer_to(body, request.auth), content_type="application/json")


def answer_to(wanted: RecallIn, actor: Actor) -> bytes:
    """Return the body. This skips response validation, which would take longer than the recall itself."""
    return orjson.dumps(layers.recall(wanted, actor=actor), option=orjson.OPT_UTC_Z)


class CandidateOut(BaseModel):
    family: str
    score: float = Field(description="From 0 to 1. It is not a probability.")


class RouteOut(BaseModel):
    family: str | None = Field(description="Null when none fits.")
    candidates: list[CandidateOut] = Field(description="The nearest few, best first, even when none fits.")


@router.post("/route", response=RouteOut, auth=auth.readers)
def route(request: Request, body: RouteIn) -> dict[str, Any]:
    """Suggest the family for a task, among those that the token can access."""
    return asdict(routing.route(body, actor=request.auth))
