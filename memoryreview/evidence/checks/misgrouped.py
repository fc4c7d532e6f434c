"""Finds supporting sources that belong to another family or another subject."""

from collections.abc import Iterator

from memoryreview.evidence.checks.base import (
    Check,
    CheckContext,
    Finding,
    SourceEpisode,
    SuggestedFix,
    is_rule,
)
from memoryreview.evidence.checks.matching.sources import source_ids, source_input
from memoryreview.vocabulary import EVERY_FAMILY, Severity


def _run(context: CheckContext) -> Iterator[Finding]:
    elsewhere = [source for source in context.supporting if _of_another_family(context, source)]
    others = [source for source in context.supporting if _about_another_subject(context, source)]
    fix = _drop_sources(context, set(source_ids(elsewhere + others)))
    if elsewhere:
        message = f"{_count(elsewhere)} from another family, such as “{elsewhere[0].family}”."
        yield Finding(Severity.BLOCK, message, episodes=source_ids(elsewhere), fix=fix)
    if others:
        whom = "another subject" if context.subject else "one subject, yet this would be served to everyone"
        yield Finding(Severity.BLOCK, f"{_count(others)} about {whom}.", episodes=source_ids(others), fix=fix)


def _of_another_family(context: CheckContext, source: SourceEpisode) -> bool:
    return context.family not in (EVERY_FAMILY, source.family)


def _about_another_subject(context: CheckContext, source: SourceEpisode) -> bool:
    if context.subject is None and is_rule(context):
        return False
    return source.subject not in (None, context.subject)


def _count(sources: list[SourceEpisode]) -> str:
    return "A supporting source is" if len(sources) == 1 else f"{len(sources)} supporting sources are"


def _drop_sources(context: CheckContext, foreign: set[str]) -> SuggestedFix | None:
    if all(source.id in foreign for source in context.supporting):
        return None
    kept = [source_input(source) for source in context.sources if source.id not in foreign]
    return SuggestedFix("Remove the misgrouped sources", {"sources": kept})


CHECK = Check(
    name="misgrouped",
    title="Misgrouped sources",
    summary="A supporting source does not belong with this proposal's family or subject.",
    why="Steps from different kinds of task fuse into a rule that fits none, "
    "and what one person said is served as true of another.",
    run=_run,
    can_block=True,
    on_retirement=True,
)
