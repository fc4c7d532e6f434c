from datetime import datetime
from typing import Any

from ninja import Query, Router
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.episodes import IdOut
from memoryreview.api.paging import Listing, paginate
from memoryreview.core.trials import get_trial, visible_trials
from memoryreview.evidence.trials.figures import serialize_trial
from memoryreview.models.queries import where
from memoryreview.review import start_trial, trials
from memoryreview.schemas.filters import TrialFilter
from memoryreview.schemas.trials import MemoryTrialIn, ProposalTrialIn
from memoryreview.vocabulary import Measure, TrialEnd, TrialState, TrialUnit, TrialVerdict

router = Router(tags=["Live trials"])


class TrialArmOut(BaseModel):
    units: int
    mean: float | None


class TrialResultOut(BaseModel):
    change: TrialArmOut
    control: TrialArmOut
    interval: tuple[float, float] = Field(description="Bounds on the change's mean minus the control's.")


class TrialOut(TrialResultOut, IdOut):
    family: str
    proposal: str | None
    revision: int | None
    memory: str | None = Field(description="The memory that is withheld. Its absence is then the change.")
    version: int | None
    state: TrialState
    verdict: TrialVerdict | None
    cause: TrialEnd | None = Field(description="What ended it.")
    share: float
    unit: TrialUnit
    measure: Measure
    settle_minutes: int
    guard: TrialResultOut | None = Field(description="The known outcomes, when the measure is `pattern`.")
    uneven: bool = Field(description="The units split far from the share, so no verdict is given.")
    created_at: datetime
    ended_at: datetime | None


@router.post("/proposals/{id}/trial", response={201: TrialOut}, auth=auth.reviewers)
def try_proposal(request: Request, id: str, body: ProposalTrialIn) -> dict[str, Any]:
    """Serve a proposal to a share of the traffic. It meets the gate for approval, and stays pending."""
    return serialize_trial(start_trial.try_proposal(id, body, actor=request.auth))


@router.post("/memories/{id}/trial", response={201: TrialOut}, auth=auth.reviewers)
def try_withholding(request: Request, id: str, body: MemoryTrialIn) -> dict[str, Any]:
    """Withhold a memory from a share of the traffic."""
    return serialize_trial(start_trial.try_withholding(id, body, actor=request.auth))


@router.get("/trials", response=Listing[TrialOut], auth=auth.people)
def list_trials(request: Request, wanted: Query[TrialFilter]) -> dict[str, Any]:
    """List live trials, newest first."""
    if wanted.family:
        request.auth.require_family(wanted.family)
    found = where(visible_trials(actor=request.auth), family__name=wanted.family)
    return paginate(where(found, state=wanted.state), wanted, serialize_trial, by="-seq")


@router.get("/trials/{id}", response=TrialOut, auth=auth.people)
def read_trial(request: Request, id: str) -> dict[str, Any]:
    """Read a live trial. Its figures are a few seconds behind."""
    return serialize_trial(get_trial(id, actor=request.auth))


@router.post("/trials/{id}/stop", response=TrialOut, auth=auth.reviewers)
def stop_trial(request: Request, id: str) -> dict[str, Any]:
    """Stop a live trial. From the next recall, everyone gets the approved memory."""
    return serialize_trial(trials.stop_trial(id, actor=request.auth))
