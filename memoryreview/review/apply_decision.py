"""Applies a person's or a policy's decision to a pending proposal, inside the caller's transaction."""

from dataclasses import replace

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log
from memoryreview.core.memories.changes import Change, require_evidence, retirement
from memoryreview.core.memories.queries import get_memory
from memoryreview.core.memories.sources import combine, shared_ids
from memoryreview.core.proposals.revisions import RevisionDraft, effects, revise
from memoryreview.evidence.checked_write import Unlocked
from memoryreview.evidence.checks.findings import blocking, examine_unlocked
from memoryreview.evidence.replay import scheduling, serializers
from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.models import Decision, Memory, Proposal
from memoryreview.review import gate, triage
from memoryreview.review.record_decision import record_on_proposal
from memoryreview.review.staleness import (
    require_fresh,
    require_no_new_conflict,
    require_pending,
    require_revision,
    require_version,
)
from memoryreview.schemas.decisions import Narrowing, ProposalDecisionIn
from memoryreview.schemas.proposals import TargetIn
from memoryreview.vocabulary import EVERY_FAMILY, SERVES_TEXT, Action, Op, State, Status

_STATE_AFTER: dict[str, State] = {
    Action.APPROVE: State.APPROVED,
    Action.ABSORB: State.APPROVED,
    Action.DOWNGRADE: State.DOWNGRADED,
    Action.REJECT: State.REJECTED,
}


def apply_decision(
    log: Log, unlocked: Unlocked, proposal: Proposal, data: ProposalDecisionIn, *, in_bulk: bool = False
) -> Decision:
    """Check that the proposal is as the reviewer saw it, put it through the gate, and record the decision."""
    require_pending(proposal)
    require_revision(proposal, data.revision)
    decision = Decision(
        action=data.action, to=data.to, reason=data.reason, state=_STATE_AFTER[data.action], in_bulk=in_bulk
    )
    # The decision keeps the findings and the replay as they were shown, so read them before any edit. A bulk
    # decision's were stored before its first approval, which may have changed them.
    if not in_bulk or proposal.unchecked:
        triage.refresh_findings(log, unlocked, proposal)
    shown_findings = proposal.findings
    if proposal.replay:
        decision.replay = serializers.serialize_replay(proposal.replay) | {"revision": data.revision}
    if revise(log, proposal, data.edits):
        scheduling.void(proposal)
    triage.refresh_findings(log, unlocked, proposal)

    changes, obstacles = (
        ([], []) if data.action == Action.REJECT else _plan_changes(log, unlocked, proposal, data)
    )
    for change in changes:
        require_evidence(change)
    if data.conflicts is not None and any(change.serves_text for change in changes) and not data.into:
        changed_memories = [change.memory.pk for change in changes if change.memory]
        require_no_new_conflict(proposal, [*data.conflicts, *changed_memories])
    decision.override = gate.raise_if_blocked(obstacles, override=data.override)

    findings = proposal.findings if decision.override else shown_findings
    return record_on_proposal(log, proposal, decision, changes, findings)


def _plan_changes(
    log: Log, unlocked: Unlocked, proposal: Proposal, data: ProposalDecisionIn
) -> tuple[list[Change], list[gate.Obstacle]]:
    """Return the changes that accepting the proposal would write, and the obstacles to writing them."""
    actor, draft, status = log.actor, RevisionDraft.of(proposal.current), data.to or Status.ACTIVE
    if data.into:
        change, obstacles = _absorb_into(proposal, data.into, unlocked, actor=actor)
        return [change], obstacles
    changes = effects(proposal.op, draft, status, shared_ids(data.share, draft.content, actor=actor))
    # Keeping only the episodes serves none of the text and changes no target, so it needs no gate.
    if status == Status.EPISODES:
        return changes, []
    require_fresh(draft)
    gate.require_reason(proposal.family, data.reason)
    if changes[0].serves_text:
        changes[0] = replace(changes[0], verdict=gate.earned_verdict(proposal))
    obstacles = gate.proposal_obstacles(proposal, actor=actor)
    if data.replaces:
        changes.append(_retire_replaced(proposal, data.replaces, actor=actor))
    if data.narrows:
        changes.append(narrowed := _narrow_conditions(proposal, data.narrows, actor=actor))
        obstacles += gate.edit_obstacles(narrowed, unlocked)
    return changes, obstacles


def _absorb_into(
    proposal: Proposal, into: TargetIn, unlocked: Unlocked, *, actor: Actor
) -> tuple[Change, list[gate.Obstacle]]:
    """Add the proposal's sources to an existing memory, which keeps its text and so its verdict."""
    if proposal.op != Op.ADD:
        raise Conflict("Only a proposed new memory can become evidence for another.")
    memory = _related_memory(proposal, into, actor, field="into")
    current = memory.current
    content = replace(
        current.content, sources=combine(current.content.sources, proposal.current.content.sources)
    )
    found = examine_unlocked(
        unlocked, memory.family, memory.subject, Op.UPDATE, RevisionDraft(content, [current], None)
    )
    about_sources = [finding for finding in blocking(found) if finding["episodes"]]
    return Change(memory, current.status, content, current.verdict), gate.finding_obstacles(about_sources)


def _retire_replaced(proposal: Proposal, old: TargetIn, *, actor: Actor) -> Change:
    return retirement(_related_memory(proposal, old, actor, field="replaces"))


def _narrow_conditions(proposal: Proposal, narrowed: Narrowing, *, actor: Actor) -> Change:
    """Narrow the conditions of a conflicting memory, so that both can be served."""
    memory = _related_memory(proposal, narrowed, actor, field="narrows")
    conditions = narrowed.model_dump(include={"applies_when", "not_when"}, exclude_unset=True)
    content = replace(memory.current.content, **conditions)
    if content == memory.current.content:
        raise Invalid("Change one of the old memory's conditions.", field="narrows")
    return Change(memory, memory.current.status, content)


def _related_memory(proposal: Proposal, named: TargetIn, actor: Actor, *, field: str) -> Memory:
    """Return the memory that a decision also changes. It must be one that is served beside the proposal."""
    memory = get_memory(named.memory, actor=actor)
    served_together = memory.family_id == proposal.family_id or memory.family.name == EVERY_FAMILY
    if not served_together or memory.subject != proposal.subject:
        raise Invalid("That memory is in another family, or about another subject.", field=field)
    if any(version.memory_id == memory.pk for version in proposal.current.target_versions):
        raise Invalid("That memory is already a target of this proposal.", field=field)
    require_version(memory, named.version)
    if memory.current.status not in SERVES_TEXT:
        raise Conflict(f"That memory's text is no longer served: it is {memory.current.status}.", field=field)
    return memory
