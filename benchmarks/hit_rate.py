"""How often recall finds the right memory, beside plain BM25 and all-MiniLM-L6-v2.

    .venv/bin/python benchmarks/hit_rate.py FOLDER

FOLDER holds data_full.json from github.com/clinc/oos-eval (CC BY 3.0), collected and labelled by Larson et
al. Training requests are the memories, and a hit is one with the query's intent. In benchmarks/facts, a hit
is a fact that answers the question. It exits 1 if a goal is missed, or if the validation split does not
choose the product's share for words.
"""

import argparse
import math
import os
import random
import re
import sys
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
_home = TemporaryDirectory()
os.environ.update(MEMORYREVIEW_HOME=_home.name, MEMORYREVIEW_DATABASE_URL="")
os.environ.setdefault("MEMORYREVIEW_EMBEDDINGS", "Xenova/all-MiniLM-L6-v2")

from memoryreview.cli.base import open_database

open_database()

from benchmarks.speed.corpus import Corpus
from benchmarks.speed.report import Report
from memoryreview.lib.llm import embeddings
from memoryreview.models import Content
from memoryreview.recall import hybrid
from memoryreview.recall.budget import pack
from memoryreview.recall.embeddings import (
    KEYWORD_SHARE,
    blend,
)
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.index import Index, bm25

PER_INTENT, DEPTHS, SHARES = (1, 5, 20, 100), (1, 3, 10), (0.1, 0.2, 0.3, 0.4, 0.5)
PLAIN, DEFAULT, DENSE, HYBRID = "Plain BM25", "Default recall", "The model alone", "Hybrid recall"
FACTS = Path(__file__).with_name("facts")

Embedded = dict[str, embeddings.Vectors]
# Takes a query, and returns the positions of the best memories.
Search = Callable[[str], Iterable[int]]


class PlainBM25:
    """Textbook BM25 on lower-case words, with no stemming or stop words."""

    def __init__(self, texts: Sequence[str]) -> None:
        counts = [Counter(re.findall(r"\w+", text.lower())) for text in texts]
        mean = sum(each.total() for each in counts) / len(counts)
        self.size, self.impacts = len(texts), defaultdict(dict)
        for number, own in enumerate(counts):
            for word, count in own.items():
                self.impacts[word][number] = count * 2.2 / (count + 1.2 * (0.25 + 0.75 * own.total() / mean))

    def search(self, query: str) -> Iterable[int]:
        scores = np.zeros(self.size)
        for impacts in (self.impacts[word] for word in set(re.findall(r"\w+", query.lower()))):
            rarity = math.log(1 + (self.size - len(impacts) + 0.5) / (len(impacts) + 0.5))
            scores[list(impacts)] += rarity * np.array(list(impacts.values()))
        return best(scores)


class MemorySet:
    """`intents` has a label for each text."""

    def __init__(self, texts: Sequence[str], intents: Sequence[str], vectors: Embedded) -> None:
        self.texts, self.intents = texts, intents
        self.vectors, self.model = vectors, embeddings.configured()
        self.matrix = np.array([vectors[text] for text in self.texts], np.float32)
        self.index = Index(
            IndexEntry(str(n), str(n), 1, "active", "clinc", None, Content(text=text), "", 0, None, n)
            for n, text in enumerate(self.texts)
        )
        hybrid.missing_vectors(
            self.model, [self.index], {str(n): vectors[text] for n, text in enumerate(self.texts)}
        )

    def searches(self) -> dict[str, Search]:
        return {
            PLAIN: PlainBM25(self.texts).search,
            DEFAULT: lambda query: self.recall(query, None),
            DENSE: lambda query: best(self.matrix @ self.vectors[query].astype(np.float32)),
            HYBRID: lambda query: self.recall(query, hybrid.QueryEmbedding(self.model, self.vectors[query])),
        }

    def recall(self, query: str, embedding: hybrid.QueryEmbedding | None) -> Iterable[int]:
        options = {"subject": None, "limit": DEPTHS[-1], "budget_tokens": 10**6, "at": datetime.now(UTC)}
        return [
            int(entry.id)
            for entry in pack(self.index, [], query=query, meaning=embedding, **options).memories
        ]

    def blended(self, share: float) -> Search:
        def search(query: str) -> Iterable[int]:
            cosines = self.index.embeddings.similarity(self.vectors[query], self.index.alive)
            return best(blend(bm25([self.index.postings], query), [cosines], share)[0][: len(self.texts)])

        return search

    def hits(self, search: Search, queries: Sequence[Sequence[Any]]) -> np.ndarray:
        """Return a row of hits for each query, by depth. A query is its text, and then the right labels."""
        found = (([self.intents[number] for number in search(text)], right) for text, *right in queries)
        rows = [[any(str(each) in top[:depth] for each in right) for depth in DEPTHS] for top, right in found]
        return np.array(rows, float)


