"""Works out what a revert or an undo would change."""

from dataclasses import replace
from typing import Any

from memoryreview.core.memories.changes import Change, restoration
from memoryreview.core.memories.queries import history
from memoryreview.lib.errors import Conflict, Invalid, actor_label
from memoryreview.models import Decision, Memory, Version
from memoryreview.vocabulary import Action, Stance, Status


def revert_changes(memory: Memory, to_version: int | None = None) -> list[Change]:
    """Return the changes that restore `to_version` or, by default, the last good version.

    With no such version the memory is retired, and any memories that were merged into it are restored.
    """
    versions = list(history(memory))
    if to_version is not None:
        return [restoration(memory, _chosen(versions, to_version))]
    if earlier := _last_good(versions):
        return [restoration(memory, earlier)]
    if memory.current.status == Status.RETIRED:
        raise Conflict("This memory is retired, and its earlier versions were reverted. Name one to restore.")
    return [restoration(memory, None), *_merged_away(versions[-1])]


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


def _chosen(versions: list[Version], number: int) -> Version:
    for version in versions[1:]:
        if version.number == number:
            return version
    raise Invalid(f"This memory has no earlier version {number}.", field="to_version")


def _last_good(versions: list[Version]) -> Version | None:
    """Return the newest earlier version that serves something else and was not itself reverted."""
    reverted = reverted_numbers(versions)
    now = what_it_serves(versions[0])
    candidates = (
        version for version in versions[1:] if version.number not in reverted and not version.erased
    )
    return next((version for version in candidates if what_it_serves(version) != now), None)


def reverted_numbers(versions: list[Version]) -> set[int]:
    """Return the version numbers that were reverted or undone. An undone revert does not count."""
    # For each version number, the versions that stood reverted once that version was written.
    after: dict[int, set[int]] = {0: set()}
    for version in reversed(versions):
        number, restores = version.number, version.restores
        if restores is None:
            after[number] = after[number - 1]
        else:
            # An undo goes back to the restored version's own state. A revert adds to the previous state.
            undone = version.standing != number
            after[number] = after[restores if undone else number - 1] | set(range(restores + 1, number))
    return after[versions[0].number]


def what_it_serves(version: Version) -> Any:
    """Return a value that is equal for two versions exactly when agents get the same from both."""
    if version.status == Status.RETIRED:
        return None
    if version.status == Status.EPISODES:
        served = (source for source in version.content.sources if source.stance == Stance.SUPPORTS)
        return {replace(source, quote=None) for source in served}, version.expires_at
    return version.status, replace(version.content, sources=(), review_by=None)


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
