"""Refuses a decision if what the reviewer saw has since changed, and says who changed it."""

from collections.abc import Iterable

from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.evidence.checks.findings import conflicting_memories
from memoryreview.lib.errors import Conflict, Stale, actor_label
from memoryreview.lib.text.budget import clip
from memoryreview.models import Decision, Family, Memory, Proposal
from memoryreview.vocabulary import Action, Status

_ACTION_PHRASES: dict[str, str] = {
    Action.APPROVE: "approved {}",
    Action.ABSORB: "added a proposal's sources to a memory",
    Action.DOWNGRADE: "downgraded {}",
    Action.REJECT: "rejected {}",
    Action.WITHDRAW: "withdrew {}",
    Action.UNDO: "undid a decision",
    Action.EDIT: "edited {}",
    Action.REVERT: "reverted {}",
    Action.RETIRE: "retired {}",
    Action.REAFFIRM: "reaffirmed {}",
    Action.ROLLBACK: "rolled the family back",
    Action.PIN: "pinned an episode",
    Action.ERASE: "erased some data",
}


def require_pending(proposal: Proposal) -> None:
    if proposal.decision:
        raise Conflict(
            f"This proposal was already {proposal.state} by {actor_label(proposal.decision.actor)}."
        )


def require_revision(proposal: Proposal, seen: int) -> None:
    if proposal.current.number != seen:
        later = proposal.revisions.filter(number__gt=seen).order_by("number")
        raise Stale(
            "proposal", [(each.actor, f"wrote revision {each.number}") for each in later], field="revision"
        )


def require_decision(proposal: Proposal, seen: int) -> None:
    if proposal.decision_id != seen:
        later = proposal.decisions.filter(pk__gt=seen).order_by("seq")
        raise Stale("proposal", _who_did_what(later, "it"), field="decision")


def require_fresh(draft: RevisionDraft) -> None:
    """Raise if a memory that the draft targets has a newer version."""
    for version in draft.targets:
        if version.superseded:
            now = version.memory.current
            advice = "Revert the memory" if now.status == Status.RETIRED else "Move it onto that version"
            raise Conflict(
                f"This proposal is stale: it was written against version {version.number} of a memory that "
                f"is now at version {now.number}, by {actor_label(now.actor)}. {advice}, or reject it."
            )


def require_no_new_conflict(proposal: Proposal, seen: Iterable[str]) -> None:
    """Raise if the proposal conflicts with a memory outside `seen`, the conflicts shown to the reviewer."""
    unseen = Memory.objects.filter(pk__in=conflicting_memories(proposal.findings)).exclude(pk__in=seen)
    if other := unseen.select_related("current").first():
        raise Conflict(
            f"This conflicts with a memory that {actor_label(other.current.actor)} accepted, and you were "
            f"not shown that: “{clip(other.current.text or '', 60)}” It still waits."
        )


def require_version(memory: Memory, seen: int) -> None:
    if memory.current.number != seen:
        later = Decision.objects.filter(versions__memory=memory, versions__number__gt=seen).order_by("seq")
        raise Stale("memory", _who_did_what(later, "it", proposed="an update"), field="version")


def require_family_state(family: Family, seen: int) -> None:
    if family.changed_seq != seen:
        later = (
            Decision.objects.filter(versions__memory__family=family, seq__gt=seen).distinct().order_by("seq")
        )
        raise Stale("family", _who_did_what(later, "a memory", proposed="a proposal"), field="seq")


def _who_did_what(
    decisions: Iterable[Decision], thing: str, *, proposed: str | None = None
) -> list[tuple[str, str]]:
    return [
        (
            each.actor,
            _ACTION_PHRASES[each.action].format(proposed if proposed and each.proposal_id else thing),
        )
        for each in decisions
    ]
