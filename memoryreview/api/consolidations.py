from datetime import datetime
from typing import Any

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.episodes import IdOut
from memoryreview.api.paging import Items, Listing, paginate
from memoryreview.learning import scheduling
from memoryreview.learning.serializers import serialize_run, serialize_step
from memoryreview.models.queries import where
from memoryreview.schemas.consolidations import ConsolidationIn
from memoryreview.schemas.filters import CaseFilter
from memoryreview.vocabulary import Progress

router = Router(tags=["Consolidation"])


class ConsolidationOut(IdOut):
    family: str
    subject: str | None
    strategy: str
    mode: str
    schedule: str
    state: Progress
    error: str | None
    note: str | None = Field(description="Why it drafted nothing, or what it left unread.")
    selection: dict[str, Any] | None = Field(description="The limits on what it reads.")
    waiting: str | None = Field(description="Why it is waiting, if it is.")
    warning: str | None
    actor: str
    created_at: datetime
    tokens: int
    proposals: list[str]


class StepOut(BaseModel):
    stage: str | None = Field(description="For `failures`: `rules`, `diagnose`, `group` or `draft`.")
    model: str | None
    tokens: int
    episodes: list[dict[str, Any]] = Field(description="Each with its `id`, `fate`, `why` and `shortened`.")
    held_back: list[str]
    unread: int = Field(description="How many new episodes did not fit in this pass.")
    calls: list[dict[str, Any]] = Field(
        description="Each with its `system`, `prompt`, `answer` and `tokens`."
    )
    patterns: list[str]
    proposals: list[str]
    dropped: list[str]
    erased: bool


class WholeConsolidationOut(ConsolidationOut):
    steps: list[StepOut]


@router.post("/consolidations", response={201: Items[ConsolidationOut]}, auth=auth.reviewers)
def start_consolidation(request: Request, body: ConsolidationIn) -> Status[Any]:
    """Queue a run that drafts proposals, such as lessons from `failures`. 409 if it cannot start."""
    return Status(
        201, {"items": [serialize_run(run) for run in scheduling.start_runs(body, actor=request.auth)]}
    )


@router.get("/consolidations", response=Listing[ConsolidationOut], auth=auth.people)
def list_consolidations(request: Request, wanted: Query[CaseFilter]) -> dict[str, Any]:
    """List consolidations, newest first."""
    if wanted.family:
        request.auth.require_family(wanted.family)
    runs = where(scheduling.visible_runs(actor=request.auth), family__name=wanted.family)
    return paginate(runs, wanted, serialize_run, by="-seq")


@router.get("/consolidations/{id}", response=WholeConsolidationOut, auth=auth.people)
def get_consolidation(request: Request, id: str) -> dict[str, Any]:
    """Get a consolidation with all of its steps."""
    run = scheduling.get_run(id, actor=request.auth)
    return serialize_run(run) | {"steps": [serialize_step(step) for step in run.steps.all()]}


@router.post("/consolidations/{id}/stop", response=ConsolidationOut, auth=auth.reviewers)
def stop_consolidation(request: Request, id: str) -> dict[str, Any]:
    """Stop a consolidation that is queued or running."""
    return serialize_run(scheduling.stop_run(id, actor=request.auth))
