"""How many different situations stand behind a proposal."""

import re
from collections.abc import Iterable

from memoryreview.evidence.checks.context import Evidence
from memoryreview.evidence.checks.reading.lexicon import content_words, weight
from memoryreview.evidence.checks.reading.quotes import user_words

# No check tells more than this many apart, and stopping here keeps the count linear in the sources.
BROAD = 3
_ALIKE = 0.8
_OPENING = 600


def count_situations(sources: Iterable[Evidence]) -> int:
    """The sources, with near-copies counted once, up to `BROAD`."""
    seen: list[set[str]] = []
    for source in {source.id: source for source in sources}.values():
        words = _situation(source)
        if not any(_alike(words, other) for other in seen):
            seen.append(words)
        if len(seen) == BROAD:
            break
    return len(seen)


def _situation(source: Evidence) -> set[str]:
    asked = " ".join(said[:_OPENING] for said in [source.task, *user_words(source)[:4]])
    words = {word for word in content_words(asked) if not re.search(r"\d", word)}
    # A bare label, or the greeting that opens an unread conversation, says nothing of what happened.
    return set() if not source.turns and weight(words) < (4 if source.unread else 2) else words


def _alike(one: set[str], other: set[str]) -> bool:
    return bool(one) and 2 * len(one & other) >= _ALIKE * (len(one) + len(other))
