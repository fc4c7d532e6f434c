"""Starts a live trial. It counts as review, so a proposal meets the same gate as for an approval."""

import secrets
from collections.abc import Sequence
from typing import Any

from django.db.models import Q

from memoryreview.core.access import ADMINS, REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.memories.changes import require_evidence
from memoryreview.core.memories.queries import get_memory
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.core.proposals.revisions import RevisionDraft, effects
from memoryreview.core.trials import running_trials
from memoryreview.evidence.checked_write import Unlocked, checked_write
from memoryreview.evidence.trials import earlier
from memoryreview.evidence.trials.traffic import recent_traffic
from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.models import Comment, Family, LiveTrial, Memory, Pattern, Proposal, Version
from memoryreview.models.fields import new_id
from memoryreview.recall.prompt import memory_block
from memoryreview.review import gate, triage
from memoryreview.review.staleness import require_fresh, require_pending, require_revision, require_version
from memoryreview.schemas.trials import MemoryTrialIn, ProposalTrialIn, TrialIn
from memoryreview.vocabulary import Measure, Op, PatternKind, Status, TrialUnit

MAX_RUNNING = 5


def try_proposal(proposal_id: str, data: ProposalTrialIn, *, actor: Actor) -> LiveTrial:
    """Serve the proposal's revision to a share of the traffic. The proposal stays pending."""
    actor.require(ADMINS if data.override else REVIEWERS)
    return checked_write(
        actor,
        lambda log, unlocked: start_on_proposal(log, unlocked, get_proposal(proposal_id, actor=actor), data),
    )


def start_on_proposal(log: Log, unlocked: Unlocked, proposal: Proposal, data: ProposalTrialIn) -> LiveTrial:
    require_pending(proposal)
    require_revision(proposal, data.revision)
    require_fresh(draft := RevisionDraft.of(proposal.current))
    if running_trials(proposal.family).filter(proposal=proposal).exists():
        raise Conflict("This proposal is on trial already.")
    for change in effects(proposal.op, draft, Status.ACTIVE):
        require_evidence(change)
    if proposal.op == Op.UPDATE and _reads_the_same(draft):
        raise Conflict("Agents would read the same words in both arms, so a trial could show nothing.")
    gate.require_reason(proposal.family, data.reason)
    triage.refresh_findings(log, unlocked, proposal)
    overridden = gate.raise_if_blocked(
        gate.proposal_obstacles(proposal, actor=log.actor), override=data.override
    )
    if data.reason:
        entry = log.event("proposal.commented", proposal.pk, proposal.family)
        entry.save(Comment(proposal=proposal, text=data.reason))
    return _start(
        log,
        proposal,
        data,
        draft.targets,
        proposal=proposal,
        revision=proposal.current,
        attempt=earlier.attempt_at_proposal(proposal),
        override=overridden,
    )


def _reads_the_same(draft: RevisionDraft) -> bool:
    (old,) = draft.targets
    new_block = memory_block(Status.ACTIVE, draft.content, personal=False)
    return old.serves_text_now and memory_block(old.status, old.content, personal=False) == new_block


def try_withholding(memory_id: str, data: MemoryTrialIn, *, actor: Actor) -> LiveTrial:
    """Withhold a served memory from a share of the traffic, to see whether it earns its tokens."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        memory = get_memory(memory_id, actor=actor)
        require_version(memory, data.version)
        version = memory.current
        if version.status == Status.RETIRED or version.expired:
            raise Conflict("This memory is not served, so there is nothing to withhold.")
        attempt = earlier.attempt_at_withholding(version)
        return _start(log, memory, data, [version], withheld=version, attempt=attempt)


def _start(
    log: Log, owner: Proposal | Memory, data: TrialIn, replaces: Sequence[Version], /, **fields: Any
) -> LiveTrial:
    family, replaced = owner.family, {version.pk: version.memory_id for version in replaces}
    _require_room(family, set(replaced.values()))
    if owner.subject is not None and data.unit == TrialUnit.SUBJECT:
        raise Invalid("This is served to one subject, so it cannot be split by subject.", field="unit")
    patterns = measurable_patterns(owner)
    if data.measure == Measure.PATTERN and not patterns:
        raise Invalid("This was not drawn from a pattern of errors or corrections.", field="measure")
    measure = data.measure or default_measure(family, patterns)
    trial = LiveTrial(
        id=new_id("trl"),
        family=family,
        replaces=replaced,
        share=data.share,
        unit=data.unit,
        measure=measure,
        patterns=patterns if measure == Measure.PATTERN else [],
        settle_minutes=family.policy.settle_minutes if data.settle_minutes is None else data.settle_minutes,
        hash_key=secrets.token_hex(16),
        **fields,
    )
    entry = log.event(
        "trial.started", trial.pk, family, of=owner.pk, share=data.share, override=trial.override
    )
    entry.save(trial)
    Family.objects.filter(pk=family.pk).update(trials_seq=entry.seq)
    return trial


def _require_room(family: Family, memory_ids: set[str]) -> None:
    running = running_trials(family)
    if any(memory_ids.intersection(trial.replaces.values()) for trial in running):
        raise Conflict("Another trial is running on this memory. Stop it, or wait for its verdict.")
    if len(running) >= MAX_RUNNING:
        raise Conflict(f"This family has {MAX_RUNNING} trials running, which is the most. Stop one first.")


def measurable_patterns(owner: Proposal | Memory) -> list[str]:
    """Return the ids of the patterns that it was drawn from, and that are found with no model."""
    source = Q(proposals=owner) if isinstance(owner, Proposal) else Q(proposals__memory=owner)
    patterns = Pattern.objects.filter(source).exclude(kind=PatternKind.DIAGNOSIS)
    return sorted(set(patterns.values_list("pk", flat=True)))


def default_measure(family: Family, patterns: Sequence[str]) -> Measure:
    return Measure.PATTERN if patterns and recent_traffic(family).has_few_results else Measure.OUTCOME
