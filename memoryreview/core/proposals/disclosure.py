"""Limits what an agent can read back from its own proposal, so that it never gets unapproved text."""

from dataclasses import dataclass, replace
from operator import attrgetter

from memoryreview.core.access import Actor
from memoryreview.models import Content, Proposal
from memoryreview.models.content import PROSE
from memoryreview.vocabulary import State


@dataclass(frozen=True)
class Disclosed:
    content: Content
    rationale: str | None
    reason: str | None


def disclosed(proposal: Proposal, *, actor: Actor) -> Disclosed:
    """Return the parts of the proposal that the actor may see."""
    revision, decision = proposal.current, proposal.decision
    if actor.is_person:
        return Disclosed(revision.content, revision.rationale, decision.reason if decision else None)
    if decision:
        # The reason for a rejection or downgrade is meant for the proposer. An override's reason is not.
        share_reason = proposal.state in (State.REJECTED, State.DOWNGRADED) and not decision.override
        return Disclosed(
            _without(revision.content, (*PROSE, "path")), None, decision.reason if share_reason else None
        )
    if all(version.serves_text_now for version in revision.target_versions):
        return Disclosed(revision.content, revision.rationale, None)
    # Fields copied from a version that is no longer served would leak that version.
    first = revision if revision.number == 1 else min(proposal.revisions.all(), key=attrgetter("number"))
    inherited = tuple(name for name in (*PROSE, "path") if name not in proposal.submitted)
    return Disclosed(_without(first.content, inherited), first.rationale, None)


def _without(content: Content, names: tuple[str, ...]) -> Content:
    return replace(content, **dict.fromkeys(names))  # type: ignore[arg-type]
