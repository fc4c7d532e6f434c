"""Fills recall's cache with one shape of data, until a third has been replaced, and prints the peak RSS.

Without an argument, it lists the shapes. See `costs`. One family is stored, and is loaded again and again
under other names. Two loads share nothing but routing's words, and writing them all would take far longer.
"""

import random
import resource
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from memoryreview.cli.base import open_database, operator

open_database()

import orjson

import memoryreview.wsgi  # noqa: F401  It loads all that a web process does.
from memoryreview.core.audit.log import write
from memoryreview.core.episodes.recorder import record_episodes
from memoryreview.core.families import change_policy
from memoryreview.core.memories.changes import Change
from memoryreview.core.memories.writer import write_versions
from memoryreview.lib.limits import MB
from memoryreview.models import Citation, Content, Decision
from memoryreview.recall import cache, layers, routing
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.families import PolicyPatch
from memoryreview.schemas.recall import RecallIn, RouteIn
from memoryreview.vocabulary import Action, Status

chance, actor = random.Random(0), operator(None)
FAMILY = "family"


def chinese(length: int) -> str:
    return "".join(chr(0x4E00 + chance.randrange(3000)) for _ in range(length))


def words(length: int, among: int = 2000) -> str:
    return " ".join(f"w{chance.randrange(among)}" for _ in range(length))


@dataclass(frozen=True)
class Shape:
    text: Callable[[], str]
    memories: int = 0
    episodes: int = 1
    # Each memory cites this many of the episodes.
    sources: int = 1
    status: str = Status.ACTIVE
    subject: str | None = None
    examples: int = 0
    routed: bool = False

    def store(self) -> None:
        items = [
            EpisodeIn(family=FAMILY, key=str(n), task=self.text(), outcome="success")
            for n in range(self.episodes)
        ]
        ids = [each.id for each in record_episodes(items, actor=actor)]
        change_policy(FAMILY, PolicyPatch(serve_episodes=True), actor=actor)
        changes = [Change(None, self.status, self._content(ids)) for _ in range(self.memories)]
        with write(actor) as log:
            entry = log.event("memory.edited", "", log.family(FAMILY))
            write_versions(entry, entry.save(Decision(action=Action.EDIT)), changes, subject=self.subject)

    def _content(self, ids: list[str]) -> Content:
        sources = tuple(Citation(pk, outcome="success") for pk in chance.sample(ids, self.sources))
        return Content(text=self.text(), applies_when="Always.", confidence=0.8, sources=sources)

    def use(self) -> None:
        if self.routed:
            routing.route(RouteIn(task="A task"), actor=actor)
            return
        options = {"subject": self.subject, "examples": self.examples, "budget_tokens": 10**6}
        wanted = RecallIn(family=FAMILY, query=self.text()[:1000], **options)
        orjson.dumps(layers.recall(wanted, actor=actor))


SHAPES = {
    "Subjects with 20 Chinese memories of 60 characters": Shape(lambda: chinese(60), 20, subject="kim"),
    "Families of 1,000 short memories": Shape(lambda: words(35, among=300), 1000),
    "Families of one memory": Shape(lambda: words(5), 1),
    "Memories whose every term is distinct": Shape(lambda: words(500, among=10**12), 20),
    "Memories with 500 sources": Shape(lambda: words(10), 20, episodes=500, sources=500),
    "Memories of 100 KB": Shape(lambda: words(18_000, among=200) + "🙂", 10),
    "Memories of 100 KB in Chinese": Shape(lambda: chinese(33_000), 3),
    "Memories downgraded to their episodes": Shape(lambda: words(3000), 10, 30, 3, Status.EPISODES),
    "Examples from long Chinese tasks": Shape(lambda: chinese(1000), episodes=500, examples=3),
    "Routing by long Chinese tasks": Shape(lambda: chinese(500), episodes=500, routed=True),
}


def fill(shape: Shape) -> None:
    shape.store()
    shape.use()
    held, loaded, names = cache._cache.held, 0, count()
    keys = list(held)
    while loaded < 1.3 * cache.CAPACITY:
        for key in filter(held.__contains__, keys):
            held[f"fam_{next(names):020}", key[1]] = _, size = held.pop(key)
            loaded += size
        shape.use()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{len(held):,}", round(held.currsize / MB), peak // MB, sep="\t")


if __name__ == "__main__":
    if sys.argv[1:]:
        fill(SHAPES[sys.argv[1]])
    else:
        print(*SHAPES, sep="\n")
