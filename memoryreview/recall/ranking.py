"""Ranks an index's entries lazily, in small batches, because only the first few are ever served."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from memoryreview.recall.embeddings import Scores, blend
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.hybrid import QueryEmbedding
from memoryreview.recall.index import SCORE_BITS, SCORE_SHIFT, Index, bm25

Slots = NDArray[np.intp]

_FIRST_BATCH = 32
_GROUPS = 512
_MAX_POINTS = (1 << SCORE_BITS) - 1


@dataclass(slots=True)
class Ranking:
    index: Index
    scores: Scores
    unexpired: NDArray[np.bool_]

    def count_except(self, hidden: Mapping[str, str]) -> int:
        """Count the entries that may be served. `hidden` is {version id: memory id}."""
        count = int(np.count_nonzero(self.unexpired))
        if not hidden:
            return count
        slots = [slot for slot in self.index.slots_of(hidden.values()) if self.unexpired[slot]]
        entries = filter(None, (self.index.slots[slot] for slot in slots))
        return count - sum(each.version_id in hidden for each in entries)

    def keep(self, memory_ids: Iterable[str]) -> None:
        """Exclude every memory except these."""
        kept = np.zeros_like(self.unexpired)
        kept[self.index.slots_of(memory_ids)] = True
        self.unexpired &= kept

    def best_first(self, room: Callable[[], int]) -> Iterator[tuple[int, IndexEntry]]:
        """Yield entries with their sort keys, skipping those larger than the `room()` that is left."""
        index, waiting, count = self.index, self.unexpired, _FIRST_BATCH
        while True:
            left = room()
            eligible = waiting if left >= index.most_tokens else waiting & (index.tokens <= left)
            if not len(slots := self._shortlist(eligible, count)):
                return
            slots, keys = self._sorted(slots, count)
            for slot, key, tokens in zip(
                slots.tolist(), keys, index.tokens.take(slots).tolist(), strict=True
            ):
                if tokens <= room() and (entry := index.slots[slot]):
                    yield key, entry
            waiting, count = waiting.copy(), min(4 * count, _GROUPS)
            waiting[slots] = False

    def _shortlist(self, eligible: NDArray[np.bool_], count: int) -> Slots:
        """Return slots that outrank all other eligible slots, to avoid sorting a large index.

        They are the best active matches if there are at least `count`, and otherwise all eligible slots.
        """
        if len(eligible) >= 2 * _GROUPS:
            scores = self.scores * (eligible & self.index.active)
            # Split the slots into groups. At least `count` slots reach the `count`-th highest group maximum.
            maxima = np.maximum.reduce(scores[: len(scores) // _GROUPS * _GROUPS].reshape(-1, _GROUPS))
            maxima.partition(-count)
            # The margin includes every score that rounds to the same points.
            floor: float = min(maxima.item(-count), _MAX_POINTS / 1000) - 0.002
            if floor > 0:
                return (scores >= floor).nonzero()[0]
        return eligible.nonzero()[0]

    def _sorted(self, slots: Slots, count: int) -> tuple[Slots, list[int]]:
        """Return the best `count` slots with their keys. Equal keys stay in slot order."""
        # Whole thousandths, so that rounding noise cannot order two processes differently.
        points = np.minimum(np.ceil(self.scores.take(slots) * 1000), _MAX_POINTS).astype(np.int64)
        keys = self.index.key.take(slots) + (points << SCORE_SHIFT)
        keys += self.index.match_bonus.take(slots) * points.astype(np.bool_)
        if len(slots) > _GROUPS:
            best = keys >= np.partition(keys, -count)[-count]
            slots, keys = slots[best], keys[best]
        order = (-keys).argsort(kind="stable")[:count]
        return slots.take(order), keys.take(order).tolist()


def rank(
    indexes: Sequence[Index],
    query: str,
    at: datetime,
    embedding: QueryEmbedding | None = None,
    on_trial: Sequence[Index] = (),
) -> list[Ranking]:
    """Score the indexes' entries with BM25, blended with embedding similarity if that is available.

    Entries on trial are scored on the same scale, and leave the others' scores as they would be without them.
    """
    scores = bm25([index.postings for index in indexes], query, [index.postings for index in on_trial])
    every = [*indexes, *on_trial]
    if embedding and (cosines := embedding.similarity(every)):
        alive = [each * index.alive for each, index in zip(scores, every, strict=True)]
        scores = blend(alive, cosines, scaled_by=len(indexes))
    return [Ranking(index, each, index.unexpired(at)) for index, each in zip(every, scores, strict=True)]
