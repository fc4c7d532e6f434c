"""Hybrid recall: embeds the query and loads the memories' vectors. On failure, BM25 ranks alone."""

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
# After a failure the model is not called for this long, or every recall would wait for the timeout.
_BACKOFF_SECONDS = 30
# Up to this many new memories are embedded together with a query, without waiting for the worker.
MAX_INLINE = 8


@dataclass
class _Outage:
    until: float = 0
    message: str = ""


_outage = _Outage()


@dataclass
class QueryEmbedding:
    """The embedding of one query. `outcome` says whether it was applied, or why not."""

    model: Embedder
    query: Vectors | None
    # Vectors that are not stored, by version id.
    unsaved: Mapping[str, Vectors] = field(default_factory=dict)
    outcome: str = APPLIED

    def similarity(self, indexes: Sequence[Index]) -> list[Scores] | None:
        """Return the cosines for each index, or None if any vector is missing.

        This never calls the model, so it is safe to run while holding the index locks.
        """
        if self.query is None:
            return None
        try:
            if not missing_vectors(self.model, indexes, self.unsaved):
                return [index.embeddings.similarity(self.query, index.alive) for index in indexes]
            self.outcome = "Skipped: the worker has not yet embedded these memories."
        except ModelError as error:
            self.outcome = f"Skipped: {error}"
        return None


def missing_vectors(
    model: Embedder, indexes: Sequence[Index], unsaved: Mapping[str, Vectors]
) -> list[IndexEntry]:
    """Load stored vectors into the indexes, and return entries that still have none."""
    look_up = partial(_look_up, model, unsaved)
    return [
        entry
        for index in indexes
        for entry in index.embeddings.catch_up(index.slots, len(index.alive), look_up)
    ]


def embed_query(model: Embedder, query: str, new: Sequence[IndexEntry]) -> QueryEmbedding:
    """Embed the query and a few `new` entries. This calls the model, so hold no index lock."""
    inline = new if len(new) <= MAX_INLINE else []
    try:
        query_vector, *others = embed_now(model, [query, *(entry.searched_text for entry in inline)])
    except ModelError as error:
        return QueryEmbedding(model, None, outcome=f"Skipped: {error}")
    unsaved = {entry.version_id: each for entry, each in zip(inline, others, strict=True)}
    return QueryEmbedding(model, query_vector, unsaved)


def embed_now(model: Embedder, texts: Sequence[str]) -> Vectors:
    """Embed for a caller who is waiting. For a while after a failure, this raises the same error at once."""
    if time.monotonic() < _outage.until:
        raise ModelError(_outage.message)
    try:
        return model.embed(texts, timeout=_TIMEOUT)
    except ModelError as error:
        logger.warning("Embeddings are skipped for %d s. %s", _BACKOFF_SECONDS, str(error))
        _outage.message, _outage.until = str(error), time.monotonic() + _BACKOFF_SECONDS
        raise


def of_case(case_id: str, revision_id: str | None = None) -> QueryEmbedding | None:
    """Return a replay case's stored embedding, without calling the model.

    A planned entry has an empty version id, so the revision's vector is kept under that key.
    """
    if (model := vectors.embedder()) is None:
        return None
    found = vectors.stored(model, filter(None, [case_id, revision_id]))
    return QueryEmbedding(model, found.get(case_id), {"": found[revision_id]} if revision_id in found else {})


def _look_up(model: Embedder, unsaved: Mapping[str, Vectors], ids: list[str]) -> Mapping[str, Vectors]:
    return {**unsaved, **vectors.stored(model, ids)}
