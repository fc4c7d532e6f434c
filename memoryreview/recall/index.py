"""An incremental BM25 index of one family's shared memories, or of one subject's memories in it.

Each entry has a slot: its position in the index's NumPy arrays.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from struct import Struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memoryreview.lib.text.search_terms import query_words, text_terms
from memoryreview.recall import sizes
from memoryreview.recall.embeddings import Embeddings, Scores
from memoryreview.recall.entries import IndexEntry
from memoryreview.vocabulary import Status

_K1, _B = 1.2, 0.75
_LONGEST_QUERY = 20_000
# From this many memories on, the mean length is rounded, so that one approval does not invalidate every
# cached `_Column`.
_LARGE_INDEX = 1000
# A term in at least one of this many slots gets a `_Column`, as adding a dense array is faster than
# scattering postings.
_COMMON_TERM_RATIO = 12
# Up to this many postings, as after an approval, are quicker one by one than as an array.
_FEW_POSTINGS = 8
# A slot, and the term's count in its text.
_POSTING = Struct("ii")
# Postings are copied to add one, up to this many bytes. Longer ones grow in place.
_LONGEST_COPIED = 32 * _POSTING.size


@dataclass
class _Column:
    """A common term's BM25 impact for every slot, cached as a dense array."""

    impacts: Scores
    mean_length: float
    # How many bytes of the term's postings are already included.
    covered: int = 0


