"""Packs a memory with its track record, and with as much of its sources as the reviewer chose."""

from typing import Any

from django.db.models import Q

from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.audit.log import write
from memoryreview.core.audit.queries import snapshot
from memoryreview.core.memories.blame import merged_from
from memoryreview.core.memories.blast_radius import outcomes, served_episodes
from memoryreview.core.memories.queries import get_memory
from memoryreview.evidence.freshness import Inputs, last_seq
from memoryreview.evidence.trials.figures import Figures
from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.models import Episode, LiveTrial, Memory, Promotion, Source, Version
from memoryreview.schemas.promotions import Extent, PackIn, Parcel, TrackRecord
from memoryreview.vocabulary import Status


def pack(memory_id: str, data: PackIn, *, actor: Actor) -> Parcel:
    actor.require(REVIEWERS)
    while True:
        # Copying episodes is slow, so the lock is taken only to confirm the copy, and to log it.
        with snapshot():
            seq = last_seq(actor.project.pk)
            memory = get_memory(memory_id, actor=actor)
            parcel = _parcel(memory, data, actor)
        with write(actor) as log:
            unchanged = Memory.objects.filter(pk=memory.pk, current=memory.current).exists()
            if unchanged and not Inputs(memory.family, memory.subject, memory.current.content, seq).erased():
                log.event(
                    "memory.promoted", memory.pk, memory.family, version=data.version, copies=data.copies
                )
                return parcel


def _parcel(memory: Memory, data: PackIn, actor: Actor) -> Parcel:
    version = memory.current
    if version.number != data.version:
        raise Conflict(f"The memory is now at version {version.number}. Look at it again.", field="version")
    if problem := why_not(version):
        raise Conflict(problem)
    sources = {source.episode_id: source for source in copyable_sources(version, actor)}
    if unknown := data.copies.keys() - sources.keys():
        raise Invalid(f"{min(unknown)} is not a source of this version.", field="copies")
    parcel = {
        "identity": identity_of(memory),
        "merges": [identity_of(branch.memory) for branch in merged_from(memory, depth=1)],
        "family": memory.family.name,
        "learnt_in": version.sources.order_by("pk").values_list("episode__family__name", flat=True).first(),
        "subject": memory.subject,
        "wording": version.content.wording(),
        "record": track_record(version),
        "sources": [_copy(sources[pk], extent) for pk, extent in data.copies.items()],
    }
    return Parcel.model_validate(parcel)


def why_not(version: Version) -> str | None:
    if version.erased:
        return "This memory was erased."
    if version.status == Status.EPISODES:
        return "This memory serves its episodes and no text, so there is nothing to promote."
    return None


def copyable_sources(version: Version, actor: Actor) -> list[Source]:
    sources = version.sources.select_related("episode__family").order_by("pk")
    return [
        each for each in sources if not each.episode.erased and actor.can_access(each.episode.family.name)
    ]


def identity_of(memory: Memory) -> str:
    arrival = Promotion.objects.filter(proposal__memory=memory).order_by("-seq").first()
    return arrival.identity if arrival else memory.pk


def track_record(version: Version) -> TrackRecord:
    record = {
        "project": version.project.name,
        "memory": version.memory_id,
        "version": version.number,
        "status": version.status,
        "approved_by": version.actor,
        "approved_at": version.created_at,
        "verdict": version.verdict,
        "sources": outcomes(Episode.objects.filter(citations__version=version, origin=None)),
        "served": outcomes(served_episodes(version)),
        "trial": _last_trial(version),
    }
    return TrackRecord.model_validate(record)


def _last_trial(version: Version) -> dict[str, Any] | None:
    """Only a trial of these very words counts."""
    tried = Q(withheld=version)
    if version.decision.revision_id:
        tried |= Q(revision=version.decision.revision_id)
    trial = LiveTrial.objects.filter(tried, verdict__isnull=False).order_by("-seq").first()
    if trial is None:
        return None
    result = Figures.of(trial).result
    return {
        "verdict": trial.verdict,
        "withheld": trial.withheld_id is not None,
        "units": result.change.units + result.control.units,
        "interval": list(result.interval),
    }


def _copy(source: Source, extent: Extent) -> dict[str, Any]:
    episode = source.episode
    # The subject goes along, so that erasing that subject there finds the copy.
    body: dict[str, Any] = {"family": episode.family.name, "subject": episode.subject}
    body |= {"outcome": episode.latest_outcome, "occurred_at": episode.occurred_at}
    if extent == "episode":
        body |= {name: getattr(episode, name) for name in ("task", "messages", "expected")}
        body |= {"feedback": episode.latest("feedback"), "evidence": episode.latest_evidence}
    elif source.quote:
        body |= {"task": "A quote from an episode", "messages": [{"role": "quote", "content": source.quote}]}
    else:
        raise Invalid(f"The source {episode.pk} has no quote.", field="copies")
    return {"episode": body, "stance": source.stance, "quote": source.quote}
