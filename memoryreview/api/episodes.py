from datetime import datetime
from typing import Any

import pydantic_core
from django.http import HttpResponse, HttpResponseBase
from ninja import Query, Router
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.paging import Items, Listing, in_pieces, paginate, parse_cursor
from memoryreview.core.access import Actor
from memoryreview.core.episodes import queries, recorder
from memoryreview.ingest.transcripts.record_requests import record_requests
from memoryreview.models import Episode
from memoryreview.review.decide_episode import decide_episode, pins
from memoryreview.schemas.decisions import EpisodeDecisionIn
from memoryreview.schemas.episodes import EpisodeBatchIn, EpisodeIn, FeedbackIn, SessionFeedbackIn
from memoryreview.schemas.filters import EpisodeFilter
from memoryreview.schemas.transcripts import TranscriptIn
from memoryreview.vocabulary import Origin, Outcome

router = Router(tags=["Episodes"])


class IdOut(BaseModel):
    id: str


class FeedbackOut(IdOut):
    outcome: Outcome
    score: float | None
    feedback: str | None
    evidence: str | None


class EpisodeOut(FeedbackOut):
    key: str | None
    family: str
    subject: str | None
    session: str | None
    task: str | None
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    expected: Any
    receipt: str | None
    occurred_at: datetime
    metadata: dict[str, Any]
    origin: Origin | None = Field(description="Set if this is a placeholder for a real episode.")
    archived: bool
    held: bool
    seq: int
    created_at: datetime


_FIELDS = tuple(EpisodeOut.model_fields)


class KeepingOut(IdOut):
    archived: bool
    held: bool
    pins: list[str] = Field(description="The memories that serve it as a pinned example.")


def serialize_as_recorded(episode: Episode) -> dict[str, Any]:
    fields = {name: getattr(episode, name) for name in _FIELDS}
    return fields | {
        "family": episode.family.name,
        "messages": episode.messages or [],
        "tools": episode.tools or [],
        "metadata": episode.metadata or {},
    }


def serialize_episode(episode: Episode) -> dict[str, Any]:
    """Serialize an episode with its latest outcome, score and feedback."""
    latest = {name: episode.latest(name) for name in ("score", "feedback")}
    latest |= {"outcome": episode.latest_outcome, "evidence": episode.latest_evidence}
    return serialize_as_recorded(episode) | latest


@router.post("/episodes", response={200: EpisodeOut, 201: EpisodeOut}, auth=auth.proposers)
def record_episode(request: Request, body: EpisodeIn) -> HttpResponse:
    """Record an episode. 201 if new, 200 if already stored, 409 if its key has other content."""
    (recorded,) = recorder.record_episodes([body], actor=request.auth)
    status, content = answer_to(recorded, request.auth)
    return HttpResponse(content, status=status, content_type="application/json")


def answer_to(recorded: recorder.Recorded, actor: Actor) -> tuple[int, bytes]:
    """Return the status and the body, without response validation, which would walk every message again."""
    episode = recorded.new or queries.get_episode(recorded.id, actor=actor)
    # An agent gets back only what it sent, without feedback that others added later.
    is_later = actor.is_person and not recorded.created
    answer = (serialize_episode if is_later else serialize_as_recorded)(episode)
    return 201 if recorded.created else 200, pydantic_core.to_json(answer)


@router.post("/episodes/batch", response=Items[IdOut], auth=auth.proposers)
def record_episodes(request: Request, body: EpisodeBatchIn) -> dict[str, Any]:
    """Record several episodes, all or none, and return their ids in order."""
    return {"items": [{"id": item.id} for item in recorder.record_episodes(body.items, actor=request.auth)]}


@router.post("/episodes/{id}/feedback", response=FeedbackOut, auth=auth.proposers)
def add_feedback(request: Request, id: str, body: FeedbackIn) -> dict[str, Any]:
    """Append feedback to an episode. The newest outcome, score and feedback count."""
    episode = recorder.add_feedback(id, body, actor=request.auth).episode
    return body.model_dump() | {"id": episode.pk, "outcome": episode.latest_outcome}


@router.post("/feedback", response=Items[IdOut], auth=auth.proposers)
def add_session_feedback(request: Request, body: SessionFeedbackIn) -> dict[str, Any]:
    """Append feedback to a session's last episode. Earlier ones with no outcome get its outcome too."""
    return {"items": [{"id": pk} for pk in recorder.add_session_feedback(body, actor=request.auth)]}


@router.post("/transcripts", response=Items[IdOut], auth=auth.proposers)
def record_transcript(request: Request, body: TranscriptIn) -> dict[str, Any]:
    """Record each new request in a part of a coding agent's transcript, and return the episodes' ids."""
    return {"items": [{"id": pk} for pk in record_requests(body, actor=request.auth)]}


@router.get("/episodes", response=Listing[EpisodeOut], auth=auth.people)
def list_episodes(request: Request, wanted: Query[EpisodeFilter]) -> HttpResponseBase:
    """List or search episodes, most recently recorded first."""
    episodes = queries.find_episodes(
        wanted, actor=request.auth, count=wanted.limit + 1, before=parse_cursor(wanted)
    )
    page = paginate(episodes.prefetch_related("later_feedback"), wanted, serialize_episode, by="-seq")
    return in_pieces(page)


@router.get("/episodes/{id}", response=EpisodeOut, auth=auth.people)
def get_episode(request: Request, id: str) -> dict[str, Any]:
    """Get an episode with its latest feedback."""
    return serialize_episode(queries.live_episode(id, actor=request.auth))


@router.post("/episodes/{id}/decision", response=KeepingOut, auth=auth.reviewers)
def decide_on_episode(request: Request, id: str, body: EpisodeDecisionIn) -> dict[str, Any]:
    """Pin an episode as an example, archive it or protect it from pruning, or reverse one of these."""
    episode = decide_episode(id, body, actor=request.auth)
    pinned = [memory.pk for memory in pins(episode)]
    return {"id": episode.pk, "archived": episode.archived, "held": episode.held, "pins": pinned}
