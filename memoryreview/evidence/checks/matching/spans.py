"""Finds the spans of a proposal that a finding highlights, and quotes them safely."""

import re
from collections.abc import Callable, Iterable
from itertools import islice

from memoryreview.evidence.checks.base import CheckContext, Span
from memoryreview.evidence.checks.matching.patterns import Phrases, fold_lookalikes
from memoryreview.evidence.checks.matching.personal_numbers import find_personal_numbers
from memoryreview.evidence.checks.matching.secrets import certain_secrets, likely_secrets

MAX_SPANS = 20
_LONGEST_QUOTE = 80
# A secret that overlaps a quote begins and ends within this many characters of it.
_AROUND = 4000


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
    return quote(context.prose[span.field], span.start, span.end, hidden="the highlighted words")


def quote(text: str, start: int = 0, end: int | None = None, *, hidden: str) -> str:
    """Quote part of a text, or say `hidden` if that overlaps a secret: messages are copied more widely."""
    end = min(len(text) if end is None else end, start + 4 * _LONGEST_QUOTE)
    offset = max(start - _AROUND, 0)
    near = text[offset : end + _AROUND]
    secrets = certain_secrets(near) + likely_secrets(near) + find_personal_numbers(near)
    if any(offset + first < end and start < offset + last for first, last in secrets):
        return hidden
    words = " ".join(text[start:end].split())
    words = words.removesuffix(".") or words
    return f"“{words[:_LONGEST_QUOTE]}…”" if len(words) > _LONGEST_QUOTE else f"“{words}”"