class Postings:
    """The inverted index.

    A removed slot's postings stay in place, and are only subtracted from the counts.
    """

    def __init__(self) -> None:
        self.size = self.total_length = 0
        self.length: Scores = np.zeros(0, np.float32)
        # Those of its texts, other than English.
        self.languages: frozenset[str] = frozenset()
        # Most terms have few postings. Those are `bytes`, which are small and which a text's terms can share.
        self._postings: dict[str, bytes | bytearray] = {}
        self._removed: Counter[str] = Counter()
        self._columns: dict[str, _Column] = {}
        self._term_bytes = 0

    @property
    def nbytes(self) -> int:
        cached = len(self._columns) * (self.length.nbytes + sizes.ROW)
        return self._term_bytes + len(self._removed) * sizes.ROW + cached

    def add(self, slot: int, text: str) -> None:
        found, languages = text_terms(text)
        if languages:
            self.languages |= languages
        counts, once = Counter(found), _POSTING.pack(slot, 1)
        for term, count in counts.items():
            posting = once if count == 1 else _POSTING.pack(slot, count)
            if (own := self._postings.get(term)) is None:
                self._postings[term] = posting
                self._term_bytes += sizes.of_term(term) + (count > 1) * sizes.POSTINGS_LIST
                continue
            if len(own) == _POSTING.size:
                self._term_bytes += sizes.POSTINGS_LIST
            elif len(own) == _LONGEST_COPIED:
                own = bytearray(own)
            own += posting
            self._postings[term] = own
        self._term_bytes += sizes.POSTING * len(counts)
        self.length[slot] = len(found)
        self.size, self.total_length = self.size + 1, self.total_length + len(found)

    def remove(self, text: str) -> None:
        found, _ = text_terms(text)
        self._removed.update(set(found))
        self.size, self.total_length = self.size - 1, self.total_length - len(found)

    def grow(self, slots: int) -> None:
        self.length, self._columns = np.concatenate([self.length, np.zeros(slots, np.float32)]), {}

    def document_frequency(self, term: str) -> int:
        return len(self._postings.get(term, b"")) // _POSTING.size - self._removed.get(term, 0)

    def scores(
        self, weights: Mapping[str, float], stop_weights: Mapping[str, float], mean_length: float
    ) -> Scores:
        scores = np.zeros(len(self.length), np.float32)
        if self._add_scores(scores, weights, mean_length) and stop_weights:
            matches = scores > 0
            self._add_scores(scores, stop_weights, mean_length)
            scores *= matches
        return scores

    def _add_scores(self, scores: Scores, weights: Mapping[str, float], mean_length: float) -> bool:
        """Return whether any of the terms is in the index."""
        rare, rare_weights, lengths = [], [], []
        common = self.size / _COMMON_TERM_RATIO if self.size >= _LARGE_INDEX else math.inf
        for term, weight in weights.items():
            if not (own := self._postings.get(term)):
                continue
            if (length := len(own) // _POSTING.size) >= common and self.document_frequency(term) >= common:
                scores += weight * self._column(term, mean_length)
            else:
                rare.append(own)
                rare_weights.append(weight)
                lengths.append(length)
        if rare:
            slots, impacts = self._impacts(b"".join(rare), mean_length)
            np.add.at(scores, slots, np.array(rare_weights, np.float32).repeat(lengths) * impacts)
        return not self._postings.keys().isdisjoint(weights)

    def _column(self, term: str, mean_length: float) -> Scores:
        column, own = self._columns.get(term), self._postings[term]
        if column is None or column.mean_length != mean_length:
            column = self._columns[term] = _Column(np.zeros_like(self.length), mean_length)
        if len(own) - column.covered > _FEW_POSTINGS * _POSTING.size:
            slots, impacts = self._impacts(own[column.covered :], mean_length)
            column.impacts[slots] = impacts
        elif len(own) > column.covered:
            for slot, count in _POSTING.iter_unpack(own[column.covered :]):
                column.impacts[slot] = _impact(count, self.length[slot], mean_length)
        column.covered = len(own)
        return column.impacts

    def _impacts(self, postings: bytes | bytearray, mean_length: float) -> tuple[NDArray[np.intp], Scores]:
        numbers = np.frombuffer(postings, np.int32)
        slots, counts = numbers[::2].astype(np.intp), numbers[1::2].astype(np.float32)
        return slots, _impact(counts, self.length.take(slots), mean_length)

    def __copy__(self) -> "Postings":
        clone = Postings()
        clone.size, clone.total_length, clone.length = self.size, self.total_length, self.length.copy()
        clone._postings = {term: own[:] for term, own in self._postings.items()}
        clone._removed, clone._term_bytes = self._removed.copy(), self._term_bytes
        clone.languages = self.languages
        return clone


def _impact(count: Any, length: Any, mean_length: float) -> Any:
    """Return BM25's factor for a term's count in a text, for arrays or single values alike."""
    return count / (count + (_K1 * (1 - _B) + _K1 * _B / mean_length * length))


def _function_word_share(frequency: int) -> float:
    """Return how much of its weight a word such as "did" keeps, when so many memories hold it.

    Such words are rare in facts, so BM25 would take them for telling ones. Where hundreds of memories have
    them, its weight is right. The numbers were tuned on benchmarks/facts/tuning.toml and on CLINC150's
    validation split.
    """
    return 0.3 + 0.7 * frequency / (frequency + 400)


def bm25(corpus: Sequence[Postings], query: str, extra: Sequence[Postings] = ()) -> list[Scores]:
    """Score the slots of several indexes as one corpus. A removed slot's score is meaningless.

    The `extra` ones are scored as if they had joined the corpus, whose own scores they do not change.
    """
    languages = {code for postings in (*corpus, *extra) for code in postings.languages}
    frequencies = dict.fromkeys(query_words(query[:_LONGEST_QUERY], languages), 0)
    size = length = 0
    scores: list[Scores] = []
    for group in filter(None, (corpus, extra)):
        for postings in group:
            size, length = size + postings.size, length + postings.total_length
            for word in frequencies:
                frequencies[word] += sum(map(postings.document_frequency, word.terms))
        mean_length = max(length, 1) / max(size, 1)
        if size >= _LARGE_INDEX:
            mean_length = float(f"{mean_length:.2g}")
        weights: dict[str, float] = {}
        stop_weights: dict[str, float] = {}
        for word, frequency in frequencies.items():
            if frequency:
                weight = math.log((size + 1) / (min(frequency, size) + 0.5)) * (_K1 + 1)
                if word.is_function_word:
                    weight *= _function_word_share(frequency)
                (stop_weights if word.is_stop_word else weights).update(dict.fromkeys(word.terms, weight))
        scores += [postings.scores(weights, stop_weights, mean_length) for postings in group]
    return scores


# A sort key is one integer: tier, then score, then confidence, then age. Higher is served first.
AGE_BITS, CONFIDENCE_BITS, SCORE_BITS = 29, 10, 21
SCORE_SHIFT = AGE_BITS + CONFIDENCE_BITS
TIER_SHIFT = SCORE_SHIFT + SCORE_BITS
# For each status: its tier when the memory does not match the query, and when it does.
_TIERS: dict[str, tuple[int, int]] = {
    Status.ACTIVE: (2, 4),
    Status.TENTATIVE: (1, 3),
    Status.EPISODES: (0, 0),
}
# An example is shortened to fit the remaining budget, but never below this many tokens.
SHORTEST_EXAMPLE = 80


class Index:
    """Slots are only appended: a replaced memory leaves a dead slot until the next compaction."""

    def __init__(self, entries: Iterable[IndexEntry] = ()) -> None:
        self.slots: list[IndexEntry | None] = []
        self.postings, self.embeddings = Postings(), Embeddings()
        self._entry_bytes = 0
        # No value in `tokens` is higher.
        self.most_tokens = 0
        self._slot_of: dict[str, int] = {}
        self._first_expiry = math.inf
        self.expires: NDArray[np.float64] = np.zeros(0)
        self.alive: NDArray[np.bool_] = np.zeros(0, np.bool_)
        self.active: NDArray[np.bool_] = np.zeros(0, np.bool_)
        self.tokens: NDArray[np.int32] = np.zeros(0, np.int32)
        self.key: NDArray[np.int64] = np.zeros(0, np.int64)
        self.match_bonus: NDArray[np.int64] = np.zeros(0, np.int64)
        for entry in entries:
            self.put(entry)

    def __len__(self) -> int:
        return len(self._slot_of)

    def __iter__(self) -> Iterator[IndexEntry]:
        return (entry for entry in self.slots if entry)

    @property
    def nbytes(self) -> int:
        return sizes.INDEX + self._entry_bytes + self.postings.nbytes + self.embeddings.nbytes

    def put(self, entry: IndexEntry) -> None:
        """Add the entry, replacing any earlier entry of the same memory."""
        self._remove(entry.id)
        if entry.status == Status.RETIRED:
            return
        slot = self._slot_of[entry.id] = len(self.slots)
        self.slots.append(entry)
        if slot == len(self.alive):
            self._grow()
        self.postings.add(slot, entry.searched_text)
        expiry, (tier, matching_tier) = entry.content.expires_at, _TIERS[entry.status]
        self.alive[slot], self.active[slot] = True, entry.status == Status.ACTIVE
        self.expires[slot] = ends = expiry.timestamp() if expiry else math.inf
        self._first_expiry = min(self._first_expiry, ends)
        self.tokens[slot] = tokens = _least_tokens(entry)
        self.most_tokens = max(self.most_tokens, tokens)
        self._entry_bytes += entry.nbytes
        self.key[slot] = tier << TIER_SHIFT | _tie_break(entry)
        self.match_bonus[slot] = (matching_tier - tier) << TIER_SHIFT

    def unexpired(self, at: datetime) -> NDArray[np.bool_]:
        """Return a mask of the slots whose memory may be served at that time."""
        moment = at.timestamp()
        return self.alive.copy() if moment < self._first_expiry else self.alive & (self.expires > moment)

    def slots_of(self, memory_ids: Iterable[str]) -> list[int]:
        return [self._slot_of[pk] for pk in memory_ids if pk in self._slot_of]

    def copy(self) -> "Index":
        """Return an independent copy. This is far cheaper than a rebuild, as nothing is tokenised."""
        clone = Index()
        vars(clone).update({name: copy(value) for name, value in vars(self).items()})
        return clone

    def compacted(self) -> "Index":
        """Return a rebuilt index if more than about half of the slots are dead, or else this one."""
        return Index(self) if len(self.slots) > 2 * len(self) + 64 else self

    def _remove(self, memory_id: str) -> None:
        slot = self._slot_of.pop(memory_id, None)
        if slot is not None and (entry := self.slots[slot]):
            self.slots[slot], self.alive[slot] = None, False
            self._entry_bytes -= entry.nbytes
            self.postings.remove(entry.searched_text)

    def _grow(self) -> None:
        # Grow in small steps, because every recall scans the unused slots too.
        more = max(16, len(self.slots) // 8)
        self.postings.grow(more)
        for name in ("expires", "alive", "active", "tokens", "key", "match_bonus"):
            column = getattr(self, name)
            setattr(self, name, np.concatenate([column, np.zeros(more, column.dtype)]))


def _least_tokens(entry: IndexEntry) -> int:
    if entry.status != Status.EPISODES:
        return entry.tokens
    return min([SHORTEST_EXAMPLE, *(example.tokens for example in entry.examples)])


def _tie_break(entry: IndexEntry) -> int:
    oldest = (1 << AGE_BITS) - 1
    return round((entry.content.confidence or 0) * 1000) << AGE_BITS | oldest - min(entry.born, oldest)
