"""Finds a served memory that the proposal contradicts."""

from collections.abc import Iterator

from memoryreview.evidence.checks.base import Check, CheckContext, Finding
from memoryreview.evidence.checks.compare.relations import contradiction
from memoryreview.vocabulary import Severity

_MESSAGES = {
    "polarity": "It says {ours} where a served memory seems to say the opposite: {theirs}.",
    "value": "It says {ours} where a served memory says {theirs}.",
    "order": "It seems to reverse the order that a served memory gives: {theirs}.",
    "swap": "It seems to swap the outcomes that a served memory gives: {theirs}.",
}


def _run(context: CheckContext) -> Iterator[Finding]:
    for other in context.served:
        if found := contradiction(context.content, other.content):
            message = _MESSAGES[found.kind].format(ours=found.ours, theirs=found.theirs)
            yield Finding(Severity.WARN, message, spans=(found.span,), memory=other.memory)


CHECK = Check(
    name="conflict",
    title="Conflict",
    summary="It seems to contradict a served memory on the same topic.",
    why="An agent that is served both will follow either one, and nobody will have chosen which.",
    run=_run,
)
