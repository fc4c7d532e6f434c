from datetime import datetime
from typing import Any

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.paging import Items, Listing, cursor_of, listing
from memoryreview.core.episodes import queries, recorder
from memoryreview.models import Episode
from memoryreview.review.decide_episode import decide_episode, pins
from memoryreview.schemas.decisions import EpisodeDecisionIn
from memoryreview.schemas.episodes import EpisodeBatchIn, EpisodeIn, FeedbackIn
from memoryreview.schemas.filters import EpisodeFilter
from memoryreview.vocabulary import Origin, Outcome

router = Router(tags=["Episodes"])


class IdOut(BaseModel):
    id: str


class FeedbackOut(IdOut):
    outcome: Outcome
    score: float | None
    feedback: str | None


class EpisodeOut(FeedbackOut):
    key: str | None
    family: str
    subject: str | None
    session: str | None
    task: str | None
    messages: list[dict[str, Any]]
    expected: Any
    receipt: str | None
    occurred_at: datetime
    metadata: dict[str, Any]
    origin: Origin | None = Field(description="Set where it only stands in for an episode.")
    archived: bool
    held: bool
    seq: int
    created_at: datetime


class KeepingOut(IdOut):
    archived: bool
    held: bool
    pins: list[str] = Field(description="The memories that serve it as a pinned example.")


def as_recorded(episode: Episode) -> dict[str, Any]:
    fields = {name: getattr(episode, name) for name in EpisodeOut.model_fields}
    return fields | {
        "family": episode.family.name,
        "messages": episode.messages or [],
        "metadata": episode.metadata or {},
    }


def with_feedback(episode: Episode) -> dict[str, Any]:
    latest = {name: episode.latest(name) for name in ("score", "feedback")}
    return as_recorded(episode) | latest | {"outcome": episode.latest_outcome}


@router.post("/episodes", response={200: EpisodeOut, 201: EpisodeOut}, auth=auth.proposers)
def record_episode(request: Request, body: EpisodeIn) -> Status[Any]:
    """201 for a new episode, 200 for one that is already stored, 409 for a known key with other content."""
    (recorded,) = recorder.record_episodes([body], actor=request.auth)
    episode = queries.get_episode(recorded.id, actor=request.auth)
    # An agent hears back only what it sent, not what others have said of it since.
    describe = with_feedback if request.auth.is_person else as_recorded
    return Status(201 if recorded.created else 200, describe(episode))


@router.post("/episodes/batch", response=Items[IdOut], auth=auth.proposers)
def record_episodes(request: Request, body: EpisodeBatchIn) -> dict[str, Any]:
    """All or none. The ids come back in order."""
    return {"items": [{"id": item.id} for item in recorder.record_episodes(body.items, actor=request.auth)]}


@router.post("/episodes/{id}/feedback", response=FeedbackOut, auth=auth.proposers)
def add_feedback(request: Request, id: str, body: FeedbackIn) -> dict[str, Any]:
    """Appended; the newest counts."""
    episode = recorder.add_feedback(id, body, actor=request.auth).episode
    return body.model_dump() | {"id": episode.pk, "outcome": episode.latest_outcome}


@router.get("/episodes", response=Listing[EpisodeOut], auth=auth.people)
def list_episodes(request: Request, wanted: Query[EpisodeFilter]) -> dict[str, Any]:
    """The most recently recorded first."""
    episodes = queries.find_episodes(
        wanted, actor=request.auth, count=wanted.limit + 1, before=cursor_of(wanted)
    )
    return listing(episodes.prefetch_related("later_feedback"), wanted, with_feedback, by="-seq")


@router.get("/episodes/{id}", response=EpisodeOut, auth=auth.people)
def get_episode(request: Request, id: str) -> dict[str, Any]:
    return with_feedback(queries.live_episode(id, actor=request.auth))


@router.post("/episodes/{id}/decision", response=KeepingOut, auth=auth.reviewers)
def decide_on_episode(request: Request, id: str, body: EpisodeDecisionIn) -> dict[str, Any]:
    """Pin it as an example, archive it, or hold it back from pruning; or the reverse of each."""
    episode = decide_episode(id, body, actor=request.auth)
    pinned = [memory.pk for memory in pins(episode)]
    return {"id": episode.pk, "archived": episode.archived, "held": episode.held, "pins": pinned}
