from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.audit.log import write
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.lib.errors import Conflict
from memoryreview.models import Comment
from memoryreview.review.staleness import require_pending
from memoryreview.schemas.decisions import CommentIn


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
