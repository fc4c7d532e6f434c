"""A family's memory at two points in its history, and the changes that would take it back to one."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet

from memoryreview.core.memories.changes import Change, restoration
from memoryreview.core.memories.queries import in_force
from memoryreview.core.memories.reverts import what_it_serves
from memoryreview.models import Family, Memory, Version


@dataclass(frozen=True)
class Difference:
    memory: Memory
    # None where the memory did not exist yet.
    before: Version | None
    after: Version | None

    @property
    def change(self) -> str:
        if not _served(self.before):
            return "added"
        return "changed" if _served(self.after) else "removed"


def differences(family: Family, start: int, end: int) -> list[Difference]:
    """Return the memories that differ between two points, oldest first. `end` may precede `start`."""
    between = Version.objects.filter(
        memory=OuterRef("memory"), seq__gt=min(start, end), seq__lte=max(start, end)
    )
    touched = Version.objects.filter(Exists(between), memory__family=family, memory__erased_seq=None)
    before, after = _state(touched, start), _state(touched, end)
    memories = sorted(
        (version.memory for version in (before | after).values()), key=lambda each: (each.seq, each.pk)
    )
    found = [Difference(memory, before.get(memory.pk), after.get(memory.pk)) for memory in memories]
    return [each for each in found if _served(each.before) != _served(each.after)]


def rollback_changes(family: Family, seq: int) -> tuple[list[Change], list[Difference]]:
    """Return the changes that go back to `seq`, and the differences that erasure makes permanent."""
    found = differences(family, family.changed_seq, seq)
    erased = [each for each in found if _served(each.after) and each.after and each.after.erased]
    changes = [restoration(each.memory, _restorable(each.after)) for each in found if each not in erased]
    return changes, erased


def _restorable(version: Version | None) -> Version | None:
    return None if version is None or version.erased else version


def _state(versions: QuerySet[Version], seq: int) -> dict[str, Version]:
    current = (
        in_force(versions, seq).select_related("memory__current", "decision").prefetch_related("sources")
    )
    return {version.memory_id: version for version in current}


def _served(version: Version | None) -> object:
    return None if version is None else what_it_serves(version)
