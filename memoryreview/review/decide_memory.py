"""What a reviewer can do to a memory."""

from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from memoryreview.core.access import ADMINS, REVIEWERS, Actor
from memoryreview.core.audit.log import Log
from memoryreview.core.memories.changes import Change, as_episodes, as_tentative, require_evidence, retirement
from memoryreview.core.memories.queries import get_memory
from memoryreview.core.memories.reverts import revert_changes
from memoryreview.core.memories.sources import edited, shared_ids
from memoryreview.evidence.checked_write import Unlocked, checked_write
from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.models import Decision, Memory
from memoryreview.review import gate
from memoryreview.review.record_decision import record_on_memory
from memoryreview.review.staleness import require_version
from memoryreview.schemas.decisions import MemoryDecisionIn
from memoryreview.vocabulary import UNPROVEN, Action, Status

_DOWNGRADES: dict[str, tuple[str, ...]] = {
    Status.ACTIVE: (Status.TENTATIVE, Status.EPISODES),
    Status.TENTATIVE: (Status.EPISODES,),
}


def decide_memory(memory_id: str, data: MemoryDecisionIn, *, actor: Actor, in_bulk: bool = False) -> Decision:
    actor.require(ADMINS if data.override else REVIEWERS)

    def decide(log: Log, unlocked: Unlocked) -> Decision:
        decision = Decision(action=data.action, to=data.to, reason=data.reason, in_bulk=in_bulk)
        memory = get_memory(memory_id, actor=actor)
        require_version(memory, data.version)
        changes = memory_changes(memory, data, actor=actor)
        if _serves_new_text(data, changes[0]):
            require_evidence(changes[0])
            gate.require_reason(memory.family, data.reason)
            obstacles = gate.edit_obstacles(changes[0], unlocked)
            decision.override = gate.raise_if_blocked(obstacles, override=data.override)
        return record_on_memory(log, memory, decision, changes)

    return checked_write(actor, decide)


def _serves_new_text(data: MemoryDecisionIn, change: Change) -> bool:
    """Return whether the decision must pass the gate.

    A revert is the emergency brake, and a downgrade without edits only serves less, so neither is gated.
    """
    downgrade_with_edits = data.action == Action.DOWNGRADE and bool(data.edits.model_fields_set)
    return change.serves_text and (data.action == Action.EDIT or downgrade_with_edits)


def memory_changes(memory: Memory, data: MemoryDecisionIn, *, actor: Actor) -> list[Change]:
    """Return the changes that the decision would write. The preview page uses this too."""
    if memory.erased:
        raise Conflict("This memory was erased.")
    if data.action == Action.REVERT:
        return revert_changes(memory, data.to_version)
    if memory.current.status == Status.RETIRED:
        raise Conflict("This memory is retired. Revert it to bring it back.")
    if data.action == Action.RETIRE:
        return [retirement(memory)]
    if data.action == Action.REAFFIRM:
        return [_reaffirmed(memory, data)]
    if data.action == Action.DOWNGRADE:
        return [_downgraded(memory, data, actor)]
    return [_edited(memory, data, actor)]


def _reaffirmed(memory: Memory, data: MemoryDecisionIn) -> Change:
    current = memory.current
    due = data.edits.review_by or timezone.now() + timedelta(days=memory.family.policy.review_days)
    return Change(memory, current.status, replace(current.content, review_by=due), current.verdict)


def _downgraded(memory: Memory, data: MemoryDecisionIn, actor: Actor) -> Change:
    current = memory.current
    if data.to not in _DOWNGRADES.get(current.status, ()):
        raise Conflict(f"This memory's status is {current.status}, so {data.to} is not a step down.")
    content = edited(current.content, data.edits, actor=actor)
    if data.to == Status.EPISODES:
        return Change(memory, data.to, as_episodes(content, shared_ids(data.share, content, actor=actor)))
    verdict = current.verdict if content == current.content else UNPROVEN
    lowest = min(content.confidence or 0, current.confidence or 0)
    return Change(memory, Status.TENTATIVE, as_tentative(replace(content, confidence=lowest)), verdict)


def _edited(memory: Memory, data: MemoryDecisionIn, actor: Actor) -> Change:
    current = memory.current
    status, content = data.to or current.status, edited(current.content, data.edits, actor=actor)
    if (status, content) == (current.status, current.content):
        raise Invalid("Nothing was changed.", field="edits")
    if status == Status.EPISODES:
        content = as_episodes(content, {source.episode_id for source in content.sources if source.shared})
    # An edit voids the old text's verdict, so the new version starts unproven.
    return Change(memory, status, content)
