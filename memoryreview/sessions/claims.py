"""Claims: proposals that cite no episode.

Every version needs a source, so a claim cites its session's episodes or a placeholder episode.
"""

from typing import Any

from memoryreview.core.access import PROPOSERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.episodes.recorder import record_stand_in
from memoryreview.core.proposals.create_proposal import Filed, find_by_key
from memoryreview.models import Episode
from memoryreview.review.propose import follow_up, submit
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.schemas.sessions import ClaimIn
from memoryreview.vocabulary import EVERY_FAMILY, Origin

_SESSION_EPISODES = 20


def claim(data: ClaimIn, *, actor: Actor) -> Filed:
    actor.require(PROPOSERS)
    with write(actor) as log:
        filed = submit_claim(log, data)
    follow_up([filed.proposal] if filed.created else [])
    return filed


def proposal_fields(data: ClaimIn) -> dict[str, Any]:
    """Return the fields of the claim's proposal, with a stand-in for the sources that it has yet to get."""
    fields = data.model_dump(exclude_unset=True, exclude={"session", "every_family"})
    return fields | {"family": EVERY_FAMILY if data.every_family else data.family, "sources": ["-"]}


def submit_claim(log: Log, data: ClaimIn) -> Filed:
    fields = proposal_fields(data)
    # Validate and look for the key first, so that a bad request or a retry records no placeholder.
    if known := find_by_key(ProposalIn.read(fields), actor=log.actor):
        return Filed(known, created=False)
    text = data.text or data.rationale or f"Proposed to {data.op} a memory."
    sources = source_episodes(
        log, data.family, data.subject, data.session, "A proposal that cited no episode", text
    )
    return submit(log, ProposalIn.read(fields | {"sources": sources}))


def source_episodes(
    log: Log, family: str, subject: str | None, session: str | None, title: str, text: str
) -> list[str]:
    """Return the ids of the actor's episodes in the session or, with none, of a new placeholder."""
    if session is not None:
        own = Episode.objects.filter(
            project=log.actor.project, session=session, actor=log.actor.name, origin=None
        )
        matching = own.filter(family__name=family, subject=subject).order_by("-seq")
        if ids := list(matching.values_list("pk", flat=True)[:_SESSION_EPISODES]):
            return ids
    body: dict[str, Any] = {"family": family, "subject": subject, "session": session, "task": title}
    body |= {"messages": [{"role": "assistant", "content": text}], "metadata": {"by": log.actor.name}}
    return [record_stand_in(log, EpisodeIn.read(body | {"origin": Origin.CLAIM}))]
