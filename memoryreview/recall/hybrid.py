"""Gets a query's embedding, and the shelves' own, ready for ranking. Failing that, words alone decide."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from memoryreview.lib.llm import ModelError
from memoryreview.lib.llm.embeddings import Embedder, Vectors
from memoryreview.recall import vectors
from memoryreview.recall.embeddings import Scores
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.index import Index

logger = logging.getLogger(__name__)

APPLIED = "applied"
_TIMEOUT = 3
# After a failure no recall asks again for so long, or each would wait out the timeout.
_REST_SECONDS = 30
# So many new memories are embedded along with a query, ahead of the worker.
_MOST_ALONG = 8


@dataclass
class _Failure:
    until: float = 0
    message: str = ""


_last_failure = _Failure()


@dataclass
class QueryEmbedding:
    """One query's. `outcome` says whether it was applied, or why not."""

    model: Embedder
    query: Vectors | None
    # Vectors that are not stored, by version id.
    at_hand: Mapping[str, Vectors] = field(default_factory=dict)
    outcome: str = APPLIED

    def likeness(self, indexes: Sequence[Index]) -> list[Scores] | None:
        """It only reads the database, so it may run under a lock."""
        if self.query is None:
            return None
        try:
            if not lacking(self.model, indexes, self.at_hand):
                return [index.meanings.likeness(self.query, index.alive) for index in indexes]
            self.outcome = "Skipped: the worker has not yet embedded these memories."
        except ModelError as error:
            self.outcome = f"Skipped: {error}"
        return None


def lacking(model: Embedder, indexes: Sequence[Index], at_hand: Mapping[str, Vectors]) -> list[IndexEntry]:
    look_up = partial(_look_up, model, at_hand)
    return [
        entry
        for index in indexes
        for entry in index.meanings.catch_up(index.slots, len(index.alive), look_up)
    ]


def ask(model: Embedder, query: str, new: Sequence[IndexEntry]) -> QueryEmbedding:
    """Calls the model, so never under a lock."""
    along = new if len(new) <= _MOST_ALONG else []
    if time.monotonic() >= _last_failure.until:
        try:
            own, *others = model.embed([query, *(entry.searched_text for entry in along)], timeout=_TIMEOUT)
            return QueryEmbedding(
                model, own, {entry.version_id: each for entry, each in zip(along, others, strict=True)}
            )
        except ModelError as error:
            logger.warning("Recall goes by words alone for %d s. %s", _REST_SECONDS, str(error))
            _last_failure.message, _last_failure.until = str(error), time.monotonic() + _REST_SECONDS
    return QueryEmbedding(model, None, outcome=f"Skipped: {_last_failure.message}")


def of_case(case_id: str, revision_id: str | None = None) -> QueryEmbedding | None:
    """From stored vectors alone. The revision's stands for what is only planned, which has no version id."""
    if (model := vectors.embedder()) is None:
        return None
    found = vectors.stored(model, filter(None, [case_id, revision_id]))
    return QueryEmbedding(model, found.get(case_id), {"": found[revision_id]} if revision_id in found else {})


def _look_up(model: Embedder, at_hand: Mapping[str, Vectors], ids: list[str]) -> Mapping[str, Vectors]:
    return {**at_hand, **vectors.stored(model, ids)}
