"""The only code that writes versions. Only `review` may import it."""

from collections.abc import Sequence

from memoryreview.core.audit.log import LogEntry
from memoryreview.core.memories.changes import Change, require_evidence
from memoryreview.models import Decision, Episode, Family, Memory, Source, Version
from memoryreview.models.content import PROSE
from memoryreview.models.fields import new_id
from memoryreview.models.queries import searchable


def write_versions(
    entry: LogEntry, decision: Decision, changes: Sequence[Change], *, subject: str | None
) -> list[Version]:
    """Apply the changes. A new memory is made in the entry's family, for `subject`."""
    versions = [_write(entry, decision, change, subject) for change in changes]
    entry.data["versions"] = [[version.memory_id, version.number, version.status] for version in versions]
    families = Family.objects.filter(pk__in={version.memory.family_id for version in versions})
    families.update(changed_seq=entry.seq, reviewed_seq=entry.seq)
    return versions


def _write(entry: LogEntry, decision: Decision, change: Change, subject: str | None) -> Version:
    require_evidence(change)
    memory = change.memory or entry.stamp(Memory(id=new_id("mem"), family=entry.family, subject=subject))
    number = memory.current.number + 1 if change.memory else 1
    version = Version(
        id=new_id("ver"),
        memory_id=memory.pk,
        number=number,
        standing=change.standing or number,
        status=change.status,
        verdict=change.verdict,
        origin=_origin(change),
        restores=change.restores,
        decision=decision,
        **change.content.wording(),
    )
    entry.save(version)
    entry.save_all(Source.citing(change.content.sources, version=version))
    memory.current, memory.changed_seq = version, entry.seq
    memory.search_text = searchable(*(getattr(version, name) for name in PROSE))
    memory.save(force_insert=change.memory is None)
    version.memory = memory
    return version


def _origin(change: Change) -> str | None:
    """Return the newest source's origin if every source is a placeholder episode, and otherwise None."""
    cited = Episode.objects.filter(pk__in=[source.episode_id for source in change.content.sources])
    origins = list(cited.order_by("-seq").values_list("origin", flat=True))
    return origins[0] if all(origins) else None
