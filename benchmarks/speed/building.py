"""Fills the database that the environment names with one of the data sets.

python -m benchmarks.speed.building CLINC150 NAME
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from memoryreview.cli.base import open_database, operator

open_database()

from benchmarks.speed.corpus import Corpus
from benchmarks.speed.tool_runs import FAMILY, tool_run
from memoryreview.core.audit.log import write
from memoryreview.core.episodes import receipts
from memoryreview.core.episodes.recorder import record_episodes
from memoryreview.core.families import change_policy
from memoryreview.models import Decision, Family, Memory, Source, Version
from memoryreview.models.fields import new_id
from memoryreview.models.queries import (
    insert_many,
    searchable,
)
from memoryreview.review.propose import propose_all
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.families import PolicyPatch
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.vocabulary import Action, Kind, Stance, Status

_BATCH = 1000
_BUSY_FAMILIES = [f"family-{number}" for number in range(20)]


class Builder:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.chance, self.actor = corpus, corpus.chance, operator(None)
        self.recorded = 0

    def families(self, count: int, memories: int) -> None:
        for number in range(count):
            self.memories(f"family-{number}", memories)

    def busy(self, episodes: int) -> None:
        """Build a project in use, with one memory and one pending proposal for each hundred episodes."""
        receipts_of = {
            family: self.receipts(self.memories(family, episodes // 100 // len(_BUSY_FAMILIES)))
            for family in _BUSY_FAMILIES
        }
        while self.recorded < episodes:
            families = self.chance.choices(_BUSY_FAMILIES, k=min(_BATCH, episodes - self.recorded))
            # Every other episode carries a receipt.
            items = [
                self.episode(family, self.chance.choice(receipts_of[family]) if position % 2 else None)
                for position, family in enumerate(families)
            ]
            recorded = record_episodes(items, actor=self.actor)
            cited = zip(items[: _BATCH // 100], recorded, strict=False)
            propose_all([self.proposal(item.family, row.id) for item, row in cited], actor=self.actor)

    def tool_runs(self, episodes: int) -> None:
        """Build one family of runs with tool errors, and just enough proposals to fill the queue's page."""
        for start in range(0, episodes, _BATCH):
            runs = (tool_run(self.corpus, number, episodes) for number in range(start, start + _BATCH))
            recorded = record_episodes([EpisodeIn.model_validate(run) for run in runs], actor=self.actor)
        change_policy(FAMILY, PolicyPatch(queue_limit=200), actor=self.actor)
        propose_all([self.proposal(FAMILY, row.id) for row in recorded[:60]], actor=self.actor)

    def episode(self, family: str, receipt: str | None = None) -> EpisodeIn:
        self.recorded += 1
        said = self.corpus.sentences(6)
        said[0] += f", about order {self.chance.randrange(10**7, 10**8)}"
        roles = ["user", "assistant"] * 3
        fields = {
            "key": f"run-{self.recorded}",
            "family": family,
            "subject": f"customer-{self.chance.randrange(50_000)}" if self.recorded % 3 == 0 else None,
            "messages": [{"role": role, "content": text} for role, text in zip(roles, said, strict=True)],
            "outcome": self.chance.choice(["success", "success", "failure"]),
            "receipt": receipt,
        }
        return EpisodeIn.model_validate(fields)

    def proposal(self, family: str, source: str) -> ProposalIn:
        return ProposalIn.read(
            {"family": family, "sources": [source], "confidence": 0.7} | self.corpus.lesson()
        )

    def receipts(self, versions: list[str]) -> list[str]:
        """Issue a hundred receipts of ten versions. All include the oldest, like a family's main lesson."""
        favourite, *others = versions
        sets = ([favourite, *self.chance.sample(others, 9)] for _ in range(100))
        return [receipts.issue(self.actor.project.pk, ids) for ids in sets]

    def memories(self, family: str, count: int) -> list[str]:
        (source,) = record_episodes([self.episode(family)], actor=self.actor)
        sizes = (min(_BATCH, count - start) for start in range(0, count, _BATCH))
        return [pk for size in sizes for pk in self._approve(family, source.id, size)]

    def _approve(self, name: str, episode: str, count: int) -> list[str]:
        """Insert memories in bulk, as reviewing them would take hours. `verify` accepts the result."""
        memories, versions, sources = [], [], []
        with write(self.actor) as log:
            entries = [log.event("memory.edited", new_id("mem"), log.family(name)) for _ in range(count)]
            decisions = Decision.objects.bulk_create(
                entry.stamp(Decision(action=Action.EDIT)) for entry in entries
            )
            for entry, decision in zip(entries, decisions, strict=True):
                version = entry.stamp(self._version(entry.target, decision))
                text = searchable(version.text, version.applies_when)
                memory = Memory(id=entry.target, family=entry.family, current=version, search_text=text)
                memory.changed_seq = entry.seq
                memories.append(entry.stamp(memory))
                versions.append(version)
                sources.append(
                    entry.stamp(Source(version=version, episode_id=episode, stance=Stance.SUPPORTS))
                )
            insert_many(memories)
            insert_many(versions)
            Source.objects.bulk_create(sources)
            Family.objects.filter(name=name).update(changed_seq=entry.seq, reviewed_seq=entry.seq)
        return [version.pk for version in versions]

    def _version(self, memory: str, decision: Decision) -> Version:
        return Version(
            id=new_id("ver"),
            memory_id=memory,
            number=1,
            standing=1,
            status=Status.ACTIVE,
            kind=Kind.LESSON,
            confidence=self.chance.choice([0.6, 0.7, 0.8, 0.9]),
            decision=decision,
            **self.corpus.lesson(),
        )


SETS: dict[str, Callable[[Builder], None]] = {
    "10k-memories": partial(Builder.families, count=1, memories=10_000),
    "100k-memories": partial(Builder.families, count=1, memories=100_000),
    "1k-families": partial(Builder.families, count=1_000, memories=100),
    "100k-episodes": partial(Builder.busy, episodes=100_000),
    "1m-episodes": partial(Builder.busy, episodes=1_000_000),
    "100k-tool-runs": partial(Builder.tool_runs, episodes=100_000),
    "1m-tool-runs": partial(Builder.tool_runs, episodes=1_000_000),
}

if __name__ == "__main__":
    SETS[sys.argv[2]](Builder(Corpus(Path(sys.argv[1]))))
