from collections import Counter
from collections.abc import Iterator

from memoryreview.evidence.checks.base import Check, CheckContext, Finding
from memoryreview.evidence.checks.compare.reading import parse
from memoryreview.evidence.checks.compare.scope import LIGHT
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models.content import PROSE, Content
from memoryreview.vocabulary import Severity

_CROWD = 6


def _run(material: CheckContext) -> Iterator[Finding]:
    own = _tokens(material.content)
    if material.targets and own <= sum(_tokens(target.content) for target in material.targets):
        return
    total, budget = material.shelf_tokens + own, material.budget_tokens
    if total > budget:
        message = f"With it the memory comes to about {total:,} tokens, past the budget of {budget:,}."
        yield Finding(Severity.INFO, message)
    alike = _on_its_topic(material)
    count, size = len(alike) + 1, max(material.shelf_size, len(material.served)) + 1
    if count >= _CROWD and (2 * count > size or own + sum(map(_tokens, alike)) > budget):
        yield Finding(Severity.INFO, f"With it {count} of {size:,} memories are on this one topic.")


def _on_its_topic(material: CheckContext) -> list[Content]:
    """The served memories that hold the word of the proposal's that most of them hold."""
    mine = parse(material.content.text)
    topics = [
        (n.content, parse(n.content.text).bag.keys() & mine.bag.keys() - LIGHT) for n in material.served
    ]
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
