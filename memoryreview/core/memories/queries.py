"""Finds memories and their versions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from memoryreview.core.access import PEOPLE, READERS, Actor
from memoryreview.core.audit.queries import moment
from memoryreview.lib import limits
from memoryreview.lib.errors import NotFound
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Memory, Version
from memoryreview.models.queries import matching, unexpired, where
from memoryreview.schemas.filters import MemoryFilter
from memoryreview.vocabulary import EVERY_FAMILY, SERVES_TEXT

_VERSIONS_AT_A_TIME = 25


def get_memory(memory_id: str, *, actor: Actor, subject: str | None = None) -> Memory:
    """Return the memory. An agent can get only a memory that recall could serve it."""
    actor.require(READERS)
    memories = Memory.objects.filter(project=actor.project).select_related("family", "current")
    memory = memories.filter(pk=clean(memory_id)).first()
    if memory is None or not _may_see(memory, subject, actor):
        raise NotFound("There is no such memory.")
    memory.current.memory = memory
    return memory


def _may_see(memory: Memory, subject: str | None, actor: Actor) -> bool:
    if actor.is_person:
        return actor.can_access(memory.family.name)
    in_reach = actor.can_access(memory.family.name) or memory.family.name == EVERY_FAMILY
    return in_reach and memory.subject in (None, subject) and memory.current.serves_text_now


def find_memories(wanted: MemoryFilter, *, actor: Actor) -> QuerySet[Version]:
    """Return one version of each matching memory: the current one, or the one current at `as_of`."""
    actor.require(READERS)
    if actor.families is not None and not actor.is_person:
        # Recall gives an agent a subject's memories in "*" whichever its families are.
        actor = replace(actor, families=actor.families | {EVERY_FAMILY})
    if wanted.family:
        actor.require_family(wanted.family)
    versions = actor.scope(Version.objects.all(), family="memory__family__name")
    versions = versions.filter(memory__erased_seq=None)
    if wanted.as_of is None:
        versions = versions.filter(current_of__isnull=False)
    else:
        versions = in_force(versions, moment(wanted.as_of, actor=actor).seq)
    if not actor.is_person:
        versions = versions.filter(unexpired(), status__in=SERVES_TEXT, memory__subject=wanted.subject)
    versions = where(
        versions, memory__family__name=wanted.family, memory__subject=wanted.subject, status=wanted.status
    )
    return matching(versions, wanted.q, "memory__search_text").select_related("memory__family")


def in_force(versions: QuerySet[Version], seq: int) -> QuerySet[Version]:
    """Filter to each memory's newest version at or before `seq`, whatever its status or expiry."""
    newer = Version.objects.filter(memory=OuterRef("memory"), number__gt=OuterRef("number"), seq__lte=seq)
    return versions.filter(~Exists(newer), seq__lte=seq)


def history(memory: Memory) -> QuerySet[Version]:
    return memory.versions.select_related("decision").prefetch_related("sources").order_by("-number")


def walk_back(versions: QuerySet[Version], before: int, *columns: str) -> Iterator[Any]:
    """Yield `number` and these columns of one memory's versions below that number, newest first.

    They are read in growing pages, so a caller that stops early does not pay for a long history.
    """
    rows = versions.order_by("-number").values_list("number", *columns, named=True)
    size = _VERSIONS_AT_A_TIME
    while before > 1:
        yield from (page := list(rows.filter(number__lt=before)[:size]))
        before, size = page[-1].number if len(page) == size else 0, min(4 * size, limits.PAGE_ITEMS)


def get_version(memory_id: str, number: int | None, *, actor: Actor) -> Version:
    """Return a version, or the current one if `number` is None. Agents may not call this."""
    actor.require(PEOPLE)
    memory = get_memory(memory_id, actor=actor)
    version = history(memory).filter(number=number or memory.current.number).first()
    if version is None:
        raise NotFound(f"This memory has no version {number}.")
    return version
