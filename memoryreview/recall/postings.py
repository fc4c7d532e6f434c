"""Which slots hold each term, and what BM25 makes of that."""

import math
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from memoryreview.lib.text.terms import terms

Scores = NDArray[np.float32]

_K1, _B = 1.2, 0.75
_LONGEST_QUERY = 20_000
# From this many memories on, the mean length is rounded, so that one approval does not outdate every column.
_LARGE = 1000
# A term that one slot in so many holds gets a column: adding that is quicker than scattering its postings.
_COMMON = 12


@dataclass
class _Column:
    impacts: Scores
    mean_length: float
    # How many numbers of the postings it covers.
    covered: int = 0


class Postings:
    """A removed slot's postings stay, and are only counted out."""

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

    def holders(self, term: str) -> int:
        return len(self._pairs.get(term, ())) // 2 - self._removed.get(term, 0)

    def scores(self, weights: Mapping[str, float], mean_length: float) -> Scores:
        scores = np.zeros(len(self.length), np.float32)
        pairs, rare_weights, sizes = array("i"), [], []
        for term, weight in weights.items():
            if self.size >= _LARGE and self.holders(term) * _COMMON >= self.size:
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
        twin = Postings()
        twin.size, twin.total_length, twin.length = self.size, self.total_length, self.length.copy()
        twin._pairs = {term: pairs[:] for term, pairs in self._pairs.items()}
        twin._removed = self._removed.copy()
        return twin


def bm25(shelves: Sequence[Postings], query: str) -> list[Scores]:
    """Scores for each shelf's slots, as if the shelves were one. A removed slot's score means nothing."""
    size = sum(shelf.size for shelf in shelves)
    mean_length = max(sum(shelf.total_length for shelf in shelves), 1) / max(size, 1)
    if size >= _LARGE:
        mean_length = float(f"{mean_length:.2g}")
    holders = dict.fromkeys(terms(query[:_LONGEST_QUERY]), 0)
    for shelf in shelves:
        for term in holders:
            holders[term] += shelf.holders(term)
    weights = {
        term: math.log((size + 1) / (held + 0.5)) * (_K1 + 1) for term, held in holders.items() if held
    }
    return [shelf.scores(weights, mean_length) for shelf in shelves]
