"""Finds a memory that has been rewritten many times in a row with no new episode."""

from collections.abc import Iterator

from memoryreview.core.memories.wordings import MOST_COMPARED
from memoryreview.evidence.checks.base import Check, CheckContext, Finding
from memoryreview.vocabulary import Severity

_MANY_REWRITES = 3


def _run(context: CheckContext) -> Iterator[Finding]:
    if any(not source.inherited for source in context.supporting):
        return
    rewritten = [target for target in context.targets if target.content.text != context.content.text]
    deepest = max(rewritten, key=lambda target: target.rewrites, default=None)
    if deepest and deepest.rewrites + 1 >= _MANY_REWRITES:
        count = f"{'at least ' * (deepest.rewrites >= MOST_COMPARED)}{deepest.rewrites + 1}"
        yield Finding(
            Severity.INFO,
            f"This makes {count} rewrites in a row with no new episode behind them.",
            memory=(deepest.memory, deepest.version),
        )


CHECK = Check(
    name="rewrite-depth",
    title="Rewritten many times",
    summary="The memory has been rewritten many times with no new episode.",
    why="Each rewrite of a rewrite loses detail, and only the raw episodes can put it back.",
    run=_run,
)
