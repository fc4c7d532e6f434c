"""A version's blast radius: the episodes that were served it, and what was learnt from those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q, QuerySet

from memoryreview.models import Episode, Exposure, LiveTrial, Memory, Proposal, Receipt, Source, Version
from memoryreview.models.queries import among, in_batches
from memoryreview.vocabulary import SERVES_TEXT, Outcome, Stance, State, Status


@dataclass(frozen=True)
class Descendant:
    memory: Memory
    # Which of the versions asked about it descends from.
    under: Version
    # 1 if it cites an episode that was served that version, 2 if it cites one that was served a memory of
    # generation 1, and so on.
    generation: int


def served_episodes(version: Version) -> QuerySet[Episode]:
    receipts = Receipt.versions.through.objects.filter(version=version).values("receipt")
    tried = version.decision.revision_id if version.status in SERVES_TEXT else None
    if tried and (trials := list(LiveTrial.objects.filter(revision=tried).values_list("pk", flat=True))):
        return Episode.objects.filter(Q(served__in=receipts) | Q(pk__in=served_on_trial(trials)))
    return Episode.objects.filter(served__in=receipts)


def served_on_trial(trial_ids: Sequence[str]) -> QuerySet[Exposure, Any]:
    """Return the ids of the episodes whose prompts held the text of one of these trials."""
    return Exposure.objects.filter(trial__in=trial_ids, got_text=True).values("episode")


def outcomes(episodes: QuerySet[Episode]) -> dict[str, int]:
    return episodes.aggregate(
        episodes=Count("seq"),
        successes=Count("seq", filter=Q(latest_outcome=Outcome.SUCCESS)),
        failures=Count("seq", filter=Q(latest_outcome=Outcome.FAILURE)),
    )


def descendants(versions: Sequence[Version]) -> Iterator[Descendant]:
    """Yield the unretired memories whose current version descends from these versions, nearest first."""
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
    """Find the versions that cite an episode that was served one of `roots`. Map each to its root."""
    learnt: dict[str, Version] = {}
    supporting = Source.objects.filter(stance=Stance.SUPPORTS, version__isnull=False).order_by()
    for sources in in_batches(supporting, "episode__served__versions", roots):
        for version, served in sources.values_list("version", "episode__served__versions").distinct():
            if version not in visited:
                learnt.setdefault(version, roots[served])
    for some in in_batches(Version.objects.filter(status__in=SERVES_TEXT), "pk", roots):
        tried = some.filter(decision__revision__live_trials__isnull=False)
        for served, trial in tried.values_list("pk", "decision__revision__live_trials"):
            citing = supporting.filter(episode__in=served_on_trial([trial]))
            for version in set(citing.values_list("version", flat=True)) - visited:
                learnt.setdefault(version, roots[served])
    return learnt


def waiting_descendants(version: Version) -> QuerySet[Proposal]:
    """Return the pending proposals that cite an episode that was served this version."""
    citing = Source.objects.filter(episode__in=served_episodes(version), stance=Stance.SUPPORTS)
    return Proposal.objects.filter(
        project=version.project_id, state=State.PENDING, current__in=citing.values("revision")
    )


def learnt_on_trial(trial: LiveTrial) -> QuerySet[Proposal]:
    """Return the proposals, decided or not, that cite an episode that was served the text on trial."""
    citing = Source.objects.filter(episode__in=served_on_trial([trial.pk]), stance=Stance.SUPPORTS)
    return Proposal.objects.filter(current__in=citing.values("revision")).order_by("-seq")
