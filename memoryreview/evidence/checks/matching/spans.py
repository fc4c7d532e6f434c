"""Finds words in a proposal, marks them, and quotes them safely."""

import re
from collections.abc import Callable, Iterable
from itertools import islice

from memoryreview.evidence.checks.base import CheckContext, Span
from memoryreview.evidence.checks.matching.patterns import Phrases, fold_lookalikes
from memoryreview.evidence.checks.matching.personal_numbers import find_personal_numbers
from memoryreview.lib.text.credentials import find_credentials, find_likely_passwords

MOST_SPANS = 20
_LONGEST_QUOTE = 60


def find_spans(
    material: CheckContext,
    pattern: Phrases,
    keep: Callable[[re.Match[str]], object] = bool,
    fields: Iterable[str] | None = None,
) -> tuple[Span, ...]:
    found = (
        Span(field, *match.span())
        for field in fields or material.prose
        for match in pattern.finditer(fold_lookalikes(material.prose.get(field, "")))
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
