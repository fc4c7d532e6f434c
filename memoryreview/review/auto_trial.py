"""The policy that tries proposals live without a person. It is off by default."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.core.trials import running_trials
from memoryreview.evidence.checked_write import Unlocked, checked_write
from memoryreview.evidence.checks import findings
from memoryreview.lib.errors import Refusal
from memoryreview.models import Family, Proposal
from memoryreview.review import gate, triage
from memoryreview.review.auto_approval import is_left_to_a_person
from memoryreview.review.start_trial import MAX_RUNNING, start_on_proposal
from memoryreview.schemas.trials import ProposalTrialIn
from memoryreview.vocabulary import Role, State

_CONSIDERED = 50


def sweep() -> None:
    for family in Family.objects.filter(settings__contains="auto_trial").select_related("project"):
        if family.policy.auto_trial:
            waiting = family.proposals.filter(state=State.PENDING, subject=None, live_trials=None)
            try_live(waiting.order_by("own_risk", "seq")[:_CONSIDERED])


def try_live(proposals: Iterable[Proposal]) -> None:
    """Start a trial of each proposal that its family's policy allows. Call it outside any `write` block."""
    for found in proposals:
        actor = Actor(found.project, "policy:auto_trial", Role.REVIEWER)
        # Asked twice, so that the lock is taken only when there is work.
        if _may_start(found, actor):
            with suppress(Refusal):
                checked_write(actor, partial(_start, found.pk))


def _start(proposal_id: str, log: Log, unlocked: Unlocked) -> None:
    proposal = get_proposal(proposal_id, actor=log.actor)
    triage.refresh_findings(log, unlocked, proposal)
    if _may_start(proposal, log.actor):
        asked = {"revision": proposal.current.number, "reason": "By the family's policy auto_trial."}
        start_on_proposal(log, unlocked, proposal, ProposalTrialIn.read(asked))


def _may_start(proposal: Proposal, actor: Actor) -> bool:
    """A subject's proposal is left out: one person's sessions would hold a place for weeks."""
    family = proposal.family
    if not family.policy.auto_trial or proposal.subject is not None or not findings.clean(proposal.findings):
        return False
    return not (
        running_trials(family).count() >= MAX_RUNNING
        or (proposal.replay and proposal.replay.unfinished)
        or proposal.live_trials.exists()
        or is_left_to_a_person(proposal)
        or gate.proposal_obstacles(proposal, actor=actor)
    )
