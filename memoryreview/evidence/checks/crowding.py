"""Finds that the memories would exceed the token budget, or that one topic would dominate them."""

from collections import Counter
from collections.abc import Iterator

from memoryreview.evidence.checks.base import Check, CheckContext, Finding
from memoryreview.evidence.checks.compare.reading import parse
from memoryreview.evidence.checks.compare.scope import LIGHT
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models.content import PROSE, Content
from memoryreview.vocabulary import Severity

_MIN_CROWD = 6


def _run(context: CheckContext) -> Iterator[Finding]:
    own = _tokens(context.content)
    if context.targets and own <= sum(_tokens(target.content) for target in context.targets):
        return
    total, budget = context.served_tokens + own, context.budget_tokens
    if total > budget:
        message = f"With it the memory comes to about {total:,} tokens, past the budget of {budget:,}."
        yield Finding(Severity.INFO, message)
    similar = _same_topic(context)
    count, size = len(similar) + 1, max(context.served_count, len(context.served)) + 1
    if count >= _MIN_CROWD and (2 * count > size or own + sum(map(_tokens, similar)) > budget):
        yield Finding(Severity.INFO, f"With it {count} of {size:,} memories seem to be on this one topic.")


def _same_topic(context: CheckContext) -> list[Content]:
    """Return the served memories that contain the proposal's most widely shared word."""
    mine = parse(context.content.text)
    topics = [(n.content, parse(n.content.text).bag.keys() & mine.bag.keys() - LIGHT) for n in context.served]
    counts = Counter(key for _, keys in topics for key in sorted(keys))
    commonest = max(counts, key=counts.__getitem__, default="")
    return [content for content, keys in topics if commonest in keys]


def _tokens(content: Content) -> int:
    return sum(estimate_tokens(getattr(content, name) or "") for name in PROSE)


CHECK = Check(
    name="crowding",
    title="Crowding",
    summary="The family's memory would pass its token budget, or one topic would fill it.",
    why="What does not fit the budget is not served, so one busy topic pushes the others out.",
    run=_run,
)
