"""Keeps indexes in the process, and brings each up to date before it is used.

There is one index for a family's shared memories, and one for each subject in that family.
"""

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
from memoryreview.recall import trials
from memoryreview.recall.entries import COLUMNS, load_entries
from memoryreview.recall.index import Index

# The unit of weight is one short memory, and a long memory counts as several. Even an empty index has some
# weight, so that a stream of new subjects cannot fill the process's memory.
CAPACITY = 200_000
_INDEX_OVERHEAD = 4
_BYTES_PER_WEIGHT = 2000

# A family's id and a subject.
_Key = tuple[str, str | None]


class FamilyVersion(NamedTuple):
    """The columns of a family that show whether its cached indexes are current."""

    pk: str
    name: str
    changed_seq: int
    purged_seq: int
    trials_seq: int


@dataclass
class CachedIndex:
    index: Index = field(default_factory=Index)
    # The last change to the memories in this index.
    seq: int = 0
    # The family's `changed_seq` when this index was last brought up to date.
    checked_seq: int = 0
    # The family's `purged_seq` (its last erasure) when this index was built.
    purged_seq: int = 0
    running: trials.RunningTrials = trials.NO_TRIALS
    # The family's `trials_seq` when `running` was loaded.
    trials_seq: int = 0
    weight: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def catch_up(self, family: Family | FamilyVersion, subject: str | None) -> None:
        """Load the versions that changed since the last call, or start over after an erasure."""
        if family.purged_seq > self.purged_seq:
            # An erasure changes rows in place, which catching up would not notice.
            self.index, self.seq, self.checked_seq, self.purged_seq = Index(), 0, 0, family.purged_seq
            self.trials_seq = 0
        if family.trials_seq > self.trials_seq:
            self.running, self.trials_seq = trials.load(family.pk, family.name, subject), family.trials_seq
        if family.changed_seq <= self.checked_seq:
            return
        changed = _changed_since(family.pk, subject, self.seq)
        # Load every entry before applying any, so that a failed load cannot leave half of a merge in the
        # index.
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
        weight = cached.index.weight + cached.index.embeddings.bytes // _BYTES_PER_WEIGHT + _INDEX_OVERHEAD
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
    """Update the index if it is cached, so that this process's next recall need not do it."""
    if (family_id, subject) in _cache.indexes:
        for row in Family.objects.filter(pk=family_id).values_list(*FamilyVersion._fields):
            with current_index(FamilyVersion._make(row), subject):
                pass


def past_index(family: Family | FamilyVersion, subject: str | None, seq: int) -> CachedIndex:
    """Build an index of the memories as they were at the audit event `seq`. It is not cached."""
    versions = in_force(Version.objects.filter(memory__family=family.pk, memory__subject=subject), seq)
    rows = versions.filter(erased_seq=None).values_list(*COLUMNS).iterator()
    entries = list(load_entries(rows, family.name, subject))
    running = trials.load(family.pk, family.name, subject, seq) if family.trials_seq else trials.NO_TRIALS
    return CachedIndex(Index(entries), max((entry.seq for entry in entries), default=0), running=running)
