"""The embedding vectors of one index, and how their similarity is blended with BM25 scores."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from memoryreview.lib.llm import ModelError
from memoryreview.lib.llm.embeddings import Vectors
from memoryreview.recall.entries import IndexEntry
from memoryreview.vocabulary import SERVES_TEXT

# BM25's share of the blended score. It was tuned on CLINC150's validation split by benchmarks/hit_rate.py.
KEYWORD_SHARE = 0.2

Scores = NDArray[np.float32]
# Gives blended scores about the range of BM25's, so that rounding to thousandths loses no more precision.
_SCALE = 10
_SLOTS_AT_A_TIME = 500

# Takes version ids, and returns the vectors of those that have one.
LookUp = Callable[[list[str]], Mapping[str, Vectors]]


class Embeddings:
    """One vector for each slot of an index, loaded on first use. A memory that serves no text has none."""

    def __init__(self) -> None:
        self._matrix: NDArray[np.float32] = np.zeros((0, 0), np.float32)
        self._has_vector: NDArray[np.bool_] = np.zeros(0, np.bool_)
        self._caught_up = 0

    @property
    def nbytes(self) -> int:
        return self._matrix.nbytes

    def catch_up(
        self, slots: Sequence[IndexEntry | None], capacity: int, look_up: LookUp
    ) -> list[IndexEntry]:
        """Load the vectors of new slots. Returns the first batch of entries that have none stored."""
        while batch := slots[self._caught_up : self._caught_up + _SLOTS_AT_A_TIME]:
            numbered = enumerate(batch, self._caught_up)
            wanted = {slot: entry for slot, entry in numbered if entry and entry.status in SERVES_TEXT}
            found = look_up([entry.version_id for entry in wanted.values()])
            if missing := [entry for entry in wanted.values() if entry.version_id not in found]:
                return missing
            for slot, entry in wanted.items():
                self._put(slot, found[entry.version_id], capacity)
            self._caught_up += len(batch)
        return []

    def similarity(self, query: Vectors, alive: NDArray[np.bool_]) -> Scores:
        """Return each slot's cosine similarity to the query, or NaN where it has no live vector."""
        cosines = np.full(len(alive), np.nan, np.float32)
        if rows := len(self._matrix):
            self._require_size(query)
            np.copyto(
                cosines[:rows], self._matrix @ query.astype(np.float32), where=self._has_vector & alive[:rows]
            )
        return cosines

    def _put(self, slot: int, vector: Vectors, capacity: int) -> None:
        if not len(self._matrix):
            self._matrix = np.zeros((0, len(vector)), np.float32)
        self._require_size(vector)
        if slot >= len(self._matrix):
            more = capacity - len(self._matrix)
            self._matrix, self._has_vector = (
                np.pad(self._matrix, ((0, more), (0, 0))),
                np.pad(self._has_vector, (0, more)),
            )
        self._matrix[slot], self._has_vector[slot] = vector, True

    def _require_size(self, vector: Vectors) -> None:
        if len(vector) != self._matrix.shape[1]:
            raise ModelError(
                "The embeddings have changed size. If the model has changed, give it a new name."
            )

    def __copy__(self) -> "Embeddings":
        clone = Embeddings()
        clone._matrix, clone._has_vector, clone._caught_up = (
            self._matrix.copy(),
            self._has_vector.copy(),
            self._caught_up,
        )
        return clone


def blend(
    keyword_scores: Sequence[Scores],
    cosines: Sequence[Scores],
    keyword_share: float = KEYWORD_SHARE,
    *,
    scaled_by: int | None = None,
) -> list[Scores]:
    """Return a weighted sum of BM25 scores and cosines, each first scaled to the range 0 to 1.

    BM25 is scaled from no match to the best match, and cosines from their mean to their maximum. So a model's
    own range of cosines does not matter, and a below-average similarity counts as no match. With
    `scaled_by`, only the first so many arrays set the scales.
    """
    known = np.concatenate(cosines[:scaled_by])
    known = known[~np.isnan(known)]
    mean, closest = (float(known.mean(dtype=np.float64)), float(known.max())) if len(known) else (0, 0)
    keyword_weight = (
        _SCALE
        * keyword_share
        / max(max(float(scores.max(initial=0)) for scores in keyword_scores[:scaled_by]), 1e-6)
    )
    embedding_weight = _SCALE * (1 - keyword_share) / max(closest - mean, 1e-6)
    return [
        keyword_weight * scores + embedding_weight * np.fmax(cosine - mean, 0)
        for scores, cosine in zip(keyword_scores, cosines, strict=True)
    ]
