"""Keeps each shelf's index in the process, and never lets a stale one answer."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import QuerySet

from memoryreview.core.memories.queries import in_force
from memoryreview.models import Family, Version
from memoryreview.models.prepared import prepared
from memoryreview.recall.entries import COLUMNS, load_entries
from memoryreview.recall.index import Index

# In short memories; a long one counts as several. So does an empty shelf, to bound a stream of new subjects.
CAPACITY = 200_000
_SHELF_OVERHEAD = 4
_BYTES_PER_WEIGHT = 2000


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
    def __init__(self) -> None:
        self._shelves: OrderedDict[tuple[str, str | None], CachedIndex] = OrderedDict()
        self._weight = 0
        self._lock = threading.Lock()

    def get(self, key: tuple[str, str | None]) -> CachedIndex:
        with self._lock:
            if key not in self._shelves:
                self._shelves[key] = CachedIndex()
            self._shelves.move_to_end(key)
            return self._shelves[key]

    def holds(self, key: tuple[str, str | None]) -> bool:
        return key in self._shelves

    def weigh(self, key: tuple[str, str | None], shelf: CachedIndex) -> None:
        """Count the shelf's size, and drop the least recently used until everything fits."""
        with self._lock:
            if self._shelves.get(key) is shelf:
                weight = (
                    shelf.index.weight + shelf.index.meanings.bytes // _BYTES_PER_WEIGHT + _SHELF_OVERHEAD
                )
                self._weight, shelf.weight = self._weight + weight - shelf.weight, weight
            while self._weight > CAPACITY and len(self._shelves) > 1:
                self._weight -= self._shelves.popitem(last=False)[1].weight

    def drop(self, family_ids: Set[str]) -> None:
        with self._lock:
            for key in [key for key in self._shelves if key[0] in family_ids]:
                self._weight -= self._shelves.pop(key).weight


_cache = _Cache()


def drop_families(family_ids: Set[str]) -> None:
    """Free this process's copies now. Every other process rebuilds its own before it next answers."""
    _cache.drop(family_ids)


@contextmanager
def current_index(family: Family | FamilyVersion, subject: str | None) -> Iterator[CachedIndex]:
    """The shelf as of `family.changed_seq` or later, held still while it is in use."""
    key = (family.pk, subject)
    shelf = _cache.get(key)
    with shelf.lock:
        shelf.catch_up(family, subject)
        _cache.weigh(key, shelf)
        yield shelf


def refresh(family_id: str, subject: str | None) -> None:
    """After a decision has committed, so that this process's next recall need not wait for it."""
    if _cache.holds((family_id, subject)):
        for marks in Family.objects.filter(pk=family_id).values_list(*FamilyVersion._fields):
            with current_index(FamilyVersion._make(marks), subject):
                pass


def past_index(family: Family | FamilyVersion, subject: str | None, seq: int) -> CachedIndex:
    versions = in_force(Version.objects.filter(memory__family=family.pk, memory__subject=subject), seq)
    rows = versions.filter(erased_seq=None).values_list(*COLUMNS).iterator()
    entries = list(load_entries(rows, family.name, subject))
    return CachedIndex(Index(entries), max((entry.seq for entry in entries), default=0))
