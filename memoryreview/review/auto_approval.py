"""The policies that accept a proposal without a person. All are off by default."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.evidence.checked_write import Unlocked, checked_write
from memoryreview.evidence.checks import findings
from memoryreview.evidence.checks.compare.vouching import vouches_for
from memoryreview.evidence.checks.load_context import evidence
from memoryreview.evidence.replay.attempts import out_of_date
from memoryreview.evidence.trials.earlier import did_better
from memoryreview.lib.errors import Refusal
from memoryreview.lib.text.cleaning import digest
from memoryreview.models import Proposal, Recheck
from memoryreview.review import rechecks, triage
from memoryreview.review.apply_decision import apply_decision
from memoryreview.schemas.decisions import ProposalDecisionIn
from memoryreview.vocabulary import Action, Kind, Result, Role, Stance, Status


@dataclass(frozen=True)
class Rule:
    # The policy field that switches the rule on. The audit log records the same name.
    name: str
    holds: Callable[[Proposal, Unlocked], bool]
    decision: dict[str, str]


def _passed_cleanly(proposal: Proposal, unlocked: Unlocked) -> bool:
    """Return whether a current replay passed, ran guard cases, and made no case worse."""
    replay = proposal.replay
    if replay is None or not replay.passed or replay.verdict != Result.PASS or out_of_date(replay):
        return False
    return bool(replay.summary["guards"]) and not replay.summary["broken"]


def _quotes_its_subject(proposal: Proposal, unlocked: Unlocked) -> bool:
    """Return whether this is a fact or preference that the subject stated in a quoted source."""
    content, targets = proposal.current.content, proposal.current.target_versions
    if proposal.subject is None or content.kind not in (Kind.FACT, Kind.PREFERENCE):
        return False
    # This policy never overwrites a memory that a person approved in full.
    if any(version.status != Status.TENTATIVE for version in targets):
        return False
    draft = RevisionDraft.of(proposal.current)
    vouched = partial(_is_vouched_for, draft, proposal.subject)
    return unlocked.run("vouched", proposal.family, proposal.subject, draft, vouched)


def _is_vouched_for(draft: RevisionDraft, subject: str) -> bool:
    return any(
        vouches_for(source, draft.content.text or "")
        for source in evidence([each for each in draft.content.sources if each.quote], draft.targets)
        if source.subject == subject and source.stance == Stance.SUPPORTS and not source.inherited
    )


RULES = (
    Rule("approve_passed", _passed_cleanly, {"action": Action.APPROVE}),
    Rule("approve_better", lambda proposal, _: did_better(proposal), {"action": Action.APPROVE}),
    Rule("accept_quoted", _quotes_its_subject, {"action": Action.DOWNGRADE, "to": Status.TENTATIVE}),
)


def apply_policies(proposal: Proposal) -> None:
    """Accept the proposal if one of its family's policies allows that. Otherwise it stays in the queue.

    This opens its own transaction, so call it outside any `write` block.
    """
    for rule in RULES:
        if getattr(proposal.family.policy, rule.name):
            actor = Actor(proposal.project, f"policy:{rule.name}", Role.REVIEWER)
            with suppress(Refusal):
                checked_write(actor, partial(_apply_rule, rule, proposal.pk))


def _apply_rule(rule: Rule, proposal_id: str, log: Log, unlocked: Unlocked) -> None:
    proposal = get_proposal(proposal_id, actor=log.actor)
    if (
        is_left_to_a_person(proposal)
        or not getattr(proposal.family.policy, rule.name)
        or not rule.holds(proposal, unlocked)
    ):
        return
    triage.refresh_findings(log, unlocked, proposal)
    if not findings.clean(proposal.findings):
        return
    reason = f"By the family's policy {rule.name}."
    data = ProposalDecisionIn.read(rule.decision | {"revision": proposal.current.number, "reason": reason})
    decision = apply_decision(log, unlocked, proposal, data)
    if _is_sampled(proposal, log.actor):
        rechecks.flag(log, decision.versions.get(memory=proposal.memory_id), "sampled")


def is_left_to_a_person(proposal: Proposal) -> bool:
    """Once a person has undone a decision or requested a change, only a person decides."""
    return proposal.decisions.exists() or proposal.comments.filter(request_change=True).exists()


def _is_sampled(proposal: Proposal, actor: Actor) -> bool:
    """Return whether a person should spot-check this decision.

    A policy's first decision is always checked. After that the proposal's salt decides, which no agent knows.
    """
    earlier = Recheck.objects.filter(project=actor.project, memory__family=proposal.family, actor=actor.name)
    return (
        int(digest(proposal.salt)[:8], 16) < proposal.family.policy.sample_rate * 16**8
        or not earlier.exists()
    )
