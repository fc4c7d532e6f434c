from datetime import datetime
from functools import partial
from typing import Any, Literal

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.memories import ContentOut, DecisionOut, serialize_content, serialize_decision
from memoryreview.api.paging import Listing, paginate
from memoryreview.api.trials import TrialOut
from memoryreview.core.access import Actor
from memoryreview.core.proposals import queries
from memoryreview.core.proposals.disclosure import disclosed
from memoryreview.evidence.checks.findings import for_agents
from memoryreview.evidence.opinion.scheduling import request_opinion
from memoryreview.evidence.opinion.serializers import serialize_opinion
from memoryreview.evidence.replay import serializers
from memoryreview.evidence.trials.earlier import latest_trial
from memoryreview.evidence.trials.figures import serialize_trial
from memoryreview.models import Proposal
from memoryreview.review import decide_proposal, propose, replays
from memoryreview.review.decide_proposal import comment
from memoryreview.review.triage import open_proposal
from memoryreview.schemas.decisions import CommentIn, ProposalDecisionIn
from memoryreview.schemas.filters import ProposalFilter
from memoryreview.schemas.proposals import ProposalIn, ProposalPatch
from memoryreview.schemas.replays import ReplayIn
from memoryreview.vocabulary import Op, Result, Severity, State

router = Router(tags=["Proposals"])


class TargetOut(BaseModel):
    memory: str
    version: int


class ReplayOut(BaseModel, extra="allow"):
    """A person also gets each arm's score, interval and tokens, and how the replay was run."""

    state: Literal["running", "done", "error", "stopped"]
    verdict: Result | None
    cases: int


class FindingOut(BaseModel, extra="allow"):
    """A person also gets `spans`, `episodes`, `memory`, `proposal` and `mend`."""

    check: str
    severity: Severity
    message: str


class ConcernOut(BaseModel):
    kind: Literal["contradicted", "absent", "lost", "repeats", "conflicts", "rejected-before"]
    message: str
    quote: str = Field(description="From the episode, memory or proposal named here, or else from this one.")
    episode: str | None
    memory: TargetOut | None
    proposal: str | None


class SecondOpinionOut(BaseModel):
    state: Literal["waiting", "done", "error"]
    model: str | None = Field(description="The name of the model that answered.")
    concerns: list[ConcernOut]
    questions: int = Field(description="How many the model was asked.")
    dropped: int = Field(description="Concerns that were left out, as the text did not bear out their quote.")
    shortened: bool = Field(description="The model read only part of the text or the sources.")
    error: str | None


class CommentOut(BaseModel):
    actor: str
    at: datetime
    text: str | None
    request_change: bool


class ProposalOut(ContentOut):
    id: str
    key: str | None
    family: str
    subject: str | None
    op: Op
    rationale: str | None
    targets: list[TargetOut]
    revision: int
    state: State
    stale: bool = Field(description="A target has changed. An edit with current `targets` fixes this.")
    suggested_sources: list[str] = Field(description="Episodes that repeats of this proposal cited.")
    findings: list[FindingOut]
    second_opinion: SecondOpinionOut | None = Field(
        description="What a model said of this revision. It never blocks. Not shown to agents."
    )
    comments: list[CommentOut] = Field(description="An agent gets only the requests for a change.")
    replay: ReplayOut | None
    trial: TrialOut | None = Field(description="The newest live trial of this revision. Not shown to agents.")
    decision: DecisionOut | None
    memory: str | None
    proposer: str
    created_at: datetime


def serialize_proposal(proposal: Proposal, actor: Actor) -> dict[str, Any]:
    shown = disclosed(proposal, actor=actor)
    cited = {source.episode_id for source in shown.content.sources}
    decision = proposal.decision and serialize_decision(proposal.decision) | {"reason": shown.reason}
    trial = latest_trial(proposal) if actor.is_person else None
    return serialize_content(shown.content, actor) | {
        "id": proposal.pk,
        "key": proposal.key,
        "family": proposal.family.name,
        "subject": proposal.subject,
        "op": proposal.op,
        "rationale": shown.rationale,
        "targets": [{"memory": v.memory_id, "version": v.number} for v in proposal.current.target_versions],
        "revision": proposal.current.number,
        "state": proposal.state,
        "stale": proposal.stale,
        "suggested_sources": [s.episode_id for s in proposal.suggestions.all() if s.episode_id not in cited],
        "findings": (proposal.findings or []) if actor.is_person else for_agents(proposal.findings or []),
        "second_opinion": serialize_opinion(proposal) if actor.is_person else None,
        "comments": [
            {"actor": c.actor, "at": c.created_at, "text": c.text, "request_change": c.request_change}
            for c in proposal.comments.all()
            if actor.is_person or (c.request_change and proposal.pending)
        ],
        "replay": _serialize_replay(proposal, actor),
        "trial": serialize_trial(trial) if trial else None,
        "decision": decision,
        "memory": proposal.memory_id,
        "proposer": proposal.actor,
        "created_at": proposal.created_at,
    }


