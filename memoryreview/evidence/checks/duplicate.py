"""Finds a served memory or a pending proposal that the proposal restates."""

from collections.abc import Iterator

from memoryreview.evidence.checks.base import Check, CheckContext, Finding
from memoryreview.evidence.checks.compare.reading import parse
from memoryreview.evidence.checks.compare.relations import restates
from memoryreview.vocabulary import Severity


def _run(context: CheckContext) -> Iterator[Finding]:
    for other in (*context.served, *context.pending):
        if restates(context.content, other.content):
            theirs = parse(other.content.text)
            what = "a served memory" if other.memory else "another proposal"
            yield Finding(
                Severity.WARN,
                f"It restates {what}: {theirs.quote(theirs.start, theirs.end)}.",
                spans=(parse(context.content.text).span(),),
                memory=other.memory,
                proposal=other.proposal,
            )


CHECK = Check(
    name="duplicate",
    title="Duplicate",
    summary="It restates a memory or another proposal.",
    why="Copies use up the token budget, look like independent support, and drift apart when one is edited.",
    run=_run,
)
