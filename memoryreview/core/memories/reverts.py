"""Works out what a revert or an undo would change."""

from bisect import bisect_right
from dataclasses import replace
from typing import Any

from memoryreview.core.memories.changes import Change, restoration
from memoryreview.core.memories.queries import walk_back
from memoryreview.lib.errors import Conflict, Invalid, actor_label
from memoryreview.models import Decision, Memory, Version
from memoryreview.models.content import WORDING
from memoryreview.vocabulary import Action, Stance, Status


def revert_changes(memory: Memory, to_version: int | None = None) -> list[Change]:
    """Return the changes that restore `to_version` or, by default, the last good version.

    With no such version the memory is retired, and any memories that were merged into it are restored.
    """
    if to_version is not None:
        return [restoration(memory, _chosen(memory, to_version))]
    if earlier := _last_good(memory):
        return [restoration(memory, earlier)]
    if memory.current.status == Status.RETIRED:
        raise Conflict("This memory is retired, and its earlier versions were reverted. Name one to restore.")
    return [restoration(memory, None), *_merged_away(memory.versions.get(number=1))]


def undo_changes(decision: Decision) -> list[Change]:
    """Return the changes that reverse a decision. Raises if a memory has changed again since."""
    if decision.action == Action.ERASE:
        raise Conflict("An erasure cannot be undone.")
    changes = []
    for version in decision.versions.select_related("memory__current").order_by("memory__seq"):
        if version.superseded:
            now = version.memory.current
            raise Conflict(
                f"The memory has moved on since this decision: {actor_label(now.actor)} made version "
                f"{now.number}. Revert the memory instead."
            )
        earlier = _before(version)
        standing = earlier.standing if earlier else None
        changes.append(replace(restoration(version.memory, earlier), standing=standing))
    return changes


def _chosen(memory: Memory, number: int) -> Version:
    if not 0 < number < memory.current.number:
        raise Invalid(f"This memory has no earlier version {number}.", field="to_version")
    return memory.versions.get(number=number)


def _last_good(memory: Memory) -> Version | None:
    """Return the newest earlier version that serves something else and was not itself reverted."""
    reverted, now = reverted_numbers(memory), what_it_serves(memory.current)
    rows = walk_back(memory.versions.filter(erased_seq=None), memory.current.number, "id", "status", *WORDING)
    for row in rows:
        if row.number not in reverted and what_it_serves(Version(**row._asdict())) != now:
            return memory.versions.get(number=row.number)
    return None


def reverted_numbers(memory: Memory) -> set[int]:
    """Return the version numbers that were reverted or undone. An undone revert does not count."""
    # The versions that restore another, and those that stood reverted once each was written.
    numbers, after = [0], [set[int]()]
    restoring = memory.versions.filter(restores__isnull=False).order_by("number")
    for number, restores, standing in restoring.values_list("number", "restores", "standing"):
        restored = restores or 0
        # An undo goes back to the restored version's own state. A revert adds to the previous state.
        start = after[bisect_right(numbers, restored) - 1] if standing != number else after[-1]
        numbers.append(number)
        after.append(start | set(range(restored + 1, number)))
    return after[-1]


def what_it_serves(version: Version) -> Any:
    """Return a value that is equal for two versions exactly when agents get the same from both."""
    if version.status == Status.RETIRED:
        return None
    if version.status == Status.EPISODES:
        served = (source for source in version.content.sources if source.stance == Stance.SUPPORTS)
        return {replace(source, quote=None) for source in served}, version.expires_at
    return version.status, replace(version.content_with([]), review_by=None)


def _merged_away(first: Version) -> list[Change]:
    """Return changes that restore the memories merged into this one, if they are unchanged since."""
    retired = first.decision.versions.filter(status=Status.RETIRED).select_related("memory__current")
    return [
        restoration(version.memory, _before(version))
        for version in retired
        if not (version.superseded or version.erased)
    ]


def _before(version: Version) -> Version | None:
    return version.memory.versions.filter(number=version.number - 1).first()
