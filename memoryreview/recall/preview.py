"""Previews what recall would serve after some changes, using the same code that serves agents."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from memoryreview.lib import limits
from memoryreview.models import Family
from memoryreview.recall.budget import Packed, pack
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.hybrid import QueryEmbedding
from memoryreview.recall.index import Index
from memoryreview.recall.serve_memories import open_indexes


class RecallPreview:
    """Several named, hypothetical states of one family. Each puts its entries in `subject`'s index."""

    def __init__(
        self, family: Family, subject: str | None, entries: Mapping[str, Sequence[IndexEntry]]
    ) -> None:
        self._family, self._subject = family, subject
        self._changed: dict[str, Index] = {}
        with open_indexes(family.project_id, family.name, subject, None) as opened:
            for name in entries:
                self._changed[name] = opened[self._position].index.copy()
        for name, index in self._changed.items():
            for entry in entries[name]:
                index.put(entry)

    @property
    def _position(self) -> int:
        return 0 if self._subject is None else 1

    def recall(
        self, query: str, subject: str | None, at: datetime, embedding: QueryEmbedding | None
    ) -> dict[str, Packed]:
        """Return what each state would serve for the query."""
        packed = {}
        with open_indexes(self._family.project_id, self._family.name, subject, None) as opened:
            for name, changed in self._changed.items():
                indexes = [cached.index for cached in opened]
                indexes[self._position] = changed
                packed[name] = pack(
                    indexes[0],
                    indexes[1:],
                    query=query,
                    subject=subject,
                    limit=limits.RECALL_ITEMS,
                    budget_tokens=self._family.policy.budget_tokens,
                    at=at,
                    meaning=embedding,
                )
        return packed
