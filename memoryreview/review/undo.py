"""Takes back one particular decision, on a proposal, a memory or a whole family."""

import re

from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.audit.queries import moment
from memoryreview.core.families import get_family
from memoryreview.core.memories.queries import get_memory
from memoryreview.core.memories.reverts import undo_changes
from memoryreview.core.memories.snapshots import rollback_changes
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.lib.errors import Conflict, NotFound
from memoryreview.models import Decision
from memoryreview.review import rechecks
from memoryreview.review.apply_decision import reopen
from memoryreview.review.record_decision import record_on_family, record_on_memory
from memoryreview.review.staleness import require_decision, require_family_state
from memoryreview.schemas.decisions import RollbackIn
from memoryreview.vocabulary import Action, State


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
        return reopen(log, proposal, reversal)


def _undo_on_memories(log: Log, decision: Decision, reversal: Decision) -> Decision:
    memory = get_memory(decision.versions.latest("memory__seq").memory_id, actor=log.actor)
    if decision.action == Action.ROLLBACK:
        record_on_family(log, memory.family, reversal, undo_changes(decision))
    else:
        record_on_memory(log, memory, reversal, undo_changes(decision))
    rechecks.put_back(log, decision)
    return reversal


def roll_back(name: str, data: RollbackIn, *, actor: Actor) -> Decision:
    """Like a revert, it is never gated."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        family = get_family(name, actor=actor)
        require_family_state(family, data.seq)
        changes, _ = rollback_changes(family, moment(data.to, actor=actor).seq)
        if not changes:
            raise Conflict("The family already serves all that it did then and can be restored.", field="to")
        return record_on_family(log, family, Decision(action=Action.ROLLBACK, reason=data.reason), changes)
