"""Turns the sources that a caller names into citations."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from memoryreview.core.access import Actor
from memoryreview.core.episodes.queries import ids_for
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid
from memoryreview.models import Citation, Content
from memoryreview.schemas.proposals import MemoryEdits, SourceIn


def cite(
    sources: Sequence[SourceIn], *, actor: Actor, existing: Iterable[Citation] = ()
) -> tuple[Citation, ...]:
    """Resolve the sources to citations. A bare id that is in `existing` keeps its stance and quote."""
    kept = {citation.episode_id: citation for citation in existing}
    ids = ids_for((source.episode for source in sources), actor=actor) | {pk: pk for pk in kept}
    citations: dict[str, Citation] = {}
    for position, source in enumerate(sources):
        if source.episode not in ids:
            raise unknown_source(source.episode, position)
        pk = ids[source.episode]
        given = source.model_dump(exclude_unset=True, exclude={"episode"})
        citations[pk] = replace(citations.get(pk) or kept.get(pk) or Citation(pk), **given)
    return tuple(citations.values())


def unknown_source(name: str, position: int) -> Invalid:
    return Invalid(f"There is no episode with the id or key {name!r}.", field=f"sources.{position}")


def combine(own: Iterable[Citation], inherited: Iterable[Citation]) -> tuple[Citation, ...]:
    """Join two lists of citations, `own` first. Any beyond the limit stay only on earlier versions."""
    combined = {citation.episode_id: citation for citation in own}
    for citation in inherited:
        combined.setdefault(
            citation.episode_id, Citation(citation.episode_id, citation.stance, citation.quote)
        )
    return tuple(combined.values())[: limits.SOURCES]


def edited(content: Content, edits: MemoryEdits, *, actor: Actor) -> Content:
    """Return the content with the edits applied."""
    sources = cite(edits.sources, actor=actor, existing=content.sources) if edits.sources else content.sources
    return replace(content, **edits.wording(), sources=sources)


def shared_ids(names: Sequence[str], content: Content, *, actor: Actor) -> set[str]:
    """Resolve the ids or keys of the episodes to share. Each must be one of the content's sources."""
    ids = ids_for(names, actor=actor)
    cited = {citation.episode_id for citation in content.sources}
    for position, name in enumerate(names):
        if ids.get(name) not in cited:
            raise Invalid(f"{name!r} is not one of the sources.", field=f"share.{position}")
    return {ids[name] for name in names}
