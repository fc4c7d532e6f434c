"""Finds the spans of a proposal that a finding highlights, and quotes them safely."""

import re
from collections.abc import Callable, Iterable
from itertools import islice

from memoryreview.client.credentials import find_credentials, find_likely_passwords
from memoryreview.evidence.checks.base import CheckContext, Span
from memoryreview.evidence.checks.matching.patterns import Phrases, fold_lookalikes
from memoryreview.evidence.checks.matching.personal_numbers import find_personal_numbers

MAX_SPANS = 20
_LONGEST_QUOTE = 60


def find_spans(
    context: CheckContext,
    pattern: Phrases,
    keep: Callable[[re.Match[str]], object] = bool,
    fields: Iterable[str] | None = None,
) -> tuple[Span, ...]:
    """Return the pattern's matches that `keep` accepts, in the given fields or else in all of them."""
    found = (
        Span(field, *match.span())
        for field in fields or context.prose
        for match in pattern.finditer(fold_lookalikes(context.prose.get(field, "")))
        if keep(match)
    )
    return tuple(islice(found, MAX_SPANS))


def whole_text_span(context: CheckContext) -> tuple[Span, ...]:
    return (Span("text", 0, len(context.content.text)),) if context.content.text else ()


def span_text(context: CheckContext, span: Span) -> str:
    return context.prose[span.field][span.start : span.end]


def quote_span(context: CheckContext, span: Span) -> str:
    """Quote a span for a message, unless it overlaps a secret: messages are copied more widely."""
    text = context.prose[span.field]
    secrets = find_credentials(text) + find_likely_passwords(text) + find_personal_numbers(text)
    if any(start < span.end and span.start < end for start, end in secrets):
        return "the highlighted words"
    words = " ".join(span_text(context, span).split()).removesuffix(".")
    return f"“{words[:_LONGEST_QUOTE]}…”" if len(words) > _LONGEST_QUOTE else f"“{words}”"
