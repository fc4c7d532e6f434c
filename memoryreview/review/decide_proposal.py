"""What a reviewer can do to a proposal."""

from collections.abc import Callable

from memoryreview.core.access import ADMINS, REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.core.proposals.revisions import RevisionDraft, draft_with, save_draft
from memoryreview.evidence.checked_write import Unlocked, checked_write
from memoryreview.lib.errors import Conflict
from memoryreview.models import Comment, Decision, Proposal
from memoryreview.review import gate, triage
from memoryreview.review.apply_decision import apply_decision
from memoryreview.review.propose import queue_revision
from memoryreview.review.replays import advance_replays, rerun_if_needed
from memoryreview.review.staleness import require_pending, require_revision
from memoryreview.review.undo import undo_latest
from memoryreview.schemas.decisions import CommentIn, ProposalDecisionIn
from memoryreview.schemas.proposals import ProposalPatch
from memoryreview.vocabulary import Action


def decide_proposal(
    proposal_id: str, data: ProposalDecisionIn, *, actor: Actor, in_bulk: bool = False
) -> Decision:
    """Approve, downgrade, absorb or reject a proposal, or undo the last decision on it."""
    actor.require(ADMINS if data.override else REVIEWERS)

    def decide(log: Log, unlocked: Unlocked) -> tuple[Proposal, Decision]:
        proposal = get_proposal(proposal_id, actor=actor)
        if data.action == Action.UNDO:
            return proposal, undo_latest(log, proposal, data, in_bulk=in_bulk)
        return proposal, apply_decision(log, unlocked, proposal, data, in_bulk=in_bulk)

    try:
        proposal, decision = checked_write(actor, decide)
    except gate.Blocked as blocked:
        if not in_bulk and rerun_if_needed(get_proposal(proposal_id, actor=actor), actor=actor):
            raise gate.Blocked(f"{blocked.message} A new replay has started.") from None
        raise
    triage.check_revisions([proposal])
    advance_replays(proposal.family)
    return decision


def edit_proposal(proposal_id: str, patch: ProposalPatch, *, actor: Actor) -> Proposal:
    return _save_revision(
        proposal_id, patch.revision, lambda each: draft_with(each, patch, actor=actor), actor
    )


def restore_revision(proposal_id: str, number: int, *, seen: int, actor: Actor) -> Proposal:
    """Undo an edit by saving a new revision that equals an earlier one."""
    return _save_revision(proposal_id, seen, lambda each: _earlier_draft(each, number), actor)


def _earlier_draft(proposal: Proposal, number: int) -> RevisionDraft:
    revision = proposal.revisions.filter(number=number, erased_seq=None).first()
    if revision is None:
        raise Conflict(f"Revision {number} was erased, or never existed.")
    return RevisionDraft.of(revision)


def _save_revision(
    proposal_id: str, seen: int, draft: Callable[[Proposal], RevisionDraft], actor: Actor
) -> Proposal:
    actor.require(REVIEWERS)
    with write(actor) as log:
        proposal = get_proposal(proposal_id, actor=actor)
        require_pending(proposal)
        require_revision(proposal, seen)
        if save_draft(log, proposal, draft(proposal)):
            queue_revision(log, proposal)
    triage.check_revisions([proposal])
    advance_replays(proposal.family)
    return proposal


def comment(proposal_id: str, data: CommentIn, *, actor: Actor) -> Comment:
    actor.require(REVIEWERS)
    with write(actor) as log:
        proposal = get_proposal(proposal_id, actor=actor)
        if proposal.erased:
            raise Conflict("This proposal was erased.")
        if data.request_change:
            require_pending(proposal)
        action = "proposal.change_requested" if data.request_change else "proposal.commented"
        return log.event(action, proposal.pk, proposal.family).save(
            Comment(proposal=proposal, **data.model_dump())
        )
