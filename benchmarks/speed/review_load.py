"""Prints what proposals cost beside a long queue, and how long heavy requests hold the lock.

python -m benchmarks.speed.review_load [WAITING]. It needs no data set, and exits 1 if a goal is missed.
"""

import os
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from itertools import count
from statistics import median
from typing import Any

_home = tempfile.TemporaryDirectory()
os.environ["MEMORYREVIEW_HOME"] = _home.name

from memoryreview.cli.base import open_database

open_database()

from django.db import connection, transaction
from django.test.utils import setup_test_environment

from benchmarks.speed.report import Report
from memoryreview.lib.text.minhash import sketch
from memoryreview.models import Proposal, Revision, Sketch
from memoryreview.models.queries import insert_many
from tests.world import World, filler

SHORT_QUEUE, LONG_QUEUE, ROUNDS = 500, 50_000, 40
TEXT = "When a parcel from the northern depot arrives late or damaged, refund the shipping under code {}."
codes = count(100_000)


class Queue:
    """A family of similar proposals on one task, which all fall into one group."""

    def __init__(self, waiting: int) -> None:
        self.world = World(f"queue-{waiting}")
        self.sources = [self.world.episode()["id"]]
        first = Proposal.objects.get(pk=self.propose()["id"])
        with transaction.atomic():
            for start in range(1, waiting, 1000):
                self._copy(first, range(start, min(start + 1000, waiting)))

    def propose(self) -> Any:
        return self.world.propose(TEXT.format(next(codes)), sources=self.sources)

    def _copy(self, first: Proposal, numbers: range) -> None:
        """Insert the rows directly, which is far quicker than filing them."""
        proposals, revisions, sketches = [], [], []
        for number in numbers:
            code = next(codes)
            pk, text, seq = f"pr_{code}", TEXT.format(code), -number
            own = {"id": pk, "seq": seq, "current_id": f"rev_{code}", "fingerprint": str(code)}
            proposals.append(Proposal(**_columns(first) | own))
            revisions.append(
                Revision(**_columns(first.current) | {"id": f"rev_{code}", "proposal_id": pk, "text": text})
            )
            values = sketch(first.family_id, None, text)
            sketches += [Sketch(value=each, state=first.state, seq=seq, proposal_id=pk) for each in values]
        for rows in (proposals, revisions, sketches):
            insert_many(rows)


def _columns(row: Proposal | Revision) -> dict[str, Any]:
    return {field.attname: getattr(row, field.attname) for field in row._meta.fields}


def _cpu_seconds(action: Callable[[], object]) -> float:
    began = time.process_time()
    action()
    return time.process_time() - began


def _measured(request: Callable[[], object]) -> tuple[float, float]:
    """Return the CPU time of the request, and of its longest transaction, which holds the lock."""
    holds, began, set_autocommit = [], [], connection.set_autocommit

    def timed(autocommit: bool, *args: Any, **kwargs: Any) -> None:
        set_autocommit(autocommit, *args, **kwargs)
        if autocommit:
            holds.append(time.process_time() - began.pop())
        else:
            began.append(time.process_time())

    connection.set_autocommit = timed  # type: ignore[method-assign, assignment]
    try:
        return _cpu_seconds(request), max(holds)
    finally:
        del connection.set_autocommit


def quoting(
    world: World, episodes: int, *, repeats: int = 100, quote: str = "is late"
) -> Callable[[], object]:
    words = filler(2000)
    sources = []
    for number in range(episodes):
        said = [{"role": "user", "content": f"{words} Parcel {number} is late."}] * repeats
        sources.append({"episode": world.episode(messages=said)["id"], "quote": f"Parcel {number} {quote}."})
    return lambda: world.propose(TEXT.format(next(codes)), sources=sources)


def ending(world: World, notes: int) -> Callable[[], object]:
    words = filler(notes + 200).split()
    for number in range(notes):
        note = {"family": "notes", "session": "s", "text": " ".join(words[number : number + 200])}
        world.agent.post("/notes", note | {"durable": True})
    return lambda: world.agent.post("/sessions/end", {"session": "s"})


def main(waiting: int) -> int:
    setup_test_environment()
    report, world = Report(), World()
    world.propose()
    report.table("Request", "CPU time", "Longest hold of the lock", "Times a small proposal's")
    small = median(_measured(quoting(world, 1, repeats=1))[1] for _ in range(10))
    sixty = quoting(world, 60)
    for name, request in {
        "A proposal quotes 20 episodes of 1 MB": quoting(world, 20),
        "A proposal quotes 60 episodes of 1 MB": sixty,
        "The same, with false quotes": quoting(world, 60, quote="is lost"),
        "A session ends with 200 durable notes of 1,000 characters": ending(world, 200),
    }.items():
        spent, hold = _measured(request)
        ratio = report.goal(name, hold / small, at_most=10)
        report.row(name, f"{spent:.2f} s", f"{1000 * hold:.0f} ms", f"{ratio:.1f}")
    tracemalloc.start()
    sixty()
    peak = report.goal("Memory for 60 quotes", tracemalloc.get_traced_memory()[1] / 1e6, at_most=200)
    tracemalloc.stop()
    print(f"\nQuoting 60 episodes allocates at most {peak:.0f} MB at once.")

    queues = [Queue(SHORT_QUEUE), Queue(waiting)]
    rounds = [[_cpu_seconds(queue.propose) for queue in queues] for _ in range(ROUNDS)]
    short, long = (1000 * median(times) for times in zip(*rounds, strict=True))
    ratio = report.goal("A long queue", long / short, at_most=1.2)
    report.table("Similar proposals waiting", f"{SHORT_QUEUE:,}", f"{waiting:,}", "Times as long")
    report.row("A new proposal", f"{short:.1f} ms", f"{long:.1f} ms", f"{ratio:.2f}")
    return report.status()


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else LONG_QUEUE))
