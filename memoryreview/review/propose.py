"""What a proposer can do."""

from collections.abc import Sequence

from memoryreview.core.access import PROPOSERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.proposals.create_proposal import Filed, file_proposal
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.evidence.checks import sketches
from memoryreview.evidence.opinion.scheduling import queue_unasked
from memoryreview.evidence.replay import scheduling
from memoryreview.models import Decision, Proposal
from memoryreview.review import auto_approval, auto_trial, rechecks, triage
from memoryreview.review.record_decision import record_on_proposal
from memoryreview.review.replays import advance_replays
from memoryreview.review.staleness import require_pending
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.vocabulary import Action, State

_SWEPT_AT_ONCE = 200


def propose(data: ProposalIn, *, actor: Actor) -> Filed:
    return propose_all([data], actor=actor)[0]


def propose_all(items: Sequence[ProposalIn], *, actor: Actor, even_decided: bool = False) -> list[Filed]:
    actor.require(PROPOSERS)
    with write(actor) as log:
        results = [submit(log, data, even_decided=even_decided) for data in items]
    follow_up([filed.proposal for filed in results if filed.created])
    return results


def submit(log: Log, data: ProposalIn, *, even_decided: bool = False, session: str | None = None) -> Filed:
    """File a proposal inside the caller's transaction. Pass new proposals to `follow_up` after that block."""
    filed = file_proposal(log, data, even_decided=even_decided, session=session)
    if filed.created:
        queue_revision(log, filed.proposal)
    else:
        # It may cite one more episode.
        rechecks.flag_contradicted(log, filed.proposal)
    return filed


def queue_revision(log: Log, proposal: Proposal) -> None:
    """Queue a new revision's replay and second opinion, and index it. `follow_up` checks it."""
    scheduling.restart(log, proposal)
    queue_unasked(proposal)
    sketches.remember_proposal(proposal)


def follow_up(proposals: Sequence[Proposal]) -> None:
    """Check new proposals, apply the automatic policies to them, and start their replays.

    This opens its own transactions, so call it outside any `write` block.
    """
    triage.check_revisions(proposals)
    for proposal in proposals:
        auto_approval.apply_policies(proposal)
    auto_trial.try_live(proposals)
    for family in {proposal.family for proposal in proposals if proposal.replay}:
        advance_replays(family)


def sweep() -> None:
    """Follow up the proposals whose process stopped between saving and checking them."""
    unchecked = Proposal.objects.filter(state=State.PENDING, checked_seq=-1).select_related(
        "project", "family"
    )
    proposals = list(unchecked[:_SWEPT_AT_ONCE])
    # An edit, an erasure and an alarm's fix are only checked: no policy decides on them.
    new = [each for each in proposals if each.findings is None and each.current.number == 1]
    triage.check_revisions(proposals)
    follow_up([each for each in new if not each.alarms.exists()])


def withdraw(proposal_id: str, *, actor: Actor) -> Proposal:
    actor.require(PROPOSERS)
    with write(actor) as log:
        proposal = get_proposal(proposal_id, actor=actor)
        require_pending(proposal)
        take_back(log, proposal)
    advance_replays(proposal.family)
    return proposal


def take_back(log: Log, proposal: Proposal) -> None:
    """Withdraw a proposal inside the caller's transaction."""
    record_on_proposal(log, proposal, Decision(action=Action.WITHDRAW, state=State.WITHDRAWN), [])
