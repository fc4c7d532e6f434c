"""Ranking takes shortcuts in a large index, which must never change the order."""

import math
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from memoryreview.models import Content
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.index import Index, bm25
from memoryreview.recall.ranking import rank

NOW = datetime(2026, 1, 1, tzinfo=UTC)
WORDS = [f"word{number}" for number in range(400)]
QUERIES = ["", "unheard", WORDS[0], WORDS[399], " ".join(WORDS[:3]), " ".join(WORDS[::40])]


def entry(number, chance):
    text = " ".join(chance.choices(WORDS, [1 / rank for rank in range(1, 401)], k=chance.randint(1, 12)))
    expiry = chance.choice([None] * 8 + [NOW - timedelta(1), NOW + timedelta(1)])
    content = Content(text=text, confidence=chance.choice([0.5, 0.9]), expires_at=expiry)
    status = chance.choice(["active"] * 7 + ["tentative", "tentative", "retired"])
    return IndexEntry(f"m{number}", "", 1, status, "f", None, content, "", 0, None, number)


@pytest.fixture(scope="module")
def index():
    """Searched as it grows and changes, so that what it keeps for common words has to follow."""
    chance, index = random.Random(0), Index()
    for step in range(4000):
        index.put(entry(chance.randrange(3000), chance))
        if step % 50 == 0:
            bm25([index.postings], QUERIES[4])
    return index


def textbook_scores(entries, query):
    counts = {each.id: Counter(each.searched_text.split()) for each in entries}
    mean = float(f"{sum(own.total() for own in counts.values()) / len(counts):.2g}")
    scores = dict.fromkeys(counts, 0)
    for term in query.split():
        holders = {pk: own for pk, own in counts.items() if term in own}
        rarity = math.log(1 + (len(counts) - len(holders) + 0.5) / (len(holders) + 0.5))
        for pk, own in holders.items():
            scores[pk] += rarity * own[term] * 2.2 / (own[term] + 1.2 * (0.25 + 0.75 * own.total() / mean))
    return scores


def order(index, query, room=10**6):
    return [each.id for _, each in rank([index], query, NOW)[0].best_first(lambda: room)]


@pytest.mark.parametrize("query", QUERIES)
def test_scores_are_bm25s(index, query):
    (scores,) = bm25([index.postings], query)
    ours = {each.id: scores[slot] for slot, each in enumerate(index.slots) if each}
    assert ours == pytest.approx(textbook_scores(list(index), query), abs=1e-4)


@pytest.mark.parametrize("room", [10**6, 20])
@pytest.mark.parametrize("query", QUERIES)
def test_the_order_is_that_of_sorting_everything(index, query, room):
    (scores,) = bm25([index.postings], query)
    keys = [
        (
            scores[slot] == 0,
            each.status != "active",
            -math.ceil(scores[slot] * 1000),
            -each.content.confidence,
            each.born,
        )
        for slot, each in enumerate(index.slots)
        if each and each.tokens <= room and (each.content.expires_at or NOW + timedelta(1)) > NOW
    ]
    assert len(keys) > 100 and order(index, query, room) == [f"m{key[-1]}" for key in sorted(keys)]


@pytest.mark.parametrize("query", QUERIES)
def test_a_fresh_index_and_a_copy_agree_with_it(index, query):
    assert order(index, query) == order(Index(index), query) == order(index.copy(), query)
