"""One decision on a proposal, inside its caller's transaction: a person's or a policy's."""

from contextlib import suppress
from dataclasses import replace

from memoryreview.core.audit.log import Log
from memoryreview.core.memories.changes import Change, require_evidence
from memoryreview.core.memories.reverts import undo_changes
from memoryreview.core.memories.sources import shared_ids
from memoryreview.core.proposals.revisions import RevisionDraft, effects, revise, save_draft
from memoryreview.evidence.replay import scheduling, serializers
from memoryreview.lib.errors import Conflict
from memoryreview.models import Decision, Proposal, Revision
from memoryreview.review import gate, rechecks, related_memories, triage
from memoryreview.review.record_decision import record_on_proposal
from memoryreview.review.staleness import (
    require_decision,
    require_fresh,
    require_no_new_conflict,
    require_pending,
    require_revision,
)
from memoryreview.schemas.decisions import ProposalDecisionIn
from memoryreview.vocabulary import Action, Progress, State, Status

_STATE_AFTER: dict[str, State] = {
    Action.APPROVE: State.APPROVED,
    Action.ABSORB: State.APPROVED,
    Action.DOWNGRADE: State.DOWNGRADED,
    Action.REJECT: State.REJECTED,
    Action.UNDO: State.PENDING,
}


def decide(log: Log, proposal: Proposal, data: ProposalDecisionIn, *, in_bulk: bool = False) -> Decision:
    if data.action != Action.UNDO:
        require_pending(proposal)
    elif data.decision:
        require_decision(proposal, int(data.decision))
    require_revision(proposal, data.revision)
    decision = Decision(
        action=data.action, to=data.to, reason=data.reason, state=_STATE_AFTER[data.action], in_bulk=in_bulk
    )
    if data.action == Action.UNDO:
        return reopen(log, proposal, decision)
    # Rule 4: what was shown, before anything is refreshed.
    shown = proposal.findings
    decision.replay = proposal.replay and serializers.serialize_replay(proposal.replay) | {
        "revision": data.revision
    }
    if revise(log, proposal, data.edits):
        scheduling.void(proposal)
        triage.check_revision(proposal)
    triage.refresh(proposal)
    changes, obstacles = ([], []) if data.action == Action.REJECT else _outcome(log, proposal, data)
    for change in changes:
        require_evidence(change)
    if data.conflicts is not None and any(change.serves_text for change in changes) and not data.into:
        require_no_new_conflict(
            proposal, [*data.conflicts, *(change.memory.pk for change in changes if change.memory)]
        )
    decision.override = gate.raise_if_blocked(obstacles, override=data.override)
    return record_on_proposal(
        log, proposal, decision, changes, proposal.findings if decision.override else shown
    )


def reopen(log: Log, proposal: Proposal, decision: Decision) -> Decision:
    if proposal.decision is None or proposal.state == State.WITHDRAWN:
        raise Conflict(f"This proposal is {proposal.state}, so there is no decision to undo.")
    if proposal.current.erased:
        raise Conflict("This proposal was erased, so it cannot be reopened.")
    undone = proposal.decision
    if before := _before_bulk_edits(proposal, undone):
        save_draft(log, proposal, RevisionDraft.of(before))
    decision = record_on_proposal(log, proposal, decision, undo_changes(undone))
    rechecks.put_back(log, undone)
    if before:
        scheduling.restart(log, proposal)
    elif proposal.replay and proposal.replay.state == Progress.STOPPED:
        # If it can no longer be replayed, its page says why.
        with suppress(Conflict):
            scheduling.ask(log, proposal, None)
    return decision


def _before_bulk_edits(proposal: Proposal, decision: Decision) -> Revision | None:
    """The revision from before a bulk decision gave it a condition or a confidence, if one did."""
    now = proposal.current
    written_with_it = decision.in_bulk and (now.seq + 1, now.created_at) == (
        decision.seq,
        decision.created_at,
    )
    return (
        proposal.revisions.filter(number=now.number - 1, erased_seq=None).first() if written_with_it else None
    )


def _outcome(
    log: Log, proposal: Proposal, data: ProposalDecisionIn
) -> tuple[list[Change], list[gate.Obstacle]]:
    """What accepting would write, and what stands in its way."""
    actor, draft, status = log.actor, RevisionDraft.of(proposal.current), data.to or Status.ACTIVE
    if data.into:
        change, obstacles = related_memories.absorbing(proposal, data.into, actor=actor)
        return [change], obstacles
    changes = effects(proposal.op, draft, status, shared_ids(data.share, draft.content, actor=actor))
    # Keeping the episodes serves none of the text and leaves the targets alone, so nothing stops it.
    if status == Status.EPISODES:
        return changes, []
    require_fresh(draft)
    gate.require_reason(proposal.family, data.reason)
    if changes[0].serves_text:
        changes[0] = replace(changes[0], verdict=gate.credit(proposal))
    obstacles = gate.proposal_obstacles(proposal, actor=actor)
    if data.replaces:
        changes.append(related_memories.replacing(proposal, data.replaces, actor=actor))
    if data.narrows:
        changes.append(narrowed := related_memories.narrowing(proposal, data.narrows, actor=actor))
        obstacles += gate.edit_obstacles(narrowed)
    return changes, obstacles
