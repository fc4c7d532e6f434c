from datetime import datetime
from typing import Any

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.paging import Listing, paginate
from memoryreview.models.queries import where
from memoryreview.schemas.studies import Report, StudyFilter, StudyIn, StudyKind, Trigger
from memoryreview.studies import engine, scheduling
from memoryreview.studies.queries import get_study, visible_studies
from memoryreview.studies.serializers import serialize_study

router = Router(tags=["Studies"])


class CulpritOut(BaseModel):
    seq: int = Field(description="The audit event that made the version.")
    action: str
    at: datetime
    reviewer: str
    memory: str
    version: int
    proposal: str | None
    links: dict[str, str] = Field(description="The pages of its `diff`, its `reach` and its `revert`.")


class AlarmOut(BaseModel):
    open: bool
    proposal: str | None


class StudyOut(Report):
    id: str
    family: str
    kind: StudyKind
    trigger: Trigger
    good: int | None
    bad: int | None
    actor: str
    created_at: datetime
    state: str = Field(description="`running`, `done`, `error` or `stopped`.")
    message: str = Field(description="What it found, or what it waits for, in plain words.")
    steps: int = Field(description="How many memory states it has replayed.")
    culprit: CulpritOut | None
    alarm: AlarmOut | None = Field(description="Set on the last curve that confirmed an alarm.")
    url: str


@router.post("/studies", response={201: StudyOut, 200: StudyOut}, auth=auth.reviewers)
def start_study(request: Request, body: StudyIn) -> Status[dict[str, Any]]:
    """Start a study. 201 if new, 200 if an equal one is running, 409 if the family cannot be studied."""
    study, created = scheduling.start_study(body, actor=request.auth)
    return Status(201 if created else 200, serialize_study(study))


@router.get("/studies", response=Listing[StudyOut], auth=auth.people)
def list_studies(request: Request, wanted: Query[StudyFilter]) -> dict[str, Any]:
    """List studies, newest first."""
    if wanted.family:
        request.auth.require_family(wanted.family)
    found = where(visible_studies(actor=request.auth), family__name=wanted.family, kind=wanted.kind)
    return paginate(found, wanted, serialize_study, by="-seq")


@router.get("/studies/{id}", response=StudyOut, auth=auth.people)
def read_study(request: Request, id: str) -> dict[str, Any]:
    """Get a study with its results so far."""
    return serialize_study(get_study(id, actor=request.auth))


@router.post("/studies/{id}/stop", response=StudyOut, auth=auth.reviewers)
def stop_study(request: Request, id: str) -> dict[str, Any]:
    """Stop a study, keeping its answers for the next one. 409 if it has already ended."""
    study = scheduling.stop_study(id, actor=request.auth)
    engine.advance_studies(study.family)
    return serialize_study(study)
