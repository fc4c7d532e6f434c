"""An incremental BM25 index of one family's shared memories, or of one subject's memories in it.

Each entry has a slot: its position in the index's NumPy arrays.
"""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from memoryreview.lib.text.terms import terms
from memoryreview.recall.embeddings import Embeddings, Scores
from memoryreview.recall.entries import IndexEntry
from memoryreview.vocabulary import Status

_K1, _B = 1.2, 0.75
_LONGEST_QUERY = 20_000
# From this many memories on, the mean length is rounded, so that one approval does not invalidate every
# cached `_Column`.
_LARGE_INDEX = 1000
# A term in at least one of this many slots gets a `_Column`, as adding a dense array is faster than
# scattering postings.
_COMMON_TERM_RATIO = 12


@dataclass
class _Column:
    """A common term's BM25 impact for every slot, cached as a dense array."""

    impacts: Scores
    mean_length: float
    # How much of the term's postings array is already included.
    covered: int = 0


class Postings:
    """The inverted index.

    A removed slot's postings stay in place, and are only subtracted from the counts.
    """

    def __init__(self) -> None:
        self.size = self.total_length = 0
        self.length: Scores = np.zeros(0, np.float32)
        # Slot and term frequency, alternating.
        self._pairs: dict[str, array[int]] = {}
        self._removed: Counter[str] = Counter()
        self._columns: dict[str, _Column] = {}

    def add(self, slot: int, text: str) -> None:
        found = terms(text)
        for term, count in Counter(found).items():
            if (pairs := self._pairs.get(term)) is None:
                pairs = self._pairs[term] = array("i")
            pairs.append(slot)
            pairs.append(count)
        self.length[slot] = len(found)
        self.size, self.total_length = self.size + 1, self.total_length + len(found)

    def remove(self, text: str) -> None:
        found = terms(text)
        self._removed.update(set(found))
        self.size, self.total_length = self.size - 1, self.total_length - len(found)

    def grow(self, slots: int) -> None:
        self.length, self._columns = np.concatenate([self.length, np.zeros(slots, np.float32)]), {}

    def document_frequency(self, term: str) -> int:
        return len(self._pairs.get(term, ())) // 2 - self._removed.get(term, 0)

    def scores(self, weights: Mapping[str, float], mean_length: float) -> Scores:
        scores = np.zeros(len(self.length), np.float32)
        pairs, rare_weights, sizes = array("i"), [], []
        for term, weight in weights.items():
            if self.size >= _LARGE_INDEX and self.document_frequency(term) * _COMMON_TERM_RATIO >= self.size:
                scores += weight * self._column(term, mean_length)
            elif own := self._pairs.get(term):
                pairs += own
                rare_weights.append(weight)
                sizes.append(len(own) // 2)
        if pairs:
            slots, impacts = self._impacts(pairs, mean_length)
            np.add.at(scores, slots, np.array(rare_weights, np.float32).repeat(sizes) * impacts)
        return scores

    def _column(self, term: str, mean_length: float) -> Scores:
        column, pairs = self._columns.get(term), self._pairs[term]
        if column is None or column.mean_length != mean_length:
            column = self._columns[term] = _Column(np.zeros_like(self.length), mean_length)
        if column.covered < len(pairs):
            slots, impacts = self._impacts(pairs[column.covered :], mean_length)
            column.impacts[slots], column.covered = impacts, len(pairs)
        return column.impacts

    def _impacts(self, pairs: "array[int]", mean_length: float) -> tuple[NDArray[np.intp], Scores]:
        numbers = np.frombuffer(pairs, np.int32)
        slots, counts = numbers[::2].astype(np.intp), numbers[1::2].astype(np.float32)
        damping = _K1 * (1 - _B) + _K1 * _B / mean_length * self.length.take(slots)
        return slots, np.divide(counts, counts + damping)

    def __copy__(self) -> "Postings":
        clone = Postings()
        clone.size, clone.total_length, clone.length = self.size, self.total_length, self.length.copy()
        clone._pairs = {term: pairs[:] for term, pairs in self._pairs.items()}
        clone._removed = self._removed.copy()
        return clone


def bm25(corpus: Sequence[Postings], query: str, extra: Sequence[Postings] = ()) -> list[Scores]:
    """Score the slots of several indexes as one corpus. A removed slot's score is meaningless.

    The `extra` ones are scored as if they had joined the corpus, whose own scores they do not change.
    """
    frequencies = dict.fromkeys(terms(query[:_LONGEST_QUERY]), 0)
    size = length = 0
    scores: list[Scores] = []
    for group in filter(None, (corpus, extra)):
        for postings in group:
            size, length = size + postings.size, length + postings.total_length
            for term in frequencies:
                frequencies[term] += postings.document_frequency(term)
        mean_length = max(length, 1) / max(size, 1)
        if size >= _LARGE_INDEX:
            mean_length = float(f"{mean_length:.2g}")
        weights = {
            term: math.log((size + 1) / (frequency + 0.5)) * (_K1 + 1)
            for term, frequency in frequencies.items()
            if frequency
        }
        scores += [postings.scores(weights, mean_length) for postings in group]
    return scores


# A sort key is one integer: tier, then score, then confidence, then age. Higher is served first.
AGE_BITS, CONFIDENCE_BITS, SCORE_BITS = 29, 10, 21
SCORE_SHIFT = AGE_BITS + CONFIDENCE_BITS
TIER_SHIFT = SCORE_SHIFT + SCORE_BITS
# For each status: its tier when the memory does not match the query, and when it does.
_TIERS: dict[str, tuple[int, int]] = {
    Status.ACTIVE: (2, 4),
    Status.TENTATIVE: (1, 3),
    Status.EPISODES: (0, 0),
}
# An example is shortened to fit the remaining budget, but never below this many tokens.
SHORTEST_EXAMPLE = 80
_TOKENS_PER_WEIGHT = 500


class Index:
    """Slots are only appended: a replaced memory leaves a dead slot until the next compaction."""

    def __init__(self, entries: Iterable[IndexEntry] = ()) -> None:
        self.slots: list[IndexEntry | None] = []
        self.postings, self.embeddings = Postings(), Embeddings()
        # Its approximate size, for the cache. Dead slots count, because their postings stay.
        self.weight = 0
        self._slot_of: dict[str, int] = {}
        self._first_expiry = math.inf
        self.expires: NDArray[np.float64] = np.zeros(0)
        self.alive: NDArray[np.bool_] = np.zeros(0, np.bool_)
        self.active: NDArray[np.bool_] = np.zeros(0, np.bool_)
        self.tokens: NDArray[np.int32] = np.zeros(0, np.int32)
        self.key: NDArray[np.int64] = np.zeros(0, np.int64)
        self.match_bonus: NDArray[np.int64] = np.zeros(0, np.int64)
        for entry in entries:
            self.put(entry)

    def __len__(self) -> int:
        return len(self._slot_of)

    def __iter__(self) -> Iterator[IndexEntry]:
        return (entry for entry in self.slots if entry)

    def put(self, entry: IndexEntry) -> None:
        """Add the entry, replacing any earlier entry of the same memory."""
        self._remove(entry.id)
        if entry.status == Status.RETIRED:
            return
        slot = self._slot_of[entry.id] = len(self.slots)
        self.slots.append(entry)
        if slot == len(self.alive):
            self._grow()
        self.postings.add(slot, entry.searched_text)
        expiry, (tier, matching_tier) = entry.content.expires_at, _TIERS[entry.status]
        self.alive[slot], self.active[slot] = True, entry.status == Status.ACTIVE
        self.expires[slot] = ends = expiry.timestamp() if expiry else math.inf
        self._first_expiry = min(self._first_expiry, ends)
        self.tokens[slot] = tokens = _least_tokens(entry)
        self.weight += 1 + (tokens + sum(example.tokens for example in entry.examples)) // _TOKENS_PER_WEIGHT
        self.key[slot] = tier << TIER_SHIFT | _tie_break(entry)
        self.match_bonus[slot] = (matching_tier - tier) << TIER_SHIFT

    def unexpired(self, at: datetime) -> NDArray[np.bool_]:
        """Return a mask of the slots whose memory may be served at that time."""
        moment = at.timestamp()
        return self.alive.copy() if moment < self._first_expiry else self.alive & (self.expires > moment)

    def slots_of(self, memory_ids: Iterable[str]) -> list[int]:
        return [self._slot_of[pk] for pk in memory_ids if pk in self._slot_of]

    def copy(self) -> "Index":
        """Return an independent copy. This is far cheaper than a rebuild, as nothing is tokenised."""
        clone = Index()
        vars(clone).update({name: copy(value) for name, value in vars(self).items()})
        return clone

    def compacted(self) -> "Index":
        """Return a rebuilt index if more than about half of the slots are dead, or else this one."""
        return Index(self) if len(self.slots) > 2 * len(self) + 64 else self

    def _remove(self, memory_id: str) -> None:
        slot = self._slot_of.pop(memory_id, None)
        if slot is not None and (entry := self.slots[slot]):
            self.slots[slot], self.alive[slot] = None, False
            self.postings.remove(entry.searched_text)

    def _grow(self) -> None:
        # Grow in small steps, because every recall scans the unused slots too.
        more = max(16, len(self.slots) // 8)
        self.postings.grow(more)
        for name in ("expires", "alive", "active", "tokens", "key", "match_bonus"):
            column = getattr(self, name)
            setattr(self, name, np.concatenate([column, np.zeros(more, column.dtype)]))


def _least_tokens(entry: IndexEntry) -> int:
    if entry.status != Status.EPISODES:
        return entry.tokens
    return min([SHORTEST_EXAMPLE, *(example.tokens for example in entry.examples)])


def _tie_break(entry: IndexEntry) -> int:
    oldest = (1 << AGE_BITS) - 1
    return round((entry.content.confidence or 0) * 1000) << AGE_BITS | oldest - min(entry.born, oldest)
