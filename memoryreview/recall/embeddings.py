"""A shelf's embeddings, slot by slot, and how they are blended with its scores for words."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from memoryreview.lib.llm import ModelError
from memoryreview.lib.llm.embeddings import Vectors
from memoryreview.recall.entries import IndexEntry
from memoryreview.vocabulary import SERVES_TEXT

# Chosen on CLINC150's validation split, by benchmarks/hit_rate.py.
WORDS_SHARE = 0.2

Scores = NDArray[np.float32]
# About as wide as BM25's scores, so that rounding to thousandths loses as little.
_SCALE = 10
_SLOTS_AT_A_TIME = 500

# From version ids to the vectors of those that have one.
LookUp = Callable[[list[str]], Mapping[str, Vectors]]


class Embeddings:
    """Empty until hybrid recall asks. A memory that serves only episodes has no vector."""

    def __init__(self) -> None:
        self._matrix: NDArray[np.float32] = np.zeros((0, 0), np.float32)
        self._filled: NDArray[np.bool_] = np.zeros(0, np.bool_)
        self._caught_up = 0

    @property
    def bytes(self) -> int:
        return self._matrix.nbytes

    def catch_up(
        self, slots: Sequence[IndexEntry | None], capacity: int, look_up: LookUp
    ) -> list[IndexEntry]:
        """Returns some of the memories that still lack a vector, or none when all have one."""
        while batch := slots[self._caught_up : self._caught_up + _SLOTS_AT_A_TIME]:
            numbered = enumerate(batch, self._caught_up)
            wanted = {slot: entry for slot, entry in numbered if entry and entry.status in SERVES_TEXT}
            found = look_up([entry.version_id for entry in wanted.values()])
            if lacking := [entry for entry in wanted.values() if entry.version_id not in found]:
                return lacking
            for slot, entry in wanted.items():
                self._put(slot, found[entry.version_id], capacity)
            self._caught_up += len(batch)
        return []

    def likeness(self, query: Vectors, alive: NDArray[np.bool_]) -> Scores:
        """The cosine for each slot, or NaN where there is no live vector."""
        cosines = np.full(len(alive), np.nan, np.float32)
        if rows := len(self._matrix):
            self._require_size(query)
            np.copyto(
                cosines[:rows], self._matrix @ query.astype(np.float32), where=self._filled & alive[:rows]
            )
        return cosines

    def _put(self, slot: int, vector: Vectors, capacity: int) -> None:
        if not len(self._matrix):
            self._matrix = np.zeros((0, len(vector)), np.float32)
        self._require_size(vector)
        if slot >= len(self._matrix):
            more = capacity - len(self._matrix)
            self._matrix, self._filled = (
                np.pad(self._matrix, ((0, more), (0, 0))),
                np.pad(self._filled, (0, more)),
            )
        self._matrix[slot], self._filled[slot] = vector, True

    def _require_size(self, vector: Vectors) -> None:
        if len(vector) != self._matrix.shape[1]:
            raise ModelError("The embeddings have changed size. Give the new model a name of its own.")

    def __copy__(self) -> "Embeddings":
        twin = Embeddings()
        twin._matrix, twin._filled, twin._caught_up = (
            self._matrix.copy(),
            self._filled.copy(),
            self._caught_up,
        )
        return twin


def blend(
    words: Sequence[Scores], cosines: Sequence[Scores], words_share: float = WORDS_SHARE
) -> list[Scores]:
    """Each side counts from 0 to 1: words from no match to the best, meaning from the mean to the closest.

    So no model's own range of cosines matters, and what is less alike than most counts as no match.
    """
    known = np.concatenate(cosines)
    known = known[~np.isnan(known)]
    mean, closest = (float(known.mean(dtype=np.float64)), float(known.max())) if len(known) else (0, 0)
    for_words = _SCALE * words_share / max(max(float(scores.max(initial=0)) for scores in words), 1e-6)
    for_meaning = _SCALE * (1 - words_share) / max(closest - mean, 1e-6)
    return [
        for_words * scores + for_meaning * np.fmax(alike - mean, 0)
        for scores, alike in zip(words, cosines, strict=True)
    ]
