from collections.abc import Sequence

from memoryreview.core.access import Actor
from memoryreview.lib.errors import Invalid
from memoryreview.models import Memory, Version
from memoryreview.schemas.proposals import TargetIn
from memoryreview.vocabulary import Status


def resolve_targets(
    targets: Sequence[TargetIn], *, family: str, subject: str | None, actor: Actor
) -> list[Version]:
    """The versions named. They may be old: that makes the proposal stale, not wrong."""
    found: list[Version] = []
    for position, target in enumerate(targets):
        field = f"targets.{position}"
        memory = Memory.objects.filter(project=actor.project, pk=target.memory, family__name=family).first()
        if memory and position == 0 and subject is None and actor.is_person:
            # An agent must name the subject, as it must to read the memory.
            subject = memory.subject
        # Before any word about its versions, so that another subject's memory looks like a missing one.
        if memory is None or memory.erased_seq is not None or memory.subject != subject:
            raise _no_such_memory(target, family, field=field)
        found.append(_version(memory, target.version, field=field))
    return found


def _version(memory: Memory, number: int, *, field: str) -> Version:
    version = memory.versions.filter(number=number, erased_seq=None).first()
    if version is None:
        raise Invalid(f"This memory has no version {number}.", field=f"{field}.version")
    if version.status == Status.RETIRED:
        raise Invalid("This memory is retired. Propose a new one instead.", field=f"{field}.version")
    return version


def _no_such_memory(target: TargetIn, family: str, *, field: str) -> Invalid:
    return Invalid(
        f"There is no memory {target.memory!r} in the family {family!r} with this proposal's subject. "
        "A memory's family and subject never change.",
        field=f"{field}.memory",
    )
