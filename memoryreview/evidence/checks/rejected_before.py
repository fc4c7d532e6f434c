"""Finds a proposal that restates something that was rejected, reverted or retired."""

from collections.abc import Iterator

from memoryreview.evidence.checks.base import Check, CheckContext, Finding
from memoryreview.evidence.checks.compare.reading import parse
from memoryreview.evidence.checks.compare.relations import restates
from memoryreview.evidence.checks.compare.wording import describe_difference
from memoryreview.vocabulary import Severity


def _run(context: CheckContext) -> Iterator[Finding]:
    for other in context.turned_down:
        if restates(context.content, other.content):
            reason = " ".join((other.reason or "").split())
            because = f"with the reason “{reason}”" if reason else "with no reason given"
            difference = describe_difference(context.content, other.content)
            verb = "is similar to" if difference else "repeats"
            yield Finding(
                Severity.WARN,
                f"It {verb} something that was {other.fate or 'rejected'}, {because}.{difference}",
                spans=(parse(context.content.text).span(),),
                memory=other.memory,
                proposal=other.proposal,
            )


CHECK = Check(
    name="rejected-before",
    title="Rejected before",
    summary="It repeats or resembles something that was rejected, reverted or retired.",
    why="An agent derives the same guess again from the same episodes, until a tired reviewer lets it in.",
    run=_run,
)