def sampled(corpus: Corpus, per_intent: int, vectors: Embedded) -> MemorySet:
    rng = random.Random(0)
    chosen = [
        (text, intent) for intent, own in corpus.by_intent.items() for text in rng.sample(own, per_intent)
    ]
    # Shuffle, or ties, which go to the oldest memory, would favour the first intents.
    rng.shuffle(chosen)
    return MemorySet(*zip(*chosen, strict=True), vectors)


def embedded(texts: Sequence[str]) -> Embedded:
    return dict(zip(texts, embeddings.configured().embed(texts, timeout=3600), strict=True))


def percentages(hits: dict[str, np.ndarray]) -> list[str]:
    return [" / ".join(f"{100 * rate:.1f}" for rate in each.mean(axis=0)) for each in hits.values()]


def report_facts(report: Report) -> None:
    report.table("Facts", PLAIN, DEFAULT, DENSE, HYBRID, "Default over plain, first ten")
    for name in ("tuning", "held_out"):
        found = defaultdict(list)
        for group in tomllib.loads((FACTS / f"{name}.toml").read_text("utf-8"))["group"]:
            facts, questions = group["facts"], group["questions"]
            vectors = embedded([*facts.values(), *(text for text, *_ in questions)])
            memory_set = MemorySet(list(facts.values()), list(facts), vectors)
            for method, search in memory_set.searches().items():
                found[method].append(memory_set.hits(search, questions))
        hits = {method: np.concatenate(parts) for method, parts in found.items()}
        report.row(name, *percentages(hits), gain(hits[DEFAULT][:, -1], hits[PLAIN][:, -1]))
    report.goal("Points over plain BM25", 100 * (hits[DEFAULT] - hits[PLAIN])[:, -1].mean(), at_least=2)


def best(scores: np.ndarray) -> Iterable[int]:
    slots = np.flatnonzero(scores >= np.partition(scores, -DEPTHS[-1])[-DEPTHS[-1]])
    return slots[np.argsort(-scores[slots], kind="stable")][: DEPTHS[-1]]


def gain(ours: np.ndarray, theirs: np.ndarray) -> str:
    """Format the gain in percentage points, with a 95% interval from the paired differences."""
    differences = 100 * (ours - theirs)
    return f"{differences.mean():+.1f} ± {1.96 * differences.std(ddof=1) / math.sqrt(len(differences)):.1f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    corpus, report = Corpus(parser.parse_args().folder), Report()
    report_facts(report)
    vectors = embedded([text for split in corpus.splits.values() for text, _ in split])
    memory_sets = [sampled(corpus, per_intent, vectors) for per_intent in PER_INTENT]
    chosen = max(
        SHARES,
        key=lambda share: sum(s.hits(s.blended(share), corpus.splits["val"]).mean() for s in memory_sets),
    )
    print(f"Validation chooses {chosen} as BM25's share. The product has {KEYWORD_SHARE}.")
    report.goal("The share for words", chosen, at_least=KEYWORD_SHARE, at_most=KEYWORD_SHARE)
    report.table("Memories", PLAIN, DEFAULT, DENSE, HYBRID, "Hybrid over the model, first three")
    for memory_set in memory_sets:
        hits = {
            name: memory_set.hits(search, corpus.splits["test"])
            for name, search in memory_set.searches().items()
        }
        lead = gain(hits[HYBRID][:, 1], hits[DENSE][:, 1])
        report.row(f"{len(memory_set.texts):,}", *percentages(hits), lead)
        for rival in (PLAIN, DENSE):
            for depth, lead in zip(DEPTHS, (hits[HYBRID] - hits[rival]).sum(axis=0), strict=True):
                report.goal(
                    f"More hits than {rival}, first {depth} of {len(memory_set.texts)}", lead, at_least=1
                )
    return report.status()


if __name__ == "__main__":
    sys.exit(main())
