"""Evidence that belongs to another family, or to another subject."""

from collections.abc import Iterator

from memoryreview.evidence.checks.base import (
    Check,
    CheckContext,
    Finding,
    SourceEpisode,
    SuggestedFix,
    is_rule,
)
from memoryreview.evidence.checks.matching.sources import as_input, source_ids
from memoryreview.vocabulary import EVERY_FAMILY, Severity


def _run(material: CheckContext) -> Iterator[Finding]:
    elsewhere = [source for source in material.supporting if _of_another_family(material, source)]
    others = [source for source in material.supporting if _about_another_subject(material, source)]
    mend = _drop(material, set(source_ids(elsewhere + others)))
    if elsewhere:
        message = f"{_count(elsewhere)} from another family, such as “{elsewhere[0].family}”."
        yield Finding(Severity.BLOCK, message, episodes=source_ids(elsewhere), mend=mend)
    if others:
        whom = "another subject" if material.subject else "one subject, yet this would be served to everyone"
        yield Finding(
            Severity.BLOCK, f"{_count(others)} about {whom}.", episodes=source_ids(others), mend=mend
        )


def _of_another_family(material: CheckContext, source: SourceEpisode) -> bool:
    return material.family not in (EVERY_FAMILY, source.family)


def _about_another_subject(material: CheckContext, source: SourceEpisode) -> bool:
    if material.subject is None and is_rule(material):
        return False
    return source.subject not in (None, material.subject)


def _count(sources: list[SourceEpisode]) -> str:
    return "A supporting source is" if len(sources) == 1 else f"{len(sources)} supporting sources are"


def _drop(material: CheckContext, foreign: set[str]) -> SuggestedFix | None:
    if all(source.id in foreign for source in material.supporting):
        return None
    kept = [as_input(source) for source in material.sources if source.id not in foreign]
    return SuggestedFix("Drop the foreign sources", {"sources": kept})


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
