"""Finds words in a proposal, marks them, and quotes them safely."""

import re
from collections.abc import Callable, Iterable
from itertools import islice

from memoryreview.evidence.checks.base import Span
from memoryreview.evidence.checks.context import CheckContext, Evidence
from memoryreview.evidence.checks.reading.patterns import Phrases, plain
from memoryreview.evidence.checks.reading.personal_numbers import find_personal_numbers
from memoryreview.lib.text.credentials import find_credentials, find_likely_passwords
from memoryreview.vocabulary import Kind

MOST_SPANS = 20
_LONGEST_QUOTE = 60


def is_rule(material: CheckContext) -> bool:
    return material.content.kind in (Kind.LESSON, Kind.WORKFLOW)


def marks(
    material: CheckContext,
    pattern: Phrases,
    keep: Callable[[re.Match[str]], object] = bool,
    fields: Iterable[str] | None = None,
) -> tuple[Span, ...]:
    found = (
        Span(field, *match.span())
        for field in fields or material.prose
        for match in pattern.finditer(plain(material.prose.get(field, "")))
        if keep(match)
    )
    return tuple(islice(found, MOST_SPANS))


def whole_text(material: CheckContext) -> tuple[Span, ...]:
    return (Span("text", 0, len(material.content.text)),) if material.content.text else ()


def words_at(material: CheckContext, span: Span) -> str:
    return material.prose[span.field][span.start : span.end]


def cite(material: CheckContext, span: Span) -> str:
    """The marked words, for a message. Messages travel further than proposals, so never a secret."""
    text = material.prose[span.field]
    secrets = find_credentials(text) + find_likely_passwords(text) + find_personal_numbers(text)
    if any(start < span.end and span.start < end for start, end in secrets):
        return "the marked words"
    words = " ".join(words_at(material, span).split())
    return f"“{words[:_LONGEST_QUOTE]}…”" if len(words) > _LONGEST_QUOTE else f"“{words}”"


def ids(sources: Iterable[Evidence]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(source.id for source in sources))


def as_input(source: Evidence) -> dict[str, str]:
    """A source as a mend must spell it. An empty quote clears one, where leaving it out would keep it."""
    return {"episode": source.id, "stance": str(source.stance), "quote": source.quote or ""}
