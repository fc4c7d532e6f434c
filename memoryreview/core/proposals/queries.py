"""Finds proposals, and loads their related rows."""

from collections.abc import Collection

from django.db.models import Prefetch, QuerySet, prefetch_related_objects

from memoryreview.core.access import READERS, Actor
from memoryreview.lib.errors import Forbidden, NotFound
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Proposal, Target
from memoryreview.models.queries import family_id, matching, where
from memoryreview.schemas.filters import ProposalFilter
from memoryreview.vocabulary import Op


def visible_proposals(*, actor: Actor) -> QuerySet[Proposal]:
    actor.require(READERS)
    proposals = actor.scope(Proposal.objects.all())
    return proposals if actor.is_person else proposals.filter(token=actor.token_id)


def joined(proposals: QuerySet[Proposal]) -> QuerySet[Proposal]:
    """Add the related rows that a join can load."""
    return proposals.select_related("family", "current__second_opinion", "decision", "replay").defer(
        "search_text"
    )


def with_related(proposals: QuerySet[Proposal]) -> QuerySet[Proposal]:
    """Load all that serializing the proposals needs, in a fixed number of queries."""
    return joined(proposals).prefetch_related("current__sources", _targets())


def load_targets(proposals: Collection[Proposal]) -> None:
    """Prefetch the proposals' targets. Most proposals are additions, which need no query."""
    prefetch_related_objects([each for each in proposals if each.op != Op.ADD], _targets())
    for addition in (each for each in proposals if each.op == Op.ADD):
        addition.current.target_versions = []


def _targets() -> "Prefetch[str]":
    return Prefetch("current__targets", Target.objects.select_related("version__memory__current"))


def get_proposal(proposal_id: str, *, actor: Actor) -> Proposal:
    proposal = joined(visible_proposals(actor=actor)).filter(pk=clean(proposal_id)).first()
    if proposal is None:
        raise NotFound("There is no such proposal.")
    prefetch_related_objects([proposal], "current__sources")
    load_targets([proposal])
    if proposal.replay:
        proposal.replay.proposal = proposal
    return proposal


def find_proposals(wanted: ProposalFilter, *, actor: Actor) -> QuerySet[Proposal]:
    if wanted.family:
        actor.require_family(wanted.family)
    if wanted.q and not actor.is_person:
        # Searching would let an agent guess, word by word, at text that it may not read.
        raise Forbidden("Only a person's token can search proposals.", field="q")
    proposals = visible_proposals(actor=actor)
    family = family_id(actor.project, wanted.family)
    return matching(where(proposals, state=wanted.state, family=family, op=wanted.op), wanted.q)