def _serialize_replay(proposal: Proposal, actor: Actor) -> dict[str, Any] | None:
    if (replay := proposal.replay) is None:
        return None
    if not actor.is_person:
        return serializers.serialize_verdict(replay)
    replay.proposal = proposal
    return serializers.serialize_replay(replay) | {"tags": replay.tags or [], "error": replay.error}


def load_and_serialize_proposal(proposal_id: str, actor: Actor) -> dict[str, Any]:
    return serialize_proposal(open_proposal(proposal_id, actor=actor), actor)


@router.post("/proposals", response={200: ProposalOut, 201: ProposalOut}, auth=auth.proposers)
def file_proposal(request: Request, body: ProposalIn) -> Status[Any]:
    """File a proposal. 201 if new, 200 with the earlier one for a known `key` or a pending repeat."""
    filed = propose.propose(body, actor=request.auth)
    return Status(201 if filed.created else 200, load_and_serialize_proposal(filed.proposal.pk, request.auth))


@router.get("/proposals", response=Listing[ProposalOut], auth=auth.readers)
def list_proposals(request: Request, wanted: Query[ProposalFilter]) -> dict[str, Any]:
    """List proposals, oldest first. An agent sees only its own."""
    # An agent may be shown its first revision in place of the current one.
    related = ["suggestions", "comments", "live_trials" if request.auth.is_person else "revisions__sources"]
    proposals = queries.with_related(queries.find_proposals(wanted, actor=request.auth)).prefetch_related(
        *related
    )
    return paginate(proposals, wanted, partial(serialize_proposal, actor=request.auth), by="seq")


@router.get("/proposals/{id}", response=ProposalOut, auth=auth.readers)
def get_proposal(request: Request, id: str) -> dict[str, Any]:
    """Get a proposal with its findings. An agent gets no text back once it is decided."""
    return load_and_serialize_proposal(id, request.auth)


@router.patch("/proposals/{id}", response=ProposalOut, auth=auth.reviewers)
def edit_proposal(request: Request, id: str, body: ProposalPatch) -> dict[str, Any]:
    """Edit a proposal, making a new revision. 409 if it changed after `revision`."""
    decide_proposal.edit_proposal(id, body, actor=request.auth)
    return load_and_serialize_proposal(id, request.auth)


@router.post("/proposals/{id}/withdraw", response=ProposalOut, auth=auth.proposers)
def withdraw_proposal(request: Request, id: str) -> dict[str, Any]:
    """Withdraw a pending proposal."""
    propose.withdraw(id, actor=request.auth)
    return load_and_serialize_proposal(id, request.auth)


@router.post("/proposals/{id}/decision", response=ProposalOut, auth=auth.reviewers)
def decide_on_proposal(request: Request, id: str, body: ProposalDecisionIn) -> dict[str, Any]:
    """Approve, downgrade or reject a proposal, or undo that. 409 if it or a target has changed."""
    decide_proposal.decide_proposal(id, body, actor=request.auth)
    return load_and_serialize_proposal(id, request.auth)


@router.post("/proposals/{id}/replay", response=ProposalOut, auth=auth.reviewers)
def replay_proposal(request: Request, id: str, body: ReplayIn = ReplayIn()) -> dict[str, Any]:  # noqa: B008
    """Start a replay of a proposal, or add cases to its last one. 409 if it cannot be replayed."""
    replays.request_replay(id, body, actor=request.auth)
    return load_and_serialize_proposal(id, request.auth)


@router.post("/proposals/{id}/replay/stop", response=ProposalOut, auth=auth.reviewers)
def stop_replay(request: Request, id: str) -> dict[str, Any]:
    """Stop a proposal's replay. Its answers are kept, so starting it again resumes it."""
    replays.stop_replay(id, actor=request.auth)
    return load_and_serialize_proposal(id, request.auth)


@router.post("/proposals/{id}/second-opinion", response=ProposalOut, auth=auth.reviewers)
def ask_for_second_opinion(request: Request, id: str) -> dict[str, Any]:
    """Have the model read a proposal in the background. 409 if no model is set, or the policy says no."""
    request_opinion(id, actor=request.auth)
    return load_and_serialize_proposal(id, request.auth)


@router.post("/proposals/{id}/comments", response=ProposalOut, auth=auth.reviewers)
def comment_on_proposal(request: Request, id: str, body: CommentIn) -> dict[str, Any]:
    """Comment on a proposal. With `request_change`, the proposer can read the comment too."""
    comment(id, body, actor=request.auth)
    return load_and_serialize_proposal(id, request.auth)
