"""Approves an imported store's pending proposals in one step. Each must still pass the usual checks."""

from dataclasses import dataclass, field

from django.db.models import Count, Q, QuerySet

from memoryreview.core.access import PEOPLE, REVIEWERS, Actor
from memoryreview.core.proposals.queries import visible_proposals, with_related
from memoryreview.core.proposals.suggest_conditions import suggest_conditions
from memoryreview.evidence.checks.findings import conflicting_memories
from memoryreview.lib.errors import Conflict, NotFound, Refusal
from memoryreview.models import Decision, ImportedStore, Proposal
from memoryreview.review.decide_proposal import decide_proposal
from memoryreview.review.triage import check_revisions
from memoryreview.schemas.decisions import AdoptionIn, ProposalDecisionIn
from memoryreview.vocabulary import Action, Op, Severity, State

MAX_PROPOSALS = 1000


@dataclass
class Adoption:
    decisions: list[Decision] = field(default_factory=list)
    # Each proposal that stays in the queue, with the reason.
    left: dict[str, str] = field(default_factory=dict)


def visible_stores(*, actor: Actor) -> QuerySet[ImportedStore]:
    actor.require(PEOPLE)
    stores = ImportedStore.objects.filter(family__project=actor.project).select_related("family")
    if actor.families is not None:
        stores = stores.filter(family__name__in=actor.families)
    return stores.annotate(
        waiting=Count("entries", filter=Q(entries__proposal__state=State.PENDING))
    ).order_by("-imported_at")


def get_store(store_id: str, *, actor: Actor) -> ImportedStore:
    if (store := visible_stores(actor=actor).filter(pk=store_id).first()) is None:
        raise NotFound("There is no such store.")
    return store


def pending_proposals(store: ImportedStore, *, actor: Actor) -> list[Proposal]:
    pending = visible_proposals(actor=actor).filter(
        state=State.PENDING, pk__in=store.entries.values("proposal")
    )
    return list(with_related(pending).order_by("-own_risk", "seq")[:MAX_PROPOSALS])


def suggested_condition(proposal: Proposal) -> str | None:
    """Suggest a condition from the proposal's own text, if it has none yet."""
    if proposal.op == Op.RETIRE or proposal.current.applies_when:
        return None
    return next(iter(suggest_conditions(proposal.current.text or "", [], proposal.subject)), None)


def adopt(store_id: str, data: AdoptionIn, *, actor: Actor) -> Adoption:
    actor.require(REVIEWERS)
    adoption = Adoption()
    proposals = sorted(
        pending_proposals(get_store(store_id, actor=actor), actor=actor), key=lambda each: each.seq
    )
    check_revisions(proposals)
    for proposal in proposals:
        try:
            adoption.decisions.append(
                decide_proposal(proposal.pk, _decision(proposal, data), actor=actor, in_bulk=True)
            )
        except Refusal as refusal:
            adoption.left[proposal.pk] = refusal.message
    return adoption


def _decision(proposal: Proposal, data: AdoptionIn) -> ProposalDecisionIn:
    revision = proposal.current
    if data.seq is not None and revision.seq > data.seq:
        raise Conflict("It arrived or changed after you looked.")
    if data.leave_warned and any(finding["severity"] != Severity.INFO for finding in proposal.findings or ()):
        raise Conflict("It has a warning.")
    fields: dict[str, object] = {"action": Action.APPROVE, "revision": revision.number, "reason": data.reason}
    fields["conflicts"] = conflicting_memories(proposal.findings)
    if proposal.op == Op.RETIRE:
        return ProposalDecisionIn.read(fields)
    edits = {
        "applies_when": suggested_condition(proposal),
        "confidence": data.confidence if revision.confidence is None else None,
    }
    downgrade = {"action": Action.DOWNGRADE, "to": data.to} if data.to else {}
    return ProposalDecisionIn.read({**fields, **downgrade, "edits": edits})
