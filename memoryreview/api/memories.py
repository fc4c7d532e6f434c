from datetime import datetime
from functools import partial
from typing import Any

from django.views.decorators.http import conditional_page
from ninja import Query, Router
from ninja.decorators import decorate_view
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.paging import Listing, paginate
from memoryreview.core.access import Actor
from memoryreview.core.memories import queries
from memoryreview.models import Content, Decision, Version
from memoryreview.review.decide_memory import decide_memory
from memoryreview.schemas.decisions import MemoryDecisionIn
from memoryreview.schemas.filters import MemoryFilter, MemoryLookup, Page
from memoryreview.vocabulary import Action, Kind, Origin, Stance, Status

router = Router(tags=["Memories"])


class SourceOut(BaseModel):
    episode: str
    stance: Stance
    quote: str | None


class ContentOut(BaseModel):
    kind: Kind
    text: str | None
    applies_when: str | None
    not_when: str | None
    invalid_if: str | None
    confidence: float | None
    expires_at: datetime | None
    review_by: datetime | None
    path: str | None
    sources: list[str | SourceOut] = Field(description="An agent gets episode ids only.")


class MemoryOut(ContentOut):
    id: str
    version: int
    status: Status
    family: str
    subject: str | None
    verdict: str = Field(description='The passing replay verdict that it was approved on, or "unproven".')
    seq: int
    created_at: datetime
    origin: Origin | None = Field(None, description="Its origin, if no source is a real episode.")
    erased: bool = Field(False, description="Its text was permanently erased.")


class DecisionOut(BaseModel):
    id: str
    action: Action
    to: Status | None
    reason: str | None
    actor: str
    at: datetime
    seq: int
    in_bulk: bool
    by_author: bool
    override: bool
    proposal: str | None


class VersionOut(MemoryOut):
    decision: DecisionOut
    restores: int | None = Field(description="On a revert or an undo, the version that this one repeats.")


def serialize_content(content: Content, actor: Actor) -> dict[str, Any]:
    sources = [
        {"episode": source.episode_id, "stance": source.stance, "quote": source.quote}
        if actor.is_person
        else source.episode_id
        for source in content.sources
    ]
    return content.wording() | {"sources": sources}


def serialize_decision(decision: Decision) -> dict[str, Any]:
    same = ("action", "to", "reason", "actor", "seq", "in_bulk", "by_author", "override")
    fields = {name: getattr(decision, name) for name in same}
    return fields | {"id": str(decision.pk), "at": decision.created_at, "proposal": decision.proposal_id}


def serialize_memory(version: Version, actor: Actor) -> dict[str, Any]:
    return serialize_content(version.content, actor) | {
        "id": version.memory_id,
        "version": version.number,
        "status": version.status,
        "family": version.memory.family.name,
        "subject": version.memory.subject,
        "verdict": version.verdict,
        "seq": version.seq,
        "created_at": version.created_at,
        "origin": version.origin,
        "erased": version.blank,
    }


def serialize_version(version: Version, actor: Actor) -> dict[str, Any]:
    """Serialize a version with the decision that made it."""
    made = {"decision": serialize_decision(version.decision), "restores": version.restores or None}
    return serialize_memory(version, actor) | made


@router.get("/memories", response=Listing[MemoryOut], auth=auth.readers)
@decorate_view(conditional_page)
def list_memories(request: Request, wanted: Query[MemoryFilter]) -> dict[str, Any]:
    """List memories, oldest first. An agent sees only served text. Supports `If-None-Match`."""
    versions = queries.find_memories(wanted, actor=request.auth).prefetch_related("sources")
    return paginate(versions, wanted, partial(serialize_memory, actor=request.auth), by="memory__seq")


@router.get("/memories/{id}", response=MemoryOut, auth=auth.readers)
@decorate_view(conditional_page)
def get_memory(request: Request, id: str, wanted: Query[MemoryLookup]) -> dict[str, Any]:
    """Get a memory's current version. Supports `If-None-Match`."""
    return serialize_memory(
        queries.get_memory(id, actor=request.auth, subject=wanted.subject).current, request.auth
    )


@router.get("/memories/{id}/versions", response=Listing[VersionOut], auth=auth.people)
def list_versions(request: Request, id: str, wanted: Query[Page]) -> dict[str, Any]:
    """List a memory's versions, newest first."""
    versions = queries.history(queries.get_memory(id, actor=request.auth))
    return paginate(versions, wanted, partial(serialize_version, actor=request.auth), by="-number")


@router.post("/memories/{id}/decision", response=MemoryOut, auth=auth.reviewers)
def decide_on_memory(request: Request, id: str, body: MemoryDecisionIn) -> dict[str, Any]:
    """Edit, downgrade, revert, retire or reaffirm a memory. 409 if it changed after `version`."""
    decision = decide_memory(id, body, actor=request.auth)
    return serialize_memory(decision.versions.get(memory=id), request.auth)
