"""Undoes one decision on a proposal, a memory or a family, and rolls a family back to an earlier state."""

import re
from contextlib import suppress

from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.audit.queries import moment
from memoryreview.core.families import get_family
from memoryreview.core.memories.queries import get_memory
from memoryreview.core.memories.reverts import undo_changes
from memoryreview.core.memories.snapshots import rollback_changes
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.core.proposals.revisions import RevisionDraft, save_draft
from memoryreview.evidence.replay import scheduling
from memoryreview.lib.errors import Conflict, NotFound
from memoryreview.models import Decision, Proposal, Revision
from memoryreview.review import rechecks, triage
from memoryreview.review.record_decision import record_on_family, record_on_memory, record_on_proposal
from memoryreview.review.staleness import require_decision, require_family_state, require_revision
from memoryreview.schemas.decisions import ProposalDecisionIn, RollbackIn
from memoryreview.vocabulary import Action, Progress, State


def undo(decision_id: str, *, actor: Actor, in_bulk: bool = False) -> Decision:
    actor.require(REVIEWERS)
    reversal = Decision(action=Action.UNDO, in_bulk=in_bulk)
    with write(actor) as log:
        number = int(decision_id) if re.fullmatch(r"[0-9]{1,18}", decision_id) else 0
        decision = Decision.objects.filter(project=actor.project, pk=number).first()
        if decision is None:
            raise NotFound("There is no such decision.")
        if decision.proposal_id is None:
            return _undo_on_memories(log, decision, reversal)
        proposal = get_proposal(decision.proposal_id, actor=actor)
        require_decision(proposal, decision.pk)
        reversal.state = State.PENDING
        _reopen(log, proposal, reversal)
    triage.check_revisions([proposal])
    return reversal


def undo_latest(log: Log, proposal: Proposal, data: ProposalDecisionIn, *, in_bulk: bool) -> Decision:
    """Undo the proposal's latest decision, inside the caller's transaction."""
    if data.decision:
        require_decision(proposal, int(data.decision))
    require_revision(proposal, data.revision)
    reversal = Decision(
        action=Action.UNDO, to=data.to, reason=data.reason, state=State.PENDING, in_bulk=in_bulk
    )
    return _reopen(log, proposal, reversal)


def _reopen(log: Log, proposal: Proposal, decision: Decision) -> Decision:
    if proposal.decision is None or proposal.state == State.WITHDRAWN:
        raise Conflict(f"This proposal is {proposal.state}, so there is no decision to undo.")
    if proposal.current.erased:
        raise Conflict("This proposal was erased, so it cannot be reopened.")
    undone = proposal.decision
    if before := _before_bulk_edits(proposal, undone):
        save_draft(log, proposal, RevisionDraft.of(before))
    decision = record_on_proposal(log, proposal, decision, undo_changes(undone))
    rechecks.restore_after_undo(log, undone)
    if before:
        scheduling.restart(log, proposal)
    elif proposal.replay and proposal.replay.state == Progress.STOPPED:
        # If it can no longer be replayed, its page says why.
        with suppress(Conflict):
            scheduling.start_or_resume(log, proposal, None)
    return decision


def _before_bulk_edits(proposal: Proposal, decision: Decision) -> Revision | None:
    """Return the revision from before a bulk decision filled in a condition or a confidence, if it did."""
    current = proposal.current
    saved_just_before = current.seq + 1 == decision.seq and current.created_at == decision.created_at
    if not (decision.in_bulk and saved_just_before):
        return None
    return proposal.revisions.filter(number=current.number - 1, erased_seq=None).first()


def _undo_on_memories(log: Log, decision: Decision, reversal: Decision) -> Decision:
    memory = get_memory(decision.versions.latest("memory__seq").memory_id, actor=log.actor)
    if decision.action == Action.ROLLBACK:
        record_on_family(log, memory.family, reversal, undo_changes(decision))
    else:
        record_on_memory(log, memory, reversal, undo_changes(decision))
    rechecks.restore_after_undo(log, decision)
    return reversal


def roll_back(name: str, data: RollbackIn, *, actor: Actor) -> Decision:
    """Restore what the family served at an earlier point. Like a revert, this skips the gate."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        family = get_family(name, actor=actor)
        require_family_state(family, data.seq)
        changes, _ = rollback_changes(family, moment(data.to, actor=actor).seq)
        if not changes:
            raise Conflict("The family already serves everything from then that can be restored.", field="to")
        return record_on_family(log, family, Decision(action=Action.ROLLBACK, reason=data.reason), changes)
