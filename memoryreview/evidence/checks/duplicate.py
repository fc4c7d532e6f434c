"""Finds a served memory or a pending proposal that the proposal repeats word for word."""

from collections.abc import Iterator

from memoryreview.evidence.checks.base import Check, CheckContext, Finding
from memoryreview.evidence.checks.compare.wording import repeats
from memoryreview.evidence.checks.matching.spans import quote, whole_text_span
from memoryreview.vocabulary import Severity


def _run(context: CheckContext) -> Iterator[Finding]:
    for other in (*context.served, *context.pending):
        if repeats(context.content, other.content):
            theirs = quote(other.content.text or "", hidden="a text with a secret")
            yield Finding(
                Severity.WARN,
                f"It repeats {other.description}: {theirs}.",
                spans=whole_text_span(context),
                memory=other.memory,
                proposal=other.proposal,
            )


CHECK = Check(
    name="duplicate",
    title="Duplicate",
    summary="It repeats a memory or another proposal.",
    why="Copies use up the token budget, look like independent support, and drift apart when one is edited.",
    run=_run,
)
