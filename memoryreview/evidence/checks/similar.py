"""Finds a text that is close to the proposal, where only a reader can tell whether they mean the same."""

from collections.abc import Iterator
from itertools import islice

from memoryreview.evidence.checks.base import Check, CheckContext, Finding, Neighbour, Span
from memoryreview.evidence.checks.compare.language import is_foreign
from memoryreview.evidence.checks.compare.relations import contradiction, other_code, resembles, restates
from memoryreview.evidence.checks.compare.wording import (
    describe_difference,
    differences,
    differs_unreadably,
    repeats,
)
from memoryreview.evidence.checks.matching.spans import MAX_SPANS, quote, whole_text_span
from memoryreview.models.content import Content
from memoryreview.vocabulary import Severity


def _run(context: CheckContext) -> Iterator[Finding]:
    ours = context.content
    for other in (*context.served, *context.pending, *context.turned_down):
        if not _left_to_another_check(ours, other) and _is_similar(ours, other):
            theirs = quote(other.content.text or "", hidden="a text with a secret")
            difference = describe_difference(ours, other.content)
            yield Finding(
                Severity.WARN,
                f"It is similar to {other.description}.{difference} That says {theirs}.",
                spans=_own_words(ours, other.content) or whole_text_span(context),
                memory=other.memory,
                proposal=other.proposal,
            )


def _left_to_another_check(ours: Content, other: Neighbour) -> bool:
    return restates(ours, other.content) if other.fate else repeats(ours, other.content)


def _is_similar(ours: Content, other: Neighbour) -> bool:
    if resembles(ours, other.content):
        return True
    text, theirs = ours.text or "", other.content.text or ""
    if not differs_unreadably(text, theirs) or other_code(text, theirs) or not is_foreign(text):
        return False
    is_served = other.memory and not other.fate
    return not (is_served and contradiction(ours, other.content))


def _own_words(ours: Content, theirs: Content) -> tuple[Span, ...]:
    runs = (each.ours for each in differences(ours.text or "", theirs.text or "") if each.ours)
    return tuple(Span("text", run[0].start, run[-1].end) for run in islice(runs, MAX_SPANS))


CHECK = Check(
    name="similar",
    title="Similar",
    summary="It is similar to a memory or another proposal, and may repeat or contradict it.",
    why="One word can turn a copy into its opposite, and the checks cannot tell which this is.",
    run=_run,
)
