"""Keeps indexes in the process, and brings each up to date before it is used.

There is one index for a family's shared memories, and one for each subject in that family. Whatever else
recall keeps about a family goes in the same cache, so that one limit covers it all.
"""

import threading
from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar, cast

from cachetools import LRUCache
from django.db.models import QuerySet

from memoryreview.core.memories.queries import in_force
from memoryreview.lib import limits
from memoryreview.models import Family, Version
from memoryreview.models.prepared import prepared
from memoryreview.recall import sizes, trials
from memoryreview.recall.entries import COLUMNS, load_entries
from memoryreview.recall.index import Index

# In bytes. With the program and the language detector, a web process then stays within 500 MB.
CAPACITY = 280 * limits.MB
_ENTRIES_AT_A_TIME = 100

# A family's id, and a subject or the class of what is kept about the family.
_Key = tuple[str, str | type | None]
T = TypeVar("T")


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
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + (self.running.texts.nbytes if self.running.trials else 0)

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
        entries = load_entries(_changed_since(family.pk, subject, self.seq), family.name, subject)
        # A failed load must not leave half of a merge behind. So changes are all loaded before any is
        # applied, and a first load fills an index of its own.
        index, changed = (self.index, list(entries)) if self.seq else (Index(), entries)
        seq = self.seq
        for count, entry in enumerate(changed, 1):
            index.put(entry)
            seq = max(seq, entry.seq)
            if count % _ENTRIES_AT_A_TIME == 0:
                # Others are evicted as it grows, and not once both have had to fit.
                _cache.resize((family.pk, subject), self, index.nbytes)
        self.index, self.seq, self.checked_seq = index.compacted(), seq, family.changed_seq


@prepared
def _changed_since(family: str, subject: str | None, seq: int) -> QuerySet[Version, Any]:
    versions = Version.objects.filter(
        current_of__family=family, current_of__subject=subject, current_of__changed_seq__gt=seq
    )
    return versions.values_list(*COLUMNS)


class _Cache:
    """A thread-safe LRU cache, bounded by the total size of its values."""

    def __init__(self) -> None:
        # One value that is larger than the capacity is still kept, with room for some subjects' beside it.
        self.held: LRUCache[_Key, tuple[Any, int]] = LRUCache(
            CAPACITY, getsizeof=lambda pair: min(pair[1], CAPACITY * 9 // 10)
        )
        self._lock = threading.Lock()

    def get(self, key: _Key) -> Any:
        with self._lock:
            return self.held.get(key, (None, 0))[0]

    def put(self, key: _Key, value: object, size: int) -> None:
        with self._lock:
            self._replace(key, value, size)

    def index(self, key: _Key) -> tuple[CachedIndex, int]:
        """Return the index, which is made if need be, and the size that is recorded for it."""
        with self._lock:
            try:
                return self.held[key]
            except KeyError:
                new = self.held[key] = CachedIndex(), sizes.INDEX
                return new

    def resize(self, key: _Key, cached: CachedIndex, size: int) -> None:
        """Record an index's size, which may evict the least recently used."""
        with self._lock:
            if self.held.get(key, (None, 0))[0] is cached:
                self._replace(key, cached, size)

    def drop(self, family_ids: Set[str]) -> None:
        with self._lock:
            for key in [key for key in self.held if key[0] in family_ids]:
                del self.held[key]

    def _replace(self, key: _Key, value: object, size: int) -> None:
        # Removed first, so that its old size does not cause an eviction.
        self.held.pop(key, None)
        self.held[key] = value, size


_cache = _Cache()


def kept(family_id: str, kind: type[T]) -> T | None:
    """Return the object of that class that `keep` was given for the family, unless it has been evicted."""
    return cast(T | None, _cache.get((family_id, kind)))


def keep(family_id: str, value: object, size: int) -> None:
    _cache.put((family_id, type(value)), value, size)


def drop_families(family_ids: Set[str]) -> None:
    """Free what this process keeps about these families. Other processes rebuild theirs on next use."""
    _cache.drop(family_ids)


class OpenIndexes:
    """A context manager for indexes that are locked while they are in use."""

    def __init__(self) -> None:
        self._locked: list[tuple[_Key, CachedIndex, int]] = []

    def current(self, family: Family | FamilyVersion, subject: str | None) -> CachedIndex:
        """Lock the index, and bring it up to date with `family.changed_seq`."""
        key = (family.pk, subject)
        cached, recorded = _cache.index(key)
        cached.lock.acquire()
        self._locked.append((key, cached, recorded))
        cached.catch_up(family, subject)
        return cached

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for key, cached, recorded in self._locked:
            try:
                # Afterwards, because a search adds to the index: vectors, and the columns of common terms.
                if (size := cached.nbytes) != recorded:
                    _cache.resize(key, cached, size)
            finally:
                cached.lock.release()


@contextmanager
def current_index(family: Family | FamilyVersion, subject: str | None) -> Iterator[CachedIndex]:
    with OpenIndexes() as indexes:
        yield indexes.current(family, subject)


def refresh(family_id: str, subject: str | None) -> None:
    """Update the index if it is cached, so that this process's next recall need not do it."""
    if (family_id, subject) in _cache.held:
        for row in _family_version(family_id):
            with OpenIndexes() as indexes:
                indexes.current(FamilyVersion._make(row), subject)


@prepared
def _family_version(family_id: str) -> QuerySet[Family, Any]:
    return Family.objects.filter(pk=family_id).values_list(*FamilyVersion._fields)


def past_index(family: Family | FamilyVersion, subject: str | None, seq: int) -> CachedIndex:
    """Build an index of the memories as they were at the audit event `seq`. It is not cached."""
    versions = in_force(Version.objects.filter(memory__family=family.pk, memory__subject=subject), seq)
    rows = versions.filter(erased_seq=None).values_list(*COLUMNS).iterator()
    entries = list(load_entries(rows, family.name, subject))
    running = trials.load(family.pk, family.name, subject, seq) if family.trials_seq else trials.NO_TRIALS
    return CachedIndex(Index(entries), max((entry.seq for entry in entries), default=0), running=running)
