from typing import Any

from ninja import Query, Router
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.episodes import IdOut
from memoryreview.api.paging import Items, Listing, paginate
from memoryreview.evidence.replay import cases, runs
from memoryreview.models import Case
from memoryreview.models.queries import where
from memoryreview.review import replays
from memoryreview.schemas.filters import CaseFilter
from memoryreview.schemas.replays import CaseBatchIn, CasePatch, RenewIn, ResultIn, RunClaimIn
from memoryreview.studies.engine import advance_studies

router = Router(tags=["Replay"])


class CaseOut(IdOut):
    key: str | None
    family: str
    subject: str | None
    task: str
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    metadata: dict[str, Any]
    expected: Any
    tags: list[str]
    guard: bool
    revision: int
    is_step: bool = Field(description="A replay cut it from an episode. It can be removed, but not edited.")


class AddedCaseOut(IdOut):
    used_instead: str | None = Field(description="An older case on the same task. Replays use only that one.")


class RunOut(IdOut):
    family: str
    task: str
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    metadata: dict[str, Any]
    prompt: str = Field(description="The memory block for this run. It may be empty.")


class ClaimOut(Items[RunOut]):
    waiting: int = Field(description="Runs that are ready, and not yet handed out.")
    lease_seconds: int


class RenewOut(BaseModel):
    renewed: int


def serialize_case(case: Case) -> dict[str, Any]:
    return cases.content_of(case) | {
        "id": case.public_id,
        "revision": case.revision,
        "is_step": bool(case.step),
    }


@router.post("/cases/batch", response=Items[AddedCaseOut], auth=auth.reviewers)
def add_cases(request: Request, body: CaseBatchIn) -> dict[str, Any]:
    """Add replay cases, all or none, and return their ids in order. 409 if a key has other content."""
    ids = [case.id for case in cases.add_cases(body.items, actor=request.auth)]
    duplicates = dict(
        cases.with_twins(Case.objects.filter(pk__in=ids, removed=False)).values_list("pk", "used_instead")
    )
    return {"items": [{"id": pk, "used_instead": duplicates.get(pk)} for pk in ids]}


@router.get("/cases", response=Listing[CaseOut], auth=auth.people)
def list_cases(request: Request, wanted: Query[CaseFilter]) -> dict[str, Any]:
    """List replay cases, oldest first."""
    if wanted.family:
        request.auth.require_family(wanted.family)
    found = where(cases.visible_cases(actor=request.auth), family__name=wanted.family)
    return paginate(found, wanted, serialize_case, by="seq")


@router.patch("/cases/{id}", response=CaseOut, auth=auth.reviewers)
def edit_case(request: Request, id: str, body: CasePatch) -> dict[str, Any]:
    """Edit a case, keeping its id. A replay that used it starts over when it is run again."""
    return serialize_case(cases.edit_case(id, body, actor=request.auth))


@router.delete("/cases/{id}", response=IdOut, auth=auth.reviewers)
def remove_case(request: Request, id: str) -> dict[str, Any]:
    """Remove a case from future replays."""
    cases.remove_case(id, actor=request.auth)
    return {"id": id}


@router.post("/replay/claim", response=ClaimOut, auth=auth.runners)
def claim_runs(request: Request, body: RunClaimIn = RunClaimIn()) -> dict[str, Any]:  # noqa: B008
    """Lease replay runs for your own agent to answer."""
    items = replays.claim_runs(body.limit, actor=request.auth, then=advance_studies)
    waiting = runs.free(runs.for_runners(actor=request.auth)).count()
    return {"items": items, "waiting": waiting, "lease_seconds": int(runs.LEASE.total_seconds())}


@router.post("/replay/renew", response=RenewOut, auth=auth.runners)
def renew_leases(request: Request, body: RenewIn) -> dict[str, Any]:
    """Extend the leases of runs that need more time."""
    return {"renewed": runs.renew(body.ids, actor=request.auth)}


@router.post("/replay/runs/{id}", response=IdOut, auth=auth.runners)
def submit_result(request: Request, id: str, body: ResultIn) -> dict[str, Any]:
    """Submit a run's result. The score is not returned. 409 if the run already has a result."""
    return {"id": replays.submit_result(id, body, actor=request.auth, then=advance_studies).pk}
