"""The policy that tries proposals live without a person. It is off by default."""

from contextlib import suppress

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import write
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.core.trials import running_trials
from memoryreview.evidence.checks import findings
from memoryreview.lib.errors import Refusal
from memoryreview.models import Family, Proposal
from memoryreview.review import triage
from memoryreview.review.auto_approval import is_left_to_a_person
from memoryreview.review.start_trial import MAX_RUNNING, start_on_proposal
from memoryreview.schemas.trials import ProposalTrialIn
from memoryreview.vocabulary import UNFINISHED, Role, State

_CONSIDERED = 50


def sweep() -> None:
    for family in Family.objects.filter(settings__contains="auto_trial").select_related("project"):
        fill_places(family)


def fill_places(family: Family) -> None:
    """Start trials of the family's safest waiting proposals, while it has room. Each is tried only once.

    A subject's proposal is left out: one person's sessions would hold a place for weeks.
    """
    if not family.policy.auto_trial:
        return
    waiting = family.proposals.filter(state=State.PENDING, subject=None, live_trials=None)
    for proposal in waiting.exclude(replay__state__in=UNFINISHED).order_by("own_risk", "seq")[:_CONSIDERED]:
        if running_trials(family).count() >= MAX_RUNNING:
            return
        if findings.clean(proposal.findings):
            _try(proposal)


def _try(found: Proposal) -> None:
    actor = Actor(found.project, "policy:auto_trial", Role.REVIEWER)
    with suppress(Refusal), write(actor) as log:
        proposal = get_proposal(found.pk, actor=actor)
        if not proposal.family.policy.auto_trial or proposal.live_trials.exists():
            return
        triage.refresh_findings(proposal)
        if findings.clean(proposal.findings) and not is_left_to_a_person(proposal):
            asked = {
                "revision": proposal.current.number,
                "reason": "Tried by the family's policy auto_trial.",
            }
            start_on_proposal(log, proposal, ProposalTrialIn.read(asked))
