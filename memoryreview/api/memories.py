from datetime import datetime
from functools import partial
from typing import Any

from django.views.decorators.http import conditional_page
from ninja import Query, Router
from ninja.decorators import decorate_view
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.paging import Listing, listing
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
    origin: Origin | None = Field(None, description="Set if it has no episode evidence: what it has instead.")
    erased: bool = Field(False, description="Its words are gone for good.")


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


def describe_content(content: Content, actor: Actor) -> dict[str, Any]:
    sources = [
        {"episode": source.episode_id, "stance": source.stance, "quote": source.quote}
        if actor.is_person
        else source.episode_id
        for source in content.sources
    ]
    return content.wording() | {"sources": sources}


def describe_decision(decision: Decision) -> dict[str, Any]:
    same = ("action", "to", "reason", "actor", "seq", "in_bulk", "by_author", "override")
    fields = {name: getattr(decision, name) for name in same}
    return fields | {"id": str(decision.pk), "at": decision.created_at, "proposal": decision.proposal_id}


def describe(version: Version, actor: Actor) -> dict[str, Any]:
    return describe_content(version.content, actor) | {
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


def with_decision(version: Version, actor: Actor) -> dict[str, Any]:
    made = {"decision": describe_decision(version.decision), "restores": version.restores or None}
    return describe(version, actor) | made


@router.get("/memories", response=Listing[MemoryOut], auth=auth.readers)
@decorate_view(conditional_page)
def list_memories(request: Request, wanted: Query[MemoryFilter]) -> dict[str, Any]:
    """Oldest first. An agent sees only text that is being served. Honours `If-None-Match`."""
    versions = queries.find_memories(wanted, actor=request.auth).prefetch_related("sources")
    return listing(versions, wanted, partial(describe, actor=request.auth), by="memory__seq")


@router.get("/memories/{id}", response=MemoryOut, auth=auth.readers)
@decorate_view(conditional_page)
def get_memory(request: Request, id: str, wanted: Query[MemoryLookup]) -> dict[str, Any]:
    return describe(queries.get_memory(id, actor=request.auth, subject=wanted.subject).current, request.auth)


@router.get("/memories/{id}/versions", response=Listing[VersionOut], auth=auth.people)
def list_versions(request: Request, id: str, wanted: Query[Page]) -> dict[str, Any]:
    """Newest first."""
    versions = queries.history(queries.get_memory(id, actor=request.auth))
    return listing(versions, wanted, partial(with_decision, actor=request.auth), by="-number")


@router.post("/memories/{id}/decision", response=MemoryOut, auth=auth.reviewers)
def decide_on_memory(request: Request, id: str, body: MemoryDecisionIn) -> dict[str, Any]:
    """Edit, downgrade, revert, retire or reaffirm. 409 if the memory has moved past `version`."""
    decision = decide_memory(id, body, actor=request.auth)
    return describe(decision.versions.get(memory=id), request.auth)
