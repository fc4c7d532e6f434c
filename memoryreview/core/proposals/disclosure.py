"""Rule 1's side doors: how much of a proposal its proposer may read back."""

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
    revision, decision = proposal.current, proposal.decision
    if actor.is_person:
        return Disclosed(revision.content, revision.rationale, decision.reason if decision else None)
    if decision:
        # The reasons for turning something down are written for the proposer. An override's is not.
        told = proposal.state in (State.REJECTED, State.DOWNGRADED) and not decision.override
        return Disclosed(
            _without(revision.content, (*PROSE, "path")), None, decision.reason if told else None
        )
    if all(version.serves_text_now for version in revision.target_versions):
        return Disclosed(revision.content, revision.rationale, None)
    # What it took over from a version that is not being served would leak that version.
    first = revision if revision.number == 1 else min(proposal.revisions.all(), key=attrgetter("number"))
    inherited = tuple(name for name in (*PROSE, "path") if name not in proposal.submitted)
    return Disclosed(_without(first.content, inherited), first.rationale, None)


def _without(content: Content, names: tuple[str, ...]) -> Content:
    return replace(content, **dict.fromkeys(names))  # type: ignore[arg-type]
