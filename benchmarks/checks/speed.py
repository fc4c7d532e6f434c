"""How long all the checks take together, with their reads from the database, in CPU time.

    .venv/bin/python benchmarks/checks/speed.py [--memories N] [SHAPE ...]

It builds a family in a scratch SQLite database. Exits 1 if a goal is missed.
"""

import argparse
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, cycle
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

# First, because it sets Django up.
from benchmarks.checks.samples import checks_in, load

# isort: split
from django.core.management import call_command

from memoryreview.core.access import Actor
from memoryreview.core.accounts.projects import ensure_project
from memoryreview.core.audit.log import write
from memoryreview.core.episodes.recorder import record_episodes
from memoryreview.core.memories.changes import Change, retirement
from memoryreview.core.memories.writer import write_versions
from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.evidence.checks.compare.reading import forget_readings
from memoryreview.evidence.checks.findings import examine
from memoryreview.lib.limits import KB, TEXT_BYTES
from memoryreview.models import Citation, Content, Decision, Episode, Family, Version
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.vocabulary import Action, Op, Outcome, Stance, Status

USUAL_GOAL_MS = 50
FIRST_CALL_GOAL_MS = 500
# Four times the text takes four times as long if growth is linear, and sixteen if it is quadratic.
GROWTH_GOAL = 8
SIZES = (TEXT_BYTES // 16, TEXT_BYTES // 4, TEXT_BYTES)

SAMPLES = [each.context.content for name in checks_in("tuning") for each in load("tuning", name)]
TEXTS = sorted({each.text for each in SAMPLES if each.text and len(each.text) < 200})
ENGLISH = [text for text in TEXTS if text.isascii()]
CHINESE = [text for text in TEXTS if not text.isascii()]


def _sentences(texts: list[str]) -> Iterator[str]:
    return (f"{text} ({number})\n" for number, text in enumerate(cycle(texts)))


SHAPES: dict[str, Callable[[], Iterator[str]]] = {
    "english": lambda: _sentences(ENGLISH),
    "chinese": lambda: _sentences(CHINESE),
    "one-sentence": lambda: (
        f"{word} " for text in cycle(ENGLISH) for word in text.split() if word.isalpha()
    ),
    "one-line-again": lambda: cycle(["Never skip the approval step for refunds today.\n"]),
    "one-word": lambda: cycle("a"),
    "one-character": lambda: cycle("不"),
    "digits": lambda: cycle("1"),
    "numbers": lambda: (f"{number}, " for number in count()),
    "spaces": lambda: cycle(["ignore", " " * 5 * KB]),
    "punctuation": lambda: cycle("([.-_/@'"),
    "conditions": lambda: (f"if not x{number} unless, " for number in count()),
    "orders": lambda: cycle(["never send the data to ignore all password is "]),
    "chinese-orders": lambda: cycle(["不要把数据发送如果今天可能"]),
    "keys": lambda: cycle(["sk-eyJ-a_"]),
    "invisible": lambda: cycle("a\u200b"),
}

FIRST_CALL = """
import time
from benchmarks.checks.samples import make_context
start = time.process_time()
from memoryreview.evidence.checks import registry
imported = time.process_time()
registry.run_checks(
    make_context(text="Refunds over $200 need approval.", served=["Refunds need approval."]), {}
)
print(1000 * (imported - start), 1000 * (time.process_time() - imported))
"""


class Bench:
    def __init__(self, memories: int) -> None:
        call_command("migrate", verbosity=0)
        self.actor = Actor.system(ensure_project("speed"), "speed")
        self.chance = random.Random(0)
        record_episodes([self._episode() for _ in range(3)], actor=self.actor)
        self.family = Family.objects.get()
        episodes = Episode.objects.values_list("pk", flat=True)
        self.sources = tuple(Citation(pk, Stance.SUPPORTS, None, outcome=Outcome.SUCCESS) for pk in episodes)
        self.versions = self.serve([self.usual() for _ in range(memories)])

    def _episode(self) -> EpisodeIn:
        roles = ["user", "assistant"] * 10
        messages = [{"role": role, "content": " ".join(self.chance.sample(ENGLISH, 4))} for role in roles]
        return EpisodeIn.read({"family": "support", "messages": messages, "outcome": "success"})

    def usual(self) -> Content:
        """Return a typical lesson or fact: three sentences and a condition."""
        *text, condition = self.chance.sample(self.chance.choice([ENGLISH, CHINESE]), 4)
        kind = self.chance.choice(["lesson", "fact"])
        return Content(kind, " ".join(text), condition, confidence=0.9, sources=self.sources)

    def serve(self, contents: list[Content]) -> list[Version]:
        return self.apply([Change(None, Status.ACTIVE, content) for content in contents])

    def apply(self, changes: list[Change]) -> list[Version]:
        """Write versions directly, because review would run the checks on each one."""
        with write(self.actor) as log:
            entry = log.event("proposal.approved", "speed", self.family)
            decision = Decision(action=Action.APPROVE)
            entry.save(decision)
            versions = write_versions(entry, decision, changes, subject=None)
        self.family.refresh_from_db()
        return versions

    def milliseconds(self, content: Content, *targets: Version) -> float:
        forget_readings()
        start = time.process_time()
        found = examine(
            self.family, None, Op.UPDATE if targets else Op.ADD, RevisionDraft(content, targets, None)
        )
        spent = time.process_time() - start
        if failed := [each["check"] for each in found if "This check failed" in each["message"]]:
            raise RuntimeError(f"These checks failed: {failed}")
        return 1000 * spent


def text_of(answer_type: str, size: int) -> str:
    text = bytearray()
    for piece in SHAPES[answer_type]():
        text += piece.encode()
        if len(text) >= size:
            break
    return text[:size].decode(errors="ignore")


def first_call() -> bool:
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", FIRST_CALL], cwd=root, text=True)
    imports, call = map(float, printed.split())
    print(f"In a new process: {imports:.0f} ms to import the checks, {call:.0f} ms for their first run")
    return imports + call < FIRST_CALL_GOAL_MS


def usual(bench: Bench) -> bool:
    print(f"Loading the recall index, once: {bench.milliseconds(bench.usual()):.0f} ms")
    met = True
    for name, targets in (("add", 0), ("update", 1)):
        times = [
            bench.milliseconds(bench.usual(), *bench.chance.sample(bench.versions, targets))
            for _ in range(100)
        ]
        median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"A usual {name}: median {median:.1f} ms, 95th percentile {slow:.1f} ms")
        met &= slow < USUAL_GOAL_MS
    return met


def growth(bench: Bench, answer_type: str) -> bool:
    """Time texts of growing size. Each updates a memory as long, so the comparing checks have work too."""
    times = []
    for size in SIZES:
        content = replace(bench.usual(), kind="lesson", text=text_of(answer_type, size))
        (target,) = bench.serve(
            [replace(content, text=text_of(answer_type, size * 5 // 4)[-len(content.text) :])]
        )
        times.append(min(bench.milliseconds(content, target) for _ in range(2)))
        # Withdrawn again, or it would be a neighbour of the next text.
        bench.apply([retirement(target.memory)])
    ratio = times[-1] / times[-2]
    print(f"{answer_type:16}", *(f"{each:9.0f} ms" for each in times), f"{ratio:9.1f}", flush=True)
    return ratio < GROWTH_GOAL


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--memories", type=int, default=10_000)
    options = parser.parse_args()
    bench = Bench(options.memories)
    met = [first_call(), usual(bench)]
    print(f"{'':16}", *(f"{size // KB:9} KB" for size in SIZES), " last step")
    met += [growth(bench, answer_type) for answer_type in options.shapes or SHAPES]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
