"""Fills the token budget with the best-ranked memories."""

import heapq
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple

from memoryreview.lib.text.budget import fair_share
from memoryreview.recall import prompt
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.examples import Example
from memoryreview.recall.hybrid import QueryEmbedding
from memoryreview.recall.index import SHORTEST_EXAMPLE, Index
from memoryreview.recall.ranking import Ranking, rank
from memoryreview.vocabulary import Status

# Each example first gets up to this many tokens. What is left of the budget is shared out afterwards.
_FIRST_EXAMPLE_TOKENS = 300
_LARGEST_BUDGET = 10**9
# Looking up an enum's member is slow, and this is done for every entry.
_EPISODES = Status.EPISODES.value


class Packed(NamedTuple):
    """What fits the budget: the memories, the example episodes, and their blocks of prompt text."""

    memories: list[IndexEntry]
    episodes: list[dict[str, str]]
    blocks: list[str]
    omitted: int
    version_ids: list[str]
    # The hidden versions that would otherwise have been served.
    held_back: Set[str] = frozenset()

    @property
    def prompt(self) -> str:
        return prompt.frame(self.blocks)


NOTHING = Packed([], [], [], 0, [])


@dataclass(frozen=True)
class OnTrial:
    """What live trials change for one request: more indexes to rank, and entries that it may not get."""

    shared: Sequence[Index] = ()
    personal: Sequence[Index] = ()
    # As {version id: memory id}.
    hidden: Mapping[str, str] = field(default_factory=dict)


NO_TRIAL = OnTrial()


@dataclass(slots=True)
class _Selection:
    """The entries taken so far. `room` is the tokens left, and `places` is the most entries to take."""

    room: int
    places: int
    subject: str | None
    hidden: Mapping[str, str]
    held_back: set[str] = field(default_factory=set)
    entries: dict[str, tuple[int, IndexEntry]] = field(default_factory=dict)
    examples: dict[str, tuple[Example, int]] = field(default_factory=dict)

    def fill(self, rankings: Sequence[Ranking], *, leaving: int = 0, places: int = 0) -> None:
        """Take the best entries until only `leaving` tokens or `places` places are left."""
        streams = [ranking.best_first(lambda: self.room - leaving) for ranking in rankings]
        merged = streams[0] if len(streams) == 1 else heapq.merge(*streams, key=itemgetter(0), reverse=True)
        most = self.places - places
        for key, entry in merged:
            if len(self.entries) >= most:
                return
            if entry.version_id in self.hidden:
                if replace(self, examples=dict(self.examples))._take(entry, self.room - leaving):
                    self.held_back.add(entry.version_id)
            elif entry.id not in self.entries and self._take(entry, self.room - leaving):
                self.entries[entry.id] = key, entry

    def _take(self, entry: IndexEntry, room: int) -> bool:
        if entry.status == _EPISODES:
            return self._take_examples(entry, room)
        if (tokens := entry.tokens) > room:
            return False
        self.room -= tokens
        return True

    def _take_examples(self, entry: IndexEntry, room: int) -> bool:
        visible = [example for example in entry.examples if example.only_for in (None, self.subject)]
        for example in visible:
            tokens = min(example.tokens, _FIRST_EXAMPLE_TOKENS, room)
            if example.id not in self.examples and tokens >= min(example.tokens, SHORTEST_EXAMPLE):
                self.examples[example.id] = example, tokens
                self.room, room = self.room - tokens, room - tokens
        return any(example.id in self.examples for example in visible)

    def episodes(self) -> Iterator[dict[str, str]]:
        extra = fair_share([example.tokens - tokens for example, tokens in self.examples.values()], self.room)
        for example, tokens in self.examples.values():
            yield {"id": example.id, "outcome": example.outcome, "text": example.text_within(tokens + extra)}


def pack(
    shared: Index,
    personal: Sequence[Index],
    *,
    query: str,
    subject: str | None,
    limit: int,
    budget_tokens: float,
    at: datetime,
    only: Set[str] | None = None,
    meaning: QueryEmbedding | None = None,
    on_trial: OnTrial = NO_TRIAL,
) -> Packed:
    """Rank the shared and the subject's own memories together, and take the best that fit.

    With `only`, every other memory is skipped and counted as omitted.
    """
    rankings = rank([shared, *personal], query, at, meaning, [*on_trial.personal, *on_trial.shared])
    candidates = sum(ranking.count_except(on_trial.hidden) for ranking in rankings)
    for ranking in rankings if only is not None else ():
        ranking.keep(only or ())
    room = int(min(budget_tokens, _LARGEST_BUDGET)) - prompt.FRAME_TOKENS
    selection = _Selection(room, limit, subject, on_trial.hidden)
    # The subject's own memories get first claim on half of the budget, so shared ones cannot crowd them out.
    if personal:
        own = rankings[1 : len(rankings) - len(on_trial.shared)]
        selection.fill(own, leaving=selection.room // 2, places=limit - limit // 2)
    selection.fill(rankings)
    served = [entry for _, entry in sorted(selection.entries.values(), key=itemgetter(0), reverse=True)]
    memories = [entry for entry in served if entry.status != _EPISODES]
    episodes = list(selection.episodes()) if selection.examples else []
    blocks = [entry.block for entry in memories]
    blocks += [prompt.example_block(episode["outcome"], episode["text"]) for episode in episodes]
    version_ids = [entry.version_id for entry in served]
    return Packed(memories, episodes, blocks, candidates - len(served), version_ids, selection.held_back)
