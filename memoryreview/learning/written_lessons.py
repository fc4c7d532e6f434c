"""Files a lesson that a reviewer wrote, citing the episodes and steps that they chose."""

from collections.abc import Mapping, Sequence
from typing import Any

from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.audit.log import write
from memoryreview.core.episodes.queries import live_episode
from memoryreview.core.episodes.quotes import quote_steps
from memoryreview.models import Occurrence, Proposal
from memoryreview.review.propose import follow_up, submit
from memoryreview.schemas.proposals import ProposalIn


def write_lesson(
    fields: Mapping[str, Any], cited: Mapping[str, Sequence[int]], pattern_id: str | None, *, actor: Actor
) -> Proposal:
    """`cited` holds the chosen steps of each episode, by the episode's id.

    The lesson answers the pattern that is named, and any pattern with no lesson that went wrong at one of
    those steps.
    """
    actor.require(REVIEWERS)
    sources = [
        {"episode": pk, "quote": quote_steps(live_episode(pk, actor=actor), steps) or None}
        for pk, steps in cited.items()
    ]
    data = ProposalIn.read({**fields, "sources": sources})
    with write(actor) as log:
        filed = submit(log, data)
        at_cited_steps = [
            each.pattern_id
            for each in Occurrence.objects.filter(episode__in=list(cited), pattern__proposals=None)
            if each.step in cited[each.episode_id]
        ]
        patterns = filed.proposal.family.patterns.filter(
            pk__in=[*filter(None, [pattern_id]), *at_cited_steps]
        )
        filed.proposal.patterns.add(*patterns)
    follow_up([filed.proposal] if filed.created else [])
    return filed.proposal
