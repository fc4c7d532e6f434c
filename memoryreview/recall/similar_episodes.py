"""Finds a family's successful episodes that are similar to a task, to serve as worked examples."""

import threading
import time
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import islice

import numpy as np
from django.db.models import Max
from django.db.models.functions import Left
from django.utils import timezone

from memoryreview.core.episodes.recorder import task_digest
from memoryreview.lib import limits
from memoryreview.models import Content, Episode, Event, Family
from memoryreview.recall import cache, prompt, sizes
from memoryreview.recall.budget import NOTHING, Packed, pack
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.examples import Example
from memoryreview.recall.index import SHORTEST_EXAMPLE, Index, bm25
from memoryreview.schemas.recall import RecallIn
from memoryreview.vocabulary import UNPROVEN, Outcome, Status

# However large the family, only the newest SUCCESSES among its newest EPISODES are searched.
SUCCESSES = 2_000
EPISODES = 20_000
_TASK_CHARACTERS = 1_000
# Long tasks in a script without spaces have so many distinct terms that fewer may fit.
_MOST_BYTES = 50 * limits.MB


class SimilarEpisodes:
    """A search over a snapshot of the episodes. It does not see later changes or erasures."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._rows: list[tuple[str, str | None, str | None]] = []
        self._index = Index()
        for age, (pk, owner, digest, task) in enumerate(_newest_successes(family)):
            if self.nbytes > _MOST_BYTES:
                break
            self._rows.append((pk, owner, digest))
            self._index.put(self._entry(Example(pk, Outcome.SUCCESS, None, (task,), 0), age))
        self._examples: dict[str, Example] = {}

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def nbytes(self) -> int:
        return self._index.nbytes + sizes.EXAMPLE * len(self._rows)

    def similar(self, task: str, subject: str | None, *, limit: int, shared: bool = False) -> list[str]:
        """Return episode ids, most similar first: one for each task, and none for this exact task.

        A subject's episode is returned only for that subject, unless `shared`.
        """
        return list(islice(self._ranked(task, subject, shared, {task_digest(task)}), limit))

    def recall(self, task: str, subject: str | None, *, budget_tokens: int, shared: bool = False) -> Packed:
        """Return the examples for a replay case, which must not be shown its own task."""
        ids = self.similar(task, subject, limit=limits.RECALL_ITEMS, shared=shared)
        return self._pack(_enough_examples(iter(ids), budget_tokens, self._examples), subject, budget_tokens)

    def for_agent(
        self, task: str, subject: str | None, *, budget_tokens: int, limit: int, without: Set[str]
    ) -> Packed:
        """Return the examples for a live task, reloading each. They may be on the same task."""
        fresh = (pk for pk in self._ranked(task, subject, False, set()) if pk not in without)
        return self._pack(_enough_examples(islice(fresh, limit), budget_tokens, {}), subject, budget_tokens)

    def _pack(self, examples: list[Example], subject: str | None, budget_tokens: int) -> Packed:
        limit = limits.RECALL_ITEMS
        ranked = Index(self._entry(example, rank) for rank, example in enumerate(examples))
        packed = pack(
            ranked, [], query="", subject=subject, limit=limit, budget_tokens=budget_tokens, at=timezone.now()
        )
        return packed._replace(version_ids=[])

    def _ranked(self, task: str, subject: str | None, shared: bool, seen: set[str | None]) -> Iterator[str]:
        (scores,) = bm25([self._index.postings], task)
        for slot in np.argsort(-scores[: len(self._rows)], kind="stable").tolist():
            pk, owner, digest = self._rows[slot]
            if digest not in seen and (shared or owner in (None, subject)):
                seen.add(digest)
                yield pk

    def _entry(self, example: Example, order: int) -> IndexEntry:
        """Wrap the episode as a memory that serves only that episode, so that `pack` can handle it."""
        return IndexEntry(
            id=example.id,
            version_id="",
            version=0,
            status=Status.EPISODES,
            family=self._family.name,
            subject=None,
            content=Content(),
            verdict=UNPROVEN,
            seq=0,
            created_at=None,
            born=order,
            examples=(example,),
        )


def _load(ids: Iterable[str]) -> dict[str, Example]:
    usable = Episode.objects.filter(
        pk__in=ids, erased_seq=None, archived=False, latest_outcome=Outcome.SUCCESS
    )
    episodes = usable.defer("metadata", "search_text").iterator(chunk_size=20)
    return {episode.pk: Example.of(episode, Outcome.SUCCESS, None) for episode in episodes}


def _newest_successes(family: Family) -> Iterator[tuple[str, str | None, str | None, str]]:
    newest = family.episodes.order_by("-seq")
    floor = next(iter(newest.values_list("seq", flat=True)[EPISODES : EPISODES + 1]), 0)
    usable = newest.filter(
        seq__gt=floor,
        latest_outcome=Outcome.SUCCESS,
        archived=False,
        erased_seq=None,
        origin=None,
        task__isnull=False,
    )
    return iter(
        usable.values_list("pk", "subject", "task_digest", Left("task", _TASK_CHARACTERS))[:SUCCESSES]
    )


# A family with more than _ALWAYS_FRESH successes is indexed again only after a cooldown, of this many times
# as long as its last indexing took.
_COOLDOWN_FACTOR = 20
_ALWAYS_FRESH = 200


@dataclass(frozen=True)
class _CachedSearch:
    search: SimilarEpisodes
    seq: int
    purged_seq: int
    fresh_until: float


_lock = threading.Lock()


def for_recall(family: Family, wanted: RecallIn, tokens: float, memories: Packed) -> Packed:
    """Return the examples that the request asks for, within `tokens`, and not already in `memories`."""
    count = wanted.examples or wanted.episodes_only * limits.RECALL_ITEMS
    if not count:
        return NOTHING
    # If there are memories, the prompt's frame has already been counted.
    budget = int(min(tokens, 10**9)) + prompt.FRAME_TOKENS * bool(memories.blocks)
    served = {episode["id"] for episode in memories.episodes}
    return _search_for(family).for_agent(
        wanted.query, wanted.subject, budget_tokens=budget, limit=count, without=served
    )


def _search_for(family: Family) -> SimilarEpisodes:
    """Return the family's cached search. It may briefly miss new episodes, but never an erasure."""
    seq = Event.objects.filter(family=family).aggregate(last=Max("seq", default=0))["last"]
    with _lock:
        cached = cache.kept(family.pk, _CachedSearch)
        if (
            not cached
            or cached.purged_seq < family.purged_seq
            or (cached.seq < seq and cached.fresh_until < time.monotonic())
        ):
            began = time.monotonic()
            search = SimilarEpisodes(family)
            cooldown = _COOLDOWN_FACTOR * (time.monotonic() - began) if len(search) > _ALWAYS_FRESH else 0
            cached = _CachedSearch(search, seq, family.purged_seq, began + cooldown)
            cache.keep(family.pk, cached, search.nbytes)
        return cached.search


def _enough_examples(ids: Iterator[str], budget_tokens: int, loaded: dict[str, Example]) -> list[Example]:
    """Load examples in order, until they would fill the budget even when cut as short as they can be."""
    examples: list[Example] = []
    room = budget_tokens
    while batch := list(islice(ids, max(room // SHORTEST_EXAMPLE, int(room > 0)))):
        loaded |= _load(set(batch) - loaded.keys())
        examples += (loaded[pk] for pk in batch if pk in loaded)
        room = budget_tokens - sum(min(each.tokens, SHORTEST_EXAMPLE) for each in examples)
    return examples
