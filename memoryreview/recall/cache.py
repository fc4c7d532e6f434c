"""Keeps each shelf's index in the process, and never lets a stale one answer."""

import threading
from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cachetools import LRUCache
from django.db.models import QuerySet

from memoryreview.core.memories.queries import in_force
from memoryreview.models import Family, Version
from memoryreview.models.prepared import prepared
from memoryreview.recall.entries import COLUMNS, load_entries
from memoryreview.recall.index import Index

# In short memories; a long one counts as several. So does an empty shelf, to bound a stream of new subjects.
CAPACITY = 200_000
_INDEX_OVERHEAD = 4
_BYTES_PER_WEIGHT = 2000

# A family's id and a subject.
_Key = tuple[str, str | None]


class FamilyVersion(NamedTuple):
    """As much of a family as a shelf needs."""

    pk: str
    name: str
    changed_seq: int
    purged_seq: int


@dataclass
class CachedIndex:
    index: Index = field(default_factory=Index)
    # The last change to these memories.
    seq: int = 0
    # The family's last change when this shelf was brought up to date.
    checked_seq: int = 0
    # The family's last erasure when this shelf was built.
    purged_seq: int = 0
    weight: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def catch_up(self, family: Family | FamilyVersion, subject: str | None) -> None:
        if family.purged_seq > self.purged_seq:
            # An erasure changes rows in place, which catching up would not notice.
            self.index, self.seq, self.checked_seq, self.purged_seq = Index(), 0, 0, family.purged_seq
        if family.changed_seq <= self.checked_seq:
            return
        changed = _changed_since(family.pk, subject, self.seq)
        # Loaded whole before any is applied: a failed load must not leave half a merge in the index.
        seq = self.seq
        for entry in list(load_entries(changed, family.name, subject)):
            self.index.put(entry)
            seq = max(seq, entry.seq)
        self.index, self.seq, self.checked_seq = self.index.compacted(), seq, family.changed_seq


@prepared
def _changed_since(family: str, subject: str | None, seq: int) -> QuerySet[Version, Any]:
    versions = Version.objects.filter(
        current_of__family=family, current_of__subject=subject, current_of__changed_seq__gt=seq
    )
    return versions.values_list(*COLUMNS)


class _Cache:
    """A thread-safe LRU cache of indexes, bounded by their total weight."""

    def __init__(self) -> None:
        # An index that is heavier than the whole capacity is still cached, by itself.
        self.indexes: LRUCache[_Key, CachedIndex] = LRUCache(
            CAPACITY, getsizeof=lambda cached: min(cached.weight, CAPACITY)
        )
        self._lock = threading.Lock()

    def get_or_create(self, key: _Key) -> CachedIndex:
        with self._lock:
            try:
                return self.indexes[key]
            except KeyError:
                cached = self.indexes[key] = CachedIndex()
                return cached

    def update_weight(self, key: _Key, cached: CachedIndex) -> None:
        """Record a change in an index's size, which may evict the least recently used."""
        weight = cached.index.weight + cached.index.meanings.bytes // _BYTES_PER_WEIGHT + _INDEX_OVERHEAD
        if weight == cached.weight:
            return
        with self._lock:
            if self.indexes.get(key) is cached:
                # cachetools measures a value only when it is stored.
                del self.indexes[key]
                cached.weight = weight
                self.indexes[key] = cached

    def drop(self, family_ids: Set[str]) -> None:
        with self._lock:
            for key in [key for key in self.indexes if key[0] in family_ids]:
                del self.indexes[key]


_cache = _Cache()


def drop_families(family_ids: Set[str]) -> None:
    """Free this process's indexes of these families. Other processes rebuild theirs at their next recall."""
    _cache.drop(family_ids)


@contextmanager
def current_index(family: Family | FamilyVersion, subject: str | None) -> Iterator[CachedIndex]:
    """Yield the index, up to date with `family.changed_seq` and locked while it is in use."""
    key = (family.pk, subject)
    cached = _cache.get_or_create(key)
    with cached.lock:
        cached.catch_up(family, subject)
        _cache.update_weight(key, cached)
        yield cached


def refresh(family_id: str, subject: str | None) -> None:
    """After a decision has committed, so that this process's next recall need not wait for it."""
    if (family_id, subject) in _cache.indexes:
        for marks in Family.objects.filter(pk=family_id).values_list(*FamilyVersion._fields):
            with current_index(FamilyVersion._make(marks), subject):
                pass


def past_index(family: Family | FamilyVersion, subject: str | None, seq: int) -> CachedIndex:
    versions = in_force(Version.objects.filter(memory__family=family.pk, memory__subject=subject), seq)
    rows = versions.filter(erased_seq=None).values_list(*COLUMNS).iterator()
    entries = list(load_entries(rows, family.name, subject))
    return CachedIndex(Index(entries), max((entry.seq for entry in entries), default=0))
