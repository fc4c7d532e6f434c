"""Takes a whole family back to a point in its history, as one decision."""

from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.audit.log import write
from memoryreview.core.audit.queries import moment
from memoryreview.core.families import get_family
from memoryreview.core.memories.snapshots import rollback_changes
from memoryreview.lib.errors import Conflict
from memoryreview.models import Decision
from memoryreview.review.record import record_on_family
from memoryreview.review.staleness import require_family_state
from memoryreview.schemas.decisions import RollbackIn
from memoryreview.vocabulary import Action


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
