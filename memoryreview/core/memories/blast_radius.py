"""A version's blast radius: the episodes that were served it, and what was learnt from those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet

from memoryreview.models import Episode, Memory, Proposal, Receipt, Source, Version
from memoryreview.models.queries import among, in_batches
from memoryreview.vocabulary import Outcome, Stance, State, Status


@dataclass(frozen=True)
class Descendant:
    memory: Memory
    # The version, of those asked about, that it descends from.
    under: Version
    # 1 if it cites an episode that was served that version, 2 if one that was served such a memory, ...
    generation: int


def served_episodes(version: Version) -> QuerySet[Episode]:
    receipts = Receipt.versions.through.objects.filter(version=version).values("receipt")
    return Episode.objects.filter(served__in=receipts)


def outcomes(episodes: QuerySet[Episode]) -> dict[str, int]:
    return episodes.aggregate(
        episodes=Count("seq"),
        successes=Count("seq", filter=Q(latest_outcome=Outcome.SUCCESS)),
        failures=Count("seq", filter=Q(latest_outcome=Outcome.FAILURE)),
    )


def descendants(versions: Sequence[Version]) -> Iterator[Descendant]:
    """The other memories, not retired, whose current version descends from these. Nearest first."""
    own = {version.memory_id for version in versions}
    roots = {version.pk: version for version in versions}
    visited, generation = set(roots), 1
    while roots := _learnt_under(roots, visited):
        visited |= roots.keys()
        current = Memory.objects.exclude(current__status=Status.RETIRED).select_related("family", "current")
        for memory in among(current.order_by("seq"), "current", roots):
            if memory.pk not in own:
                yield Descendant(memory, roots[memory.current_id], generation)
        generation += 1


def _learnt_under(roots: dict[str, Version], visited: set[str]) -> dict[str, Version]:
    """The versions that cite an episode which was served one of these, each with its root."""
    learnt: dict[str, Version] = {}
    supporting = Source.objects.filter(stance=Stance.SUPPORTS, version__isnull=False).order_by()
    for sources in in_batches(supporting, "episode__served__versions", roots):
        for version, served in sources.values_list("version", "episode__served__versions").distinct():
            if version not in visited:
                learnt.setdefault(version, roots[served])
    return learnt


def waiting_descendants(version: Version) -> QuerySet[Proposal]:
    citing = Source.objects.filter(episode__served__versions=version, stance=Stance.SUPPORTS)
    return Proposal.objects.filter(
        project=version.project_id, state=State.PENDING, current__in=citing.values("revision")
    )
