"""Finds out which memory was served to an episode's agent."""

from dataclasses import dataclass, field

from memoryreview.core.access import PEOPLE, Actor
from memoryreview.core.audit.queries import moment
from memoryreview.core.episodes import receipts
from memoryreview.models import Episode, Version
from memoryreview.recall.serve_memories import recall
from memoryreview.schemas.recall import RecallIn


@dataclass(frozen=True)
class ServedMemory:
    versions: list[Version]
    # True if the episode has no valid receipt. The versions are then those current at the time, in the order
    # that a recall for its task would give.
    inferred: bool
    # How many more were current, beyond the most that one recall can return.
    omitted: int = 0
    extras: receipts.Extras = field(default_factory=receipts.Extras)


def memory_served_to(episode: Episode, *, actor: Actor) -> ServedMemory:
    actor.require(PEOPLE)
    extras = receipts.extras(episode.project_id, episode.receipt)
    if episode.served_id:
        served = Version.objects.filter(receipts=episode.served_id).order_by("seq")
        return ServedMemory(
            _load_versions(list(served.values_list("pk", flat=True))), inferred=False, extras=extras
        )
    if episode.receipt and receipts.version_ids(episode.project_id, episode.receipt) == []:
        return ServedMemory([], inferred=False, extras=extras)
    # A clock that runs ahead must not credit the agent with memory approved after its episode came in.
    as_of = episode.seq if moment(episode.occurred_at, actor=actor).seq > episode.seq else episode.occurred_at
    asked = {"family": episode.family.name, "query": episode.task, "subject": episode.subject}
    packed = recall(RecallIn.read(asked | {"as_of": as_of, "budget_tokens": 10**9}), actor=actor).packed
    return ServedMemory(_load_versions(packed.version_ids), inferred=True, omitted=packed.omitted)


def _load_versions(ids: list[str]) -> list[Version]:
    versions = Version.objects.select_related("memory__current", "memory__family", "decision")
    found = versions.prefetch_related("sources").in_bulk(ids)
    return [found[pk] for pk in ids]
