"""An incremental BM25 index over one shelf: a family's memories for one subject, or for none."""

import math
from collections.abc import Iterable, Iterator
from copy import copy
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from memoryreview.recall.entries import Entry
from memoryreview.recall.meanings import Meanings
from memoryreview.recall.postings import Postings
from memoryreview.vocabulary import Status

# A sort key is one integer: tier, then score, then confidence, then age. Higher is served first.
AGE_BITS, CONFIDENCE_BITS, SCORE_BITS = 29, 10, 21
SCORE_SHIFT = AGE_BITS + CONFIDENCE_BITS
TIER_SHIFT = SCORE_SHIFT + SCORE_BITS
# The tiers of a memory that does not match the query, and of one that does.
_TIERS: dict[str, tuple[int, int]] = {
    Status.ACTIVE: (2, 4),
    Status.TENTATIVE: (1, 3),
    Status.EPISODES: (0, 0),
}
# Examples shrink to what is left of the budget, down to this.
SHORTEST_EXAMPLE = 80
_TOKENS_PER_WEIGHT = 500


class Index:
    """Slots are only appended: a replaced memory leaves a dead slot until the next compaction."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.slots: list[Entry | None] = []
        self.postings, self.meanings = Postings(), Meanings()
        # Roughly how much it holds, dead slots included, as their postings stay.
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

    def __iter__(self) -> Iterator[Entry]:
        return (entry for entry in self.slots if entry)

    def put(self, entry: Entry) -> None:
        """Add the entry in place of its memory's earlier one."""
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
        """Which slots hold a memory that may be served then."""
        moment = at.timestamp()
        return self.alive.copy() if moment < self._first_expiry else self.alive & (self.expires > moment)

    def slots_of(self, memory_ids: Iterable[str]) -> list[int]:
        return [self._slot_of[pk] for pk in memory_ids if pk in self._slot_of]

    def copy(self) -> "Index":
        """Far cheaper than building another, as nothing is tokenised."""
        twin = Index()
        vars(twin).update({name: copy(value) for name, value in vars(self).items()})
        return twin

    def compacted(self) -> "Index":
        return Index(self) if len(self.slots) > 2 * len(self) + 64 else self

    def _remove(self, memory_id: str) -> None:
        slot = self._slot_of.pop(memory_id, None)
        if slot is not None and (entry := self.slots[slot]):
            self.slots[slot], self.alive[slot] = None, False
            self.postings.remove(entry.searched_text)

    def _grow(self) -> None:
        # Sparingly, as every recall walks the unused slots too.
        more = max(16, len(self.slots) // 8)
        self.postings.grow(more)
        for name in ("expires", "alive", "active", "tokens", "key", "match_bonus"):
            column = getattr(self, name)
            setattr(self, name, np.concatenate([column, np.zeros(more, column.dtype)]))


def _least_tokens(entry: Entry) -> int:
    if entry.status != Status.EPISODES:
        return entry.tokens
    return min([SHORTEST_EXAMPLE, *(example.tokens for example in entry.examples)])


def _tie_break(entry: Entry) -> int:
    oldest = (1 << AGE_BITS) - 1
    return round((entry.content.confidence or 0) * 1000) << AGE_BITS | oldest - min(entry.born, oldest)
