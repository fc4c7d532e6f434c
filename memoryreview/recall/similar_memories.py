"""The served memories that are closest to a text."""

from collections.abc import Set

import numpy as np
from django.utils import timezone

from memoryreview.models import Family
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.index import bm25
from memoryreview.recall.serve_memories import open_indexes
from memoryreview.vocabulary import SERVES_TEXT


def similar(
    family: Family, subject: str | None, text: str, *, limit: int, own_only: bool = False
) -> list[IndexEntry]:
    """Return the most similar memories, from the indexes that a recall for this subject would search.

    With `own_only`, a subject's text is compared with that subject's memories alone.
    """
    found = []
    with open_indexes(family.project_id, family.name, subject, None) as opened:
        indexes = [cached.index for cached in (opened[1:] if own_only and subject is not None else opened)]
        for index, score in zip(indexes, bm25([index.postings for index in indexes], text), strict=True):
            slots = np.flatnonzero((score > 0) & index.unexpired(timezone.now()))
            best = slots[np.argsort(-score[slots], kind="stable")[: 2 * limit]]
            found += [(score[slot], entry) for slot in best if (entry := index.slots[slot])]
    found.sort(key=lambda pair: -pair[0])
    return [entry for _, entry in found if entry.status in SERVES_TEXT][:limit]


def served_load(family: Family, subject: str | None, *, without: Set[str]) -> tuple[int, int]:
    """Count the memories and their tokens in the index that a new memory would join."""
    with open_indexes(family.project_id, family.name, subject, None) as opened:
        index = opened[0 if subject is None else 1].index
        counted = index.unexpired(timezone.now())
        counted[index.slots_of(without)] = False
        return int(counted.sum()), int(index.tokens[counted].sum())
